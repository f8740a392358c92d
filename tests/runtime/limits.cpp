// docs/limits.md. processes/cases.sh runs each "refused" case again, with a second of CPU time and 2 GB.
#include "tests/support/support.hpp"

namespace kiln::test {
namespace {

using Step = Function<Index(Index)>;

void nest(int depth, Index& i) {
    if (depth > 0)
        if_(i > -depth, [&] {
            nest(depth - 1, i);
            i += 1;
        });
}

TEST_CASE("refused: too many operations") {
    CHECK_ERROR(TraceError, "more than 1048576 operations", parallel_for(4, [](Index i) {
                    for (;;) i += 1;
                }));
}

TEST_CASE("refused: too many loops") {
    CHECK_ERROR(TraceError, "more than 1048576 operations", parallel_for(4, [](Index i) {
                    for (;;)
                        for (const Index j : range(2)) i += j;
                }));
}

TEST_CASE("refused: functions that double the operations 64 times") {
    std::vector<Step> steps{[](Index i) { return i + 1; }};
    for (std::size_t k = 0; k < 64; ++k) steps.emplace_back([&, k](Index i) { return steps[k](steps[k](i)); });
    CHECK_ERROR(TraceError, "more than 1048576 operations", parallel_for(4, [&](Index i) { steps.back()(i); }));
}

TEST_CASE("refused: deep nesting") {
    CHECK_ERROR(TraceError, "nest more than 1024 deep", parallel_for(4, [](Index i) { nest(100'000, i); }));
    const Function deep{[](Index i) { nest(600, i); }};
    const std::function<void(int, Index)> call_from = [&](int depth, Index i) {
        if (depth == 0) deep(i);
        else if_(i > 0, [&] { call_from(depth - 1, i); });
    };
    CHECK_ERROR(TraceError, "nest more than 1024 deep", parallel_for(4, [&](Index i) {
                    deep(i);
                    call_from(600, i);
                }));
}

TEST_CASE("refused: too many functions, barriers or buffers") {
    CHECK_ERROR(TraceError, "more than 1024 Functions", parallel_for(4, [](Index i) {
                    for (;;) Step{[](Index j) { return j; }}(i);
                }));
    CHECK_ERROR(TraceError, "more than 1024 barriers", launch(Grid{}, [] {
                    for (int k = 0; k < 1025; ++k) barrier();
                }));
    Buffer<int> x(1'000'000, find_device("host"));
    CHECK_ERROR(TraceError, "more than 1024 buffers", parallel_for(1, [&](Index i) {
                    for (std::size_t k = 0; k < x.size(); ++k) x.slice(k, 1)[i] = 1;
                }));
}

TEST_CASE("refused: too much memory, and sizes that would overflow") {
    const Device host = find_device("host");
    Buffer<int> x(1, host);
    CHECK_ERROR(TraceError, "the limit is 65536", parallel_for(4, [](Index) { private_array<int>(16'385); }));
    CHECK_ERROR(TraceError, "cannot have", parallel_for(4, [](Index) { private_array<double>(SIZE_MAX / 4); }));
    CHECK_ERROR(LaunchError, "bytes of shared memory", launch(Grid{}, [&] { x[0] = *shared<int>(1L << 36); }));
    CHECK_ERROR(OutOfMemory, "holds at most", Buffer<double>(SIZE_MAX / 8 + 2, host));
    CHECK_ERROR(OutOfMemory, "holds at most", x.resize(SIZE_MAX));
    CHECK_ERROR(LaunchError, "past the end", x.slice(2, SIZE_MAX));
    CHECK_ERROR(LaunchError, "limit of 2^62", merge(iota<int>(SIZE_MAX), iota<int>(2), x));
    CHECK_ERROR(LaunchError, "more than 2^62",
                parallel_for(Range{1L << 32, 1L << 32}, [&](Index, Index) { x[0] = 1; }));
    CHECK_SAME(x.to_vector(), {0});
}

TEST_CASE("a kernel may have 64 KB of private arrays, and blocks 200 deep") {
    static constexpr int length = 16'384;
    on_each_device([](Device device) {
        Buffer<std::int64_t> out(device.route() == Route::evaluator ? 2 : 300, device);
        const auto body = [&](Index i) {
            const auto items = private_array<int>(length);
            for (const Index j : range(length)) items[j] = i + j;
            Index total = items[length - 1 - i] + i;
            nest(200, total);
            out[i] = total;
        };
        parallel_for(out.size(), body);
        CHECK_SAME(out.to_vector(), tabulate(out.size(), [](std::int64_t i) { return i + length + 199; }));
        if (is_opencl(device) && !device.is_gpu())
            CHECK_ERROR(LaunchError, "the limit is 1048576", launch(Grid{.group = 17}, [&] { body(local_id()); }));
    });
}

// On a CPU such a kernel is cut into functions. Values, masks and jumps must cross the cuts.
TEST_CASE("a long kernel with branches, jumps and a barrier gives what plain C++ does") {
    constexpr unsigned steps = 400, group = 40;
    const auto plain = [](std::int64_t id) {
        auto value = static_cast<unsigned>(id), kept = value * 3;
        for (unsigned trip = 0; trip < 3; ++trip)
            for (unsigned k = 0; k < steps; ++k) {
                value = value * 5 + k + trip;
                if (k % 16 == 0 && value % 3 == 0) kept ^= value;
                if (k % 100 == 0 && value % 7 == 0) break;
                if (k == 250 && value % 11 == 0) return value + kept;
            }
        return value + kept;
    };
    check_everywhere(
        tabulate(group, plain),
        [&](Device device) {
            Buffer<unsigned> out(group, device);
            launch(Grid{.group = group}, [&] {
                Value<unsigned> value = cast<unsigned>(local_id()), kept = value * 3;
                for (const Index trip : range(3))
                    for (unsigned k = 0; k < steps; ++k) {
                        value = value * 5 + k + cast<unsigned>(trip);
                        if (k % 16 == 0) if_(value % 3 == 0U, [&] { kept ^= value; });
                        if (k % 100 == 0) if_(value % 7 == 0U, [] { continue_(); });
                        if (k == 250) if_(value % 11 == 0U, [] { break_(); });
                    }
                for (unsigned k = 0; k < steps; ++k) {
                    kept = k < steps / 2 ? kept + value * k : kept - value * (k - steps / 2);
                    if (k == steps / 2) barrier();
                }
                out[local_id()] = value + kept;
            });
            return out.to_vector();
        },
        test_devices_and_widths());
}

// So many are called, and not inlined.
TEST_CASE("a kernel with hundreds of math functions gives what plain C++ does") {
    constexpr int steps = 130;
    const auto chain = [](auto whole) {
        using std::fmod, std::rint, std::cos;
        for (int k = 0; k < steps; ++k) whole = fmod(whole * 3 + rint(2 * cos(whole * 0)), decltype(whole)(101));
        return whole;
    };
    check_everywhere(tabulate(5, [&](std::int64_t i) { return chain(static_cast<float>(i)); }), [&](Device device) {
        Buffer<float> out(5, device);
        parallel_for(out.size(), [&](Index i) { out[i] = chain(cast<float>(i)); });
        return out.to_vector();
    });
}

TEST_CASE("a kernel with hundreds of stores makes them all, in order") {
    constexpr int work_items = 5, rows = 600, size = work_items * rows;
    check_everywhere(tabulate(size, [](std::int64_t i) { return static_cast<int>(i / work_items); }),
                     [&](Device device) {
                         Buffer<int> x(size, device);
                         parallel_for(work_items, [&](Index i) {
                             for (int row = 1; row < rows; ++row)
                                 x[i + row * work_items] = x[i + (row - 1) * work_items] + 1;
                         });
                         return x.to_vector();
                     });
}

TEST_CASE("the pieces of a long kernel share its arrays, and know their work-item") {
    constexpr unsigned steps = 300, group = 8, groups = 3, size = group * groups;
    const auto plain = [](std::int64_t id) {
        const auto own = static_cast<unsigned>(id);
        std::array<unsigned, 4> recent{};
        unsigned value = own;
        for (int trip = 0; trip < 2; ++trip)
            for (unsigned k = 0; k < steps; ++k) {
                recent[value % 4] += own * 3;
                value = value * 7 + recent[k % 4] + (k % 50 == 0 ? value % 5 : 0);
            }
        return value;
    };
    check_everywhere(tabulate(size, plain), [&](Device device) {
        Buffer<unsigned> out(size, device);
        launch(Grid{.groups = groups, .group = group}, [&] {
            const auto tripled = shared<unsigned>(group);
            const auto recent = private_array<unsigned>(4);
            for (int k = 0; k < 4; ++k) recent[k] = 0U;
            Value<unsigned> value = cast<unsigned>(global_id());
            const Index own = local_id();
            tripled[own] = value * 3;
            for ([[maybe_unused]] const Index trip : range(2))
                for (unsigned k = 0; k < steps; ++k) {
                    recent[value % 4] += tripled[own];
                    const Value<unsigned> rest =
                        k % 50 == 0 ? cast<unsigned>(fmod(cast<float>(value % 1000), 5.0F)) : Value<unsigned>(0U);
                    value = value * 7 + recent[k % 4] + rest;
                }
            out[global_id()] = value;
        });
        return out.to_vector();
    });
}

TEST_CASE("values across a barrier that would overflow a driver's stack are refused") {
    static constexpr int count = 600;
    on_each_device([](Device device) {
        if (device.route() == Route::evaluator) return;
        const std::size_t group = device.max_group_size();
        Buffer<float> x(count * group, 1.0F, device);
        const auto reverse_rows = [&] {
            launch(Grid{.group = group}, [&] {
                std::vector<Value<float>> held;
                held.reserve(count);
                for (int k = 0; k < count; ++k) held.push_back(x[local_id() * count + k]);
                barrier();
                for (int k = 0; k < count; ++k) x[(group_size() - local_id()) * count - 1 - k] = held.begin()[k] + 1;
            });
        };
        if (is_opencl(device) && !device.is_gpu()) {
            CHECK_ERROR(LaunchError, "values across barriers take", reverse_rows());
        } else if (device.route() == Route::host) {
            reverse_rows();
            CHECK(all_of(x == 2));
        }
    });
}

}  // namespace
}  // namespace kiln::test
