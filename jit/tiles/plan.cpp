#include "jit/tiles/plan.hpp"

#include "jit/lang/box_copies.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

namespace kiln::detail {
namespace {

using Kind = TileInstruction::Kind;
using Multiplier = TilePlan::Multiplier;

constexpr int most_unrolled_elements = 256, warp = 32, band = band_width;
constexpr std::size_t kilobyte = 1024, most_stages = 4, most_boxed_loads = 8;

std::size_t bytes_of(int count, Type type) { return static_cast<std::size_t>(count) * size_of(type); }
bool is_power_of_two(int number) { return std::has_single_bit(static_cast<unsigned>(number)); }

auto products_of(const TileSteps& steps) {
    return steps | std::views::values | std::views::filter([](const TileStep& each) { return each.is(Kind::product); });
}

/// Fills in a plan that has its steps.
class Planner {
public:
    Planner(TilePlan& plan, const Tree& tree, const Outline& outline)
        : plan_(plan), steps_(plan.steps), device_(plan.device), tree_(tree), outline_(outline) {}

    void run() {
        choose_arrangement();
        plan_.unrolls = device_.is_gpu && largest_share() <= most_unrolled_elements;
        plan_.has_squads = std::ranges::any_of(
            products_of(steps_), [&](const TileStep& each) { return plan_.multiplier_of(each) == Multiplier::squads; });
        const std::size_t room = free_shared_bytes();
        if (can_copy_in_background()) choose_images();
        if (plan_.exchange_offset + least_exchange() > room) {
            plan_.images.clear();
            plan_.exchange_offset = 0;
        }
        // More would leave a GPU's core too few groups, and would not stay in a CPU's cache.
        const std::size_t roomy = (device_.is_gpu ? 36 : 256) * kilobyte;
        if (const std::size_t least = least_exchange(); least != 0)
            plan_.exchange_room = std::max(least, std::min(roomy, room - plan_.exchange_offset));
        find_lifetimes();
        give_private_arrays();
        find_pipelines();
        choose_stages(room);
        choose_boxes();
    }

private:
    int largest_share() const {
        int largest = 0;
        for (const TileStep& step : steps_ | std::views::values)
            if (!step.is(Kind::load)) largest = std::max(largest, plan_.arrangement.elements_of(step.sides));
        return largest;
    }

    bool can_copy_in_background() const {
        return device_.matrix_instructions != MatrixInstructions::none && device_.subgroup_size == warp &&
               (plan_.work_items == warp || plan_.work_items % (2 * warp) == 0);
    }

    /// Roughly the instructions of a work-item.
    double cost_of(const TileStep& step) const {
        const Arrangement& arrangement = plan_.arrangement;
        const Share across = arrangement.share(1, step.sides[1]);
        const double rows = arrangement.share(0, step.sides[0]).count, columns = across.count,
                     elements = rows * columns;
        if (step.is(Kind::load) || step.is(Kind::store)) return elements + 2 * elements / across.run;
        if (step.is(Kind::reduce)) {
            const Arrangement::Sharers& sharers = arrangement.axes[step.instruction.axis];
            return elements * (4 * std::log2(sharers.lanes) + (sharers.subgroups > 1 ? 60 + 5 * sharers.subgroups : 0));
        }
        if (!step.is(Kind::product)) return elements;
        const Multiplier multiplier = plan_.multiplier_of(step);
        const double depth = plan_.depth_of(step);
        if (multiplier == Multiplier::work_items) return depth * (elements + rows + columns);
        const bool stages_first = !is_loaded_in_place(step.factors[0].tile) && !plan_.takes_first_from_registers(step);
        return depth * ((multiplier == Multiplier::squads ? rows * (16 + columns) / 32 : (2 * rows + columns) / 4) +
                        (stages_first ? 2 * rows : 0));
    }

    double cost() const {
        constexpr double usual_trips = 16;
        const Arrangement& arrangement = plan_.arrangement;
        double total = 0;
        for (const auto& [id, step] : steps_)
            total += cost_of(step) * (outermost_loop_between(0, id) ? usual_trips : 1);
        // A CPU's lanes should hold neighbours, and a GPU's should at least fill their sectors.
        const int fewest_neighbours = device_.is_gpu ? 4 : static_cast<int>(device_.subgroup_size);
        return arrangement.axes[1].count() < fewest_neighbours ? 4 * total : total;
    }

    /// Of those that start after the first node, and hold the second.
    std::optional<NodeId> outermost_loop_between(NodeId before, NodeId inside) const {
        std::optional<NodeId> loop;
        for (NodeId block = outline_.parent[inside]; block > before; block = outline_.parent[block])
            if (tree_[block].op == Op::loop) loop = block;
        return loop;
    }

    void choose_arrangement() {
        const int size = plan_.work_items, subgroup = static_cast<int>(device_.subgroup_size);
        std::optional<std::pair<double, Arrangement>> best;
        const auto consider = [&](const Arrangement& candidate) {
            plan_.arrangement = candidate;
            const auto has_instructions = [&](const TileStep& each) {
                return plan_.multiplier_of(each) != Multiplier::work_items;
            };
            if (candidate.is_for_matrices && (largest_share() > most_unrolled_elements ||
                                              std::ranges::none_of(products_of(steps_), has_instructions)))
                return;
            if (const double own = cost(); !best || own <= best->first) best = {own, candidate};
        };
        for (int across = 1; size % across == 0; across *= 2)
            consider(
                Arrangement::plain(size / across, across, size % subgroup == 0 ? subgroup : 1, device_.is_gpu ? 4 : 1));
        for (int down = 1; can_copy_in_background() && down <= size / warp; ++down)
            if (size / warp % down == 0 && (down <= 2 || down % 4 == 0))
                consider(Arrangement::for_matrices(down, size / warp / down));
        plan_.arrangement = best->second;  // NOLINT(bugprone-unchecked-optional-access): the first is always taken
    }

    /// Where a launch adds some, its amount is not known yet.
    std::size_t free_shared_bytes() const {
        const std::size_t taken =
            Needs(tree_, divide_up(static_cast<unsigned>(plan_.work_items), device_.subgroup_size)).shared_bytes;
        const std::size_t signals = device_.matrix_instructions == MatrixInstructions::with_boxes
                                        ? most_boxed_loads * most_stages * sizeof(std::uint64_t)
                                        : 0,
                          room =
                              device_.shared_bytes - std::min(taken + signals + array_alignment, device_.shared_bytes);
        return std::ranges::count(tree_.arguments, Type::shared_pointer) != 0 ? std::min(room / 4, 8 * kilobyte) : room;
    }

    bool is_loaded_in_place(NodeId tile) const {
        const TileStep& step = steps_.at(tile);
        return step.is(Kind::load) && step.function.node == 0 && !step.is_variable &&
               bytes_of(step.sides[step.instruction.axis], step.type) % TileInstruction::pack_bytes == 0;
    }

    void choose_images() {
        for (const TileStep& product : products_of(steps_))
            for (const TileFactor& factor : product.factors) {
                const Type type = steps_.at(factor.tile).type;
                if (!is_loaded_in_place(factor.tile) || type != plan_.factor_type(product) ||
                    plan_.images.contains(factor.tile))
                    continue;
                const std::size_t bytes =
                    round_up(bytes_of(plan_.layout_of_image(factor.tile, 1).room(), type), band_alignment);
                plan_.images[factor.tile] = {plan_.exchange_offset, bytes};
                plan_.exchange_offset += bytes;
            }
    }

    /// For its thinnest slab.
    std::size_t least_exchange(const TileStep& step) const {
        constexpr int padding = 4;
        if (step.is(Kind::transposed)) return bytes_of(step.sides[0] + padding, step.type) + array_alignment;
        if (step.is(Kind::reduce)) {
            const unsigned axis = step.instruction.axis;
            const TileSides& sides = steps_.at(step.operands.front()).sides;
            const bool needs_none = step.instruction.has(TileInstruction::commutes) &&
                                    plan_.arrangement.axes[axis].subgroups == 1 &&
                                    plan_.arrangement.lanes_can_meet(axis, sides[axis]);
            return needs_none ? 0 : bytes_of(sides[1 - axis] + padding, step.type) + array_alignment;
        }
        std::size_t bytes = 0;
        for (std::size_t k = 0; k < step.factors.size(); ++k)
            if (!plan_.has_image_of(step, step.factors[k]) && (k == 1 || !plan_.takes_first_from_registers(step)))
                bytes += round_up(bytes_of(step.sides[k] + band, plan_.factor_type(step)) *
                                      static_cast<std::size_t>(plan_.depth_step(step) + padding),
                                  band_alignment);
        return bytes;
    }

    std::size_t least_exchange() const {
        std::size_t bytes = 0;
        for (const TileStep& step : steps_ | std::views::values) bytes = std::max(bytes, least_exchange(step));
        return bytes;
    }

    void find_lifetimes() {
        for (const auto& [id, step] : steps_) {
            std::vector<NodeId> used = step.operands;
            for (const TileFactor& factor : step.factors)
                if (!plan_.has_image_of(step, factor)) used.push_back(factor.tile);
            for (const NodeId tile : used) {
                if (!steps_.contains(tile)) continue;
                const std::optional<NodeId> loop = outermost_loop_between(tile, id);
                Lifetime& life = lifetimes_[tile];
                life.end = std::max(life.end, loop ? outline_.end[*loop] : id);
                life.uses.push_back(id);
            }
        }
    }

    void give_private_arrays() {
        std::vector<NodeId> taken_until;
        for (const auto& [id, life] : lifetimes_) {
            const TileStep& step = steps_.at(id);
            const TilePlan::PrivateArray wanted{held_type(step.type), plan_.arrangement.elements_of(step.sides)};
            std::size_t k = 0;
            while (k < taken_until.size() && (taken_until[k] >= id || plan_.private_arrays[k].type != wanted.type ||
                                              plan_.private_arrays[k].count != wanted.count))
                ++k;
            if (k == taken_until.size()) {
                plan_.private_arrays.push_back(wanted);
                taken_until.emplace_back();
            }
            taken_until[k] = life.end;
            plan_.array_of[id] = k;
        }
    }

    void find_pipelines() {
        for (const NodeId load : plan_.images | std::views::keys) {
            const NodeId body = outline_.parent[load], loop = outline_.parent[body];
            if (tree_[loop].op != Op::loop) continue;
            const auto known = plan_.pipelines.find(loop);
            const std::optional<Foresight> foresight =
                known != plan_.pipelines.end() ? known->second.foresight : Foresight::of(tree_, outline_, loop);
            if (foresight && foresight->body == body &&
                std::ranges::all_of(steps_.at(load).operands, [&](NodeId id) { return foresight->knows(id); }))
                plan_.pipelines.try_emplace(loop, TilePlan::Pipeline{*foresight, {}})
                    .first->second.loads.push_back(load);
        }
    }

    /// Of the tiles that are alive together. One that follows from places and numbers alone is computed where it is
    /// used.
    std::size_t most_held_bytes() const {
        std::set<NodeId> free_of_charge;
        std::map<NodeId, std::ptrdiff_t> changes;
        for (const auto& [id, life] : lifetimes_) {
            const TileStep& step = steps_.at(id);
            const auto is_free = [&](NodeId each) { return !steps_.contains(each) || free_of_charge.contains(each); };
            if (!step.is_variable && (step.is(Kind::map) || step.is(Kind::numbers)) &&
                std::ranges::all_of(step.operands, is_free)) {
                free_of_charge.insert(id);
                continue;
            }
            const auto bytes =
                static_cast<std::ptrdiff_t>(bytes_of(plan_.arrangement.elements_of(step.sides), step.type));
            NodeId from = id;
            for (const NodeId use : life.uses) {
                const TileStep& user = steps_.at(use);
                if (!user.is(Kind::assign) || user.operands.front() != id)
                    changes[from] += bytes, changes[use] -= bytes;
                from = use;
            }
            changes[from] += bytes;
            changes[life.end] -= bytes;
        }
        std::ptrdiff_t held = 0, most = 0;
        for (const std::ptrdiff_t change : changes | std::views::values) most = std::max(most, held += change);
        return static_cast<std::size_t>(most);
    }

    /// A core's groups hide each other's waits, so it should have as many as its registers allow.
    void choose_stages(std::size_t room) {
        constexpr std::size_t registers_of_a_core = 65536, most_groups = 4;
        std::size_t in_a_stage = 0;
        for (const TilePlan::Pipeline& pipeline : plan_.pipelines | std::views::values)
            for (const NodeId load : pipeline.loads) in_a_stage += plan_.images.at(load).bytes;
        if (in_a_stage == 0) return;
        const std::size_t spare_registers = plan_.has_squads ? 48 : 64;
        const std::size_t registers = most_held_bytes() / 4 + spare_registers,
                          fixed = plan_.exchange_offset - in_a_stage + plan_.exchange_room;
        std::size_t groups = std::clamp<std::size_t>(
            registers_of_a_core / registers / static_cast<std::size_t>(plan_.work_items), 1, most_groups);
        // The driver keeps a kilobyte for each group.
        const auto stages_for = [&](std::size_t count) {
            const std::size_t own = (room + kilobyte) / count - kilobyte;
            return own < fixed ? 0 : std::min((own - fixed) / in_a_stage, most_stages);
        };
        while (groups > 1 && stages_for(groups) < 2) --groups;
        if (stages_for(groups) < 2) return plan_.pipelines.clear();
        plan_.stages = static_cast<unsigned>(stages_for(groups));
        plan_.resident_groups = static_cast<unsigned>(groups);
        for (const TilePlan::Pipeline& pipeline : plan_.pipelines | std::views::values)
            for (const NodeId load : pipeline.loads) plan_.images.at(load).stages = plan_.stages;
        plan_.exchange_offset = 0;
        for (TilePlan::Image& image : plan_.images | std::views::values)
            image.offset = std::exchange(plan_.exchange_offset, plan_.exchange_offset + image.stages * image.bytes);
    }

    void choose_boxes() {
        if (device_.matrix_instructions != MatrixInstructions::with_boxes || !plan_.has_squads) return;
        std::size_t count = 0;
        for (TilePlan::Pipeline& pipeline : plan_.pipelines | std::views::values)
            for (const NodeId load : pipeline.loads)
                if (steps_.at(load).instruction.has(TileInstruction::takes_boxes) &&
                    StageSignals::can_fill(plan_.layout_of_image(load, 1)) && count++ < most_boxed_loads)
                    pipeline.boxed_loads.push_back(load);
    }

    /// Of a tile in private memory.
    struct Lifetime {
        NodeId end = 0;
        std::vector<NodeId> uses;
    };

    TilePlan& plan_;
    const TileSteps& steps_;
    const TileDevice& device_;
    const Tree& tree_;
    const Outline& outline_;
    std::map<NodeId, Lifetime> lifetimes_;
};

}  // namespace

TilePlan::TilePlan(const Tree& tree, const Outline& outline, const GroupShape& group, const TileDevice& target)
    : device(target), work_items(static_cast<int>(group.work_items())), steps(tile_steps_of(tree, outline)),
      arrangement(), unrolls(), has_squads() {
    Planner(*this, tree, outline).run();
}

int TilePlan::depth_of(const TileStep& product) const {
    return steps.at(product.factors[0].tile).sides[product.factors[0].depth_axis];
}

TilePlan::Multiplier TilePlan::multiplier_of(const TileStep& product) const {
    const Type type = steps.at(product.factors[0].tile).type;
    const auto [rows, columns] = product.sides;
    const int down = arrangement.axes[0].subgroups, across = arrangement.axes[1].subgroups, depth = depth_of(product),
              width = columns / across;
    if (!arrangement.is_for_matrices || type != steps.at(product.factors[1].tile).type ||
        (!is_small_float(type) && type != Type::f64) || rows % (16 * down) != 0 || columns % (16 * across) != 0 ||
        depth % 16 != 0 || (across > 1 && width % band != 0 && !is_power_of_two(width)))
        return Multiplier::work_items;
    constexpr int widest_for_squads = 256;
    const bool fits_squads = device.matrix_instructions >= MatrixInstructions::by_squads && is_small_float(type) &&
                             down % 4 == 0 && depth % band == 0 && width % band == 0 && width <= widest_for_squads &&
                             bytes_of((rows + columns) * band, type) <= device.shared_bytes * 3 / 4;
    return fits_squads ? Multiplier::squads : Multiplier::subgroups;
}

Type TilePlan::factor_type(const TileStep& product) const {
    return multiplier_of(product) == Multiplier::work_items ? product.type : steps.at(product.factors[0].tile).type;
}

int TilePlan::depth_step(const TileStep& product) const {
    const Multiplier multiplier = multiplier_of(product);
    if (multiplier != Multiplier::work_items) return multiplier == Multiplier::squads ? band : 16;
    const int pack = static_cast<int>(TileInstruction::pack_bytes / size_of(product.type));
    return device.is_gpu && depth_of(product) % pack == 0 ? pack : 1;
}

bool TilePlan::has_image_of(const TileStep& product, const TileFactor& factor) const {
    return images.contains(factor.tile) && steps.at(factor.tile).type == factor_type(product);
}

bool TilePlan::takes_first_from_registers(const TileStep& product) const {
    const TileFactor& first = product.factors[0];
    return is_small_float(factor_type(product)) && first.depth_axis == 1 && arrangement.axes[1].subgroups == 1 &&
           !has_image_of(product, first);
}

TileLayout TilePlan::layout_of_image(NodeId load, unsigned depth_axis) const {
    const TileStep& step = steps.at(load);
    return TileLayout::shuffled(step.sides[1 - depth_axis], step.sides[depth_axis], step.instruction.axis == depth_axis,
                                size_of(step.type));
}

}  // namespace kiln::detail
