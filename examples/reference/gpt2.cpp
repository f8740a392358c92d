#include "gpt2.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace reference {
namespace {

using Row = std::vector<double>;

Row normalised(Row x, const gpt2::Weights& weights, const std::string& name) {
    const auto size = static_cast<double>(x.size());
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / size;
    for (double& each : x) each -= mean;
    const double spread = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / size + weights.epsilon);
    const std::vector<float>&gain = weights[name + ".weight"], &bias = weights[name + ".bias"];
    for (std::size_t k = 0; k < x.size(); ++k) x[k] = x[k] / spread * gain[k] + bias[k];
    return x;
}

Row projected(const Row& x, const gpt2::Weights& weights, const std::string& name) {
    const std::vector<float>&matrix = weights[name + ".weight"], &bias = weights[name + ".bias"];
    Row y(bias.begin(), bias.end());
    for (std::size_t k = 0; k < x.size(); ++k)
        for (std::size_t column = 0; column < y.size(); ++column) y[column] += x[k] * matrix[k * y.size() + column];
    return y;
}

/// For the last of these positions, each of which has its query, key and value.
Row attended(const std::vector<Row>& so_far, std::size_t width, std::size_t depth) {
    Row out(width);
    for (std::size_t head = 0; head < width; head += depth) {
        Row scores;
        for (const Row& other : so_far)
            scores.push_back(
                std::inner_product(&so_far.back()[head], &so_far.back()[head + depth], &other[width + head], 0.0) /
                std::sqrt(static_cast<double>(depth)));
        const double largest = std::ranges::max(scores);
        double total = 0;
        for (double& score : scores) total += score = std::exp(score - largest);
        for (std::size_t place = 0; place < scores.size(); ++place)
            for (std::size_t k = head; k < head + depth; ++k)
                out[k] += scores[place] / total * so_far[place][2 * width + k];
    }
    return out;
}

}  // namespace

std::vector<double> gpt2_logits(const gpt2::Weights& weights, const std::vector<int>& tokens) {
    const std::size_t width = weights.width;
    const std::vector<float>&meanings = weights["wte.weight"], &places = weights["wpe.weight"];
    std::vector<std::vector<Row>> earlier(weights.layers);
    Row x(width);
    const auto add = [&](const Row& other) { std::ranges::transform(x, other, x.begin(), std::plus<>{}); };
    for (std::size_t place = 0; place < tokens.size(); ++place) {
        for (std::size_t k = 0; k < width; ++k)
            x[k] = double{meanings[static_cast<std::size_t>(tokens[place]) * width + k]} + places[place * width + k];
        for (std::size_t k = 0; k < weights.layers; ++k) {
            const std::string layer = "h." + std::to_string(k) + ".";
            earlier[k].push_back(projected(normalised(x, weights, layer + "ln_1"), weights, layer + "attn.c_attn"));
            add(projected(attended(earlier[k], width, width / weights.heads), weights, layer + "attn.c_proj"));
            Row wide = projected(normalised(x, weights, layer + "ln_2"), weights, layer + "mlp.c_fc");
            for (double& v : wide)
                v *= 0.5 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v)));
            add(projected(wide, weights, layer + "mlp.c_proj"));
        }
    }
    x = normalised(x, weights, "ln_f");
    Row logits;
    for (std::size_t token = 0; token < weights.vocabulary; ++token)
        logits.push_back(std::inner_product(x.begin(), x.end(), &meanings[token * width], 0.0));
    return logits;
}

}  // namespace reference
