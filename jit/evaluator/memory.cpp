#include "jit/evaluator/memory.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

// A tree has at most 2^20 nodes, and so fewer arrays.
constexpr unsigned array_bits = 20, offset_bits = 64 - array_bits;
constexpr std::int64_t farthest_offset = (std::int64_t{1} << (offset_bits - 1)) - 1;

}  // namespace

CheckedPointer::CheckedPointer(std::uint64_t array, std::int64_t offset)
    : bits_(array << offset_bits | (static_cast<std::uint64_t>(offset) << array_bits >> array_bits)) {}

std::uint64_t CheckedPointer::array() const { return bits_ >> offset_bits; }

std::int64_t CheckedPointer::offset() const { return static_cast<std::int64_t>(bits_ << array_bits) >> array_bits; }

CheckedPointer CheckedPointer::moved(std::uint64_t index, std::uint64_t element_size) const {
    const auto limited = [](std::int64_t value) { return std::clamp(value, -farthest_offset, farthest_offset); };
    const std::int64_t distance = limited(static_cast<std::int64_t>(index)) * static_cast<std::int64_t>(element_size);
    return {array(), limited(offset() + distance)};
}

ArrayTable::ArrayTable(const Evaluation& launch)
    : arrays(1), of_node(launch.kernel.tree.size()), shared_bytes(launch.kernel.needs.shared_bytes) {
    const Tree& tree = launch.kernel.tree;
    for (std::size_t index = 0; index < tree.arguments.size(); ++index) {
        const Evaluation::Argument& argument = launch.arguments[index];
        const Type type = tree.arguments[index];
        arrays.push_back({type, argument.bytes, shared_bytes, is_buffer(type) ? &argument : nullptr});
        if (type == Type::shared_pointer) shared_bytes += argument.bytes;
    }
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        of_node[id] = static_cast<std::uint32_t>(node.op == Op::argument ? 1 + node.data : arrays.size());
        if (node.op == Op::shared_array) {
            const Needs::Array& array = launch.kernel.needs.shared_arrays[node.a];
            arrays.push_back({node.type, array.bytes, array.offset});
        } else if (node.op == Op::private_array) {
            arrays.push_back({node.type, node.data, private_bytes});
            private_bytes += node.data;
        }
    }
}

const char* ArrayTable::Array::kind() const {
    switch (space) {
    case Type::global_pointer: return "buffer";
    case Type::shared_pointer: return "shared array";
    case Type::private_pointer: return "private array";
    default: return "null pointer's array";
    }
}

}  // namespace kiln::detail
