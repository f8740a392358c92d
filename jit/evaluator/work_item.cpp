#include "jit/evaluator/work_item.hpp"

#include "jit/evaluator/arithmetic.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {
namespace {

Coordinates unflatten(std::uint64_t number, const Coordinates& size) {
    return {number % size[0], number / size[0] % size[1], number / size[0] / size[1]};
}

}  // namespace

LaunchState::LaunchState(const Evaluation& evaluation)
    : launch(evaluation), tree(evaluation.kernel.tree), outline(tree), table(evaluation), group_size{}, group_count{} {
    for (std::size_t d = 0; d < 3; ++d) {
        group_size[d] = std::max(evaluation.kernel.group.size[d], 1U);
        group_count[d] = evaluation.size[d] / group_size[d];
    }
}

std::string LaunchState::name_of(const Moment& who) const {
    Coordinates id = unflatten(who.item, group_size);
    for (std::size_t d = 0; d < 3; ++d) id[d] += unflatten(who.group, group_count)[d] * group_size[d];
    return describe_work_item(id, launch.size[1] == 1 && launch.size[2] == 1);
}

WorkItem::WorkItem(LaunchState& launch, std::uint32_t index_in_group, LocalMemory& shared_memory)
    : agent{.now{.item = index_in_group}}, launch_(launch), local_id_(unflatten(index_in_group, launch.group_size)),
      shared_memory_(shared_memory), registers_(launch.tree.size()) {}

void WorkItem::start(std::uint64_t group) {
    agent = {.now{.group = group, .item = agent.now.item}};
    group_id_ = unflatten(group, launch_.group_count);
    private_memory_.reset(launch_.table.private_bytes);
    copies_.clear();
    products_.clear();
    next_ = 0;
    state_ = State::ready;
}

bool WorkItem::waits_with(const WorkItem& other) const {
    return state_ == other.state_ && next_ == other.next_ && calls_ == other.calls_;
}

void WorkItem::run() {
    while (next_ < launch_.tree.size()) {
        const Node& node = launch_.tree[next_];
        if (node.op == Op::barrier || node.op == Op::shuffle || node.op == Op::ballot || node.op == Op::match ||
            (node.op == Op::matrix && MatrixInstruction::of(node).is_collective())) {
            state_ = node.op == Op::barrier ? State::at_barrier : State::at_subgroup_operation;
            return;
        }
        execute(node);
        next_ = successor(node);
        if (is_atomic(node.op)) return;
    }
    state_ = State::finished;
}

void WorkItem::resume(std::uint64_t result) {
    registers_[next_++] = result;
    state_ = State::ready;
}

void WorkItem::execute(const Node& node) {
    std::uint64_t& result = registers_[next_];
    const Tree& tree = launch_.tree;
    switch (node.op) {
    case Op::constant: result = node.data; break;
    case Op::copy:
    case Op::pass: result = registers_[node.a]; break;
    case Op::set: registers_[node.a] = registers_[node.b]; break;
    case Op::parameter: result = registers_[calls_.back() - tree[calls_.back()].data + node.data]; break;
    case Op::position: result = position(static_cast<Position>(node.data), node.a); break;
    case Op::argument:
    case Op::shared_array:
    case Op::private_array:
        result = is_pointer(node.type) ? CheckedPointer(launch_.table.of_node[next_], 0).bits()
                                       : launch_.launch.arguments[node.data].bits;
        break;
    case Op::offset: result = CheckedPointer(registers_[node.a]).moved(registers_[node.b], node.data).bits(); break;
    case Op::member: result = CheckedPointer(registers_[node.a]).moved(node.data, 1).bits(); break;
    case Op::fence: RaceDetector::fence(agent, node.order, node.scope); break;
    case Op::matrix: work_alone(MatrixInstruction::of(node)); break;
    default:
        if (is_pure(node.op)) result = compute(node);
        else if (node.op >= Op::address && node.op <= Op::atomic_compare_exchange && !node.has(LoadHint::prefetch))
            access_memory(node);
    }
}

NodeId WorkItem::successor(const Node& node) {
    const Outline& outline = launch_.outline;
    switch (node.op) {
    case Op::if_: return (registers_[node.a] != 0 ? next_ : outline.first_branch_end[next_]) + 1;
    case Op::else_:
    case Op::function: return outline.end[next_] + 1;
    case Op::end: return after_block(outline.parent[next_]);
    case Op::leave: return after_block(node.a);
    case Op::call: calls_.push_back(next_); return node.a + 1;
    default: return next_ + 1;
    }
}

NodeId WorkItem::after_block(NodeId opener) {
    const Op op = launch_.tree[opener].op;
    const NodeId end = launch_.outline.end[opener];
    if (op == Op::loop) return opener + 1;
    if (op != Op::function) return end + 1;
    const NodeId call = calls_.back();
    calls_.pop_back();
    const std::uint64_t results = launch_.tree[opener].data;
    std::copy_n(&registers_[end - results], results, &registers_[call + 1]);
    return call + 1;
}

std::uint64_t WorkItem::compute(const Node& node) const {
    if ((node.op == Op::divide || node.op == Op::modulo) && is_integer(node.type) && registers_[node.b] == 0)
        fault("division by zero", "divides an integer by 0");
    if (node.has(SelectHint::bounds_guard) && registers_[node.a] == 0)
        fault("access out of bounds", fmt::format("gathers element {}", static_cast<std::int64_t>(registers_[node.b])));
    const Type from = launch_.tree[node.operands()[operand_count(node.op) - 1]].type;
    return apply_to_bits(node.op, from, node.type, registers_[node.a], registers_[node.b], registers_[node.c]);
}

std::uint64_t WorkItem::position(Position which, unsigned dimension) const {
    const unsigned width = launch_.launch.subgroup_size;
    switch (which) {
    case Position::global_id: return group_id_[dimension] * launch_.group_size[dimension] + local_id_[dimension];
    case Position::global_size: return launch_.launch.size[dimension];
    case Position::local_id: return local_id_[dimension];
    case Position::group_id: return group_id_[dimension];
    case Position::group_size: return launch_.group_size[dimension];
    case Position::group_count: return launch_.group_count[dimension];
    case Position::lane_id: return agent.now.item % width;
    case Position::subgroup_id: return agent.now.item / width;
    default: return width;
    }
}

void WorkItem::fault(std::string_view kind, std::string_view what_it_does) const {
    throw KernelFault(fmt::format("kiln: {} in {}: at {}, work-item {} {}.", kind, launch_.launch.kernel.name,
                                  describe(launch_.tree.locations[next_]), launch_.name_of(agent.now), what_it_does));
}

}  // namespace kiln::detail
