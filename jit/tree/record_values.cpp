// Recording of values, arguments, memory and group operations.
#include "jit/tree/builder.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail::record {
namespace {

std::size_t array_bytes(const Builder& builder, std::size_t count, std::size_t element_size) {
    if (count == 0 || count > max_array_bytes / element_size)
        builder.refuse(fmt::format("an array in a kernel cannot have {} elements.", count).c_str());
    return count * element_size;
}

}  // namespace

Ref constant(Type type, std::uint64_t bits, Location where) {
    return Builder::current(where).emit({.op = Op::constant, .type = type, .data = bits});
}

Ref copy(Operand source, Type type, Location where) {
    Builder& builder = Builder::current(where);
    const NodeId first_new = builder.tree.size();
    const NodeId id = builder.read(source, type);
    return id >= first_new ? Ref{id, builder.serial()} : builder.emit({.op = Op::copy, .type = type, .a = id});
}

Ref bit_cast(Operand source, Type type, Location where) {
    Builder& builder = Builder::current(where);
    return builder.emit({.op = Op::bit_cast, .type = type, .a = builder.read(source, source.type)});
}

Ref position(Position which, unsigned dimension, Location where) {
    Builder& builder = Builder::current(where);
    if (dimension > 2) builder.refuse("a dimension is 0, 1 or 2.");
    const Ref own = builder.emit({.op = Op::position,
                                  .type = which >= Position::lane_id ? Type::i32 : Type::i64,
                                  .a = dimension,
                                  .data = static_cast<std::uint64_t>(which)});
    const std::optional<Builder::Part>& part = builder.part;
    if (!part || part->dimension != dimension || which > Position::global_size) return own;
    if (which == Position::global_size) return hidden_argument(Type::i64, {nullptr, part->whole, 0});
    const Ref first = hidden_argument(Type::i64, {nullptr, part->first, 0});
    return compute(Op::add, Type::i64, where, {own, Type::i64}, {first, Type::i64});
}

Ref compute(Op op, Type type, Location where, Operand a, Operand b, Operand c) {
    Builder& builder = Builder::current(where);
    Node node{.op = op, .type = is_comparison(op) ? Type::boolean : type};
    node.a = builder.read(a, op == Op::select ? Type::boolean : type);
    if (b.type != Type::none) node.b = builder.read(b, type);
    if (c.type != Type::none) node.c = builder.read(c, type);
    return builder.emit(node);
}

void assign(Operand place, Operand value, Location where) {
    Builder& builder = Builder::current(where);
    builder.write(place, builder.read(value, place.type));
}

Ref parameter(std::size_t index, Type type) {
    return Builder::current().emit({.op = Op::argument, .type = type, .data = index});
}

Ref hidden_argument(Type type, Argument value, ArgumentRole role) {
    Builder& builder = Builder::current();
    const std::size_t index = builder.add_argument(type, std::move(value));
    return builder.emit({.op = Op::argument, .type = type, .a = static_cast<NodeId>(role), .data = index});
}

Ref capture(const Argument& range, Location where) {
    Builder& builder = Builder::current(where);
    for (const std::size_t index : builder.captures)
        if (builder.arguments[index] == range) return parameter(index, Type::global_pointer);
    if (builder.captures.size() == max_captures)
        builder.refuse(
            fmt::format("the kernel uses more than {} buffers and slices. Index one buffer instead.", max_captures)
                .c_str());
    builder.captures.push_back(builder.arguments.size());
    builder.tree.arguments.push_back(Type::global_pointer);
    builder.arguments.emplace_back(range).origin.captured_from = &range;
    return builder.emit({.op = Op::argument, .type = Type::global_pointer, .data = builder.captures.back()});
}

Ref log(ArgumentRole role, Location where) {
    const Argument like_no_buffer{nullptr, 1, 0};
    const Ref log = capture(like_no_buffer, where);
    Builder::current().tree.nodes[log.node].a = static_cast<NodeId>(role);
    return log;
}

Ref shared_array(std::size_t count, std::size_t element_size, Location where) {
    Builder& builder = Builder::current(where);
    const std::size_t bytes = array_bytes(builder, count, element_size);
    return builder.emit(
        {.op = Op::shared_array, .type = Type::shared_pointer, .a = builder.shared_arrays++, .data = bytes});
}

Ref shared_array_by_subgroup(std::size_t element_size) {
    const Ref array = shared_array(1, element_size, {});
    Builder::current().tree.nodes[array.node].b = 1;
    return array;
}

Ref private_array(std::size_t count, std::size_t element_size, Location where) {
    Builder& builder = Builder::current(where);
    const std::size_t bytes = array_bytes(builder, count, element_size);
    builder.private_bytes += bytes;
    if (builder.private_bytes > max_private_bytes)
        builder.refuse(fmt::format("the kernel's private arrays take {} bytes; the limit is {}. Use a buffer.",
                                   builder.private_bytes, max_private_bytes)
                           .c_str());
    return builder.emit(
        {.op = Op::private_array, .type = Type::private_pointer, .a = builder.private_arrays++, .data = bytes});
}

Ref offset(Operand pointer, Operand index, std::size_t element_size, Location where) {
    Builder& builder = Builder::current(where);
    return builder.emit({.op = Op::offset,
                         .type = pointer.type,
                         .a = builder.use(pointer.ref()),
                         .b = builder.read(index, Type::i64),
                         .data = element_size});
}

Ref address(Operand pointer, Location where) {
    Builder& builder = Builder::current(where);
    return builder.emit({.op = Op::address, .type = Type::i64, .a = builder.use(pointer.ref())});
}

Ref load_pack(Operand pointer, Type type, unsigned count, Location where) {
    Builder& builder = Builder::current(where);
    const NodeId load =
        builder.add({.op = Op::load_pack, .type = type, .a = builder.use(pointer.ref()), .data = count});
    for (unsigned k = 0; k < count; ++k) builder.add({.op = Op::result, .type = type});
    return {load + 1, builder.serial()};
}

void store_pack(Operand pointer, std::span<const Operand> values, bool streaming, Location where) {
    Builder& builder = Builder::current(where);
    builder.pass(values);
    builder.add(
        {.op = Op::store_pack, .a = builder.use(pointer.ref()), .c = streaming ? 1U : 0U, .data = values.size()});
}

Ref atomic(Op op, Operand place, Operand value, Operand expected, Order order, Scope scope, Location where) {
    Builder& builder = Builder::current(where);
    Node node{.op = op, .type = place.type, .order = order, .scope = scope, .a = builder.use(place.ref())};
    const Type space = builder.tree[node.a].type;
    if (!is_pointer(space) || space == Type::private_pointer)
        builder.refuse("an atomic operation takes an element of global or shared memory, such as counts[k].");
    if (op == Op::atomic_load && order != Order::relaxed && order != Order::acquire)
        builder.refuse("the order of an atomic_load is relaxed or acquire.");
    if (op == Op::atomic_store && order != Order::relaxed && order != Order::release)
        builder.refuse("the order of an atomic_store is relaxed or release.");
    if (value.type != Type::none) node.b = builder.read(value, place.type);
    if (expected.type != Type::none) node.c = builder.read(expected, place.type);
    return builder.emit(node);
}

void fence(Order order, Scope scope, Location where) {
    Builder& builder = Builder::current(where);
    if (order != Order::relaxed) builder.add({.op = Op::fence, .order = order, .scope = scope});
}

void* arena(std::size_t bytes) { return Builder::current().allocate(bytes); }

void barrier(Location where) { Builder::current(where).add({.op = Op::barrier}); }

Ref shuffle(Operand value, Operand lane, Location where) {
    Builder& builder = Builder::current(where);
    return builder.emit({.op = Op::shuffle,
                         .type = value.type,
                         .a = builder.read(value, value.type),
                         .b = builder.read(lane, Type::i32)});
}

Ref ballot(Operand condition, Location where) {
    Builder& builder = Builder::current(where);
    return builder.emit({.op = Op::ballot, .type = Type::u64, .a = builder.read(condition, Type::boolean)});
}

Ref match(Operand value, unsigned bits, Location where) {
    Builder& builder = Builder::current(where);
    return builder.emit({.op = Op::match, .type = Type::u64, .a = builder.read(value, Type::u32), .data = bits});
}

void treat_group_as_subgroup(unsigned work_items) {
    Builder::current().add({.op = Op::group_as_subgroup, .data = work_items});
}

void ask_for_resident_groups(unsigned count) { Builder::current().add({.op = Op::resident_groups, .data = count}); }

void pause(unsigned nanoseconds) { Builder::current().add({.op = Op::pause, .data = nanoseconds}); }

void keep_loads_unguarded() { Builder::current().add({.op = Op::nothing}); }

bool set_literals_constant(bool are_constant) noexcept {
    Builder* builder = Builder::current_or_null();
    return builder != nullptr && std::exchange(builder->literals_are_constant, are_constant);
}

bool is_own_code() { return Builder::current().literals_are_constant; }

}  // namespace kiln::detail::record
