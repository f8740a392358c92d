#include "reference.hpp"

#include <algorithm>
#include <cmath>

namespace reference {

Doubles Network::losses(std::size_t steps, double rate) const {
    const std::size_t count = points.size() / 2, hidden = first_weights.size() / 2;
    Doubles w1(first_weights.begin(), first_weights.end()), w2(second_weights.begin(), second_weights.end()),
        b1(hidden), all(steps);
    for (double& loss : all) {
        Doubles next_w1 = w1, next_w2 = w2, next_b1 = b1;
        for (std::size_t i = 0; i < count; ++i) {
            Doubles h(hidden), scores(classes);
            for (std::size_t u = 0; u < hidden; ++u) {
                h[u] = std::max(points[2 * i] * w1[u] + points[2 * i + 1] * w1[hidden + u] + b1[u], 0.0);
                for (std::size_t c = 0; c < classes; ++c) scores[c] += h[u] * w2[u * classes + c];
            }
            double total = 0;
            for (const double score : scores) total += std::exp(score);
            loss += (std::log(total) - scores[i % classes]) / static_cast<double>(count);
            for (std::size_t c = 0; c < classes; ++c) {
                const double change =
                    rate * (std::exp(scores[c]) / total - (c == i % classes ? 1 : 0)) / static_cast<double>(count);
                for (std::size_t u = 0; u < hidden; ++u) {
                    next_w2[u * classes + c] -= change * h[u];
                    const double back = h[u] > 0 ? change * w2[u * classes + c] : 0;
                    next_w1[u] -= back * points[2 * i];
                    next_w1[hidden + u] -= back * points[2 * i + 1];
                    next_b1[u] -= back;
                }
            }
        }
        w1 = next_w1, w2 = next_w2, b1 = next_b1;
    }
    return all;
}

}  // namespace reference
