// Each size of tile has a model of its time, and the quickest is taken.
#include "runtime/algorithm/policy/products.hpp"

#include <cmath>

namespace kiln::detail {
namespace {

using Unit = GpuTiles::Unit;

/// In nanoseconds on an H100, from four products for each.
struct Times {
    Times with_slower_steps(double factor) const {
        return {step * factor, waiting_step * factor, block, waiting_block};
    }

    /// Of a core's time, and of a group's own where it waits for memory.
    double step, waiting_step;
    /// The same for its start and its end.
    double block, waiting_block;
};

struct Candidate {
    GpuTiles tiles;
    /// For ideal factors, for others that take packs, and for the rest. Without one, the factors are copied first.
    std::optional<Times> ideal, in_packs = {}, one_by_one = {};
    /// Though it shares its core. Only the tensor copy engine leaves it the registers for that.
    bool persists = false;
};

constexpr std::array for_floats{
    Candidate{{Unit::work_item, 128, 64, 16, 16, 8, 1, 3, 3},
              Times{636, 763, 1259, 4100},
              Times{720, 874, 1291, 4250},
              Times{827, 1050, 1701, 5150}},
    Candidate{{Unit::work_item, 64, 64, 32, 8, 8, 2, 3, 3},
              Times{651, 778, 839, 3550},
              Times{717, 852, 893, 3800},
              Times{882, 1124, 1167, 4600}},
    Candidate{{Unit::work_item, 32, 32, 32, 4, 8, 4, 4, 4}, {}, Times{217, 300, 507, 3350}, Times{273, 458, 665, 3900}},
    Candidate{
        {Unit::work_item, 16, 128, 32, 2, 32, 2, 3, 3}, {}, Times{402, 522, 723, 3250}, Times{581, 697, 879, 3850}},
    Candidate{
        {Unit::work_item, 128, 16, 32, 16, 4, 2, 3, 3}, {}, Times{406, 561, 739, 3350}, Times{654, 920, 963, 3900}}};

constexpr std::array for_doubles_by_subgroups{
    Candidate{
        {Unit::subgroup, 128, 64, 16, 2, 2, 1, 3, 2}, Times{570, 806, 2728, 5350}, {}, Times{690, 1000, 3099, 6000}},
    Candidate{
        {Unit::subgroup, 64, 64, 16, 2, 2, 1, 3, 3}, Times{297, 445, 1177, 3950}, {}, Times{348, 604, 1461, 4250}},
    Candidate{{Unit::subgroup, 32, 32, 32, 1, 2, 2, 3, 4}, Times{231, 290, 446, 3000}, {}, Times{288, 425, 575, 3500}},
    Candidate{{Unit::subgroup, 16, 128, 16, 1, 4, 1, 3, 3}, Times{256, 325, 593, 3000}, {}, Times{338, 370, 761, 3500}},
    Candidate{
        {Unit::subgroup, 128, 16, 16, 4, 1, 1, 3, 3}, Times{255, 360, 622, 3000}, {}, Times{406, 500, 954, 3500}}};

// NOT MEASURED: these follow from those for `float`.
constexpr std::array for_doubles{
    Candidate{
        {Unit::work_item, 64, 64, 16, 8, 16, 1, 2, 2}, Times{720, 850, 1500, 3800}, {}, Times{880, 1100, 1800, 4600}},
    Candidate{
        {Unit::work_item, 32, 32, 16, 8, 8, 2, 2, 4}, Times{220, 300, 700, 3350}, {}, Times{270, 460, 900, 3900}}};

constexpr std::array for_small_floats{
    Candidate{{Unit::squad, 128, 256, 64, 2, 1, 1, 4, 1}, Times{649, 660, 4000, 4800}},
    Candidate{{Unit::squad, 128, 128, 64, 1, 1, 1, 3, 2}, Times{406, 430, 2029, 4200}},
    Candidate{
        .tiles = {Unit::squad, 128, 128, 64, 1, 1, 1, 3, 2}, .ideal = Times{335, 370, 1600, 4300}, .persists = true},
    Candidate{{Unit::squad, 64, 128, 64, 1, 1, 1, 3, 3}, Times{280, 305, 1066, 3200}},
    Candidate{{Unit::subgroup, 128, 128, 32, 2, 2, 1, 4, 2}, Times{293, 402, 2034, 4350}},
    Candidate{{Unit::subgroup, 64, 64, 64, 2, 2, 1, 3, 4}, Times{217, 285, 564, 2900}},
    Candidate{{Unit::subgroup, 32, 32, 128, 1, 2, 2, 3, 4}, Times{241, 275, 417, 2700}},
    Candidate{{Unit::subgroup, 16, 128, 64, 1, 4, 1, 3, 3}, Times{233, 260, 421, 2750}},
    Candidate{{Unit::subgroup, 128, 16, 64, 4, 1, 1, 3, 3}, Times{277, 325, 421, 2750}},
    Candidate{{Unit::subgroup, 64, 64, 64, 2, 4, 1, 3, 2}, {}, {}, Times{707, 825, 1165, 3200}},
    Candidate{{Unit::subgroup, 32, 32, 128, 2, 2, 2, 3, 2}, {}, {}, Times{598, 740, 1066, 3000}},
    Candidate{{Unit::subgroup, 16, 128, 64, 1, 8, 1, 3, 2}, {}, {}, Times{622, 750, 1059, 3100}},
    Candidate{{Unit::subgroup, 128, 16, 64, 8, 1, 1, 3, 2}, {}, {}, Times{742, 900, 1066, 3100}}};

constexpr double bytes_in_a_nanosecond = 2800;

std::span<const Candidate> candidates_for(Type type, MatrixInstructions instructions) {
    const bool has_matrices = instructions != MatrixInstructions::none;
    if (type == Type::f64) return has_matrices ? std::span<const Candidate>(for_doubles_by_subgroups) : for_doubles;
    if (type == Type::f32 || !has_matrices) return for_floats;
    return for_small_floats;
}

class Planner {
public:
    Planner(const ProductSize& size, const Backend& backend)
        : size_(size), device_(backend.capabilities),
          largest_group_(backend.capabilities_for_algorithms().max_group_size),
          takes_packs_(size.a.takes_packs && size.b.takes_packs), launch_time_(size.has_functor ? 6000 : 3500) {}

    std::optional<ProductPlan> in_tiles() {
        const bool are_ideal = size_.is_ideal(size_.a) && size_.is_ideal(size_.b);
        for (const Candidate& each : candidates_for(size_.type, device_.matrix_instructions)) {
            if (each.persists && (!has_boxes() || size_.has_functor)) continue;
            GpuTiles tiles = each.tiles;
            // It would hold half its totals while the functor runs, and has no registers for both.
            tiles.persists = each.persists || (tiles.is_alone_on_its_core() && !size_.has_functor);
            const bool is_ideal_kernel = each.ideal && (are_ideal || is_small_float(size_.type));
            const std::optional<Times>& as_they_are = !takes_packs_     ? each.one_by_one
                                                      : is_ideal_kernel ? each.ideal
                                                                        : each.in_packs;
            if (as_they_are) consider(tiles, as_they_are->with_slower_steps(slowing_of(each.tiles)), false);
            if (!are_ideal && size_.can_be_copied && each.ideal) consider(tiles, *each.ideal, true);
        }
        if (size_.depth <= GpuShallow::deepest) consider_shallow();
        return best_;
    }

    ProductPlan by_lines() const {
        const ProductSize::Factor &vector = size_.a, &matrix = size_.b;
        const bool takes_packs = matrix.takes_packs && (!matrix.runs_along_depth || vector.takes_packs);
        const std::size_t bytes = size_of(size_.type), pack = takes_packs ? 16 / bytes : 1,
                          group = GpuLines::group_size;
        const std::size_t own_lines = GpuLines::lines_of_a_work_item(matrix.runs_along_depth, pack);
        const std::size_t packs = divide_up(std::max(size_.depth, std::size_t{1}), matrix.runs_along_depth ? pack : 1),
                          slots = divide_up(size_.columns, own_lines);
        // The work-items that share a line should fill the device, have some packs each, and read whole sectors.
        constexpr std::size_t fewest_packs = 4, fewest_packs_in_a_split = 8, most_unsplit_packs = 24;
        // Their number is rounded up to a power of two. With 1,024, some groups of 1 x 768 x 50,257 wait for a core,
        // and it takes 66 microseconds instead of 59.
        const std::size_t on_a_core = matrix.runs_along_depth ? 1024 : 512;
        const std::size_t sector = std::max(32 / (pack * bytes), std::size_t{1}),
                          wanted =
                              std::bit_ceil(std::min(divide_up(device_.compute_units * on_a_core, slots * size_.batch),
                                                     divide_up(packs, fewest_packs)));
        const std::size_t parts =
            matrix.runs_along_depth
                ? std::min({std::max(wanted, 4 * sector), group, std::bit_ceil(packs)})
                : std::max(std::min(wanted, group / (2 * sector)), group / std::min(std::bit_ceil(slots), group));
        const std::size_t splits =
            packs / parts <= most_unsplit_packs
                ? 1
                : std::max(std::min(wanted / parts, packs / parts / fewest_packs_in_a_split), std::size_t{1});
        const std::size_t lines = group / parts * own_lines;
        return {GpuLines{matrix.runs_along_depth ? parts : group / parts, takes_packs},
                1,
                lines,
                round_up(divide_up(std::max(size_.depth, std::size_t{1}), splits), 64),
                false,
                splits > 1 && time_of_last_group(splits, lines, group) < launch_time_};
    }

private:
    bool has_boxes() const { return device_.matrix_instructions == MatrixInstructions::with_boxes; }

    // Work-items meet more conflicts in their registers' banks where the second tile runs along the depth. Matrix
    // instructions wait for the copies, which take half as long again from rows that are not aligned.
    double slowing_of(const GpuTiles& tiles) const {
        if (tiles.unit == Unit::work_item) return size_.b.runs_along_depth ? 1.15 : 1;
        if (!takes_packs_ || !is_small_float(size_.type)) return 1;
        const unsigned slow_lines =
            (size_.a.has_aligned_rows ? 0 : tiles.rows) + (size_.b.has_aligned_rows ? 0 : tiles.columns);
        return 1 + (tiles.unit == Unit::squad && has_boxes() && !tiles.is_alone_on_its_core() ? 0.9 : 0.55) *
                       slow_lines / (tiles.rows + tiles.columns);
    }

    double time_of_last_group(std::size_t splits, std::size_t results, std::size_t group_size) const {
        constexpr double counting = 1500, sixteen_loads = 500;
        if (!device_.groups_can_cooperate) return HUGE_VAL;
        return counting + sixteen_loads * real(divide_up(results, group_size) * divide_up(splits, 16));
    }

    std::optional<GpuTiles> fitted(GpuTiles tiles, bool takes_packs) const {
        if ((tiles.unit == Unit::squad && device_.matrix_instructions < MatrixInstructions::by_squads) ||
            tiles.group_size() > largest_group_)
            return {};
        tiles.takes_packs = takes_packs;
        tiles.copies_in_background =
            device_.matrix_instructions != MatrixInstructions::none && (takes_packs || !is_small_float(size_.type));
        tiles.copies_boxes = tiles.unit == Unit::squad && has_boxes();
        if (!tiles.copies_in_background) tiles.stages = 2;
        if (tiles.unit == Unit::work_item && !tiles.copies_in_background) {
            tiles.lies_across = true;
            tiles.depth /= 2;
        }
        tiles.stages = std::min(tiles.stages, static_cast<unsigned>((device_.max_shared_bytes - array_alignment) /
                                                                    tiles.stage_bytes(size_.type)));
        return tiles.stages >= 2 ? std::optional(tiles) : std::nullopt;
    }

    double outputs() const { return real(size_.batch * size_.rows * size_.columns); }
    double bytes_of(std::size_t lines) const {
        return real(size_.batch * lines) * real(size_.depth * size_of(size_.type));
    }

    double time_of_moving() const {
        return (bytes_of(size_.rows + size_.columns) + outputs() * size_of(size_.type)) / bytes_in_a_nanosecond;
    }

    double time_of_copying() const {
        const auto of = [&](const ProductSize::Factor& factor, std::size_t lines) {
            return size_.is_ideal(factor) ? 0 : launch_time_ + 2.5 * bytes_of(lines) / bytes_in_a_nanosecond;
        };
        return of(size_.a, size_.rows) + of(size_.b, size_.columns);
    }

    double time_of_multiplying(const Times& times, std::size_t parts, std::size_t steps,
                               unsigned resident_groups) const {
        const std::size_t on_a_core = divide_up(parts, device_.compute_units);
        const double busy = real(on_a_core) * (real(steps) * times.step + times.block),
                     waiting = real(divide_up(on_a_core, resident_groups)) *
                               (real(steps) * times.waiting_step + times.waiting_block);
        return std::max({busy, waiting, time_of_moving()});
    }

    std::size_t blocks_of(std::size_t rows, std::size_t columns) const {
        return size_.batch * divide_up(size_.rows, rows) * divide_up(size_.columns, columns);
    }

    void offer(const ProductPlan& plan, double time) {
        if (best_ && time >= best_time_) return;
        best_time_ = time;
        best_ = plan;
    }

    void consider_shallow() {
        constexpr Times times{65, 150, 700, 2200};
        constexpr unsigned resident_groups = 4;
        const std::size_t columns = divide_up(size_.columns, divide_up(size_.columns, GpuShallow::group_size)),
                          rows = GpuShallow::group_size / columns * GpuShallow::rows_of_a_work_item;
        offer({GpuShallow{}, rows, columns, GpuShallow::deepest},
              time_of_multiplying(times, blocks_of(rows, columns), size_.depth, resident_groups));
    }

    void consider(const GpuTiles& wished, Times times, bool copies) {
        const std::optional<GpuTiles> tiles = fitted(wished, takes_packs_ || copies);
        if (!tiles) return;
        // As for a functor that adds a bias and a residual.
        const double finishing = size_.has_functor ? 0.12 * tiles->rows * tiles->columns : 0;
        times.block += finishing;
        times.waiting_block += finishing;
        const std::size_t blocks = blocks_of(tiles->rows, tiles->columns),
                          all_steps = divide_up(std::max(size_.depth, std::size_t{1}), wished.depth),
                          in_a_block = std::min<std::size_t>(size_.rows, tiles->rows) *
                                       std::min<std::size_t>(size_.columns, tiles->columns);
        const auto with_splits = [&](std::size_t asked) {
            const std::size_t steps = divide_up(all_steps, asked), splits = divide_up(all_steps, steps);
            const double by_last =
                             tiles->persists ? HUGE_VAL : time_of_last_group(splits, in_a_block, tiles->group_size()),
                         partial_bytes = real(splits) * outputs() * std::max(size_of(size_.type), 4U),
                         summing = splits == 1
                                       ? 0
                                       : std::min(launch_time_, by_last) + 2 * partial_bytes / bytes_in_a_nanosecond;
            offer({*tiles, tiles->rows, tiles->columns, steps * wished.depth, copies,
                   splits > 1 && by_last < launch_time_,
                   tiles->persists ? std::size_t{device_.compute_units} * tiles->resident_groups : unlimited},
                  (copies ? time_of_copying() : 0) +
                      time_of_multiplying(times, blocks * splits, steps, tiles->resident_groups) + summing);
        };
        with_splits(1);
        if (real(all_steps) * times.waiting_step < launch_time_ / 2) return;
        for (const std::size_t splits : {4U, 16U})
            if (splits * blocks < device_.compute_units) with_splits(splits);
        for (const std::size_t on_a_core : {1U, 2U, 3U, 4U, 6U})
            if (const std::size_t splits = on_a_core * device_.compute_units / blocks; splits > 1) with_splits(splits);
    }

    const ProductSize& size_;
    const Capabilities& device_;
    std::size_t largest_group_;
    bool takes_packs_;
    /// A further launch costs the host more than the GPU, and most where it must be traced.
    double launch_time_;
    std::optional<ProductPlan> best_;
    double best_time_ = 0;
};

}  // namespace

ProductPlan plan_product_for_gpu(const ProductSize& size, const Backend& device) {
    if (device.capabilities_for_algorithms().max_group_size < GpuLines::group_size)
        return plan_product_for_cpu(size, device);
    Planner planner(size, device);
    if (size.rows == 1) return planner.by_lines();
    const std::optional<ProductPlan> plan = planner.in_tiles();
    return plan ? *plan : plan_product_for_cpu(size, device);
}

}  // namespace kiln::detail
