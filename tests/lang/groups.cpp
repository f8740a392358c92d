#include "tests/support/support.hpp"

#include <algorithm>
#include <numeric>

namespace kiln::test {
namespace {

TEST_CASE("a Grid numbers its work-items in three dimensions") {
    for (const Range group : {Range{10, 8, 3}, Range{16, 2, 2}, Range{1, 1, 5}}) {
        const Range groups{2, 3, 2};
        const std::size_t width = groups.x * group.x, height = groups.y * group.y, depth = groups.z * group.z;
        const auto expected = tabulate(width * height * depth, [&](std::int64_t flat) {
            const auto i = static_cast<std::size_t>(flat), x = i % width, y = i / width % height,
                       z = i / width / height;
            std::size_t code = 0;
            for (const auto& [id, size] : {std::pair(x, group.x), std::pair(y, group.y), std::pair(z, group.z)})
                code = (code * 100 + id % size) * 100 + id / size;
            return code;
        });
        check_everywhere(
            expected,
            [&](Device device) {
                Buffer<std::size_t> out(expected.size(), device);
                launch(
                    Grid{groups, group},
                    [](GlobalPointer<std::size_t> codes) {
                        Index code = 0;
                        for (unsigned d = 0; d < 3; ++d) code = (code * 100 + local_id(d)) * 100 + group_id(d);
                        codes[(global_id(2) * group_count(1) * group_size(1) + global_id(1)) * global_size(0) +
                              global_id(0)] += code;
                    },
                    out);
                return out.to_vector();
            },
            test_devices_and_widths());
    }
}

TEST_CASE("barriers hold inside loops and branches, and values live across them") {
    for (const std::size_t group : {1U, 12U, 64U, 100U}) {
        const auto input = random_numbers<int>(3 * group);
        std::vector<int> expected(input.size());
        for (std::size_t i = 0; i < input.size(); ++i) {
            const std::size_t first = i / group * group, rounds = i / group + 2;
            expected[i] = input[first + (i - first + rounds - 1) % group] + 1000 * input[i];
        }
        check_everywhere(
            expected,
            [&](Device device) {
                Buffer<int> data(input, device);
                launch(
                    Grid{.groups = 3, .group = group},
                    [](GlobalPointer<int> all, SharedPointer<int> tile) {
                        const auto original = private_array<int>(2);
                        const auto marks = shared<std::uint8_t>(3);
                        Value<int> mine = all[global_id()];
                        original[local_id() % 2] = mine;
                        if_(local_id() == 0, [&] { marks[2] = 250; });
                        for (Index round : range(group_id() + 2)) {
                            if_(round == 1, [] { continue_(); });
                            tile[local_id()] = mine;
                            barrier();
                            mine = tile[(local_id() + 1) % group_size()];
                            barrier();
                        }
                        all[global_id()] = mine + 4 * marks[2] * original[local_id() % 2];
                    },
                    data, shared_size<int>(group));
                return data.to_vector();
            },
            test_devices_and_widths());
    }
}

TEST_CASE_TEMPLATE("shuffles and ballots work within a subgroup", T, std::int8_t, float, std::int64_t) {
    constexpr std::size_t size = 128;
    const auto input = random_numbers<T>(size);
    on_each_device(
        [&](Device device) {
            const Buffer<T> in(input, device);
            Buffer<T> next(size, device), chosen(size, device);
            Buffer<std::uint64_t> votes(size, device);
            launch(Grid{.groups = 2, .group = size / 2}, [&] {
                const Index i = global_id();
                next[i] = subgroup_shuffle(in[i], lane_id() + 1);
                chosen[i] = subgroup_shuffle(in[i], cast<int>(in[i]));
                votes[i] = subgroup_ballot(in[i] > 0 && subgroup_id() * subgroup_size() + lane_id() == local_id());
            });
            const std::size_t width = device.subgroup_size();
            const auto lane = [&](std::int64_t i, std::int64_t k) {
                return input[static_cast<std::size_t>(i) / width * width + static_cast<std::size_t>(k) % width];
            };
            CHECK_SAME(next.to_vector(), tabulate(size, [&](std::int64_t i) { return lane(i, i + 1); }));
            CHECK_SAME(chosen.to_vector(),
                       tabulate(size, [&](std::int64_t i) { return lane(i, static_cast<std::int64_t>(lane(i, i))); }));
            CHECK_SAME(votes.to_vector(), tabulate(size, [&](std::int64_t i) {
                           std::uint64_t bits = 0;
                           for (std::size_t k = 0; k < width; ++k)
                               bits |= std::uint64_t{lane(i, static_cast<std::int64_t>(k)) > 0} << k;
                           return bits;
                       }));
        },
        test_devices_and_widths());
}

/// Scans each `length` elements by themselves, starting again at each multiple of `group`.
std::pair<std::vector<std::uint64_t>, std::vector<std::uint64_t>>
scans_and_totals(std::vector<std::uint64_t> values, std::size_t group, std::size_t length) {
    std::vector<std::uint64_t> totals;
    for (std::size_t first = 0; first < values.size();) {
        const std::span part = std::span(values).subspan(first, std::min(length, group - first % group));
        std::partial_sum(part.begin(), part.end(), part.begin(), compose);
        totals.insert(totals.end(), part.size(), part.back());
        first += part.size();
    }
    return {values, totals};
}

TEST_CASE("a group can have all of its device's shared memory, in arrays of its own and in arguments") {
    on_each_device([](Device device) {
        // A driver may keep a little for itself.
        const std::size_t half = (std::min<std::size_t>(device.max_shared_bytes(), 256 << 10) - 1024) / 2 / sizeof(int);
        for (const std::size_t own : {std::size_t{5}, half}) {
            Buffer<int> out(64, device);
            const auto kernel = [own, half](GlobalPointer<int> results, SharedPointer<int> first,
                                            SharedPointer<int> second) {
                const auto array = shared<int>(own);
                for (const Index i : range(local_id(), own, 32)) array[i] = 1;
                for (const Index i : range(local_id(), half - 1, 32)) first[i] = 10;
                if_(local_id() == 0, [&] { *second = 100; });
                barrier();
                results[global_id()] = array[0] + array[own - 1] + first[0] + first[half - 2] + *second;
            };
            launch(Grid{.groups = 2, .group = 32}, kernel, out, shared_size<int>(half - 1), shared_size<int>(1));
            CHECK_SAME(out.to_vector(), std::vector<int>(out.size(), 122));
        }
    });
}

TEST_CASE("subgroups fill a group of three dimensions with x fastest") {
    on_each_device(
        [](Device device) {
            const auto lanes = static_cast<std::int64_t>(device.subgroup_size());
            for (const Range group : {Range{16, 2, 2}, Range{4, 8, 2}, Range{1, 32, 2}}) {
                static constexpr std::int64_t work_items = 64;
                Buffer<std::int64_t> out(12 * work_items, device);
                const Kernel kernel{[](GlobalPointer<std::int64_t> codes) {
                    Index own = 0, number = 0;
                    for (unsigned d = 3; d-- > 0;) {
                        own = own * group_size(d) + global_id(d) - group_id(d) * group_size(d);
                        number = number * group_count(d) + group_id(d);
                    }
                    const Index local = (local_id(2) * group_size(1) + local_id(1)) * group_size(0) + local_id(0);
                    codes[number * work_items + own] +=
                        (subgroup_shuffle(local, lane_id() + 1) * 100 + subgroup_id()) * 100 + lane_id();
                }};
                launch(Grid{{2, 3, 2}, group}, kernel, out);
                CHECK_SAME(out.to_vector(), tabulate(out.size(), [&](std::int64_t i) {
                               const std::int64_t subgroup = i % work_items / lanes;
                               return ((subgroup * lanes + (i + 1) % lanes) * 100 + subgroup) * 100 + i % lanes;
                           }));
                CHECK(kernel.info(device, group).group.required_size.value_or(0).y == group.y);
            }
        },
        test_devices_and_widths());
}

TEST_CASE("collectives keep the order of the work-items, for any group size") {
    for (const Range group : {Range{1}, Range{7, 11}, Range{256}}) {
        const std::size_t items = group.x * group.y;
        const auto input = random_functions(2 * items);
        on_each_device(
            [&](Device device) {
                const Buffer<std::uint64_t> in(input, device);
                Buffer<std::uint64_t> group_scan(in.size(), device), group_total(in.size(), device),
                    scan(in.size(), device), total(in.size(), device);
                launch(Grid{.groups = 2, .group = group}, [&] {
                    const Index i = (group_id() * group_size(1) + local_id(1)) * group_size(0) + local_id(0);
                    for (Index round : range(2)) group_total[i] = group_reduce(in[i] * round, compose);
                    group_scan[i] = group_inclusive_scan(in[i], compose);
                    total[i] = subgroup_reduce(in[i], compose);
                    scan[i] = subgroup_inclusive_scan(in[i], compose);
                });
                const auto by_group = scans_and_totals(input, items, items),
                           by_subgroup = scans_and_totals(input, items, device.subgroup_size());
                CHECK_SAME(group_scan.to_vector(), by_group.first);
                CHECK_SAME(group_total.to_vector(), by_group.second);
                CHECK_SAME(scan.to_vector(), by_subgroup.first);
                CHECK_SAME(total.to_vector(), by_subgroup.second);
            },
            test_devices_and_widths());
    }
}

TEST_CASE_TEMPLATE("integer atomics lose no update, in global and shared memory", T, int, std::uint64_t) {
    constexpr std::size_t group = 50, groups = 40;
    const auto input = random_numbers<T>(group * groups, -1000, 1000);
    std::vector<T> expected{0, 0, 0, T(-1), 0, 0, 0, 0};
    for (const T x : input)
        expected = {
            expected[0] + x,           std::min(expected[1], x), std::max(expected[2], x), expected[3] & (x | 0xf0),
            expected[4] | (x & 0xf0f), expected[5] ^ x,          expected[6] + 3,          expected[7] + x};
    check_everywhere(
        expected,
        [&](Device device) {
            const Buffer<T> in(input, device);
            Buffer<T> out({0, 0, 0, T(-1), 0, 0, 0, 0}, device);
            const bool can_order = orders_between_groups(device);
            const auto or_relaxed = [&](Order order) { return can_order ? order : Order::relaxed; };
            if (!can_order)
                CHECK_ERROR(Unsupported, "between groups",
                            parallel_for(1, [&](Index) { atomic_add(out[0], 1, Order::release); }));
            launch(Grid{.groups = groups, .group = group}, [&] {
                const Value<T> x = in[global_id()];
                atomic_add(out[0], x);
                atomic_min(out[1], x);
                atomic_max(out[2], x, or_relaxed(Order::release));
                atomic_and(out[3], x | 0xf0, or_relaxed(Order::acquire));
                atomic_or(out[4], x & 0xf0f);
                atomic_xor(out[5], x);
                Value<T> seen = atomic_load(out[6]), tried = seen + 1;
                while_([&] { return seen != tried; },
                       [&] {
                           tried = seen;
                           seen = atomic_compare_exchange(out[6], tried, tried + 3, or_relaxed(Order::acquire_release));
                       });

                const auto subtotal = shared<T>(1);
                if_(local_id() == 0, [&] { atomic_store(*subtotal, 0, Order::relaxed, Scope::group); });
                barrier();
                atomic_add(*subtotal, x, Order::relaxed, Scope::group);
                barrier();
                atomic_add(out[7], atomic_exchange(*subtotal, 0));
            });
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE_TEMPLATE("atomic_add returns each old value once", T, unsigned, float, double) {
    constexpr std::size_t size = 3001;
    check_everywhere(tabulate(size, [](std::int64_t i) { return static_cast<T>(i); }), [&](Device device) {
        Buffer<T> counter(1, device), olds(size, device);
        parallel_for(size, [&](Index i) { olds[i] = atomic_add(counter[0], 1); });
        auto sorted = olds.to_vector();
        std::ranges::sort(sorted);
        return sorted;
    });
}

TEST_CASE("the group that takes the last ticket sees what the others released") {
    constexpr int groups = 300;
    on_each_device([&](Device device) {
        Buffer<int> posted(groups, device), ticket(1, device), out(1, device);
        const auto kernel = [&] {
            posted[group_id()] = group_id();
            fence(Order::release);
            if_(atomic_add(ticket[0], 1) == groups - 1, [&] {
                static_cast<void>(atomic_load(ticket[0], Order::acquire));
                for (Index g : range(groups)) out[0] += posted[g];
            });
        };
        if (!orders_between_groups(device)) {
            CHECK_ERROR(Unsupported, "between groups", launch(Grid{.groups = groups}, kernel));
        } else {
            launch(Grid{.groups = groups}, kernel);
            CHECK(out.get(0) == groups * (groups - 1) / 2);
        }
    });
}

TEST_CASE("subgroup_match finds the lanes with the same value, in a short subgroup too") {
    constexpr std::size_t group = 45;
    const auto values = random_numbers<short>(group, -2, 2);
    on_each_device(
        [&](Device device) {
            const Buffer<short> x(values, device);
            Buffer<std::uint64_t> peers(group, device);
            launch(Grid{.group = group}, [&] { peers[local_id()] = subgroup_match(cast<short>(x[local_id()] << 13)); });
            std::vector<std::uint64_t> expected(group);
            const std::size_t width = device.subgroup_size();
            for (std::size_t i = 0; i < group; ++i)
                for (std::size_t j = 0; j < group; ++j)
                    if (i / width == j / width && values[i] == values[j]) expected[i] |= std::uint64_t{1} << j % width;
            CHECK_SAME(peers.to_vector(), expected);
        },
        test_devices_and_widths());
}

}  // namespace
}  // namespace kiln::test
