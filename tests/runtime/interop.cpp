#include "tests/support/support.hpp"

#include <kiln/opencl.hpp>

#include <boost/compute/algorithm/transform.hpp>
#include <boost/compute/functional/math.hpp>
#include <boost/compute/iterator/buffer_iterator.hpp>
#include <boost/compute/user_event.hpp>
#include <clblast.h>

#include <algorithm>

struct Affine {
    std::int8_t shift;
    float scale;
};
KILN_STRUCT(Affine, shift, scale);

namespace kiln::test {
namespace {

namespace compute = boost::compute;

/// The driver, with a context and a queue that kiln did not make.
struct Neighbour {
    explicit Neighbour(Device like) : device(opencl::native(like)) {}

    compute::device device;
    compute::context context{device};
    compute::command_queue queue{context, device};
};

template <class Body>
void on_each_driver(const Body& body) {
    on_each_device([&](Device device) {
        if (is_opencl(device)) body(device);
    });
}

constexpr const char* source = R"(
    typedef struct { char shift; float scale; } affine_map;
    __kernel __attribute__((reqd_work_group_size(4, 1, 1)))
    void mirror(__global float* restrict out, __global const uint* in, __local float* tile, affine_map map, __constant float* bias) {
        tile[get_local_id(0)] = (in[get_global_id(0)] + map.shift) * map.scale + *bias;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = tile[3 - get_local_id(0)];
    }
    __kernel void count(volatile __global int* total, int term) { atomic_add(total, term * FACTOR); }
)";

TEST_CASE("one buffer passes among kiln, Boost.Compute and CLBlast with no copy") {
    on_each_driver([](Device listed) {
        constexpr std::size_t size = 1000;
        Neighbour neighbour(listed);
        const compute::buffer memory(neighbour.context, size * sizeof(float));
        const Queue queue = opencl::adopt(neighbour.queue.get());
        CHECK(queue == queue.device().queue());
        CHECK(queue.device() == opencl::adopt(neighbour.context.get(), neighbour.device.id()));
        CHECK(queue.device() != listed);

        const auto allocated = stats().bytes_allocated;
        const Span<float> x = opencl::adopt<float>(memory.get(), queue.device());
        x = -iota<float>(size);
        const auto first = compute::make_buffer_iterator<float>(memory);
        compute::transform(first, first + size, first, compute::fabs<float>(), neighbour.queue);
        const opencl::Region tail = opencl::native(x.slice(10, size - 10));
        cl_command_queue raw_queue = opencl::native(queue);
        CHECK(clblast::Scal<float>(tail.bytes / sizeof(float), 3, tail.memory, tail.offset / sizeof(float), 1,
                                   &raw_queue) == clblast::StatusCode::kSuccess);
        x += 1;
        CHECK_SAME(x.to_vector(), tabulate(size, [](std::int64_t i) { return float(i < 10 ? i + 1 : 3 * i + 1); }));
        CHECK(tail.memory == memory.get());
        CHECK(stats().bytes_allocated == allocated);
        clblast::ClearCache();
    });
}

TEST_CASE("adopting takes one reference, and gives it back") {
    on_each_driver([](Device device) {
        const compute::context context(opencl::context(device));
        CHECK(opencl::adopt(context.get(), opencl::native(device)) == device);
        CHECK(opencl::adopt(opencl::native(device.queue())) == device.queue());
        const compute::buffer memory(context, 16);
        const compute::command_queue queue(context, context.get_device());
        const compute::user_event event(context);
        const compute::kernel kernel(compute::program::build_with_source(source, context, "-DFACTOR=1"), "count");
        const auto counts = [&] {
            return std::vector{memory.get_info<cl_uint>(CL_MEM_REFERENCE_COUNT),
                               event.get_info<cl_uint>(CL_EVENT_REFERENCE_COUNT),
                               kernel.get_info<cl_uint>(CL_KERNEL_REFERENCE_COUNT)};
        };
        {
            const Span<int> x = opencl::adopt<int>(memory.get(), device);
            const Event own_event = opencl::adopt(event.get());
            const Kernel<void> own_kernel = opencl::adopt(kernel.get(), device);
            CHECK_SAME(counts(), {2, 2, 2});
            CHECK(opencl::native(own_event) == event.get());
            const opencl::KernelHandles handles = opencl::native(own_kernel);
            CHECK((handles.kernel == kernel.get() && handles.program == kernel.get_program().get() &&
                   handles.context == context.get()));
            CHECK(handles.reference_count == 2);
            CHECK(opencl::native(opencl::adopt(queue.get())) == queue.get());
        }
        CHECK_SAME(counts(), {1, 1, 1});
        CHECK(clFinish(queue.get()) == CL_SUCCESS);
    });
}

TEST_CASE("kiln sees where adopted buffers and sub-buffers overlap, and refuses those that it cannot use") {
    on_each_driver([](Device device) {
        constexpr std::size_t size = 1 << 16;
        Buffer<int> x(iota<int>(size), device);
        compute::buffer memory(opencl::native(x).memory);
        x = reversed(opencl::adopt<int>(memory.get(), device));
        CHECK(equal(x, reversed(iota<int>(size))));
        const compute::buffer tail = memory.create_subbuffer(CL_MEM_READ_WRITE, 4096, 4 * size - 4096);
        opencl::adopt<int>(tail.get(), device) = +x.slice(0, size - 1024);
        CHECK(equal(x.slice(1024, size - 1024), reversed(iota<int>(size - 1024)) + 1024));

        const compute::context context(opencl::context(device));
        alignas(16) std::array<int, 5> on_host{};
        const compute::buffer unaligned(context, 16, CL_MEM_USE_HOST_PTR, &on_host[1]);
        CHECK_ERROR(LaunchError, "no multiple of 16", opencl::adopt<int>(unaligned.get(), device));
        CHECK_ERROR(LaunchError, "write-only",
                    opencl::adopt<int>(compute::buffer(context, 16, CL_MEM_WRITE_ONLY).get(), device));

        compute::user_event failed(context);
        failed.set_status(CL_OUT_OF_RESOURCES);
        CHECK_ERROR(Error, "a command failed with CL_OUT_OF_RESOURCES", opencl::adopt(failed.get()).is_complete());
    });
}

TEST_CASE("a queue that waits for an event holds back only the work that depends on it") {
    on_each_driver([](Device device) {
        Buffer<int> in(128, 1, device), out(128, device);
        const Queue held(device), free(device);
        const auto add = [&](const Queue& queue, std::size_t first) {
            return queue.run([&] { out.slice(first, 64) = in.slice(0, 64) + 1; });
        };
        compute::user_event gate{compute::context(opencl::context(device))};
        held.wait_for(opencl::adopt(gate.get()));
        const Event behind_gate = add(held, 0);
        add(free, 64).wait();
        const Event dependent = free.run([&] { fill(in, 5); });
        CHECK((!behind_gate.is_complete() && !dependent.is_complete()));
        gate.set_status(CL_COMPLETE);
        CHECK(sum(out) == 256);
        CHECK(sum(in) == 640);
    });
}

TEST_CASE("a kernel in OpenCL C gets a checked signature") {
    on_each_driver([](Device device) {
        const Kernel<void> untyped = opencl::build(source, "mirror", device, "-DFACTOR=1");
        const Kernel<void(GlobalPointer<float>, GlobalPointer<const unsigned>, SharedPointer<float>, Value<Affine>,
                          ConstantPointer<float>)>
            mirror(untyped);
        Buffer<float> out(2048 + 8, device);
        const Buffer<unsigned> in(iota<unsigned>(8), device);
        const Buffer<float> bias({100}, device);
        launch(Range{8}, mirror, out.slice(2048, 8), in, shared_size<float>(4), Affine{1, 0.5F}, bias);
        CHECK_SAME(out.slice(2047, 9).to_vector(), {0, 102, 101.5F, 101, 100.5F, 104, 103.5F, 103, 102.5F});
        CHECK_ERROR(LaunchError, "starts 4 bytes into its buffer",
                    launch(Range{8}, mirror, out.slice(1, 8), in, shared_size<float>(4), Affine{}, bias));
        CHECK_ERROR(LaunchError, "in groups of 2 x 1 x 1",
                    launch(Grid{.group = 2}, mirror, out, in, shared_size<float>(4), Affine{}, bias));

        const KernelInfo info = mirror.info();
        CHECK(info.name == "mirror");
        CHECK(info.group.required_size.value_or(0).x == 4);
        REQUIRE(info.arguments.size() == 5);
        CHECK((info.arguments[0].is_restrict && info.arguments[1].is_const && !info.arguments[0].is_const));
        CHECK(info.arguments[1].type_name == "uint*");
        CHECK((info.arguments[2].name == "tile" && info.arguments[2].space == AddrSpace::Shared));
        CHECK(info.arguments[4].space == AddrSpace::Constant);

        Kernel<void> count = opencl::build(source, "count", device, "-DFACTOR=3");
        CHECK(count.info().arguments[0].is_volatile);
        CHECK_ERROR(LaunchError, "is \"int term\", and it is given \"float\"",
                    Kernel<void(GlobalPointer<int>, Value<float>)>{count});
        CHECK_ERROR(LaunchError, "given \"global const int*\"",
                    Kernel<void(GlobalPointer<const int>, Value<int>)>{count});
        CHECK_ERROR(LaunchError, "no GlobalSpan", Kernel<void(GlobalSpan<int>, Value<int>)>{count});
        CHECK_ERROR(LaunchError, "given \"global float*\"", count.set_arg(0, out));
        Buffer<int> total(1, device), elsewhere(1, find_device("host"));
        count.set_arg(0, elsewhere);
        count.set_arg(1, 2);
        CHECK_ERROR(LaunchError, "mixes two devices", launch(Range{1}, count));
        count.set_arg(0, total);
        Queue(device).launch(Range{7, 3}, count);
        CHECK(total.get(0) == 126);
    });
}

TEST_CASE("a kernel comes from a SPIR-V file") {
    on_each_driver([](Device device) {
        if (device.route() != Route::spirv) return;
        const Kernel<void> untyped = opencl::build_file(KILN_TEST_SPIRV, "add_to_first", device);
        Buffer<unsigned> x({40, 7}, device);
        launch(Range{1}, Kernel<void(GlobalPointer<unsigned>, Value<unsigned>)>(untyped), x, 2);
        CHECK_SAME(x.to_vector(), {42, 7});
        CHECK_ERROR(LaunchError, "given \"global float*\"",
                    Kernel<void(GlobalPointer<float>, Value<unsigned>)>{untyped});
    });
}

TEST_CASE("a traced kernel exposes the driver's") {
    const Kernel kernel{[](GlobalPointer<int> x) { *x = 1; }};
    on_each_driver([&](Device device) {
        const opencl::KernelHandles handles = opencl::native(kernel, device);
        CHECK(handles.context == opencl::context(device));
        CHECK(compute::kernel(handles.kernel).get_program().get() == handles.program);
    });
    CHECK_ERROR(Unsupported, "not an OpenCL device", opencl::native(kernel, find_device("host")));
}

TEST_CASE("what cannot be built or adopted is an error that says why") {
    CHECK_ERROR(Unsupported, "not an OpenCL device", opencl::native(Buffer<int>(1, find_device("host"))));
    on_each_driver([](Device device) {
        CHECK_ERROR(BuildError, "FACTOR", opencl::build(source, "count", device));
        CHECK_ERROR(BuildError, "has no kernel \"cuont\"", opencl::build(source, "cuont", device, "-DFACTOR=1"));
        CHECK_ERROR(Error, "cannot read \"missing.cl\"", opencl::build_file("missing.cl", "count", device));
        const Neighbour neighbour(device);
        const compute::context context(opencl::context(device));
        CHECK_ERROR(LaunchError, "another context",
                    opencl::adopt<int>(compute::buffer(neighbour.context, 4).get(), device));
        CHECK_ERROR(LaunchError, "no whole number", opencl::adopt<int>(compute::buffer(context, 6).get(), device));
        CHECK_ERROR(LaunchError, "read-only",
                    opencl::adopt<int>(compute::buffer(context, 4, CL_MEM_READ_ONLY).get(), device));
        CHECK_ERROR(Error, "CL_INVALID_MEM_OBJECT", opencl::adopt<int>(nullptr, device));
        CHECK_ERROR(
            Unsupported, "out of order",
            opencl::adopt(
                compute::command_queue(context, neighbour.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).get()));
    });
}

TEST_CASE("each OpenCL device can be asked for the route source, which is never its first") {
    const std::vector<Device> all = devices();
    on_each_driver([&](Device device) {
        const Device twin = find_device("source:" + device.name());
        CHECK(std::ranges::find(all, device) <= std::ranges::find(all, twin));
        CHECK(sum(iota<int>(100), {.queue = twin.queue()}) == 4950);
    });
}

TEST_CASE("one cl_mem may be adopted as two types") {
    on_each_driver([](Device device) {
        const Buffer<float> x({1, 0}, device);
        const Span<float> reals = opencl::adopt<float>(opencl::native(x).memory, device);
        const Span<int> bits = opencl::adopt<int>(opencl::native(x).memory, device);
        parallel_for(1, [&](Index i) {
            const Value<float> before = reals[i];
            bits[i] = std::bit_cast<int>(8.0F);
            reals[1] = before + reals[i];
        });
        CHECK_SAME(x.to_vector(), {8, 9});
    });
}

TEST_CASE("a foreign kernel takes separate slices of one buffer, or borrowed memory, but no overlap that it writes") {
    on_each_driver([](Device device) {
        const Kernel<void(GlobalPointer<int>, GlobalPointer<const int>)> next(opencl::build(
            "__kernel void next(__global int* to, __global const int* from) { *to = *from + 1; }", "next", device));
        constexpr std::size_t half_size = 1024;
        Buffer<int> x(2 * half_size, device);
        launch(Range{1}, next, x.slice(half_size, half_size), x.slice(0, half_size));
        launch(Range{1}, next, x.slice(half_size, 1), x.slice(half_size, half_size));
        CHECK(x.get(half_size) == 2);
        CHECK_ERROR(LaunchError, "overlap", launch(Range{1}, next, x, x.slice(half_size, half_size)));

        std::vector<int> v{5};
        launch(Range{1}, next, borrow(v, device), borrow(v, device));
        CHECK(v[0] == 6);
        CHECK_ERROR(LaunchError, "no cl_mem of its own", opencl::native(borrow(v, device)));
    });
}

}  // namespace
}  // namespace kiln::test
