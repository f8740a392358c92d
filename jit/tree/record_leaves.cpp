// Recording of values that have several leaves.
#include "jit/tree/builder.hpp"

#include <algorithm>

namespace kiln::detail::record {
namespace {

bool is_in_memory(Builder& builder, Operand operand) {
    return operand.traced && !is_pointer(operand.type) && is_pointer(builder.tree[builder.use(operand.ref())].type);
}

/// The pointer behind an operand that is in memory.
Operand pointer_of(const Builder& builder, Operand place) { return {place.ref(), builder.tree[place.ref().node].type}; }

std::size_t offset_in_array(const Layout& element, std::size_t leaf) {
    return leaf / element.leaves.size() * element.size + element.leaves[leaf % element.leaves.size()].offset;
}

/// Whether the variables have their homes one after another, as an array of this element has them.
bool have_homes_in_order(const Builder& builder, const Layout& element, std::span<const Operand> variables) {
    const auto home_of = [&](const Operand& variable) { return builder.homes.find(variable.ref().node); };
    const auto first = home_of(variables.front());
    for (std::size_t k = 0; k < variables.size(); ++k) {
        const auto own = home_of(variables[k]);
        if (own == builder.homes.end()) return false;
        const Node &node = builder.tree[own->second], &start = builder.tree[first->second];
        if (node.b != start.b || node.data != start.data + offset_in_array(element, k)) return false;
    }
    return true;
}

/// A choice among many variables would cost a test for each, at every access. So they move to a private array.
bool give_homes(Builder& builder, const Layout& element, std::span<const Operand> variables) {
    constexpr std::size_t most_in_registers = 32;
    if (variables.size() <= most_in_registers) return false;
    if (have_homes_in_order(builder, element, variables)) return true;
    const std::size_t bytes = variables.size() / element.leaves.size() * element.size;
    const auto is_chosen = [&](const Operand& each) { return builder.tree[builder.use(each.ref())].op == Op::nothing; };
    if (builder.private_bytes + bytes > max_private_bytes || std::ranges::any_of(variables, is_chosen)) return false;
    builder.private_bytes += bytes;
    for (std::size_t k = 0; k < variables.size(); ++k) {
        const NodeId variable = variables[k].ref().node;
        builder.homes[variable] = builder.add({.op = Op::home,
                                               .a = variable,
                                               .b = builder.private_arrays,
                                               .c = static_cast<NodeId>(bytes),
                                               .data = offset_in_array(element, k)});
    }
    ++builder.private_arrays;
    return true;
}

}  // namespace

void copy_leaves(const Layout& layout, std::span<Operand> leaves, Location where) {
    Builder& builder = Builder::current(where);
    for (std::size_t k = 0; k < leaves.size();) {
        const Leaf& leaf = layout.leaves[k];
        if (leaf.pack > 1 && is_in_memory(builder, leaves[k])) {
            const Ref first = load_pack(pointer_of(builder, leaves[k]), leaf.type, leaf.pack, {});
            for (NodeId j = 0; j < leaf.pack; ++j) leaves[k++] = {{first.node + j, first.trace}, leaf.type};
        } else {
            leaves[k] = {copy(leaves[k], leaf.type), leaf.type};
            ++k;
        }
    }
}

void assign_leaves(const Layout& layout, std::span<const Operand> places, std::span<const Operand> values) {
    Builder& builder = Builder::current();
    for (std::size_t k = 0; k < places.size();) {
        const std::size_t count = is_in_memory(builder, places[k]) ? layout.leaves[k].pack : 1;
        if (count > 1) store_pack(pointer_of(builder, places[k]), values.subspan(k, count), false, {});
        else assign(places[k], values[k]);
        k += count;
    }
}

void zero_leaves(const Layout& layout, std::span<Operand> out, Location where) {
    for (std::size_t k = 0; k < out.size(); ++k)
        out[k] = {constant(layout.leaves[k].type, 0, where), layout.leaves[k].type};
}

void leaves_at(Operand pointer, const Layout& layout, std::span<Operand> out) {
    Builder& builder = Builder::current();
    for (std::size_t k = 0; k < out.size(); ++k) {
        const Leaf& leaf = layout.leaves[k];
        const Node member{.op = Op::member, .type = pointer.type, .a = pointer.ref().node, .data = leaf.offset};
        out[k] = {leaf.offset == 0 ? pointer.ref() : builder.emit(member), leaf.type};
    }
}

void leaves_of_element(const Layout& element, std::span<const Operand> elements, Operand index, std::span<Operand> out,
                       Location where) {
    Builder& builder = Builder::current(where);
    if (is_in_memory(builder, elements.front())) {
        const Operand first = pointer_of(builder, elements.front());
        leaves_at({offset(first, index, element.size, where), first.type}, element, out);
        return;
    }
    if (give_homes(builder, element, elements)) {
        // An index outside the array stays harmless, as it is among registers.
        const Operand last{constant(Type::u64, elements.size() / out.size() - 1), Type::u64};
        const Operand inside{compute(Op::min, Type::u64, where, index, last), Type::u64};
        const Operand first{
            builder.emit(
                {.op = Op::address_of, .type = Type::private_pointer, .a = builder.use(elements.front().ref())}),
            Type::private_pointer};
        leaves_at({offset(first, inside, element.size, where), first.type}, element, out);
        return;
    }
    const NodeId chosen = copy(index, Type::i64).node;
    for (std::size_t k = 0; k < out.size(); ++k) {
        Builder::ChosenPlace place{chosen};
        for (std::size_t j = k; j < elements.size(); j += out.size()) place.candidates.push_back(elements[j]);
        out[k] = {builder.emit({.op = Op::nothing, .data = builder.chosen_places.size()}), element.leaves[k].type};
        builder.chosen_places.push_back(std::move(place));
    }
}

}  // namespace kiln::detail::record
