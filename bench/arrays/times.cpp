// kiln's side of against_torch.py. For each line "WORK TYPE AXIS LENGTH..." it prints a call's seconds and a checksum.
#include "examples/attention.hpp"

#include <kiln/kiln.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <sstream>

namespace {

using namespace kiln;

/// Multiples of 1/64 in [-2, 2), as the script has them.
auto pattern(std::size_t size, std::uint32_t factor = 2654435761U) {
    return cast<float>(iota<std::uint32_t>(size) * factor >> 24) / 64 - 2;
}

/// 30 operations: a robust distance from a bent curve, a logistic term, and two penalties.
const auto loss = [](auto x, auto target) {
    const auto curve = tanh(0.8F * x + 0.1F) * exp(-0.25F * x * x) + 0.3F * sin(2 * x), error = curve - target;
    return sqrt(error * error + 0.01F) + log1p(exp(-x * target)) + 0.05F * abs(x) + x * x / (1 + x * x);
};

double median_seconds(const std::function<void()>& call) {
    const auto time = [&](int calls) {
        const auto start = std::chrono::steady_clock::now();
        for (int k = 0; k < calls; ++k) call();
        default_device().wait();
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
    };
    time(1);
    std::array<double, 5> all{};
    for (double& each : all) each = time(default_device().is_gpu() ? 10 : 1);
    std::ranges::sort(all);
    return all[all.size() / 2];
}

template <class T>
void run(const std::string& work, const Shape& shape, KeepAxis kept) {
    const ShapedSpan<T> stored = eval_shaped(reshape(cast<T>(pattern(shape.size())), shape)), out = zeros<T>(shape);
    const auto x = cast<float>(stored);
    const std::size_t axis = kept.axis.in(shape);
    const Shape along = axis + 1 == shape.rank() ? Shape{shape[axis]} : Shape{shape[axis], 1};
    const ShapedSpan<T> gain = eval_shaped(reshape(cast<T>(pattern(along.size())), along)), bias = eval_shaped(-gain);
    std::optional<ShapedSpan<std::int64_t>> found;
    std::optional<ShapedSpan<float>> totals;
    constexpr std::size_t layer_depth = 1024;
    const bool is_layer = work == "layer";
    const auto factor = [&](std::size_t rows, std::size_t columns) {
        return eval_shaped(reshape(cast<T>(pattern(rows * columns) / 8), {rows, columns}));
    };
    const ShapedSpan<T> inputs = factor(is_layer ? shape[0] : 0, layer_depth),
                        weights = factor(layer_depth, is_layer ? shape[1] : 0);
    const auto gelu = [](auto v) { return 0.5F * v * (1 + erf(v * 0.70710678F)); };
    const auto layer = [&](auto total, Index row, Index column) {
        return gelu(total + cast<float>(bias(column))) + cast<float>(stored(row, column));
    };
    const auto beside = [&](int z, int y, int step) { return shifted(x, {z, y, step}, Boundary::clamp); };
    const auto further_input = [&](bool is_used, std::uint32_t factor) {
        return eval_shaped(reshape(cast<T>(pattern(is_used ? shape.size() : 0, factor)), is_used ? shape : Shape{0}));
    };
    const ShapedSpan<T> keys = further_input(work == "attention" || work == "loss", 2246822519U),
                        values = further_input(work == "attention", 3266489917U);
    Buffer<float> total_loss(1);
    const std::map<std::string, std::function<void()>> works{
        {"copy", [&] { out = map([](auto v) { return v; }, stored); }},
        {"softmax",
         [&] {
             const auto e = exp(x - max(x, kept));
             out = e / sum(e, kept);
         }},
        {"layer_norm",
         [&] {
             const auto centred = x - mean(x, kept);
             out = centred * rsqrt(mean(centred * centred, kept) + 1e-5F) * cast<float>(gain) + cast<float>(bias);
         }},
        {"plus_transposed", [&] { out = x + transposed(x); }},
        {"stencil",
         [&] {
             out = beside(-1, 0, 0) + beside(1, 0, 0) + beside(0, -1, 0) + beside(0, 1, 0) + beside(0, 0, -1) +
                   beside(0, 0, 1) - 6 * x;
         }},
        {"max_element", [&] { found.emplace(max_element(stored, kept.axis)); }},
        {"sum", [&] { totals.emplace(sum(x, kept.axis)); }},
        {"uniform", [&] { out = uniform<float>(shape.size(), 1); }},
        {"normal", [&] { out = normal<float>(shape.size(), 1); }},
        {"gelu", [&] { out = map(gelu, x); }},
        {"loss",
         [&] {
             const auto keep_slope = [&](const Index& i, auto both) {
                 out(i) = get<1>(both);
                 return get<0>(both);
             };
             const auto both = map(value_and_grad(loss), x, cast<float>(keys));
             reduce_into(total_loss, map(keep_slope, iota<std::int64_t>(shape.size()), both), 0.0F);
         }},
        {"attention", [&] { attention::causal(stored, keys, values, out); }},
        {"layer", [&] { matmul(inputs, weights, out, layer); }}};
    const double seconds = median_seconds(works.at(work));
    const auto checksum = [](const auto& result) {
        return sum(abs(cast<double>(reshape(result, {-1}))) * (3 + pattern(result.size())));
    };
    fmt::print("{} {}\n", seconds, found ? checksum(*found) : totals ? checksum(*totals) : checksum(out));
    std::fflush(stdout);
}

}  // namespace

int main() try {
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream words(line);
        std::string work, type;
        int axis = 0;
        words >> work >> type >> axis;
        Shape shape;
        for (std::size_t length = 0; words >> length;) shape.append(length);
        (type == "bfloat16" ? run<bfloat16> : run<float>)(work, shape, KeepAxis{axis});
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
