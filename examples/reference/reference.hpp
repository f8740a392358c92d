// What the examples compute, in plain C++ and mostly in `double`. Their flag --check compares with these.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace reference {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

/// For each element, the largest sum of a run that ends there or before.
std::vector<int> best_runs(const std::vector<int>& gains);
Doubles product(const Floats& a, const Floats& b, std::size_t side);
/// Each has so many `positions` of `depth` numbers for each head.
Doubles causal_attention(const Floats& queries, const Floats& keys, const Floats& values, std::size_t positions,
                         std::size_t depth);
Doubles heat(const Floats& start, std::size_t side, std::size_t steps, double rate);
double share_in_circle(std::size_t samples, std::uint64_t seed);
/// By successive over-relaxation.
Doubles poisson(const Floats& right, std::size_t side);
std::pair<Doubles, Doubles> kmeans(const Floats& x, const Floats& y, std::size_t clusters, std::size_t iterations);
/// Of three channels.
std::vector<std::uint8_t> equalized(const std::vector<std::uint8_t>& bytes, std::size_t width, std::size_t height);

/// Two inputs, a layer of rectifiers whose biases start at 0, and a softmax. Point i is of class `i % classes`.
struct Network {
    /// Before each step of gradient descent.
    Doubles losses(std::size_t steps, double rate) const;

    Floats points, first_weights, second_weights;
    std::size_t classes;
};

struct AsianCall {
    float spot, strike, rate, volatility, years;
    std::size_t dates;
};
double price(const AsianCall& option, std::size_t paths, std::uint64_t seed);

}  // namespace reference
