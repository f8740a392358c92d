// Against Boost.Compute, kernels in OpenCL C and bare calls, on the same device, queue and memory.
#include "examples/nbody_kernels.hpp"
#include "kernels.hpp"
#include "race.hpp"

#include <kiln/opencl.hpp>

#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <boost/compute/algorithm/inclusive_scan.hpp>
#include <boost/compute/algorithm/sort.hpp>
#include <boost/compute/algorithm/transform_reduce.hpp>
#include <fmt/core.h>

namespace bench {
namespace {

namespace compute = boost::compute;

// A CPU's driver does best with a long run of vectors for each work-item.
constexpr const char* by_hand = R"(
__kernel void axpy(__global float* z, __global const float* x, __global const float* y, float a) {
    const size_t i = get_global_id(0);
    z[i] = a * x[i] + y[i];
}

__kernel void sum(__global float* totals, __global const float16* x, int run) {
    float16 total = 0;
    for (int k = 0; k < run; ++k) total += x[get_global_id(0) * run + k];
    const float4 part = total.lo.lo + total.lo.hi + total.hi.lo + total.hi.hi;
    totals[get_global_id(0)] = part.x + part.y + part.z + part.w;
}

__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void nbody(__global const float4* bodies, int count, __global float4* moved, __global float4* velocities) {
    __local float4 tile[256];
    const int i = get_global_id(0);
    const float4 own = bodies[min(i, count - 1)];
    float3 acceleration = 0;
    for (int first = 0; first < count; first += 256) {
        const int j = first + get_local_id(0);
        tile[get_local_id(0)] = j < count ? bodies[j] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 32
        for (int k = 0; k < 256; ++k) {
            const float3 offset = (tile[k] - own).xyz;
            const float inverse = rsqrt(offset.x * offset.x + (offset.y * offset.y + (offset.z * offset.z + 0.00125f)));
            acceleration += offset * (tile[k].w * inverse * (inverse * inverse));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i >= count) return;
    velocities[i] = (velocities[i] + (float4)(acceleration, 0) * 0.001f) * 0.9995f;
    moved[i] = own + velocities[i] * 0.001f;
})";

struct Data {
    Data(Device on, std::size_t count) : device(on), size(count) {}

    template <class T>
    static compute::buffer_iterator<T> begin(const Buffer<T>& buffer) {
        return {compute::buffer(opencl::native(buffer).memory), 0};
    }

    template <class T>
    compute::buffer_iterator<T> end(const Buffer<T>& buffer) const {
        return begin(buffer) + static_cast<std::ptrdiff_t>(size);
    }

    Race race(const std::string& work, double goal, int calls, const Call& own, const char* peer_name, const Call& peer,
              const std::function<bool()>& is_right, const Call& prepare = {}) {
        const auto spoil = [=, this] {
            fill(z, -1.0F);
            if (prepare) prepare();
        };
        const auto check = checked_by(spoil, is_right);
        const auto wait = [this] { device.wait(); };
        return {fmt::format("{}, {}", device.is_gpu() ? "GPU" : "spirv", work),
                goal,
                calls,
                {"kiln", own, check, wait, prepare},
                {{peer_name, peer, check, wait, prepare}}};
    }

    bool is_axpy(std::size_t count) const {
        const auto result = map_to_host(z);
        return holds_for_all(count,
                             [&](std::size_t i) { return result[i] == axpy_factor * step(i) + element<float>(i, 2); });
    }

    /// Whole numbers, so that a peer that adds them one by one in `float` is right too.
    static float step(std::size_t i) { return element<float>(i, 1) < 0.05F ? 1 : 0; }

    Device device;
    std::size_t size;
    compute::command_queue queue{opencl::native(device.queue())};
    Buffer<float> x = Buffer<float>(cast<float>(elements<float>(size, 1) < 0.05F), device),
                  y = Buffer<float>(elements<float>(size, 2), device), z = Buffer<float>(size, device);
    Buffer<std::uint32_t> keys = Buffer<std::uint32_t>(size, device);
    compute::program program =
        compute::program::build_with_source(by_hand, queue.get_context(), "-cl-fast-relaxed-math");
};

std::vector<Race> against_boost(const std::shared_ptr<Data>& d) {
    const auto name = [&](const char* work) {
        return fmt::format("2^{}, against Boost.Compute: {}", std::countr_zero(d->size), work);
    };
    const auto goal = [&](double on_a_gpu) { return d->device.is_gpu() ? on_a_gpu : 1; };
    const auto product = [](std::size_t i) { return Data::step(i) * element<float>(i, 2); };
    return {
        d->race(
            name("sum"), goal(1.5), 5, [d] { reduce_into(d->z.slice(0, 1), d->x, 0.0F); }, "reduce",
            [d] { compute::reduce(d->begin(d->x), d->end(d->x), d->begin(d->z), d->queue); },
            [d] { return is_near(d->z.get(0), total_of(d->size, Data::step)); }),
        d->race(
            name("dot"), goal(1.5), 5, [d] { reduce_into(d->z.slice(0, 1), d->x * d->y, 0.0F); }, "transform_reduce",
            [d] {
                compute::transform_reduce(d->begin(d->x), d->end(d->x), d->begin(d->y), d->begin(d->z),
                                          compute::multiplies<float>(), compute::plus<float>(), d->queue);
            },
            [=] { return is_near(d->z.get(0), total_of(d->size, product)); }),
        d->race(
            name("scan"), goal(4), 5, [d] { inclusive_scan(d->x, d->z); }, "inclusive_scan",
            [d] { compute::inclusive_scan(d->begin(d->x), d->end(d->x), d->begin(d->z), d->queue); },
            [d] { return is_inclusive_scan(std::span<const float>(map_to_host(d->z)), Data::step); }),
        d->race(
            name("sort"), goal(5), 1, [d] { sort(d->keys); }, "sort",
            [d] { compute::sort(d->begin(d->keys), d->end(d->keys), d->queue); },
            [d] {
                return is_sorted_from(std::span<const std::uint32_t>(map_to_host(d->keys)), input<std::uint32_t>(3));
            },
            [d] { d->keys = elements<std::uint32_t>(d->size, 3); })};
}

Call bare_axpy(const std::shared_ptr<Data>& d, std::size_t count) {
    const std::array memories{opencl::native(d->z).memory, opencl::native(d->x).memory, opencl::native(d->y).memory};
    return [=, kernel = d->program.create_kernel("axpy")] {
        for (cl_uint k = 0; k < 3; ++k)
            clSetKernelArg(kernel, k, sizeof(cl_mem), static_cast<const void*>(&memories[k]));
        clSetKernelArg(kernel, 3, sizeof axpy_factor, &axpy_factor);
        clEnqueueNDRangeKernel(d->queue, kernel, 1, nullptr, &count, nullptr, 0, nullptr, nullptr);
    };
}

std::vector<Race> launches(const std::shared_ptr<Data>& d) {
    static constexpr std::size_t few = 256;
    const auto axpy = [](GlobalPointer<float> z, GlobalPointer<const float> x, GlobalPointer<const float> y,
                         Value<float> a) {
        const Index i = global_id();
        z[i] = a * x[i] + y[i];
    };
    const auto race = [&](const char* work, const Call& own) {
        return d->race(work, 0.9, 1000, own, "clSetKernelArg, clEnqueueNDRangeKernel", bare_axpy(d, few),
                       [d] { return d->is_axpy(few); });
    };
    return {race("a cached launch of a Kernel",
                 [d, kept = Kernel{axpy}] { launch(Range{few}, kept, d->z, d->x, d->y, axpy_factor); }),
            race("a cached launch of a lambda", [=] { launch(Range{few}, axpy, d->z, d->x, d->y, axpy_factor); })};
}

std::vector<Race> against_opencl_c(const std::shared_ptr<Data>& d) {
    static constexpr std::size_t count = 4096, runs = 1024;
    const auto memory = [](const auto& array) { return opencl::native(array).memory; };
    const auto sum_by_hand = [=, kernel = d->program.create_kernel("sum")]() mutable {
        kernel.set_args(memory(d->keys), memory(d->x), static_cast<int>(d->size / 16 / runs));
        d->queue.enqueue_1d_range_kernel(kernel, 0, runs, 1);
        kernel.set_args(memory(d->z), memory(d->keys), static_cast<int>(runs / 16));
        d->queue.enqueue_1d_range_kernel(kernel, 0, 1, 1);
    };
    static const std::vector<float> start = random_floats(4 * count, 1);
    static Buffer<float4> bodies(std::span(reinterpret_cast<const float4*>(start.data()), count), d->device),
        moved = bodies.clone(), velocities = bodies.clone();
    const auto nbody_by_hand = [=, kernel = d->program.create_kernel("nbody")]() mutable {
        kernel.set_args(memory(bodies), static_cast<int>(count), memory(moved), memory(velocities));
        d->queue.enqueue_1d_range_kernel(kernel, 0, count, 256);
    };
    return {d->race(
                "2^24, against OpenCL C: map", 1, 5, [d] { d->z = axpy_factor * d->x + d->y; }, "by hand",
                bare_axpy(d, d->size), [d] { return d->is_axpy(d->size); }),
            d->race(
                "2^24, against OpenCL C: reduce", 1, 5, [d] { reduce_into(d->z.slice(0, 1), d->x, 0.0F); }, "by hand",
                sum_by_hand, [d] { return is_near(d->z.get(0), total_of(d->size, Data::step)); }),
            d->race(
                "4096, against OpenCL C: n-body", 1, 1,
                [step = nbody::with_traced_block(256)] { step(bodies, moved, velocities); }, "by hand", nbody_by_hand,
                [] { return is_nbody_step({&map_to_host(velocities)[0].x, 4 * count}, start); },
                [] { fill(velocities, float4(0)); })};
}

std::vector<Race> races_on(Device device, std::size_t size) {
    const auto data = std::make_shared<Data>(device, size);
    std::vector<Race> races = against_boost(data);
    std::ranges::move(launches(data), std::back_inserter(races));
    if (!device.is_gpu()) std::ranges::move(against_opencl_c(data), std::back_inserter(races));
    return races;
}

const Entry entry{{"spirv/opencl", [] { return races_on(find_device("spirv"), std::size_t{1} << 24); }},
                  {"gpu/opencl-medium", [] { return races_on(find_device("ptx"), std::size_t{1} << 24); }},
                  {"gpu/opencl-large",
                   [] { return against_boost(std::make_shared<Data>(find_device("ptx"), std::size_t{1} << 28)); }}};

}  // namespace
}  // namespace bench
