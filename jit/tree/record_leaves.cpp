// Recording of values that have several leaves.
#include "jit/tree/builder.hpp"

namespace kiln::detail::record {
namespace {

bool is_in_memory(Builder& builder, Operand operand) {
    return operand.traced && !is_pointer(operand.type) && is_pointer(builder.tree[builder.use(operand.ref())].type);
}

/// The pointer behind an operand that is in memory.
Operand pointer_of(const Builder& builder, Operand place) { return {place.ref(), builder.tree[place.ref().node].type}; }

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
    const NodeId chosen = copy(index, Type::i64).node;
    for (std::size_t k = 0; k < out.size(); ++k) {
        Builder::ChosenPlace place{chosen};
        for (std::size_t j = k; j < elements.size(); j += out.size()) place.candidates.push_back(elements[j]);
        out[k] = {builder.emit({.op = Op::nothing, .data = builder.chosen_places.size()}), element.leaves[k].type};
        builder.chosen_places.push_back(std::move(place));
    }
}

}  // namespace kiln::detail::record
