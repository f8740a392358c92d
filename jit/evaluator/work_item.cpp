#include "jit/evaluator/work_item.hpp"

#include "jit/evaluator/arithmetic.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace kiln::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "a register's low bytes are copied to and from memory");

// A tree has at most 2^20 nodes, and so at most as many arrays.
constexpr unsigned offset_bits = 44;
constexpr std::int64_t farthest_offset = (std::int64_t{1} << (offset_bits - 1)) - 1;

std::uint64_t array_of(std::uint64_t pointer) { return pointer >> offset_bits; }

std::int64_t offset_of(std::uint64_t pointer) {
    return static_cast<std::int64_t>(pointer << (64 - offset_bits)) >> (64 - offset_bits);
}

std::uint64_t make_pointer(std::uint64_t array, std::int64_t offset) {
    return array << offset_bits | (static_cast<std::uint64_t>(offset) << (64 - offset_bits) >> (64 - offset_bits));
}

// It saturates, so that a wild index cannot wrap back into the array.
std::uint64_t moved(std::uint64_t pointer, std::uint64_t index, std::uint64_t element_size) {
    const auto limited = [](std::int64_t value) { return std::clamp(value, -farthest_offset, farthest_offset); };
    const std::int64_t distance = limited(static_cast<std::int64_t>(index)) * static_cast<std::int64_t>(element_size);
    return make_pointer(array_of(pointer), limited(offset_of(pointer) + distance));
}

const char* kind_of_array(Type space) {
    if (is_buffer(space)) return "buffer";
    return space == Type::shared_pointer ? "shared array" : "private array";
}

Op change_made_by(Op atomic) {
    switch (atomic) {
    case Op::atomic_add: return Op::add;
    case Op::atomic_min: return Op::min;
    case Op::atomic_max: return Op::max;
    case Op::atomic_and: return Op::bit_and;
    case Op::atomic_or: return Op::bit_or;
    default: return Op::bit_xor;
    }
}

}  // namespace

ArrayTable::ArrayTable(const Evaluation& launch)
    : of_node(launch.kernel.tree.size()), shared_bytes(launch.kernel.needs.shared_bytes) {
    const Tree& tree = launch.kernel.tree;
    for (std::size_t index = 0; index < tree.arguments.size(); ++index) {
        const Evaluation::Argument& argument = launch.arguments[index];
        arrays.push_back({tree.arguments[index], argument.data, shared_bytes, argument.bytes});
        if (tree.arguments[index] == Type::shared_pointer) shared_bytes += argument.bytes;
    }
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        of_node[id] = static_cast<std::uint32_t>(node.op == Op::argument ? node.data : arrays.size());
        if (node.op == Op::shared_array) {
            const Needs::Array& array = launch.kernel.needs.shared_arrays[node.a];
            arrays.push_back({node.type, nullptr, array.offset, array.bytes});
        } else if (node.op == Op::private_array) {
            arrays.push_back({node.type, nullptr, private_bytes, node.data});
            private_bytes += node.data;
        }
    }
}

LaunchState::LaunchState(const Evaluation& evaluation)
    : launch(evaluation), tree(evaluation.kernel.tree), outline(tree), table(evaluation), group_size{}, group_count{} {
    for (std::size_t d = 0; d < 3; ++d) {
        group_size[d] = std::max(evaluation.kernel.group.size[d], 1U);
        group_count[d] = evaluation.size[d] / group_size[d];
    }
}

WorkItem::WorkItem(const LaunchState& launch, std::uint32_t index_in_group, std::byte* shared_memory)
    : launch_(launch), index_in_group_(index_in_group),
      local_id_{index_in_group % launch.group_size[0], index_in_group / launch.group_size[0] % launch.group_size[1],
                index_in_group / launch.group_size[0] / launch.group_size[1]},
      shared_memory_(shared_memory), registers_(launch.tree.size()) {}

void WorkItem::start(const Coordinates& group) {
    group_id_ = group;
    private_memory_.assign(launch_.table.private_bytes, unwritten);
    next_ = 0;
    state_ = State::ready;
}

void WorkItem::run() {
    while (next_ < launch_.tree.size()) {
        const Node& node = launch_.tree[next_];
        if (node.op == Op::barrier || node.op == Op::shuffle || node.op == Op::ballot) {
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
        result = is_pointer(node.type) ? make_pointer(launch_.table.of_node[next_], 0)
                                       : launch_.launch.arguments[node.data].bits;
        break;
    case Op::offset: result = moved(registers_[node.a], registers_[node.b], node.data); break;
    case Op::load: result = load(locate(registers_[node.a], node.type, 1, "reads"), node.type); break;
    case Op::store: {
        const Type type = tree[node.b].type;
        std::memcpy(locate(registers_[node.a], type, 1, "writes"), &registers_[node.b], size_of(type));
        break;
    }
    case Op::load_pack: {
        const std::byte* first = locate(registers_[node.a], node.type, node.data, "reads");
        for (std::uint64_t k = 0; k < node.data; ++k)
            registers_[next_ + 1 + k] = load(first + k * size_of(node.type), node.type);
        break;
    }
    case Op::store_pack: {
        const Type type = tree[next_ - 1].type;
        std::byte* first = locate(registers_[node.a], type, node.data, "writes");
        for (std::uint64_t k = 0; k < node.data; ++k)
            std::memcpy(first + k * size_of(type), &registers_[next_ - node.data + k], size_of(type));
        break;
    }
    default:
        if (is_pure(node.op)) result = compute(node);
        else if (is_atomic(node.op)) atomic(node);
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
    registers_[call] = registers_[end - 1];
    return call + 1;
}

std::uint64_t WorkItem::compute(const Node& node) const {
    if ((node.op == Op::divide || node.op == Op::remainder) && is_integer(node.type) && registers_[node.b] == 0)
        fault("division by zero", "divides an integer by 0");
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
    case Position::lane_id: return index_in_group_ % width;
    case Position::subgroup_id: return index_in_group_ / width;
    default: return width;
    }
}

void WorkItem::atomic(const Node& node) {
    std::byte* address = locate(registers_[node.a], node.type, 1, node.op == Op::atomic_load ? "reads" : "writes");
    const std::uint64_t old = load(address, node.type), value = registers_[node.b];
    std::uint64_t updated = old;
    switch (node.op) {
    case Op::atomic_load: break;
    case Op::atomic_store:
    case Op::atomic_exchange: updated = value; break;
    case Op::atomic_compare_exchange: updated = old == registers_[node.c] ? value : old; break;
    default: updated = apply_to_bits(change_made_by(node.op), node.type, node.type, old, value);
    }
    if (updated != old) std::memcpy(address, &updated, size_of(node.type));
    registers_[next_] = old;
}

std::byte* WorkItem::locate(std::uint64_t pointer, Type type, std::uint64_t count, const char* verb) {
    const ArrayTable::Array& array = launch_.table.arrays[array_of(pointer)];
    const std::int64_t offset = offset_of(pointer), size = size_of(type),
                       bytes = size * static_cast<std::int64_t>(count);
    const std::int64_t length = static_cast<std::int64_t>(array.bytes) / size;
    if (offset < 0 || offset + bytes > length * size)
        fault("access out of bounds",
              fmt::format("{} element {} of a {} of {}", verb, (offset < 0 ? offset : offset + bytes - 1) / size,
                          kind_of_array(array.space), length));
    const bool is_global = is_buffer(array.space);
    if (count > 1 && (offset + (is_global ? std::bit_cast<std::intptr_t>(array.data) : 0)) % bytes != 0)
        fault("misaligned access", fmt::format("{} a pack of {} at element {}, which is not a multiple of {} from the "
                                               "start of its {}",
                                               verb, count, offset / size, count, kind_of_array(array.space)));
    if (is_global) return array.data + offset;
    return (array.space == Type::shared_pointer ? shared_memory_ : private_memory_.data()) + array.offset + offset;
}

std::uint64_t WorkItem::load(const std::byte* address, Type type) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, address, size_of(type));
    return type == Type::boolean ? to_bits(bits != 0) : bits;
}

void WorkItem::fault(std::string_view kind, std::string_view what_it_does) const {
    const Coordinates id{position(Position::global_id, 0), position(Position::global_id, 1),
                         position(Position::global_id, 2)};
    const bool is_flat = launch_.launch.size[1] == 1 && launch_.launch.size[2] == 1;
    throw KernelFault(fmt::format("kiln: {} in {}: at {}, work-item {} {}.", kind, launch_.launch.kernel.name,
                                  describe(launch_.tree.locations[next_]),
                                  is_flat ? fmt::to_string(id[0]) : fmt::format("({}, {}, {})", id[0], id[1], id[2]),
                                  what_it_does));
}

}  // namespace kiln::detail
