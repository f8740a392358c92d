#include "tests/support/exact_sum.hpp"
#include "tests/support/inputs.hpp"

namespace {

using namespace kiln;
using namespace kiln::test;

const Plan reproducible{.reproducible = true};

template <class T>
void check_sum(const std::vector<T>& terms, T expected) {
    on_each_device(
        [&](Device device) { CHECK(bits_of(sum(Buffer(terms, device), reproducible)) == bits_of(expected)); });
}

}  // namespace

TEST_CASE_TEMPLATE("a reproducible sum is the exact one, rounded once", T, float, double) {
    std::mt19937 random(1);
    for (const int binades : {0, 30, 100, 3000})
        for (const std::size_t size : {0U, 1U, 255U, 3001U, 70'001U}) {
            INFO(size, " terms over ", binades, " binades");
            std::vector<T> terms = terms_that_cancel<T>(size, binades, random);
            const auto expected = bits_of(exact_sum(terms));
            on_each_device([&](Device device) {
                if (device.route() == Route::evaluator && size > 3001 && binades != 100) return;
                std::ranges::shuffle(terms, random);
                const Buffer<T> x(terms, device);
                CHECK(bits_of(sum(x, reproducible)) == expected);
                if (size == 3001)
                    CHECK(bits_of(sum(x, {.group_size = 24,
                                          .items_per_work_item = 3,
                                          .options = {Math::fast},
                                          .reproducible = true})) == expected);
            });
        }
}

TEST_CASE_TEMPLATE("it has the ends of the range right", T, float, double) {
    using Limits = std::numeric_limits<T>;
    const T most = Limits::max(), least = Limits::denorm_min(), infinity = Limits::infinity(),
            nan = Limits::quiet_NaN(), step = Limits::epsilon();
    check_sum<T>({most, most, least, -most, -most}, least);
    check_sum<T>({-most, -most, most}, -most);
    check_sum<T>({most, most / 2 * step}, infinity);
    check_sum<T>({most, most / 8 * step}, most);
    check_sum<T>({Limits::min(), -least}, Limits::min() - least);
    check_sum<T>({1, step / 2}, 1);
    check_sum<T>({1, step / 2, least}, 1 + step);
    check_sum<T>({-1 - step, -step / 2}, -1 - 2 * step);
    check_sum<T>({-1 - step, -step / 2, least}, -1 - step);
    check_sum<T>({most, -infinity, most}, -infinity);
    check_sum<T>({infinity, 1, -infinity}, nan);
    check_sum<T>({1, -nan}, nan);
    check_sum<T>({-0.0, 3, -3}, 0);
    std::vector<T> many(5000, most);
    std::fill_n(many.begin(), 2499, -most);
    check_sum<T>(many, infinity);
    many.back() = least;
    check_sum<T>(many, most);
}

TEST_CASE("so are sums along an axis, and those inside an expression") {
    std::mt19937 random(2);
    for (const Shape& shape : {Shape{3, 1001, 1}, Shape{2, 301, 5}, Shape{7500, 3, 1}, Shape{2, 0, 3}}) {
        const std::vector<double> terms = terms_that_cancel<double>(shape.size(), 200, random);
        const std::vector<double> expected = tabulate(shape[0] * shape[2], [&](std::int64_t line) {
            const auto number = static_cast<std::size_t>(line);
            return exact_sum(tabulate(shape[1], [&](std::int64_t j) {
                return terms[(number / shape[2] * shape[1] + static_cast<std::size_t>(j)) * shape[2] +
                             number % shape[2]];
            }));
        });
        on_each_device([&](Device device) {
            if (device.route() == Route::evaluator && shape[0] > 3) return;
            const auto x = reshape(Buffer(terms, device), shape);
            CHECK(sum(x, Axis{1}, reproducible).to_vector() == expected);
            CHECK(eval(2 * sum(x, KeepAxis{1}) / 2, reproducible).to_vector() == expected);
        });
    }
}

TEST_CASE("dot rounds each product, init is a term, and parts are summed apart") {
    std::mt19937 random(3);
    const std::vector<float> a = terms_that_cancel<float>(2001, 40, random),
                             b = terms_that_cancel<float>(2001, 40, random);
    std::vector<float> products, with_init = a;
    std::ranges::transform(a, b, std::back_inserter(products), std::multiplies{});
    with_init.push_back(1e-3F);
    on_each_device([&](Device device) {
        const Buffer x(a, device), y(b, device);
        CHECK(dot(x, y, reproducible) == exact_sum(products));
        CHECK(mean(x, reproducible) == exact_sum(a) / 2001);
        CHECK(
            reduce(x, 1e-3F, [](auto left, auto right) { return right + left; }, reproducible) == exact_sum(with_init));
        CHECK(sum(map([](auto re, auto im) { return make<std::complex<float>>(re, im); }, x, y), reproducible) ==
              std::complex(exact_sum(a), exact_sum(b)));
        CHECK(sum(iota<int>(2001) + cast<int>(0 * x), reproducible) == 2001 * 1000);
        Buffer<double> total(1, device);
        Buffer<float> copy(2001, device);
        launch(Recording{[&] { reduce_into(total, store(copy, x), 0.0F, reproducible); }}, 2);
        CHECK(total.get(0) == exact_sum(a));
        CHECK(copy.to_vector() == a);
    });
}

TEST_CASE("a store over the input spoils none of many lines") {
    constexpr std::size_t lines = 8000;
    const Device device = find_device("host");
    Buffer<double> x(iota<double>(2 * lines), device);
    const auto totals = sum(reshape(store(x, reversed(x)), {lines, 2}), Axis{1}, reproducible);
    CHECK(all_of(totals == 4.0 * lines - 3 - 4 * iota<double>(lines)));
    CHECK(all_of(reversed(x) == iota<double>(2 * lines)));
}
