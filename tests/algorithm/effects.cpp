#include "tests/support/inputs.hpp"

namespace kiln::test {
namespace {

TEST_CASE("a functor that writes to a buffer runs once for each element") {
    on_each_device([](Device device) {
        const std::size_t size = device.route() == Route::evaluator ? 2000 : 70'000;
        const Ints values = random_numbers<int>(size, 0, 3);
        const Buffer<int> x(values, device);
        Buffer<int> calls(1, device), out(size, device), more(size, device);
        const auto counted = [&](auto value) { return atomic_add(calls[0], 1), value; };
        const auto check_once = [&](const char* name, const auto& call) {
            CAPTURE(name);
            fill(calls, 0);
            call();
            CHECK(calls.get(0) == static_cast<int>(size));
        };
        const auto elements = map(counted, x);
        Ints expected(size);
        for (const Plan& plan : {Plan{}, Plan{.group_size = 32, .items_per_work_item = 2, .deterministic = true}}) {
            check_once("scan", [&] { inclusive_scan(elements, out, plan); });
            std::inclusive_scan(values.begin(), values.end(), expected.begin());
            CHECK_SAME(out.to_vector(), expected);

            std::size_t kept = 0;
            check_once("copy_if",
                       [&] { kept = copy_if(x, out, [&](auto value) { return counted(value) > 1; }, plan); });
            CHECK_SAME(
                out.slice(0, kept).to_vector(),
                up_to(expected, std::ranges::copy_if(values, expected.begin(), [](int v) { return v > 1; }).out));

            check_once("run_length_encode", [&] { kept = run_length_encode(elements, out, more, plan); });
            CHECK_SAME(out.slice(0, kept).to_vector(),
                       up_to(expected, std::ranges::unique_copy(values, expected.begin()).out));
        }
        check_once("sum", [&] { sum(elements); });
        check_once("histogram", [&] { histogram(elements, out.slice(0, 4)); });
        check_once("scan along an axis", [&] { inclusive_scan(reshape(elements, {size / 2, 2}), Axis{0}, out); });
        CHECK(out.get(size - 1) + out.get(size - 2) == std::reduce(values.begin(), values.end()));
        const auto rising = map(counted, iota<int>(size / 2));
        check_once("merge", [&] { merge(rising, rising, out); });
        CHECK_SAME(out.to_vector(), tabulate(size, [](std::int64_t i) { return static_cast<int>(i / 2); }));
    });
}

}  // namespace
}  // namespace kiln::test
