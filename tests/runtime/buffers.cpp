#include "tests/support/support.hpp"

#include <numeric>

namespace kiln::test {
namespace {

TEST_CASE("a buffer is built like a vector") {
    on_each_device([](Device device) {
        CHECK_SAME(Buffer<double>(3, device).to_vector(), {0, 0, 0});
        CHECK_SAME(Buffer<short>(3, 7, device).to_vector(), {7, 7, 7});
        CHECK_SAME(Buffer<int>({4}, device).to_vector(), {4});
        CHECK_SAME(Buffer(std::array{1.5F, 2.5F}, device).to_vector(), {1.5F, 2.5F});
        CHECK(Buffer<int>(5, uninitialized, device).size() == 5);
        CHECK(Buffer<int>(0, device).to_vector().empty());
        CHECK(Buffer<int>(0, device).device() == device);

        const auto flags = tabulate(10, [](std::int64_t i) { return i % 3 == 0; });
        const Buffer<bool> bits(flags, device);
        CHECK(bits.to_vector() == flags);
        CHECK(sum(bits) == 4);
    });
}

TEST_CASE("a buffer moves, and copies only when asked") {
    on_each_device([](Device device) {
        Buffer<int> a({1, 2, 3}, device), copy = a.clone(), assigned, elsewhere(3, evaluator_device());
        assigned = a;
        elsewhere = a;
        a.write(std::array{7, 8, 9});
        for (const Buffer<int>* other : {&copy, &assigned, &elsewhere}) CHECK_SAME(other->to_vector(), {1, 2, 3});
        CHECK(assigned.device() == device);

        const Span<int> view = a.slice(1, 2);
        Buffer<int> moved = std::move(a);
        moved.resize(4);
        CHECK_SAME(moved.to_vector(), {7, 8, 9, 0});
        moved.resize(1);
        CHECK_SAME(moved.to_vector(), {7});
        CHECK_SAME(view.to_vector(), {8, 9});
    });
}

TEST_CASE("assigning to a span copies elements, and swap exchanges views") {
    on_each_device([](Device device) {
        Buffer<int> x({1, 2, 3, 4}, device), y({8, 9}, device);
        Span<int> front = x.slice(0, 2), back = x.slice(2, 2);
        swap(front, back);
        front = y;
        back = front + 1;
        CHECK_SAME(x.to_vector(), {9, 10, 8, 9});
    });
}

TEST_CASE("an overlapping copy reads before it writes") {
    for (const std::size_t size : {4U, 1U << 20}) {
        const auto expected =
            tabulate(size, [](std::int64_t i) { return static_cast<int>(std::max<std::int64_t>(i, 1)); });
        check_everywhere(expected, [&](Device device) {
            Buffer<int> x(tabulate(size, [](std::int64_t i) { return static_cast<int>(i + 1); }), device);
            x.slice(1, size - 1) = x.slice(0, size - 1);
            return x.to_vector();
        });
    }
}

TEST_CASE("a borrowed span works on the caller's memory") {
    on_each_device([](Device device) {
        std::vector<float> numbers(1001);
        std::iota(numbers.begin(), numbers.end(), 0.0F);
        const std::vector<float> steps(1000, 2);
        const auto allocated = stats().bytes_allocated;
        {
            const auto view = borrow(std::span(numbers).subspan(1), device);
            parallel_for(view.size(), [&, step = borrow(steps, device)](Index i) { view[i] += step[i]; });
            if (!has_driver(device)) CHECK(stats().bytes_allocated == allocated);
            view = view * 2;
        }
        CHECK_SAME(numbers,
                   tabulate(1001, [](std::int64_t i) { return i == 0 ? 0.0F : static_cast<float>(2 * i + 4); }));
    });
}

TEST_CASE("memory that is borrowed twice still counts as one") {
    std::vector<int> numbers = tabulate(100'000, [](std::int64_t i) { return static_cast<int>(i); });
    const Device host = find_device("host");
    borrow(std::span(numbers).subspan(1), host) = borrow(std::span(numbers).first(numbers.size() - 1), host) + 1;
    CHECK_SAME(numbers, tabulate(100'000, [](std::int64_t i) { return static_cast<int>(i); }));
    borrow(numbers, host) = reversed(borrow(numbers, host));
    CHECK_SAME(numbers, tabulate(100'000, [](std::int64_t i) { return static_cast<int>(99'999 - i); }));
}

TEST_CASE("a Kernel is refused once what it captured has other memory") {
    constexpr const char* stale = "this Kernel captured has other memory";
    on_each_device([&](Device device) {
        Buffer<int> a({1}, device), b(1, device);
        const Kernel step{[&] { b[0] = a[0] + 1; }};
        launch(Range{1}, step);
        std::swap(a, b);
        CHECK_ERROR(LaunchError, stale, launch(Range{1}, step));
        CHECK_ERROR(LaunchError, this_line(), launch(Range{1}, step));
        std::swap(a, b);
        launch(Range{1}, step);
        CHECK(b.get(0) == 2);
        a.resize(2);
        CHECK_ERROR(LaunchError, stale, launch(Range{1}, step));

        Span<int> from = a.slice(0, 1), to = a.slice(1, 1);
        auto left = reshape(from, {1, 1}), right = reshape(to, {1, 1});
        const Kernel of_spans{[&] { to[0] = from[0] + 1; }}, of_views{[&] { right(0, 0) = left(0, 0) + 1; }};
        swap(from, to);
        CHECK_ERROR(LaunchError, stale, launch(Range{1}, of_spans));
        launch(Range{1}, of_views);
        swap(left, right);
        CHECK_ERROR(LaunchError, stale, launch(Range{1}, of_views));
        CHECK_SAME(a.to_vector(), {1, 2});
    });
}

TEST_CASE("a span, view or expression is refused once its buffer has other memory") {
    constexpr const char* stale = "after its Buffer got other memory";
    on_each_device([&](Device device) {
        Buffer<int> z(8, device), other(8, device);
        const auto [m, line] = std::pair(reshape(z, {2, 4}), this_line());
        const Span<int> span = z;
        const auto expression = z + 1;
        other = expression;
        z = eval(z + 1);
        CHECK_ERROR(LaunchError, line, m += 2);
        CHECK_ERROR(LaunchError, stale, span.to_vector());
        CHECK_ERROR(LaunchError, stale, sort(span));
        CHECK_ERROR(LaunchError, stale, other = expression);
        CHECK_SAME(z.to_vector(), std::vector(8, 1));

        const Span<int> before_exchange = z;
        const Buffer<int> old = std::exchange(z, other.clone());
        CHECK_ERROR(LaunchError, stale, before_exchange += 1);
        CHECK(sum(old) == 8);

        const Span<int> before_resize = z;
        z.resize(9);
        CHECK(sum(before_resize) == 8);
        CHECK_ERROR(LaunchError, stale, before_resize += 1);
    });
}

TEST_CASE("a buffer that only moves house keeps its spans") {
    on_each_device([](Device device) {
        std::vector<Buffer<int>> all;
        const Span<int> first = all.emplace_back(1, device);
        for (int k = 0; k < 9; ++k) all.emplace_back(1, device);
        first += 5;
        CHECK(all[0].get(0) == 5);
        std::swap(all[0], all[1]);
        CHECK_ERROR(LaunchError, "other memory", first += 5);
    });
}

TEST_CASE("a bad size names its cause, and nothing is lost") {
    on_each_device([](Device device) {
        Buffer<int> x({1, 2, 3}, device);
        const Buffer<int> longer(4, device);
        std::array<int, 2> two{};
        CHECK_ERROR(OutOfMemory, "too large", Buffer<int>(device.max_buffer_bytes() / 4 + 1, device));
        CHECK_ERROR(OutOfMemory, "too large", Buffer<double>(SIZE_MAX / 8 + 2, uninitialized, device));
        CHECK_ERROR(OutOfMemory, "too large", x.resize(SIZE_MAX));
        CHECK_ERROR(LaunchError, "3 elements against 4", x = longer);
        CHECK_ERROR(LaunchError, "3 elements against 2", x.read(two));
        CHECK_ERROR(LaunchError, "3 elements against 2", x.write(two));
        CHECK_ERROR(LaunchError, "past the end", x.slice(2, 2));
        CHECK_ERROR(LaunchError, "past the end", x.slice(1, SIZE_MAX));
        CHECK_ERROR(LaunchError, "past the end", x.get(3));
        CHECK_SAME(x.to_vector(), {1, 2, 3});
    });
}

}  // namespace
}  // namespace kiln::test
