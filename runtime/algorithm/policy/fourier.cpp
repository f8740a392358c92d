#include "runtime/algorithm/policy/fourier.hpp"

#include "jit/tree/needs.hpp"
#include "runtime/algorithm/policy/tiling.hpp"

#include <algorithm>
#include <ranges>

namespace kiln::detail {
namespace {

constexpr std::int64_t largest_prime_radix = 61, usual_radix = 16, kilobyte = 1024;

/// In rising order. The last may be a product of primes that are no radices.
std::vector<std::int64_t> small_factors_of(std::int64_t number) {
    std::vector<std::int64_t> factors;
    for (std::int64_t prime = 2; prime <= largest_prime_radix && number > 1; ++prime)
        for (; number % prime == 0; number /= prime) factors.push_back(prime);
    if (number > 1 || factors.empty()) factors.push_back(number);
    return factors;
}

/// Few factors of about one size, in falling order. Only a prime may exceed the limit.
std::vector<std::int64_t> even_factors_of(std::int64_t number, std::int64_t limit) {
    const std::vector<std::int64_t> primes = small_factors_of(number);
    for (std::size_t count = 1;; ++count) {
        std::vector<std::int64_t> factors(count, 1);
        bool fit = true;
        for (const std::int64_t prime : primes | std::views::reverse) {
            std::int64_t& least = *std::ranges::min_element(factors);
            fit = fit && (least == 1 || least * prime <= limit);
            least *= prime;
        }
        std::ranges::sort(factors, std::greater<>{});
        if (fit) return factors;
    }
}

std::int64_t power_of_two_in(std::int64_t number) {
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(number, 1))));
}

}  // namespace

std::size_t PassPlan::groups(const PassShape& shape, std::size_t slabs) const {
    const std::int64_t all = static_cast<std::int64_t>(slabs) * shape.columns;
    return static_cast<std::size_t>(
        (stays_in_run ? all / shape.run() * round_up(shape.run(), columns) : round_up(all, columns)) / columns);
}

bool is_smooth(std::size_t length) {
    return small_factors_of(static_cast<std::int64_t>(length)).back() <= largest_prime_radix;
}

std::size_t next_fast_length(std::size_t length) {
    // More odd factors would take more stages, and leave lanes idle.
    std::size_t least = SIZE_MAX;
    for (const std::size_t odd : {1U, 3U, 5U, 9U, 15U})
        least = std::min(least, odd * std::bit_ceil(divide_up(length, odd)));
    return least;
}

FourierPlanner::FourierPlanner(const Backend& device, std::size_t point_bytes)
    : holds_points_(policy_for(device.info.family).fourier == Policy::Fourier::held_in_registers),
      point_bytes_(static_cast<std::int64_t>(point_bytes)),
      lanes_(policy_for(device.info.family).teams == Policy::Teams::single_work_items
                 ? 1
                 : device.capabilities.subgroup_size),
      largest_group_(static_cast<std::int64_t>(device.capabilities_for_algorithms().max_group_size)),
      shared_points_(static_cast<std::int64_t>(spare_shared_bytes(device.capabilities) / point_bytes)),
      most_points_(holds_points_
                       ? std::min({128 * kilobyte / point_bytes_, shared_points_ * 3 / 4, largest_group_ * usual_radix})
                       : std::min(256 * kilobyte / point_bytes_, shared_points_ / 3)),
      fewest_columns_(holds_points_ ? 64 / point_bytes_ : lanes_) {}

std::vector<PassShape> FourierPlanner::passes(std::size_t length, std::size_t inner) const {
    const auto whole = static_cast<std::int64_t>(length), apart = static_cast<std::int64_t>(inner);
    std::vector<PassShape> shapes;
    std::int64_t spacing = apart;
    for (const std::int64_t factor :
         even_factors_of(whole, apart == 1 && whole <= most_points_ ? whole : most_points_ / fewest_columns_)) {
        shapes.push_back({factor, whole / factor * apart, apart, spacing});
        spacing *= factor;
    }
    return shapes;
}

PassPlan FourierPlanner::plan(const PassShape& shape) const {
    PassPlan chosen = holds_points_ ? for_gpu(shape) : for_cpu(shape);
    chosen.stays_in_run =
        shape.run() >= (holds_points_ ? 4 * chosen.columns : std::max<std::int64_t>(chosen.columns / 2, 2));
    return chosen;
}

PassPlan FourierPlanner::for_gpu(const PassShape& shape) const {
    constexpr std::int64_t usual_points = 2048, most_columns = 256, line = 128, warp = 32;
    PassPlan plan{.radices = even_factors_of(shape.length, usual_radix), .holds_points = true};
    const std::int64_t first = plan.radices.front(), banks = line / point_bytes_;
    plan.columns = std::min(power_of_two_in(usual_points / shape.length), most_columns);
    plan.padding_period = first % 2 == 0 ? first : 0;
    plan.pitch = shape.length + (first % 2 == 0 ? shape.length / first : 0);
    if (shape.columns > 1) {
        // A row should be a whole line of the cache, unless that leaves the core a single group.
        plan.columns = std::max(
            {plan.columns, fewest_columns_, std::min(banks, power_of_two_in(most_points_ / 2 / shape.length))});
        const std::int64_t shift = std::max<std::int64_t>(banks / plan.columns, 1);
        plan.pitch = round_up(plan.pitch - shift, 2 * shift) + shift;
    }
    while (plan.columns > 1 && plan.columns * plan.pitch > shared_points_) plan.columns /= 2;
    plan.work_items = std::min(round_up(plan.columns * shape.length / first, warp), largest_group_);
    return plan;
}

PassPlan FourierPlanner::for_cpu(const PassShape& shape) const {
    constexpr std::int64_t usual_points = 512;
    PassPlan plan{.radices = even_factors_of(shape.length, usual_radix), .columns = lanes_, .work_items = lanes_};
    if (shape.spacing > 1 || plan.radices.size() == 1) return plan;
    // The lanes run along a column, so the first radix should fill them for the later stages.
    if (shape.length % usual_radix == 0 && shape.length >= usual_radix * usual_radix) {
        plan.radices = even_factors_of(shape.length / usual_radix, usual_radix);
        plan.radices.insert(plan.radices.begin(), usual_radix);
    }
    plan.pitch = shape.columns == 1 ? round_up(shape.length, lanes_ * plan.radices.front())
                                    : round_up(shape.length, lanes_) + lanes_;
    if (shape.columns == 1) plan.columns = power_of_two_in(std::min(usual_points, most_points_) / plan.pitch);
    return plan;
}

}  // namespace kiln::detail
