#include "ranks.hpp"

#include <kiln/opencl.hpp>

namespace kiln::test {
namespace {

std::string on_last_rank() { return "rank " + std::to_string(rank_count() - 1) + ": "; }

TEST_CASE("a kernel that fails on one rank is an error on all, at whichever collective comes next") {
    mpi::Array<int> x(100, 1, {.halo = 1}), y(100);
    Buffer<std::uint32_t> counts(4);
    const std::vector<std::function<void()>> collectives{[&] { sum(x); },
                                                         [&] { inclusive_scan(x, y); },
                                                         [&] { copy_if(x, y, [](auto item) { return item > 0; }); },
                                                         [&] { sort(y); },
                                                         [&] { histogram(x, counts), x.device().wait(); },
                                                         [&] { x.get(0); },
                                                         [&] { local_with_halo(x); },
                                                         [&] { mpi::gather_to(0, x); },
                                                         [&] { for_each_block(x, [](auto, std::size_t) {}); },
                                                         [&] { mpi::Array<int>(5); },
                                                         [&] { x.device().wait(); }};
    for (const auto& collective : collectives) {
        parallel_for(x.size(), [&](Index i) { check(i + x[i] != 100, "the last one"); });
        y = x + 1;
        const std::string message = message_of<KernelFault>(collective);
        CHECK_MESSAGE((message.starts_with(on_last_rank()) && message.find("the last one") != std::string::npos),
                      message);
        CHECK(sum(x) == 100);
    }
}

TEST_CASE("a functor that writes is refused where the ranks would run it twice") {
    mpi::Array<int> calls(100), out(100);
    const auto counted = map([&](Index i) { return ++calls[i]; }, iota<std::int64_t>(100));
    CHECK_ERROR(Unsupported, "runs it twice", inclusive_scan(counted, out));
    CHECK_ERROR(Unsupported, "runs it twice", copy_if(counted, out, [](auto item) { return item > 0; }));
    CHECK(sum(counted) == 100);
}

TEST_CASE("a failure is an error on all ranks too if it comes within a collective") {
    const mpi::Array<int> x = iota<int>(100);
    const auto checked = map([](auto item) { return check(item != 99, "the last one"), item; }, x);
    CHECK_ERROR(KernelFault, on_last_rank(), sum(checked));
    const bool is_last = own_rank() == rank_count() - 1;
    CHECK_ERROR(LaunchError, on_last_rank(), sum(x, {.group_size = is_last ? 1U << 30 : 0U}));
    CHECK_ERROR(Error, on_last_rank() + "mine", for_each_block(x, [&](auto, std::size_t) {
                    if (is_last) throw std::logic_error("mine");
                }));
    CHECK(sum(x) == 4950);
}

TEST_CASE("an index in another rank's block is a fault, and no wrong result") {
    if (rank_count() == 1) return;
    mpi::Array<int> x(100), y(100, {.halo = 1});
    CHECK_ERROR(KernelFault, "give the array a halo", sum(map([&](Index i) { return x[99 - i]; }, iota<int>(100))));
    CHECK_ERROR(KernelFault, "beyond this rank's block and its halo",
                sum(map([&](Index i) { return y[min(i + 2, 99)]; }, iota<int>(100))));
    const auto shifted_part = y.slice(1, 99);
    parallel_for(99, [&](Index i) { y[i] = x[i], shifted_part[i] = 1; });
    CHECK_ERROR(KernelFault, "another rank's block", mpi::device().wait());
}

TEST_CASE("what cannot be spread is refused on every rank") {
    mpi::Array<int> x(100), y(100), z(200);
    const char* const advice = "mpi::local(x)";
    CHECK_ERROR(Unsupported, advice, merge(x, y, z));
    CHECK_ERROR(Unsupported, advice, fft(cast<float>(x), Buffer<std::complex<float>>(100)));
    CHECK_ERROR(Unsupported, advice, launch(Range{1}, [](GlobalPointer<int> p) { *p = 1; }, x));
    CHECK_ERROR(Unsupported, advice, parallel_for(100, [&](Index i) { x.pointer()[i] = 1; }), mpi::device().wait());
    Buffer<int> on_each(100);
    CHECK_ERROR(Unsupported, "writes to a Buffer", parallel_for(100, [&](Index i) { on_each[i] = x[i]; }));
    CHECK_ERROR(Unsupported, "writes to a Buffer", for_each(x + 1, [&](auto item) { atomic_add(on_each[0], item); }));
    CHECK_ERROR(Unsupported, advice, tune("sum", x.device(), [&](const Plan& plan) { sum(x, plan); }));
    CHECK_ERROR(Unsupported, "OpenCL", opencl::native(x));
    CHECK_ERROR(Unsupported, "OpenCL", opencl::context(x.device()));
    CHECK_ERROR(Unsupported, "OpenCL", opencl::native(x.device().queue()));
    CHECK_ERROR(Unsupported, advice, map_to_host(x));
    CHECK_ERROR(Unsupported, "local_device", Queue(x.device()));
    CHECK_ERROR(TraceError, "cannot index an mpi::Array", reduce(x, 0, [&](auto a, auto b) { return a + b + y[0]; }));
    CHECK_ERROR(LaunchError, "the sizes differ", x = z + 1);
    CHECK_ERROR(LaunchError, "takes an mpi::Array", mpi::local(Buffer<int>(3)));
    CHECK_ERROR(LaunchError, "the grain is 0", mpi::Array<int>(3, {.grain = 0}));
    CHECK_ERROR(OutOfMemory, "too large", mpi::Array<int>(std::size_t{1} << 50));
    CHECK_ERROR(OutOfMemory, "too large", mpi::Array<int>(3, {.halo = SIZE_MAX}));
    if (rank_count() > 1)
        CHECK_ERROR(LaunchError, "but rank 1 for 6 elements", mpi::Array<int>(std::size_t(own_rank()) + 5));
    CHECK(sum(x) == 0);
}

TEST_CASE("a sort with a comparison that is no order ends") {
    mpi::Array<int> x = iota<int>(1000);
    const std::string message =
        message_of<LaunchError>([&] { sort(x, [](auto a, auto b) { return (a * 7 + b) % 3 == 0; }); });
    CHECK((message == "(nothing was thrown)" || message.find("no strict weak order") != std::string::npos));
    CHECK(all_of(x >= 0 && x < 1000));
}

}  // namespace
}  // namespace kiln::test
