// A work-item's accesses to memory, and the checks on each.
#include "jit/evaluator/arithmetic.hpp"
#include "jit/evaluator/work_item.hpp"

#include <fmt/core.h>

#include <cstring>

namespace kiln::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "a register's low bytes are copied to and from memory");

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

const char* verb_of(Op op) {
    if (op == Op::load || op == Op::load_pack || op == Op::atomic_load) return "reads";
    return op == Op::store || op == Op::store_pack || op == Op::atomic_store ? "writes" : "updates";
}

}  // namespace

void WorkItem::access_memory(const Node& node) {
    const Tree& tree = launch_.tree;
    if (node.op == Op::address) {
        const CheckedPointer pointer(registers_[node.a]);
        const Evaluation::Argument* buffer = launch_.table.arrays[pointer.array()].buffer;
        // Two slices of one buffer are different arrays, yet can hold the same element.
        const std::uint64_t start =
            buffer != nullptr ? std::bit_cast<std::uintptr_t>(buffer->data) : pointer.array() << 48;
        registers_[next_] = start + static_cast<std::uint64_t>(pointer.offset());
        return;
    }
    if (is_atomic(node.op)) {
        atomic(node);
        return;
    }
    const bool is_pack = node.op == Op::load_pack || node.op == Op::store_pack;
    const bool is_load = node.op == Op::load || node.op == Op::load_pack;
    const NodeId count = is_pack ? static_cast<NodeId>(node.data) : 1;
    NodeId first = is_pack ? next_ - count : node.b;
    if (is_load) first = is_pack ? next_ + 1 : next_;

    const Type type = tree[first].type;
    Place place = locate(node, type, count);
    for (NodeId id = first; id < first + count; ++id) {
        check_for_race(node, place, !is_load);
        if (is_load) registers_[id] = load(node, place, type);
        else store(place, type, registers_[id]);
        place.address += size_of(type);
        if (place.written != nullptr) place.written += size_of(type);
    }
}

void WorkItem::atomic(const Node& node) {
    const Place place = locate(node, node.type, 1);
    if (place.shadow == nullptr) fault("atomic operation on private memory", "uses " + describe_element(node));
    check_for_race(node, place, node.op != Op::atomic_load);
    const std::uint64_t old = node.op == Op::atomic_store ? 0 : load(node, place, node.type),
                        value = registers_[node.b];
    const bool writes =
        node.op != Op::atomic_load && (node.op != Op::atomic_compare_exchange || old == registers_[node.c]);
    const bool replaces =
        node.op == Op::atomic_store || node.op == Op::atomic_exchange || node.op == Op::atomic_compare_exchange;
    if (writes)
        store(place, node.type,
              replaces ? value : apply_to_bits(change_made_by(node.op), node.type, node.type, old, value));
    launch_.races.synchronise(agent, node, place.address, place.shadow == &shared_memory_.shadow, writes);
    registers_[next_] = old;
}

WorkItem::Place WorkItem::locate(const Node& node, Type type, std::uint64_t count) {
    const CheckedPointer pointer(registers_[node.a]);
    const ArrayTable::Array& array = launch_.table.arrays[pointer.array()];
    const std::int64_t offset = pointer.offset(), bytes = size_of(type) * static_cast<std::int64_t>(count);
    if (array.space == Type::none)
        fault("access through a null pointer",
              fmt::format("{} through a pointer that was never set", verb_of(node.op)));
    if (offset < 0 || offset + bytes > static_cast<std::int64_t>(array.bytes))
        fault("access out of bounds",
              fmt::format("{} {}", verb_of(node.op), describe_element(node, offset < 0 ? 0 : bytes - 1)));
    if (count > 1 &&
        (offset + (array.buffer != nullptr ? std::bit_cast<std::intptr_t>(array.buffer->data) : 0)) % bytes != 0)
        fault("misaligned access",
              fmt::format("{} a pack of {} at {}, which is not a multiple of {} from the start of its memory",
                          verb_of(node.op), count, describe_element(node), count));
    if (const Evaluation::Argument* buffer = array.buffer)
        return {buffer->data + offset, buffer->written != nullptr ? buffer->written + offset : nullptr,
                &launch_.races.global_shadow};
    const bool is_shared = array.space == Type::shared_pointer;
    LocalMemory& memory = is_shared ? shared_memory_ : private_memory_;
    const std::size_t start = array.offset + static_cast<std::size_t>(offset);
    return {&memory.bytes[start], &memory.written[start], is_shared ? &memory.shadow : nullptr};
}

std::uint64_t WorkItem::load(const Node& node, const Place& place, Type type) const {
    if (place.written != nullptr && *place.written == 0)
        fault("read of memory that was never written",
              fmt::format("{} {}. Write it first; if another work-item does, put a barrier between", verb_of(node.op),
                          describe_element(node)));
    std::uint64_t bits = 0;
    std::memcpy(&bits, place.address, size_of(type));
    return type == Type::boolean ? to_bits(bits != 0) : bits;
}

void WorkItem::store(const Place& place, Type type, std::uint64_t bits) {
    std::memcpy(place.address, &bits, size_of(type));
    if (place.written != nullptr) std::memset(place.written, 1, size_of(type));
}

void WorkItem::check_for_race(const Node& node, const Place& place, bool writes) {
    if (place.shadow == nullptr) return;
    const Touch touch{agent.now, next_, writes, is_atomic(node.op), is_atomic(node.op) ? node.scope : Scope::device};
    const std::optional<Touch> other = launch_.races.touch(*place.shadow, place.address, touch, agent);
    if (!other) return;
    const char* remedy = "Use an atomic operation, a release and an acquire, or a second launch";
    if (other->moment.group == agent.now.group) remedy = "Put a barrier between them, or use an atomic operation";
    if (other->is_atomic && touch.is_atomic) remedy = "They are in different groups, so both need Scope::device";
    fault("data race", fmt::format("{} {}, and work-item {} {} it at {}. {}", verb_of(node.op), describe_element(node),
                                   launch_.name_of(other->moment), verb_of(launch_.tree[other->node].op),
                                   describe(launch_.tree.locations[other->node]), remedy));
}

std::string WorkItem::describe_element(const Node& node, std::int64_t distance) const {
    const Tree& tree = launch_.tree;
    // The outermost subscript tells the size of the array's elements.
    std::uint64_t element_size = size_of(node.type != Type::none ? node.type : tree[next_ - 1].type);
    for (NodeId id = node.a; tree[id].op == Op::offset || tree[id].op == Op::member; id = tree[id].a)
        if (tree[id].op == Op::offset) element_size = tree[id].data;
    const CheckedPointer pointer(registers_[node.a]);
    const ArrayTable::Array& array = launch_.table.arrays[pointer.array()];
    const std::int64_t byte = pointer.offset() + distance, size = static_cast<std::int64_t>(element_size);
    return fmt::format("element {} of a {} of {}", (byte < 0 ? byte - size + 1 : byte) / size, array.kind(),
                       array.bytes / element_size);
}

}  // namespace kiln::detail
