// Copies the tree into a new trace, and records each operation on tiles in the language.
#include "jit/tiles/expand.hpp"

#include "jit/tiles/operations.hpp"
#include "jit/tree/verifier.hpp"

#include <kiln/lang/control.hpp>
#include <kiln/lang/group.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <list>

namespace kiln::detail {
namespace {

using Kind = TileInstruction::Kind;

class Expander {
public:
    Expander(const Tree& tree, const Outline& outline, TileGroup& group)
        : tree_(tree), outline_(outline), group_(group), plan_(group.plan), renamed_(tree.size()),
          is_for_tile_(tree.size()) {
        for (NodeId id = 0; id < tree.size(); ++id)
            if (tree[id].op == Op::tile) {
                const NodeId operands = TileInstruction::of(tree[id]).operands;
                std::fill_n(is_for_tile_.begin() + (id - operands), operands + 1, true);
            }
        for (const auto& [loop, pipeline] : plan_.pipelines)
            if (const auto boxes = static_cast<unsigned>(pipeline.boxed_loads.size()); boxes != 0)
                signals_.try_emplace(loop, AnyPointer::shared(plan_.stages, layout_of<std::uint64_t>), plan_.stages,
                                     boxes, group.own_number == 0);
    }

    void run() {
        for (NodeId id = 1; id < tree_.size(); ++id) {
            Builder::current(tree_.locations[id]);
            const Op op = tree_[id].op;
            if (is_for_tile_[id]) {
                if (plan_.steps.contains(id)) expand(id, plan_.steps.at(id));
            } else if (op == Op::function) {
                for (const NodeId end = outline_.end[id]; id < end; ++id) copy(id);
                copy(id);
            } else {
                if (opens_block(op) || op == Op::end) fetch_if_due();
                if (plan_.pipelines.contains(id)) start_pipeline(plan_.pipelines.at(id));
                copy(id);
                if (!running_.empty() && id == running_.back().pipeline.foresight.body) start_trip(running_.back());
                if (!running_.empty() && id == running_.back().pipeline.foresight.body_end) running_.pop_back();
            }
        }
    }

private:
    /// Each trip reads its images in one stage, while the later trips' come to the others.
    struct Running {
        Running(const TilePlan::Pipeline& planned, const std::vector<NodeId>& renamed)
            : pipeline(planned), scout(planned.foresight, renamed) {}

        const TilePlan::Pipeline& pipeline;
        Foresight::Scout scout;
        Value<int> read_stage, free_stage;
        bool is_fetch_due = false;
    };

    void copy(NodeId id) {
        Node node = with_operands_renamed(tree_[id], renamed_);
        if (node.op == Op::shared_array) node.a += static_cast<NodeId>(1 + signals_.size());
        renamed_[id] = Builder::current(tree_.locations[id]).add(node);
    }

    Operand number(NodeId id) const { return {Ref{renamed_[id], Builder::current().serial()}, tree_[id].type}; }

    std::optional<Routine> function_of(const TileStep& step) const {
        return step.function.node != 0 ? std::optional(Routine{renamed_[step.function.node]}) : std::nullopt;
    }

    template <class Number>
    static std::vector<Operand> window_of(const TileStep& step, const Number& number) {
        std::vector<Operand> operands;
        for (std::size_t k = 0; k <= TileInstruction::pointer && k < step.operands.size(); ++k)
            operands.push_back(number(step.operands[k]));
        return operands;
    }

    SharedTile image_of(NodeId load, unsigned depth_axis, const Value<int>& stage) const {
        const TilePlan::Image& image = plan_.images.at(load);
        const Type type = plan_.steps.at(load).type;
        return {group_.shared_memory(image.offset, type), plan_.layout_of_image(load, depth_axis),
                stage * static_cast<int>(image.bytes / size_of(type))};
    }

    const Running* pipeline_of(NodeId load) const {
        const auto found = std::ranges::find_if(
            running_, [&](const Running& each) { return std::ranges::count(each.pipeline.loads, load) != 0; });
        return found != running_.end() ? &*found : nullptr;
    }

    void fetch(Running& running, const Value<int>& stage) const {
        running.scout.visit_next_trip([&] {
            for (const NodeId load : running.pipeline.loads) {
                Builder::current(tree_.locations[load]);
                const TileStep& step = plan_.steps.at(load);
                const auto window = window_of(step, [&](NodeId id) { return running.scout.value(id); });
                const bool is_boxed = std::ranges::count(running.pipeline.boxed_loads, load) != 0;
                start_loading(group_, {step, window, {}}, image_of(load, 1, stage),
                              is_boxed ? &signals_.at(running.pipeline.foresight.loop) : nullptr, stage);
            }
        });
        record_matrix({MatrixInstruction::Kind::close_copies});
    }

    void start_pipeline(const TilePlan::Pipeline& pipeline) {
        Running& running = running_.emplace_back(pipeline, renamed_);
        const auto last = static_cast<int>(plan_.stages) - 1;
        running.read_stage = last;
        barrier();
        for (const Index stage : range(last)) fetch(running, cast<int>(stage));
    }

    void start_trip(Running& running) {
        running.free_stage = running.read_stage;
        running.read_stage =
            select(running.read_stage == static_cast<int>(plan_.stages) - 1, 0, running.read_stage + 1);
        await_shared_tiles(plan_, plan_.stages - 2);
        if (const auto found = signals_.find(running.pipeline.foresight.loop); found != signals_.end())
            found->second.await(running.read_stage);
        running.is_fetch_due = true;
    }

    void fetch_if_due() {
        if (!running_.empty() && std::exchange(running_.back().is_fetch_due, false))
            fetch(running_.back(), running_.back().free_stage);
    }

    void load(NodeId id, const TileStep& step) {
        const auto operands = window_of(step, [&](NodeId each) { return number(each); });
        const TileWindow window{step, operands, function_of(step)};
        if (plan_.array_of.contains(id)) load_held(group_, window, group_.held(id));
        if (!plan_.images.contains(id) || pipeline_of(id) != nullptr) return;
        barrier();
        start_loading(group_, window, image_of(id, 1, 0));
        record_matrix({MatrixInstruction::Kind::close_copies});
        await_shared_tiles(plan_, 0);
    }

    // The barriers order it with the group's other loads and stores of tiles, whose elements other work-items may hold.
    void store(const TileStep& step) const {
        barrier();
        store_held(group_, {step, window_of(step, [&](NodeId each) { return number(each); }), function_of(step)},
                   group_.held(step.operands.back()));
        barrier();
    }

    void map(const std::optional<Routine>& function, std::span<const NodeId> operands, const HeldTile& out) const {
        std::vector<std::optional<HeldTile>> tiles(operands.size());
        for (std::size_t k = 0; k < operands.size(); ++k)
            if (tree_[operands[k]].op == Op::tile) tiles[k].emplace(group_.held(operands[k]));
        group_.for_each_element(out, [&](const Counter& i, const Counter& j) {
            std::vector<Operand> arguments;
            arguments.reserve(operands.size());
            for (std::size_t k = 0; k < operands.size(); ++k) {
                const std::optional<HeldTile>& tile = tiles[k];
                arguments.push_back(tile ? tile->at(i, j).leaves().front() : number(operands[k]));
            }
            const Layout& type = out.elements.element_type();
            out.at(i, j) = function ? AnyValue::result_of(*function, arguments, type) : AnyValue(type, arguments);
        });
    }

    void multiply(const TileStep& step, const HeldTile& out) {
        const auto image_of_factor = [&](const TileFactor& factor) {
            const Running* running = pipeline_of(factor.tile);
            return image_of(factor.tile, factor.depth_axis, running != nullptr ? running->read_stage : Value<int>());
        };
        multiply_into_held(group_, step, image_of_factor, out, [&] { fetch_if_due(); });
    }

    void expand(NodeId id, const TileStep& step) {
        if (step.is(Kind::load)) return load(id, step);
        if (step.is(Kind::store)) return store(step);
        const std::span operands(step.operands);
        const HeldTile out = group_.held(step.is(Kind::assign) ? operands.front() : id);
        const unsigned axis = step.instruction.axis;
        switch (step.instruction.kind) {
        case Kind::map: return map(function_of(step), operands, out);
        case Kind::assign: return map({}, operands.last(1), out);
        case Kind::transposed: return transpose_held(group_, group_.held(operands.front()), out);
        case Kind::product: return multiply(step, out);
        case Kind::reduce:
            return reduce_held(group_, group_.held(operands.front()), axis,
                               {{renamed_[step.function.node]},
                                &out.elements.element_type(),
                                step.instruction.has(TileInstruction::commutes)},
                               out);
        default:
            group_.for_each_element(out, [&](const Counter& i, const Counter& j) {
                out.at(i, j) = AnyValue(layout_of<int>, out.shares[axis].held_place(axis == 0 ? i : j));
            });
        }
    }

    const Tree& tree_;
    const Outline& outline_;
    TileGroup& group_;
    const TilePlan& plan_;
    std::vector<NodeId> renamed_;
    /// Such a node, or one of its passes.
    std::vector<bool> is_for_tile_;
    std::list<Running> running_;
    /// By the loops that have boxes.
    std::map<NodeId, StageSignals> signals_;
};

}  // namespace

std::string describe(const TileDevice& device) {
    return fmt::format("{} {} {} {}", device.subgroup_size, device.shared_bytes,
                       static_cast<int>(device.matrix_instructions), device.is_gpu);
}

Tree expand_tiles(Tree tree, const GroupShape& group, const TileDevice& device) {
    if (!has_tiles(tree)) return tree;
    const Outline outline(tree);
    const TilePlan plan(tree, outline, group, device);
    const SideTrace trace(tree);
    Builder& builder = trace.builder();
    for (const Node& node : tree.nodes)
        if (node.op == Op::private_array) {
            builder.private_arrays = std::max(builder.private_arrays, node.a + 1);
            builder.private_bytes += node.data;
        }
    if (plan.resident_groups != 0) record::ask_for_resident_groups(plan.resident_groups);
    TileGroup own(plan, group);
    Expander(tree, outline, own).run();
    std::ranges::find(builder.tree.nodes, Op::shared_array, &Node::op)->data = own.shared_bytes();
    check_inlined_size(builder.tree);
    verify(builder.tree, "expand_tiles");
    return std::move(builder.tree);
}

}  // namespace kiln::detail
