// Each of the algorithms' kernels once, over a few groups: little enough for an outside simulator to check for races.
#include "tests/support/inputs.hpp"

namespace kiln::test {
namespace {

constexpr std::size_t size = 1301;

Plan small_groups_on(Device device) {
    return {.group_size = std::min(std::max<std::size_t>(32, device.subgroup_size()), device.max_group_size()),
            .items_per_work_item = 4};
}

/// With the evaluator, at each width that a GPU's subgroups may have.
std::vector<Device> devices_and_evaluator_widths() {
    std::vector<Device> all = test_devices();
    if (all.front().route() == Route::evaluator && all.front() != portable_gpu())
        for (const unsigned width : {8U, 16U, 64U}) all.push_back(evaluator_device({.subgroup_size = width}));
    return all;
}

template <class Body>
void with_input(const Body& body) {
    const Ints values = random_numbers<int>(size, 0, 9);
    on_each_device(
        [&](Device device) {
            body(values, Buffer(values, device), Buffer<int>(size, device), small_groups_on(device));
        },
        devices_and_evaluator_widths());
}

TEST_CASE("map, scatter, reduce, search and scan") {
    with_input([](const Ints& values, Buffer<int> x, Buffer<int> out, const Plan& small_groups) {
        Ints expected(values.rbegin(), values.rend());
        scatter(x, reversed(iota<int>(size)), out);
        CHECK_SAME(out.to_vector(), expected);
        CHECK(sum(x, small_groups) == std::reduce(values.begin(), values.end()));
        CHECK(reduce(x, 0, [](auto, auto right) { return right; }) == values.back());
        CHECK(find(x, 9, small_groups) == index_in(values, std::ranges::find(values, 9)));
        std::exclusive_scan(values.begin(), values.end(), expected.begin(), 5);
        exclusive_scan(x, x, 5, small_groups);
        CHECK_SAME(x.to_vector(), expected);
    });
}

TEST_CASE("selections, keys and histograms") {
    with_input([](const Ints& values, Buffer<int> x, Buffer<int> out, const Plan& small_groups) {
        Ints expected, expected_lengths;
        for (const int value : values) {
            if (expected.empty() || expected.back() != value) {
                expected.push_back(value);
                expected_lengths.push_back(0);
            }
            ++expected_lengths.back();
        }
        Buffer<int> lengths(size, x.device()), counts(10, x.device());
        const std::size_t runs = run_length_encode(x, out, lengths, small_groups);
        CHECK_SAME(out.slice(0, runs).to_vector(), expected);
        CHECK_SAME(lengths.slice(0, runs).to_vector(), expected_lengths);
        histogram(x, counts, small_groups);
        CHECK_SAME(counts.to_vector(),
                   tabulate(10, [&](std::int64_t k) { return int(std::ranges::count(values, k)); }));
        const auto is_small = [](auto value) { return value < 4; };
        std::ranges::stable_partition(expected = values, is_small);
        stable_partition(x, is_small, small_groups);
        CHECK_SAME(x.to_vector(), expected);
    });
}

TEST_CASE("sorts and merges") {
    with_input([](const Ints& values, Buffer<int> x, Buffer<int> out, const Plan& small_groups) {
        Ints expected = values;
        std::ranges::sort(expected);
        sort(x.slice(0, 700), small_groups);
        sort(x.slice(700, size - 700), [](auto a, auto b) { return a < b; });
        merge(x.slice(0, 700), x.slice(700, size - 700), out, small_groups);
        CHECK_SAME(out.to_vector(), expected);
    });
}

TEST_CASE("payloads move with their keys, in order") {
    with_input([](const Ints& values, Buffer<int> x, Buffer<int> places, const Plan& small_groups) {
        const auto check_sorted = [&](std::size_t count, const auto& sort_them) {
            x.write(values);
            places = iota<int>(size);
            sort_them(x.slice(0, count), places.slice(0, count));
            Ints order = tabulate(size, [](std::int64_t i) { return static_cast<int>(i); });
            const auto key_at = [&](int place) { return values[static_cast<std::size_t>(place)]; };
            std::ranges::stable_sort(std::span(order).first(count), {}, key_at);
            CHECK_SAME(places.to_vector(), order);
            std::ranges::transform(order, order.begin(), key_at);
            CHECK_SAME(x.to_vector(), order);
        };
        // A radix sort, and a merge sort in several passes.
        check_sorted(size, [](auto keys, auto payloads) { sort_by_key(keys, payloads); });
        check_sorted(601, [&](auto keys, auto payloads) { sort_by_key(keys, payloads, small_groups); });
    });
}

TEST_CASE("segments and axes") {
    with_input([](const Ints& values, Buffer<int> x, Buffer<int> out, const Plan& small_groups) {
        const auto total = [&](int first, int end) {
            return std::reduce(values.begin() + first, values.begin() + end);
        };
        segmented_reduce(x, Buffer<int>({0, 3, 3, 1300}, x.device()), out.slice(0, 3), 0, small_groups);
        CHECK_SAME(out.slice(0, 3).to_vector(), {total(0, 3), 0, total(3, 1300)});
        const auto rows = reshape(x.slice(0, 1300), {2, 650});
        CHECK_SAME(eval(sum(rows, Axis{1}, small_groups)).to_vector(), {total(0, 650), total(650, 1300)});
        inclusive_scan(rows, Axis{0}, out.slice(0, 1300), small_groups);
        Ints expected(values.begin(), values.begin() + 1300);
        for (std::size_t i = 650; i < 1300; ++i) expected[i] += expected[i - 650];
        CHECK_SAME(out.slice(0, 1300).to_vector(), expected);
    });
}

TEST_CASE("transposed views, and reductions inside expressions") {
    with_input([](const Ints& values, Buffer<int> x, Buffer<int> out, const Plan& /*small_groups*/) {
        const auto at = [&](std::int64_t row, std::int64_t column) { return values[std::size_t(row * 36 + column)]; };
        const auto square = reshape(x.slice(0, 1296), {36, 36});
        const auto result = out.slice(0, 1296);
        result = square + transposed(square);
        CHECK_SAME(result.to_vector(),
                   tabulate(1296, [&](std::int64_t i) { return at(i / 36, i % 36) + at(i % 36, i / 36); }));
        for (const int axis : {0, 1}) {
            result = reduce(square, KeepAxis{axis}, 0) - square;
            CHECK_SAME(result.to_vector(), tabulate(1296, [&](std::int64_t i) {
                           int others = -at(i / 36, i % 36);
                           for (std::int64_t k = 0; k < 36; ++k) others += axis == 0 ? at(k, i % 36) : at(i / 36, k);
                           return others;
                       }));
        }
    });
}

TEST_CASE("matrices and tridiagonal systems") {
    on_each_device(
        [](Device device) {
            Buffer<double> a(iota<double>(std::size_t{33} * 33), device), b(a.size(), device), x(1100, 6.0, device);
            transpose(reshape(a, {33, 33}), b);
            CHECK_SAME(b.to_vector(), tabulate(b.size(), [](std::int64_t i) {
                           return static_cast<double>(std::int64_t{i % 33 * 33 + i / 33});
                       }));
            matmul(reshape(repeat(1.0, a.size()), {33, 33}), reshape(b, {33, 33}), a);
            CHECK_SAME(a.to_vector(),
                       tabulate(a.size(), [](std::int64_t i) { return static_cast<double>(528 + i % 33 * 1089); }));
            x = select(iota<int>(x.size()) % 1099 == 0, 5.0, x);
            solve_tridiagonal(1, 4, 1, x, x);
            CHECK(std::ranges::all_of(x.to_vector(), [](double unknown) { return unknown == doctest::Approx(1); }));
        },
        devices_and_evaluator_widths());
}

}  // namespace
}  // namespace kiln::test
