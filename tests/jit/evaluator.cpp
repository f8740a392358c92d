#include "tests/support/support.hpp"

#include "jit/tree/builder.hpp"

#include <set>

namespace kiln::test {
namespace {

TEST_CASE("the evaluator refuses an access out of bounds, and names the line and the work-item") {
    Buffer<int> x(8, evaluator_device());
    std::string line;
    const auto overrun = [&](Index i) { x[i] = 1, line = this_line(); };
    const std::string message = message_of<KernelFault>([&] { parallel_for(9, overrun); });
    CHECK_MESSAGE(message.find("at " + line + ", work-item 8 writes element 8 of a buffer of 8") != std::string::npos,
                  message);

    const auto part = x.slice(2, 4);
    CHECK_ERROR(KernelFault, "reads element -1 of a buffer of 4",
                parallel_for(1, [&](Index i) { x[0] = part[i - 1]; }));
    CHECK_ERROR(KernelFault, "out of bounds", parallel_for(1, [&](Index i) { x[i + (std::int64_t{1} << 62)] = 0; }));
    CHECK_ERROR(KernelFault, "element 8 of a buffer", parallel_for(1, [&](Index) { atomic_add(x[8], 1); }));
    CHECK_ERROR(KernelFault, "element 3 of a private array of 3",
                parallel_for(1, [&](Index) { private_array<int>(3)[3] = x[0]; }));
    CHECK_ERROR(KernelFault, "element 3 of a shared array of 3",
                launch(Grid{.group = 4}, [&] { shared<int>(3)[local_id()] = x[0]; }));
    CHECK_ERROR(KernelFault, "misaligned", parallel_for(1, [&](Index) { load_pack<4>(part.pointer()); }));
    CHECK_ERROR(KernelFault, "out of bounds", eval(gather(x, iota<int>(9))));

    parallel_for(8, overrun);
    CHECK(sum(x) == 8);
}

TEST_CASE("the evaluator refuses a barrier or a shuffle that only some work-items reach") {
    const Buffer<int> x(1, evaluator_device());
    const Grid grid{.group = 64};
    CHECK_ERROR(KernelFault, "divergent barrier", launch(grid, [&] { if_(local_id() > x[0], [] { barrier(); }); }));
    CHECK_ERROR(KernelFault, "divergent subgroup operation",
                launch(grid, [&] { if_(lane_id() > x[0], [] { subgroup_ballot(true); }); }));
    CHECK_NOTHROW(launch(grid, [&] { if_(subgroup_id() > x[0], [] { subgroup_ballot(true); }); }));
}

TEST_CASE("the seed chooses how groups interleave") {
    const auto order = [](std::uint64_t seed) {
        const Device device = evaluator_device({.seed = seed});
        Buffer<int> counter(1, device), places(20, device);
        launch(Grid{.groups = 20}, [&] { places[group_id()] = atomic_add(counter[0], 1); });
        return places.to_vector();
    };
    CHECK(order(1) == order(1));
    CHECK(std::set{order(1), order(2), order(3)}.size() == 3);
    CHECK_ERROR(Unsupported, "power of two", evaluator_device({.subgroup_size = 12}));
}

TEST_CASE("each node has the line of the C++ that made it") {
    const detail::Trace trace(detail::here());
    const auto last_line = [&](detail::Location where = detail::here()) {
        return detail::describe(trace.builder().tree.locations.back()) == this_line(where);
    };
    Value<float> x = 1.0F;
    const auto p = shared<float>(4);
    CHECK((x + x, last_line()));
    CHECK((2 * x, last_line()));
    CHECK((x = 3, last_line()));
    CHECK((x /= 3, last_line()));
    CHECK((++x, last_line()));
    CHECK((static_cast<void>(x == x), last_line()));
    CHECK((sqrt(x), last_line()));
    CHECK((p[1] = x, last_line()));
    CHECK((group_reduce(x), last_line()));
}

}  // namespace
}  // namespace kiln::test
