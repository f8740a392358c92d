#include "tests/support/inputs.hpp"

#include <cmath>
#include <numeric>

namespace kiln::test {
namespace {

using detail::Lines;
using Doubles = std::vector<double>;

const auto softmax = [](const auto& x, int axis) {
    const auto e = exp(x - max(x, KeepAxis{axis}));
    return e / sum(e, KeepAxis{axis});
};

/// `f` changes each line in place, or leaves it one element.
Doubles by_lines(const std::vector<float>& x, const Lines& lines, const std::function<void(Doubles&)>& f) {
    Doubles out;
    for (std::size_t o = 0; o < lines.outer; ++o)
        for (std::size_t i = 0; i < lines.inner; ++i) {
            Doubles line = tabulate(lines.length, [&](std::int64_t j) -> double {
                return x[(o * lines.length + std::size_t(j)) * lines.inner + i];
            });
            f(line);
            out.resize(lines.count() * line.size());
            for (std::size_t j = 0; j < line.size(); ++j) out[(o * line.size() + j) * lines.inner + i] = line[j];
        }
    return out;
}

double total_of(const Doubles& line, const std::function<double(double)>& term) {
    return std::transform_reduce(line.begin(), line.end(), 0.0, std::plus<>{}, term);
}

double largest_error(const std::vector<float>& actual, const Doubles& expected, double floor) {
    REQUIRE(actual.size() == expected.size());
    double largest = 0;
    for (std::size_t i = 0; i < actual.size(); ++i) {
        const double error = std::abs(actual[i] - expected[i]) / (std::abs(expected[i]) + floor);
        largest = error <= largest ? largest : std::isnan(error) ? HUGE_VAL : error;
    }
    return largest;
}

TEST_CASE("softmax, layer normalisation and log-sum-exp are right, and one launch for lines that a group can hold") {
    const std::vector<Lines> shapes{{5, 3, 1},  {7, 100, 1}, {3, 1024, 1},   {2, 2501, 1},   {2, 70, 37},
                                    {3, 41, 2}, {1, 700, 9}, {9, 40'003, 1}, {1, 300'001, 1}};
    on_each_device([&](Device device) {
        for (const Lines& lines : shapes) {
            if (lines.length > 5000 && device.route() == Route::evaluator) continue;
            const Shape shape{lines.outer, lines.length, lines.inner};
            INFO(to_string(shape));
            const auto values = random_numbers<float>(shape.size(), 90, 99);
            Buffer<float> stored(values, device), out(shape.size(), device), one(lines.count(), device);
            const Buffer<float> gain(iota<float>(lines.length) / 1000 + 1, device);
            const auto x = reshape(stored, shape);
            const auto before = stats();

            const auto centred = x - mean(x, KeepAxis{1});
            out = centred * rsqrt(mean(centred * centred, KeepAxis{-2}) + 1e-5F) * reshape(gain, {-1, 1});
            one = max(x, KeepAxis{1}) + log(sum(exp(x - max(x, KeepAxis{1})), KeepAxis{1}));
            x = softmax(x, 1);
            if (lines.length <= 2501 && (lines.inner == 1 || lines.length < 100)) {
                CHECK(stats().launches - before.launches == 3);
                CHECK(stats().bytes_allocated == before.bytes_allocated);
            }

            const auto exponentials = [](const Doubles& line) {
                return total_of(line, [](double v) { return std::exp(v); });
            };
            const auto normalise = [](Doubles& line) {
                const double size = double(line.size()), middle = total_of(line, std::identity{}) / size;
                const double spread =
                    std::sqrt(total_of(line, [&](double v) { return (v - middle) * (v - middle); }) / size + 1e-5);
                for (std::size_t j = 0; j < line.size(); ++j)
                    line[j] = (line[j] - middle) / spread * (double(j) / 1000 + 1);
            };
            const auto to_shares = [&](Doubles& line) {
                const double total = exponentials(line);
                for (double& v : line) v = std::exp(v) / total;
            };
            CHECK(largest_error(out.to_vector(), by_lines(values, lines, normalise), 1) < 1e-4);
            CHECK(largest_error(one.to_vector(),
                                by_lines(values, lines, [&](Doubles& line) { line = {std::log(exponentials(line))}; }),
                                0) < 1e-6);
            CHECK(largest_error(stored.to_vector(), by_lines(values, lines, to_shares), 0) < 1e-5);
        }
    });
}

TEST_CASE("lines are shared among work-items at every width of subgroup, and without subgroups") {
    std::vector<Device> devices{portable_gpu()};
    for (const unsigned width : {8U, 16U, 64U}) devices.push_back(evaluator_device({.subgroup_size = width}));
    std::ranges::copy_if(test_devices_and_widths(), std::back_inserter(devices),
                         [](Device each) { return each.route() == Route::host; });
    on_each_device(
        [](Device device) {
            for (const Lines& lines :
                 {Lines{3, 21, 1}, Lines{301, 10, 1}, Lines{2, 1900, 1}, Lines{1, 150, 20}, Lines{1, 34'000, 1}}) {
                const auto values = random_numbers<float>(lines.count() * lines.length);
                Buffer<float> stored(values, device);
                const auto x = reshape(stored, {lines.outer, lines.length, lines.inner});
                x = x - sum(x, KeepAxis{1});
                const auto less_the_sum = [](Doubles& line) {
                    const double total = total_of(line, std::identity{});
                    for (double& v : line) v -= total;
                };
                CHECK(largest_error(stored.to_vector(), by_lines(values, lines, less_the_sum), 1) == 0);
            }
        },
        devices);
}

TEST_CASE("a GPU's long lines are cut into chunks, and columns into phases too") {
    std::vector<Device> devices{evaluator_device(), portable_gpu()};
    std::ranges::copy_if(test_devices(), std::back_inserter(devices), &Device::is_gpu);
    on_each_device(
        [](Device device) {
            for (const Lines& lines : {Lines{1, 70'001, 1}, Lines{1, 4501, 17}, Lines{2, 4300, 10}}) {
                const Shape shape{lines.outer, lines.length, lines.inner};
                INFO(to_string(shape));
                const auto values = random_numbers<float>(shape.size());
                Buffer<float> stored(values, device), one(lines.count(), device);
                const Buffer<float> steps(iota<float>(lines.length), device);
                const auto x = reshape(stored, shape);
                const auto terms = x - max(x + reshape(steps, {-1, 1}), KeepAxis{1}) + reshape(steps, {-1, 1});
                const auto before = stats().launches;
                one = cast<float>(sum(cast<int>(terms) & 7, KeepAxis{1}));
                x = cast<float>(sum(cast<int>(terms) & 7, KeepAxis{1})) + terms;
                CHECK(stats().launches - before == 6);

                const auto to_terms = [](Doubles& line) {
                    for (std::size_t j = 0; j < line.size(); ++j) line[j] += double(j);
                    const double largest = std::ranges::max(line);
                    for (double& v : line) v -= largest;
                    return total_of(line, [](double v) { return int(v) & 7; });
                };
                const auto plus_total = [&](Doubles& line) {
                    const double total = to_terms(line);
                    for (double& v : line) v += total;
                };
                CHECK(largest_error(one.to_vector(),
                                    by_lines(values, lines, [&](Doubles& line) { line = {to_terms(line)}; }), 1) == 0);
                CHECK(largest_error(stored.to_vector(), by_lines(values, lines, plus_total), 1) == 0);
            }
        },
        devices);
}

/// Line k has the kth of these. All but the last are hard for sums about a centre that is not yet known.
const std::vector<std::function<float(float random, std::size_t j, std::size_t length)>> hard_lines{
    [](float random, std::size_t, std::size_t) { return 1e6F + random; },
    [](float random, std::size_t j, std::size_t) { return j == 0 ? 1e4F : random; },
    [](float, std::size_t j, std::size_t length) { return 20 * float(j) / float(length); },
    [](float, std::size_t, std::size_t) { return 3e38F; },
    [](float random, std::size_t j, std::size_t length) { return j + 3 < length ? -HUGE_VALF : random; },
    [](float, std::size_t, std::size_t) { return -HUGE_VALF; },
    [](float random, std::size_t j, std::size_t length) { return j == length / 2 ? HUGE_VALF : random; },
    [](float random, std::size_t j, std::size_t) { return j == 1 ? NAN : random; },
    [](float random, std::size_t, std::size_t) { return random * 1e30F; },
    [](float random, std::size_t, std::size_t) { return random; }};

TEST_CASE("sums of squares and exponentials about a total share its pass, and keep their digits and infinities") {
    std::vector<Device> devices = test_devices();
    devices.push_back(portable_gpu());
    const std::size_t kinds = hard_lines.size();
    on_each_device(
        [&](Device device) {
            for (const Lines& lines : {Lines{1, 1700, kinds}, Lines{1, 4300, kinds}, Lines{kinds, 66'001, 1}}) {
                if (lines.inner == 1 && device.route() == Route::evaluator) continue;
                const Shape shape{lines.outer, lines.length, lines.inner};
                INFO(to_string(shape));
                auto values = random_numbers<float>(shape.size(), -3, 3);
                for (std::size_t i = 0; i < values.size(); ++i)
                    values[i] = hard_lines[i / lines.length / lines.inner + i % lines.inner](
                        values[i] / 4, i / lines.inner % lines.length, lines.length);
                Buffer<float> stored(values, device), one(kinds, device);
                const auto x = reshape(stored, shape);
                const auto check = [&](const auto& centre, const auto& term, const auto& plain_term) {
                    const std::vector<float> centres = eval(centre).to_vector();
                    const auto before = stats().launches;
                    one = sum(term(x - centre), KeepAxis{1});
                    if (device.is_gpu()) CHECK(stats().launches - before <= 2);
                    std::size_t k = 0;
                    by_lines(values, lines, [&, totals = one.to_vector()](Doubles& line) {
                        const auto expected =
                            float(total_of(line, [&](double v) { return plain_term(v - centres[k]); }));
                        INFO("line ", k, ": ", totals[k], " for ", expected);
                        CHECK((totals[k] == expected || std::abs(totals[k] / expected - 1) < 1e-5 ||
                               (std::isnan(totals[k]) && std::isnan(expected))));
                        ++k;
                    });
                };
                const auto square = [](const auto& v) { return v * v; };
                const auto of_array = [](const auto& v) { return exp(v); };
                const auto of_number = [](double v) { return std::exp(v); };
                const auto largest = max(x, KeepAxis{1});
                check(largest, of_array, of_number);
                check(min(max(largest, -5.0F), 15.0F), of_array, of_number);
                check(largest, square, square);
                check(min(max(largest, -5.0F), 15.0F), square, square);
            }
        },
        devices);
}

TEST_CASE("a product of distances from two centres is no square, though an earlier call's centres were equal") {
    on_each_device([](Device device) {
        const Lines lines{1, 1700, 8};
        const auto values = random_numbers<float>(lines.count() * lines.length, -3, 3);
        Buffer<float> stored(values, device), one(lines.count(), device);
        const auto x = reshape(stored, {lines.outer, lines.length, lines.inner});
        for (const float factor : {1.0F, 2.0F}) {
            const auto largest = max(x, KeepAxis{1});
            one = sum((x - largest * 1.0F) * (x - largest * factor), KeepAxis{1});
            const auto plain = [&](Doubles& line) {
                const double top = std::ranges::max(line);
                line = {total_of(line, [&](double v) { return (v - top) * (v - top * factor); })};
            };
            CHECK(largest_error(one.to_vector(), by_lines(values, lines, plain), 0) < 1e-5);
        }
    });
}

TEST_CASE("rows of an odd length are whole when a CPU writes them past its cache") {
    constexpr int rows = 2100, length = 4001;
    const Device host = find_device("host");
    const auto x = eval_shaped(reshape(iota<int>(rows * length), {rows, length}), {.queue = host.queue()});
    Buffer<int> out(x.size(), -1, host);
    out = x - min(x, KeepAxis{1});
    CHECK(all_of(out == iota<int>(out.size()) % length));
}

/// An array with three axes, of which one of length 1 stretches.
struct Plain3 {
    unsigned at(std::array<std::size_t, 3> place) const {
        std::size_t index = 0;
        for (std::size_t axis = 0; axis < 3; ++axis)
            index = index * lengths[axis] + (lengths[axis] == 1 ? 0 : place[axis]);
        return values[index];
    }

    template <class F>
    static Plain3 made(std::array<std::size_t, 3> lengths, const F& f) {
        return {lengths, tabulate(lengths[0] * lengths[1] * lengths[2], [&](std::int64_t flat) -> unsigned {
                    const auto k = std::size_t(flat);
                    return f(std::array{k / lengths[2] / lengths[1], k / lengths[2] % lengths[1], k % lengths[2]});
                })};
    }

    template <class Op>
    Plain3 reduced(std::size_t axis, unsigned first, Op op) const {
        auto kept = lengths;
        kept[axis] = 1;
        return made(kept, [&](auto place) {
            unsigned total = first;
            for (place[axis] = 0; place[axis] < lengths[axis]; ++place[axis]) total = op(total, at(place));
            return total;
        });
    }

    std::array<std::size_t, 3> lengths;
    std::vector<unsigned> values;
};

TEST_CASE("random views, broadcasts and reductions along any axes agree with plain C++, in place too") {
    on_each_device([](Device device) {
        for (unsigned seed = 0; seed < (device.route() == Route::host ? 32U : 8U); ++seed) {
            INFO("seed ", seed);
            std::mt19937 random(seed);
            const auto pick = [&](std::size_t count) { return std::size_t(random() % count); };
            std::array<std::size_t, 3> lengths{1 + pick(4), 1 + pick(7), 1 + pick(40)};
            std::ranges::shuffle(lengths, random);
            Buffer<unsigned> stored(random_numbers<unsigned>(8 * lengths[0] * lengths[1] * lengths[2], 0, 999, seed),
                                    device);

            // The shape, as a view of that one buffer with random order, steps and axes of length 1.
            const auto random_view = [&](bool may_broadcast) {
                std::array<std::size_t, 3> order{0, 1, 2}, own = lengths, back{};
                const bool is_plain = pick(2) == 0;
                if (!is_plain) std::ranges::shuffle(order, random);
                std::array<Slice, 3> cuts;
                Shape whole;
                for (std::size_t k = 0; k < 3; ++k) {
                    if (may_broadcast && pick(3) == 0) own[order[k]] = 1;
                    const std::ptrdiff_t step = is_plain ? 1 : std::array{1, 2, -1, -2}[pick(4)];
                    cuts[k] = {.count = own[order[k]], .step = step};
                    whole.append(own[order[k]] * std::size_t(std::abs(step)));
                    back[order[k]] = k;
                }
                const auto part = reshape(stored.slice(0, whole.size()), whole);
                return transposed(sliced(part, cuts[0], cuts[1], cuts[2]), {back[0], back[1], back[2]});
            };
            const auto x = random_view(false), y = random_view(true), out = random_view(false);
            const auto plain = [](const ShapedSpan<unsigned>& view) {
                return Plain3{{view.shape()[0], view.shape()[1], view.shape()[2]}, view.to_vector()};
            };
            const Plain3 px = plain(x), py = plain(y);
            const std::size_t a = pick(3), b = pick(2) == 0 ? a : pick(3), c = pick(2) == 0 ? a : pick(3);

            const auto inner = x * 3U + max(x + y, KeepAxis{a});
            const Plain3 largest =
                Plain3::made(lengths, [&](auto p) { return px.at(p) + py.at(p); }).reduced(a, 0, maximum{});
            const Plain3 plain_inner = Plain3::made(lengths, [&](auto p) { return px.at(p) * 3 + largest.at(p); });
            const auto later = [](auto /*first*/, auto second) { return second; };
            const Plain3 total = plain_inner.reduced(b, 5, std::plus<>{});
            const Plain3 other = seed % 4 == 0 ? px.reduced(c, 0, later) : px.reduced(c, 0, std::bit_xor<>{});
            const Plain3 expected = Plain3::made(
                lengths, [&](auto p) { return (plain_inner.at(p) ^ total.at(p)) - other.at(p) * py.at(p); });
            const auto with = [&](const auto& op) {
                return (inner ^ reduce(inner, KeepAxis{b}, 5U)) - reduce(x, KeepAxis{c}, 0U, op) * y;
            };
            if (seed % 4 == 0) {
                out = with(later);
            } else {
                CHECK(reduce(with(std::bit_xor<>{}), 0U) ==
                      std::reduce(expected.values.begin(), expected.values.end()));
                out = with(std::bit_xor<>{});
            }
            CHECK_SAME(out.to_vector(), expected.values);
        }
    });
}

TEST_CASE("a reduction inside an expression is lazy, can be recorded, and is refused in a kernel of one's own") {
    on_each_device([](Device device) {
        const auto x = full({2, 3}, 1, device);
        const auto both = sum(x, KeepAxis{0}) * sum(x, KeepAxis{1});
        x = 2;
        CHECK_SAME(both.to_vector(), std::vector<std::int64_t>(6, 24));
        launch(Recording{[&] { x = cast<int>(both); }}, 2);
        CHECK(x.to_vector() == Ints(6, 24 * 24 * 6));
        CHECK_SAME(sum(sliced(x, Slice{}, Slice{0, 0}), KeepAxis{1}).to_vector(), {0, 0});
        CHECK_ERROR(LaunchError, "no elements", max(sliced(x, Slice{0, 0}), KeepAxis{0}));
        CHECK_ERROR(TraceError, "Compute it first", parallel_for(2, [&](Index i) { x(i, 0) = reshape(both, {6})(i); }));

        Buffer<int> copy(6, device), visits(1, device);
        x = cast<int>(store(copy, x / 24) -
                      sum(map([&](auto v) { return atomic_add(visits[0], 1) * 0 + v; }, x), KeepAxis{1}));
        CHECK(copy.to_vector() == Ints(6, 144));
        CHECK(visits.get(0) == 6);
    });
}

}  // namespace
}  // namespace kiln::test
