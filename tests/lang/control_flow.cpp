#include "tests/support/support.hpp"

namespace kiln::test {
namespace {

/// Runs `traced(i)` for each index and compares with `plain(i)`.
template <class Traced, class Plain>
void check_per_index(const Traced& traced, const Plain& plain) {
    for (const std::size_t size : awkward_sizes({4, 8, 16, 256})) {
        check_everywhere(
            tabulate(size, [&](std::int64_t i) -> std::int64_t { return plain(i); }),
            [&](Device device) {
                Buffer<std::int64_t> out(size, -1, device);
                parallel_for(size, [&](Index i) { traced(i, out[i]); });
                return out.to_vector();
            },
            test_devices_and_widths());
    }
}

TEST_CASE("each work-item takes its own branch") {
    check_per_index(
        [](Index i, Index& out) {
            if_(i % 5 == 0, [&] { out = 10; })
                .else_if(i % 3 == 0, [&] { if_(i > 20, [&] { out = 20; }).else_([&] { out = 21; }); })
                .else_if(i % 2 == 0, [&] { out = i; })
                .else_([&] { out = -i; });
        },
        [](std::int64_t i) {
            if (i % 5 == 0) return std::int64_t{10};
            if (i % 3 == 0) return std::int64_t{i > 20 ? 20 : 21};
            return i % 2 == 0 ? i : -i;
        });
}

TEST_CASE("a condition is evaluated only when it matters") {
    check_per_index(
        [](Index i, Index& out) {
            Index calls = 0;
            if_(i % 2 == 0, [&] {
                calls += 100;
            }).else_if(++calls > i % 3, [&] {
                  calls += 10;
              }).else_if(++calls > 0, [&] { calls += 20; });
            const Value<bool> both = i % 3 == 0 && (calls += 1000) > 0 && i > 5;
            const Value<bool> either = i % 4 == 0 || (calls += 10000) < 0;
            out = calls * 4 + both * 2 + either;
        },
        [](std::int64_t i) {
            std::int64_t calls = 100;
            if (i % 2 != 0) calls = i % 3 == 0 ? 11 : 22;
            calls += (i % 3 == 0 ? 1000 : 0) + (i % 4 == 0 ? 0 : 10000);
            return calls * 4 + (i % 3 == 0 && i > 5 ? 2 : 0) + (i % 4 == 0 ? 1 : 0);
        });
}

TEST_CASE("two if_s in one expression stay apart") {
    check_per_index([](Index i, Index& out) { if_(i > 1, [&] { out = 1; }), if_(i > 2, [&] { out = 2; }); },
                    [](std::int64_t i) { return i > 1 ? std::min<std::int64_t>(i - 1, 2) : -1; });
}

TEST_CASE("a guarded load or division never happens") {
    check_everywhere(
        tabulate(1000, [](std::int64_t i) { return i == 1 || i == 2 ? 1 : 0; }),
        [](Device device) {
            const Buffer<int> few({0, 3, 6}, device);
            Buffer<int> out(1000, device);
            parallel_for(out.size(), [&](Index i) {
                out[i] = i < 3 && few[i] != 0 && 12 / few[i] > 0;
                if_(i < 0, [&] { out[i] = few[std::int64_t{1} << 40]; });
            });
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE("loops of different lengths, with break_, continue_ and return_") {
    check_per_index(
        [](Index i, Index& out) {
            Index total = 0;
            for (Index j : range(i % 11)) {
                if_(j == i % 4, [] { continue_(); });
                Index k = 0;
                while_([&] { return k < 9; },
                       [&] {
                           k += 1 + i % 2;
                           if_(k * j > 20, [] { break_(); });
                           if_(total > 150 && i % 3 == 0, [&] {
                               out = -total;
                               return_();
                           });
                           total += k;
                       });
                if_(total % 7 == 6, [] { break_(); });
                total += k;
            }
            out = total;
        },
        [](std::int64_t i) {
            std::int64_t total = 0;
            for (std::int64_t j = 0; j < i % 11; ++j) {
                if (j == i % 4) continue;
                std::int64_t k = 0;
                while (k < 9) {
                    k += 1 + i % 2;
                    if (k * j > 20) break;
                    if (total > 150 && i % 3 == 0) return -total;
                    total += k;
                }
                if (total % 7 == 6) break;
                total += k;
            }
            return total;
        });
}

TEST_CASE("a range counts up, down or not at all, and keeps its own counter") {
    check_per_index(
        [](Index i, Index& out) {
            out = 0;
            Index end = 12;
            for (Index j : range(i % 17, end, i % 7 - 3)) {
                out = out * 3 + j;
                j = end = 0;
            }
        },
        [](std::int64_t i) {
            std::int64_t out = 0;
            const std::int64_t step = i % 7 - 3;
            for (std::int64_t j = i % 17; (step > 0 && j < 12) || (step < 0 && j > 12); j += step) out = out * 3 + j;
            return out;
        });
}

TEST_CASE("a Function is traced once, takes copies, and can be left early") {
    int traces = 0, traces_in_last_call = 0;
    const Function twice{[&](Index x) {
        ++traces;
        x *= 2;
        return x;
    }};
    const Function<Index(Index)> nested{[&](auto x) { return twice(twice(x)) + x; }};
    const Function add_if_odd{[](PrivatePointer<std::int64_t> total, Index x) {
        for (Index j : range(3)) {
            if_((x + j) % 4 == 0, [] { return_(); });
            *total += x;
        }
    }};
    check_per_index(
        [&](Index i, Index& out) {
            traces = 0;
            const auto total = private_array<std::int64_t>(1);
            *total = 0;
            if_(i % 2 == 0, [&] { *total = twice(i); });
            add_if_odd(total, i);
            add_if_odd(total, nested(i));
            out = *total + i;
            traces_in_last_call = traces;
        },
        [](std::int64_t i) {
            const auto added = [](std::int64_t x) { return x * ((4 - x % 4) % 4); };
            return (i % 2 == 0 ? 2 * i : 0) + added(i) + added(5 * i) + i;
        });
    // The earlier calls look for plain state that changes.
    CHECK(traces_in_last_call == 1);
}

TEST_CASE("each work-item has its own private array") {
    check_per_index(
        [](Index i, Index& out) {
            const auto table = private_array<short>(8);
            for (Index j : range(8)) table[j] = j * i;
            if_(i % 2 == 0, [&] { table[3] = 7; });
            table[i % 5] += 1;
            const auto pack = load_pack<4>(table + 4 * (i % 2));
            out = table[(i + 1) % 8] + 3 * table[3] + 5 * pack[1];
        },
        [](std::int64_t i) {
            auto table = tabulate(8, [&](std::int64_t j) { return j * i; });
            const auto n = static_cast<std::size_t>(i);
            if (i % 2 == 0) table[3] = 7;
            table[n % 5] += 1;
            return table[(n + 1) % 8] + 3 * table[3] + 5 * table[4 * (n % 2) + 1];
        });
}

TEST_CASE("calls of one Function share its private array") {
    const Function last_of_many{[](Index x) {
        constexpr int count = 4096;
        const auto table = private_array<std::int64_t>(count);
        for (Index j : range(count - 3, count)) table[j] = x + j % 4;
        return table[count - 1 - x % 3];
    }};
    check_everywhere<std::int64_t>(
        {120, 121, 122},
        [&](Device device) {
            Buffer<std::int64_t> out(3, device);
            launch(Grid{.group = 3}, [&] {
                Index x = global_id();
                for (int call = 0; call < 40; ++call) x = last_of_many(x) + x % 3;
                out[global_id()] = x;
            });
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE("a narrow index that wraps within a subgroup reads the right elements") {
    check_everywhere(
        tabulate(700, [](std::int64_t i) { return (i + 3) % 256 + 1000 * ((i + 133) % 256); }),
        [](Device device) {
            const Buffer<std::int64_t> table(iota<std::int64_t>(256), device);
            Buffer<std::int64_t> out(700, device);
            parallel_for(out.size(), [&](Index i) {
                out[cast<int>(i)] = table[cast<std::uint8_t>(i + 3)] + 1000 * table[cast<std::int8_t>(i + 5) + 128];
            });
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE_TEMPLATE("packs are loaded and stored whole, under masks too", T, float, std::uint8_t, double) {
    constexpr std::size_t n = 16 / sizeof(T), packs = 37;
    const auto input = random_numbers<T>(n * packs, 1, 100);
    std::vector<T> expected(input.size());
    for (std::size_t k = 0; k < expected.size(); ++k) expected[k] = k / n == 9 ? T{} : input[k / n * n + (k + 1) % n];
    check_everywhere(
        expected,
        [&](Device device) {
            const Buffer<T> in(input, device);
            Buffer<T> out(input.size(), device);
            parallel_for(packs, [&](Index i) {
                if_(i == 9, [] { return_(); });
                auto pack = load_pack<n>(in.pointer() + i * n);
                std::rotate(pack.begin(), pack.begin() + 1, pack.end());
                store_pack(out.pointer() + i * n, pack);
            });
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE("what a trace cannot express is a TraceError, and the next call works") {
    Buffer<int> x(4, evaluator_device());
    CHECK_ERROR(TraceError, "break_()", parallel_for(4, [&](Index i) {
                    for (Index j : range(3)) {
                        x[i] = j;
                        break;
                    }
                }));
    CHECK_ERROR(TraceError, "return_()", parallel_for(4, [&](Index i) { if_(i > 1, [&] {}); }));
    CHECK_ERROR(TraceError, "outside the block that made it", parallel_for(4, [&](Index i) {
                    std::optional<Index> escaped;
                    if_(i > 1, [&] { escaped.emplace(i); });
                    x[i] = escaped.value();
                }));
    CHECK_ERROR(TraceError, "belong in the body", parallel_for(4, [](Index) { break_(); }));
    CHECK_ERROR(TraceError, "outside a kernel", x[0] = 1);
    CHECK_ERROR(TraceError, "while another is being traced", parallel_for(4, [&](Index) { x = x + 1; }));
    CHECK_ERROR(TraceError, "global or shared memory", parallel_for(4, [](Index i) { atomic_add(i, 1); }));
    CHECK_ERROR(TraceError, "0, 1 or 2", parallel_for(4, [](Index) { global_id(3); }));

    std::optional<Index> kept;
    parallel_for(4, [&](Index i) { x[kept.emplace(i)] = 1; });
    CHECK_ERROR(TraceError, "another kernel", parallel_for(4, [&](Index) { x[kept.value()] = 2; }));

    const Function<Index(Index)> endless{[&](Index n) { return endless(n); }};
    CHECK_ERROR(TraceError, "cannot call itself", parallel_for(4, [&](Index i) { x[i] = endless(i); }));
    const Function leaves{[](Index n) {
        if_(n > 0, [] { return_(); });
        return n;
    }};
    CHECK_ERROR(TraceError, "has a result", parallel_for(4, [&](Index i) { x[i] = leaves(i); }));

    CHECK_ERROR(std::range_error, "the user's own", parallel_for(4, [&](Index i) {
                    for (Index j : range(i)) if_(j > 0, [] { throw std::range_error("the user's own"); });
                }));
    parallel_for(4, [&](Index i) { x[i] += i; });
    CHECK_SAME(x.to_vector(), {1, 2, 3, 4});
}

}  // namespace
}  // namespace kiln::test
