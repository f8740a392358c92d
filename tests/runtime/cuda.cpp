// The program's side of these cases calls the driver itself.
#include "tests/support/inputs.hpp"

#include "runtime/drivers/cuda/api.hpp"

#include <kiln/opencl.hpp>

namespace kiln::test {
namespace {

using namespace detail::cuda;

template <class Body>
void on_each_cuda_device(const Body& body) {
    on_each_device([&](Device device) {
        if (device.route() != Route::cuda) return;
        const ContextScope scope(obtain<Context>(cuDevicePrimaryCtxRetain, 0));
        body(device);
    });
}

auto allocate_ints(std::size_t count) {
    const auto free = [](int* ints) { cuMemFree.attempt(std::bit_cast<Address>(ints)); };
    return std::unique_ptr<int, decltype(free)>(std::bit_cast<int*>(obtain<Address>(cuMemAlloc, count * sizeof(int))));
}

TEST_CASE("each kind of interop refuses the other's devices") {
    on_each_device([](Device device) {
        if (device.route() == Route::cuda) CHECK_ERROR(Unsupported, "find_device(\"ptx\")", opencl::native(device));
        else CHECK_ERROR(Unsupported, "find_device(\"cuda\")", cu::native(device.queue()));
    });
}

TEST_CASE("adopted pointers may be misaligned, and overlap each other or a buffer") {
    on_each_cuda_device([](Device device) {
        constexpr std::size_t size = 100'003;
        const auto memory = allocate_ints(size + 4);
        const Span<int> first = cu::adopt(memory.get() + 1, size, device),
                        second = cu::adopt(memory.get() + 3, size, device);
        first = iota<int>(size);
        second = first * 2;
        CHECK_SAME(second.to_vector(), tabulate(size, [](std::int64_t i) { return int(2 * i); }));
        CHECK(sum(second) == std::int64_t{size} * (size - 1));
        CHECK(cu::native(second.slice(2, 1)) == memory.get() + 5);

        Buffer<int> own(iota<int>(size), device);
        const Span<const int> again = cu::adopt(cu::native(std::as_const(own)), size, device);
        own = reversed(again);
        CHECK_SAME(own.to_vector(), tabulate(size, [](std::int64_t i) { return int(size) - 1 - int(i); }));
    });
}

TEST_CASE("pinned memory can be adopted, but not the host's own, what has been freed, or more than there is") {
    on_each_cuda_device([](Device device) {
        const auto address = obtain<Address>(cuMemAllocHost, 8 * sizeof(int));
        fill(cu::adopt(std::bit_cast<int*>(address) + 1, 7, device), 5);
        device.wait();
        CHECK(std::bit_cast<int*>(address)[7] == 5);
        cuMemFreeHost(address);

        Ints ordinary(8);
        CHECK_ERROR(LaunchError, "use borrow", cu::adopt(ordinary.data(), 8, device));
        auto memory = allocate_ints(256);
        int* const pointer = memory.get();
        CHECK_ERROR(LaunchError, "are asked for", cu::adopt(pointer + 1, 256, device));
        CHECK_ERROR(LaunchError, "no multiple of 8", cu::adopt(reinterpret_cast<double*>(pointer + 1), 1, device));
        memory.reset();
        CHECK_ERROR(LaunchError, "may have been freed", cu::adopt(pointer, 256, device));
        CHECK(sum(cu::adopt(static_cast<int*>(nullptr), 0, device)) == 0);
    });
}

TEST_CASE("an adopted stream takes the thread's work while its queue lives, in order with the work before and after") {
    on_each_cuda_device([](Device device) {
        constexpr std::size_t size = 1 << 24;
        const auto stream = obtain<StreamHandle>(cuStreamCreate, 1);
        Buffer<int> x(size, 1, device), y(size, device);
        {
            const Queue queue = cu::adopt(stream.get());
            CHECK((queue.device() == device && device.queue() == queue && cu::native(queue) == stream.get()));
            for (int round = 1; round <= 20; ++round) {
                cuMemsetD32Async(std::bit_cast<Address>(cu::native(y)), static_cast<unsigned>(round), size,
                                 stream.get());
                x += y;
            }
        }
        CHECK(cu::native(device.queue()) == nullptr);
        CHECK(count(x, 211) == size);
    });
}

TEST_CASE("the program's first work on an adopted stream comes after kiln's earlier work, on any queue") {
    on_each_cuda_device([](Device device) {
        constexpr std::size_t size = 1 << 26;
        const auto stream = obtain<StreamHandle>(cuStreamCreate, 1);
        Buffer<int> x(size, device);
        const auto keep_busy = [&] {
            for (int round = 0; round < 200; ++round) x += 1;
        };
        const auto overwrite = [&](int* elements, unsigned value) {
            cuMemsetD32Async(std::bit_cast<Address>(elements), value, size, stream.get());
            cuCtxSynchronize();
            CHECK(count(x, static_cast<int>(value)) == size);
        };
        int* const elements = cu::native(x);
        keep_busy();
        const Queue adopted = cu::adopt(stream.get());
        overwrite(elements, 5);
        const Queue other(device);
        other.run(keep_busy);
        overwrite(cu::native(x), 7);
    });
}

TEST_CASE("in a stream that the program captures, a call joins the graph or is refused") {
    on_each_cuda_device([](Device device) {
        const auto stream = obtain<StreamHandle>(cuStreamCreate, 1);
        const Queue queue = cu::adopt(stream.get());
        Buffer<int> x(100'000, device), dies_meanwhile(8, device);
        const Recording step{[&] { x += 10; }};
        constexpr int strictest_mode = 0;
        cuStreamBeginCapture(stream.get(), strictest_mode);
        x += 1;
        launch(step);
        dies_meanwhile = Buffer<int>();
        CHECK_ERROR(Unsupported, "being captured", static_cast<void>(x.get(0)));
        CHECK_ERROR(Unsupported, "being captured", Buffer<int>(5, device));
        CHECK_ERROR(Unsupported, "being captured", inclusive_scan(x, x));
        CHECK_ERROR(Unsupported, "being captured", queue.wait());
        CUgraph_st* captured = nullptr;
        cuStreamEndCapture(stream.get(), &captured);
        const GraphHandle graph(captured);
        const auto executable = obtain<ExecutableHandle>(cuGraphInstantiateWithFlags, captured, 0);
        CHECK(x.get(0) == 0);
        for (int round = 0; round < 2; ++round) cuGraphLaunch(executable.get(), stream.get());
        CHECK(count(x, 22) == x.size());
    });
}

}  // namespace
}  // namespace kiln::test
