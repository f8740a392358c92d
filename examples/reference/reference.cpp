#include "reference/reference.hpp"

#include <kiln/lang/random.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace reference {

std::vector<int> best_runs(const std::vector<int>& gains) {
    std::vector<int> records;
    int run = 0, best = 0;
    for (const int gain : gains) {
        run = std::max(run + gain, 0);
        records.push_back(best = std::max(best, run));
    }
    return records;
}

Doubles product(const Floats& a, const Floats& b, std::size_t side) {
    Doubles c(side * side);
    for (std::size_t row = 0; row < side; ++row)
        for (std::size_t k = 0; k < side; ++k)
            for (std::size_t column = 0; column < side; ++column)
                c[row * side + column] += double{a[row * side + k]} * b[k * side + column];
    return c;
}

Doubles causal_attention(const Floats& queries, const Floats& keys, const Floats& values, std::size_t positions,
                         std::size_t depth) {
    Doubles out(queries.size());
    for (std::size_t row = 0; row * depth < out.size(); ++row) {
        const std::size_t first = row / positions * positions;
        Doubles shares(row - first + 1);
        for (std::size_t j = 0; j < shares.size(); ++j)
            for (std::size_t k = 0; k < depth; ++k)
                shares[j] += double{queries[row * depth + k]} * keys[(first + j) * depth + k] / std::sqrt(depth);
        const double largest = std::ranges::max(shares);
        for (double& each : shares) each = std::exp(each - largest);
        const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
        for (std::size_t j = 0; j < shares.size(); ++j)
            for (std::size_t k = 0; k < depth; ++k)
                out[row * depth + k] += shares[j] / total * values[(first + j) * depth + k];
    }
    return out;
}

Doubles heat(const Floats& start, std::size_t side, std::size_t steps, double rate) {
    Doubles plate(start.begin(), start.end()), factors(side);
    const auto thomas = [&](double* line, std::size_t stride) {
        for (std::size_t i = 0; i < side; ++i) {
            const double pivot = 1 + (i > 0 ? rate * (1 - factors[i - 1]) : 0) + (i + 1 < side ? rate : 0);
            factors[i] = rate / pivot;
            line[i * stride] = (line[i * stride] + (i > 0 ? rate * line[(i - 1) * stride] : 0)) / pivot;
        }
        for (std::size_t i = side - 1; i-- > 0;) line[i * stride] += factors[i] * line[(i + 1) * stride];
    };
    for (std::size_t step = 0; step < steps; ++step) {
        for (std::size_t row = 0; row < side; ++row) thomas(&plate[row * side], 1);
        for (std::size_t column = 0; column < side; ++column) thomas(&plate[column], side);
    }
    return plate;
}

double share_in_circle(std::size_t samples, std::uint64_t seed) {
    kiln::HostRng xs(seed, 0), ys(seed, 1);
    double inside = 0;
    for (std::size_t i = 0; i < samples; ++i) {
        const double x = xs.uniform(), y = ys.uniform();
        inside += x * x + y * y < 1 ? 1 : 0;
    }
    return inside / static_cast<double>(samples);
}

Doubles poisson(const Floats& right, std::size_t side) {
    Doubles x(right.size());
    const double relaxation = 2 / (1 + std::sin(std::numbers::pi / static_cast<double>(side + 1)));
    for (std::size_t sweep = 0; sweep < 5 * side; ++sweep)
        for (std::size_t i = 0; i < x.size(); ++i) {
            const double around = (i >= side ? x[i - side] : 0) + (i + side < x.size() ? x[i + side] : 0) +
                                  (i % side > 0 ? x[i - 1] : 0) + (i % side < side - 1 ? x[i + 1] : 0);
            x[i] += relaxation * ((right[i] + around) / 4 - x[i]);
        }
    return x;
}

std::pair<Doubles, Doubles> kmeans(const Floats& x, const Floats& y, std::size_t clusters, std::size_t iterations) {
    Doubles centre_x(x.data(), x.data() + clusters), centre_y(y.data(), y.data() + clusters);
    for (std::size_t iteration = 0; iteration < iterations; ++iteration) {
        Doubles sum_x(clusters), sum_y(clusters), members(clusters), distances(clusters);
        for (std::size_t i = 0; i < x.size(); ++i) {
            for (std::size_t k = 0; k < clusters; ++k)
                distances[k] = std::pow(x[i] - centre_x[k], 2) + std::pow(y[i] - centre_y[k], 2);
            const auto nearest = static_cast<std::size_t>(std::ranges::min_element(distances) - distances.begin());
            sum_x[nearest] += x[i];
            sum_y[nearest] += y[i];
            ++members[nearest];
        }
        for (std::size_t k = 0; k < clusters; ++k) {
            if (members[k] == 0) continue;
            centre_x[k] = sum_x[k] / members[k];
            centre_y[k] = sum_y[k] / members[k];
        }
    }
    return {centre_x, centre_y};
}

std::vector<std::uint8_t> equalized(const std::vector<std::uint8_t>& bytes, std::size_t width, std::size_t height) {
    std::vector<std::uint8_t> levels(bytes.size());
    std::vector<std::size_t> counts(256), darker(256);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        const std::size_t x = i / 3 % width, y = i / 3 / width;
        int total = 0;
        for (const std::size_t row : {y - (y > 0 ? 1 : 0), y, y, std::min(y + 1, height - 1)})
            for (const std::size_t column : {x - (x > 0 ? 1 : 0), x, x, std::min(x + 1, width - 1)})
                total += bytes[(row * width + column) * 3 + i % 3];
        levels[i] = static_cast<std::uint8_t>((total + 8) / 16);
        ++counts[levels[i]];
    }
    std::exclusive_scan(counts.begin(), counts.end(), darker.begin(), std::size_t{0});
    for (std::uint8_t& level : levels)
        level = static_cast<std::uint8_t>((darker[level] + counts[level] / 2) * 255 / bytes.size());
    return levels;
}

double price(const AsianCall& option, std::size_t paths, std::uint64_t seed) {
    const double dates = static_cast<double>(option.dates), step = option.years / dates, volatility = option.volatility;
    double payoffs = 0;
    for (std::size_t path = 0; path < paths; ++path) {
        kiln::HostRng random(seed, path);
        double growth = 0, total = 0;
        for (std::size_t date = 0; date < option.dates; ++date) {
            growth +=
                (option.rate - volatility * volatility / 2) * step + volatility * std::sqrt(step) * random.normal();
            total += option.spot * std::exp(growth);
        }
        payoffs += std::max(total / dates - option.strike, 0.0);
    }
    return std::exp(-option.rate * option.years) * payoffs / static_cast<double>(paths);
}

}  // namespace reference
