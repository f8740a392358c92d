// Only its compilation is timed. fusion.cu makes the same calls.
#include <kiln/kiln.hpp>

#include <numeric>

int main() {  // NOLINT(bugprone-exception-escape)
    using namespace kiln;
    Buffer<float> u{1, 2, 3, 4}, v{4, 3, 2, 1}, w{5, 6, 7, 8}, out(4);
    float total = dot(u, v) + dot(u, w) + inner_product(u, w, 1.0F, std::plus<>{}, std::multiplies<>{});
    total += reduce(abs(u - w * v), 0.0F, maximum{});
    exclusive_scan(u, out, 10.0F, std::plus<>{});
    out = select(u > v, 2.0F * u + w, sqrt(w * w));

    const auto init = [] { return std::int64_t{7}; };
    const auto add = [](auto left, auto right) { return left + right; };
    const auto square = [](auto x) { return cast<std::int64_t>(x) * x; };
    std::vector<int> numbers(100'003);
    std::iota(numbers.begin(), numbers.end(), -50'000);
    Buffer<int> x(numbers);
    Buffer<std::int64_t> sums(x.size());
    const std::int64_t squares = transform_reduce(x, init, add, square);
    transform_exclusive_scan(x, sums, init, add, square);
    const int ends =
        reduce(x, 9, [](auto, auto right) { return right; }) + reduce(x, 9, [](auto left, auto) { return left; });
    inclusive_scan(x, x, maximum{});
    return total > out.to_vector()[0] && squares > sums.to_vector()[0] && ends > x.to_vector()[0] ? 0 : 1;
}
