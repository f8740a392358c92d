// Each method has a rough count of its cycles, for the product as it is and with its factors exchanged.
#include "runtime/algorithm/policy/products.hpp"

#include <cmath>

namespace kiln::detail {
namespace {

using Method = CpuStrips::Method;

struct Choice {
    CpuStrips strips;
    std::size_t chunk_depth;
    double cycles;
};

class Estimates {
public:
    Estimates(const ProductSize& size, unsigned lanes, bool is_turned)
        : rows_(is_turned ? size.columns : size.rows), columns_(is_turned ? size.rows : size.columns),
          depth_(std::max(size.depth, std::size_t{1})), a_(is_turned ? size.b : size.a),
          b_(is_turned ? size.a : size.b), lanes_(lanes), bytes_(size.type == Type::f64 ? 8 : 4), is_turned_(is_turned),
          widest_((lanes == 1    ? 8
                   : lanes == 16 ? 4
                                 : 2) *
                  4 / bytes_) {}

    Choice best() const {
        Choice chosen = staged();
        for (const std::optional<Choice>& other : {in_place(), dots()})
            if (other && other->cycles < chosen.cycles) chosen = *other;
        return chosen;
    }

private:
    // The totals take up to three quarters of the registers: 24 of AVX-512's 32, or 12 of 16.
    CpuStrips strips_for(Method method) const {
        constexpr unsigned thin = 4, most_rows = 12;
        const bool is_thin = rows_ <= thin;
        const unsigned vectors =
            is_thin || is_turned_
                ? widest_
                : static_cast<unsigned>(std::min<std::size_t>(std::bit_ceil(vectors_in(columns_)), widest_));
        const unsigned rows = !is_thin ? std::min(6 * widest_ / vectors, most_rows) : rows_ == 1 ? 1 : thin;
        // An OpenCL device may have no more than 32 KB of shared memory.
        if (lanes_ == 1) return {method, lanes_, rows, vectors, is_thin ? rows : 24, 32, is_turned_};
        if (is_thin) return {method, lanes_, rows, vectors, rows, 4096 / bytes_, is_turned_};
        return {method, lanes_, rows, vectors, method == Method::staged ? 192U : 36U, 1024 / bytes_, is_turned_};
    }

    std::size_t vectors_in(std::size_t count) const { return divide_up(count, lanes_); }
    std::size_t padded_vectors(const CpuStrips& strips) const {
        return round_up(vectors_in(columns_), divide_up(strips.vectors, 2U));
    }

    double multiplying(const CpuStrips& strips) const {
        const double totals = real(round_up(rows_, strips.low_rows()) * padded_vectors(strips));
        return totals * (real(depth_) * (0.5 + 0.15 / strips.vectors + 0.4 / strips.rows) + 3) +
               (is_turned_ ? real(columns_) * std::min(2.5 * real(rows_), 6 * real(vectors_in(rows_))) : 0);
    }

    Choice staged() const {
        const CpuStrips strips = strips_for(Method::staged);
        const double a = a_.runs_along_depth ? real(rows_ * vectors_in(depth_)) : real(depth_ * vectors_in(rows_)),
                     b = real(padded_vectors(strips)) *
                         (b_.runs_along_depth ? 5 * real(round_up(depth_, lanes_)) : 1.5 * real(depth_));
        constexpr double allocating = 300;
        return {strips, CpuStrips::staged_depth(lanes_),
                allocating + multiplying(strips) + 3 * a + b * real(divide_up(rows_, strips.most_rows))};
    }

    // Each strip reads the second factor again. A large one is taken in few rows at a time, which the prefetcher
    // follows.
    std::optional<Choice> in_place() const {
        constexpr std::size_t nearest_cache = std::size_t{32} << 10, next_cache = std::size_t{512} << 10;
        const CpuStrips strips = strips_for(Method::in_place);
        const std::size_t bytes = depth_ * columns_ * bytes_, all_bytes = bytes + depth_ * rows_ * bytes_;
        if (b_.runs_along_depth || (rows_ > std::size_t{2} * strips.rows && all_bytes > next_cache)) return {};
        const bool is_narrow = columns_ <= std::size_t{strips.vectors} * lanes_;
        return Choice{strips,
                      bytes <= nearest_cache || is_narrow ? 256U
                      : bytes <= next_cache               ? 64U
                                                          : 16U,
                      multiplying(strips) * (bytes <= nearest_cache ? 1.05 : 1.15)};
    }

    std::optional<Choice> dots() const {
        constexpr std::size_t thickest = 48;
        const std::size_t staged = depth_ * (a_.runs_along_depth ? b_.runs_along_depth ? 0 : columns_ : rows_);
        if (lanes_ == 1 || is_turned_ || (!a_.runs_along_depth && !b_.runs_along_depth) ||
            std::min(rows_, columns_) > thickest || staged > CpuStrips::most_staged_for_dots)
            return {};
        const CpuStrips strips{Method::dots, lanes_, rows_ == 1 ? 1U : 4U, rows_ == 1 ? 4 : widest_, 4096, 4096, false};
        const double totals = real(round_up(rows_, strips.rows) * round_up(columns_, strips.vectors));
        return Choice{strips, depth_,
                      totals * (real(vectors_in(depth_)) * (rows_ == 1 ? 1 : 0.8) + 4) + 2.5 * real(staged)};
    }

    std::size_t rows_, columns_, depth_;
    ProductSize::Factor a_, b_;
    unsigned lanes_, bytes_;
    bool is_turned_;
    unsigned widest_;
};

}  // namespace

ProductPlan plan_product_for_cpu(const ProductSize& size, const Backend& device) {
    const Capabilities& abilities = device.capabilities;
    const bool has_room = abilities.max_shared_bytes >= std::size_t{1} << 20;
    const unsigned lanes = has_room ? abilities.subgroup_size : 1;
    Choice chosen = Estimates(size, lanes, false).best();
    if (size.columns < size.rows && lanes > 1)
        if (const Choice turned = Estimates(size, lanes, true).best(); turned.cycles < chosen.cycles) chosen = turned;
    const CpuStrips& strips = chosen.strips;
    const std::size_t all_rows = strips.is_turned ? size.columns : size.rows,
                      all_columns = strips.is_turned ? size.rows : size.columns;
    const std::size_t width = std::size_t{strips.vectors} * (strips.method == Method::dots ? 1 : lanes),
                      depth = std::max(size.depth, std::size_t{1});

    constexpr double cycles_worth_a_task = 25'000, cycles_for_a_part = 100, bytes_in_a_cycle = 32;
    const double reading = real((all_rows + all_columns) * depth * size_of(size.type)) / bytes_in_a_cycle;
    const double shares = real(size.batch) * (chosen.cycles + reading + cycles_for_a_part) / cycles_worth_a_task;
    const auto tasks = static_cast<std::size_t>(std::clamp(shares, 1.0, real(abilities.compute_units)));
    std::size_t down = divide_up(all_rows, strips.most_rows), across = divide_up(all_columns, strips.most_columns);
    const auto rows = [&] { return round_up(divide_up(all_rows, down), strips.rows); };
    const auto columns = [&] { return round_up(divide_up(all_columns, across), width); };
    const auto blocks = [&] { return size.batch * divide_up(all_rows, rows()) * divide_up(all_columns, columns()); };
    constexpr std::size_t enough_for_any_remainder = 6, smallest_side = 48, shortest_split = 1024;
    while (blocks() % tasks != 0 && blocks() < enough_for_any_remainder * tasks) {
        const bool can_go_down = rows() >= 2 * smallest_side,
                   can_go_across = columns() >= 2 * std::max(smallest_side, width);
        if (!can_go_down && !can_go_across) break;
        ++(can_go_down && (rows() > columns() || !can_go_across) ? down : across);
    }
    const std::size_t splits = std::max(std::min(tasks / blocks(), depth / shortest_split), std::size_t{1});
    return {.method = strips,
            .block_rows = rows(),
            .block_columns = columns(),
            .split_depth = round_up(divide_up(depth, splits), 64),
            .most_groups = tasks == 1 ? 1 : static_cast<std::size_t>(shares) * 2,
            .chunk_depth = chosen.chunk_depth};
}

}  // namespace kiln::detail
