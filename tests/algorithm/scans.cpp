#include "tests/support/support.hpp"

#include <numeric>

namespace kiln::test {
namespace {

/// Runs `scan(in, out)` on the first `size` elements for each size. What lies beyond must stay as it was.
template <ScalarType T, ScalarType Out, class Scan>
void check_scan(const std::vector<T>& input, const std::vector<Out>& scanned, const std::vector<std::size_t>& sizes,
                const Scan& scan, const std::vector<Device>& devices = test_devices()) {
    for (const std::size_t size : sizes) {
        std::vector<Out> expected(scanned.begin(), scanned.begin() + static_cast<std::ptrdiff_t>(size));
        expected.resize(size + 5, Out{1});
        check_everywhere(
            expected,
            [&](Device device) {
                const Buffer<T> x(input, device);
                Buffer<Out> out(expected.size(), Out{1}, device);
                scan(x.slice(0, size), out.slice(0, size));
                return out.to_vector();
            },
            devices);
    }
}

template <ScalarType T, class Op>
void check_both_kinds(const std::vector<T>& input, const std::vector<std::size_t>& sizes, T init, Op op,
                      const Plan& plan = {}, const std::vector<Device>& devices = test_devices()) {
    const auto plain = [&](T a, T b) { return static_cast<T>(op(a, b)); };
    std::vector<T> scanned(input.size());
    std::inclusive_scan(input.begin(), input.end(), scanned.begin(), plain);
    check_scan(input, scanned, sizes, [&](auto x, auto out) { inclusive_scan(x, out, op, plan); }, devices);
    std::exclusive_scan(input.begin(), input.end(), scanned.begin(), init, plain);
    check_scan(input, scanned, sizes, [&](auto x, auto out) { exclusive_scan(x, out, init, op, plan); }, devices);
}

TEST_CASE("a scan uses init once and keeps the order, at every tile boundary") {
    const auto sizes = sizes_around_tiles(16);
    check_both_kinds(random_numbers<int>(sizes.back()), sizes, 10, std::plus<>{}, {}, test_devices_and_widths());
    check_both_kinds(random_functions(sizes.back()), sizes, std::uint64_t{3} << 32 | 5, compose);
}

TEST_CASE("a scan works for each element type, and assumes no identity") {
    const auto sizes = awkward_sizes({4096, 70'000});
    check_both_kinds(random_numbers<float>(sizes.back()), sizes, 0.5F, std::plus<>{});
    check_both_kinds(random_numbers<double>(sizes.back()), sizes, 0.5, std::plus<>{}, {.deterministic = true});
    check_both_kinds(std::vector<std::int8_t>(sizes.back(), -5), sizes, std::int8_t{-9}, maximum{});
    check_both_kinds(std::vector<int>(sizes.back(), 1), {sizes.back()}, 3, std::multiplies<>{});
    check_both_kinds(random_numbers<bool>(sizes.back(), 0, 9000), {sizes.back()}, true, std::logical_and<>{});
}

TEST_CASE("a scan follows any plan") {
    for (const Plan& plan :
         {Plan{.group_size = 1, .items_per_work_item = 1}, Plan{.group_size = 12, .items_per_work_item = 3},
          Plan{.group_size = 96, .items_per_work_item = 6}, Plan{.group_size = 1024, .items_per_work_item = 2}}) {
        const auto sizes =
            awkward_sizes({plan.group_size * plan.items_per_work_item, 32 * plan.items_per_work_item, 33'000});
        check_both_kinds(random_functions(sizes.back()), sizes, std::uint64_t{3} << 32 | 5, compose, plan);
    }
}

TEST_CASE("the GPU's plans hold however groups interleave, at any subgroup width") {
    const auto input = random_functions(6000);
    std::vector<std::uint64_t> expected(input.size());
    std::inclusive_scan(input.begin(), input.end(), expected.begin(), compose);
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
        CAPTURE(seed);
        const Buffer<std::uint64_t> x(input, evaluator_device({.subgroup_size = 64U >> (seed % 6), .seed = seed}));
        Buffer<std::uint64_t> out = x.clone();
        const Plan small_groups{.group_size = seed < 6 ? x.device().subgroup_size() : 64, .items_per_work_item = 1};
        inclusive_scan(x, out, compose, small_groups);
        CHECK_SAME(out.to_vector(), expected);
        CHECK(reduce(x, std::uint64_t{1} << 32, compose, small_groups) == expected.back());
    }
}

TEST_CASE("the transforming scans agree with the standard library's") {
    const auto input = random_numbers<int>(9001, -50'000, 50'000);
    const auto init = [] { return std::int64_t{7}; };
    const auto square = [](auto x) { return cast<std::int64_t>(x) * x; };
    const std::plus<> plus;
    std::vector<std::int64_t> scanned(input.size());
    std::transform_exclusive_scan(input.begin(), input.end(), scanned.begin(), init(), plus, square);
    check_scan(input, scanned, {9001}, [&](auto x, auto out) { transform_exclusive_scan(x, out, init, plus, square); });
    std::transform_inclusive_scan(input.begin(), input.end(), scanned.begin(), plus, square, init());
    check_scan(input, scanned, {9001}, [&](auto x, auto out) { transform_inclusive_scan(x, out, plus, square, init); });
    std::transform_inclusive_scan(input.begin(), input.end(), scanned.begin(), plus, square);
    check_scan(input, scanned, {9001}, [&](auto x, auto out) { transform_inclusive_scan(x, out, plus, square); });
}

TEST_CASE("without init, a scan accumulates in the wider of its operator's result and its output") {
    const auto scan = [](auto x, auto out) { inclusive_scan(x, out); };
    check_scan(std::vector<std::uint8_t>(300, 1), tabulate(300, [](std::int64_t i) { return static_cast<int>(i + 1); }),
               {300}, scan);
    check_scan(std::vector<int>(300, 1 << 30), tabulate(300, [](std::int64_t i) { return (i + 1) << 30; }), {300},
               scan);
    check_scan(std::vector<float>(300, 0.5F), tabulate(300, [](std::int64_t i) { return (i + 1) / 2; }), {300}, scan);
}

TEST_CASE("a scan's output may be its input, or overlap it") {
    constexpr std::size_t size = 70'001;
    const auto input = random_numbers<int>(size + 1);
    for (const std::size_t shift : {0U, 1U}) {
        std::vector<int> expected = input;
        std::exclusive_scan(input.begin(), input.end() - 1, expected.begin() + static_cast<std::ptrdiff_t>(shift), 4);
        check_everywhere(expected, [&](Device device) {
            Buffer<int> x(input, device);
            exclusive_scan(x.slice(0, size), x.slice(shift, size), 4);
            return x.to_vector();
        });
    }
}

TEST_CASE("a deterministic scan has the same bits at each run") {
    on_each_device([](Device device) {
        const Buffer<float> x(device.route() == Route::evaluator ? 25'000 : 250'000, 0.1F, device);
        const auto scanned = [&] {
            Buffer<float> out(x.size(), device);
            inclusive_scan(x, out, {.deterministic = true});
            return out.to_vector();
        };
        const auto first = scanned();
        CHECK(first.back() == doctest::Approx(0.1 * static_cast<double>(x.size())).epsilon(1e-4));
        for (int run = 1; run < 20; ++run) CHECK_SAME(scanned(), first);
    });
}

}  // namespace
}  // namespace kiln::test
