#include "jit/gradients/copies.hpp"

#include "jit/gradients/gradients.hpp"

#include <kiln/lang/control.hpp>
#include <kiln/lang/group.hpp>

#include <bit>

namespace kiln::detail {
namespace {

/// The state's size decides how many copies of it are worth their memory.
int digit_bits_for(std::uint64_t bytes) { return bytes <= 8 ? 5 : bytes <= 16 ? 4 : bytes <= 128 ? 2 : 1; }

/// One more than the largest sum of digits.
std::uint64_t slots_for(int trip_bits, int digit_bits) {
    std::uint64_t slots = 1;
    for (int bits = trip_bits; bits > 0; bits -= digit_bits) slots += (1U << std::min(bits, digit_bits)) - 1;
    return slots;
}

}  // namespace

Number new_private_array(std::uint64_t bytes) {
    return Number({.op = Op::private_array,
                   .type = Type::private_pointer,
                   .a = Builder::current().private_arrays++,
                   .data = bytes});
}

WholeArray::WholeArray(Number root, const GradientArray& layout, unsigned work_items)
    : root_(root), layout_(&layout), is_shared_(root.type() == Type::shared_pointer),
      sharers_(is_shared_ ? work_items : 1), own_elements_(divide_up(layout.elements, sharers_)) {}

void WholeArray::for_each_leaf(bool takes_all,
                               FunctionRef<void(Number, const Index&, std::uint64_t, Type)> visit) const {
    const auto visit_element = [&](const Index& element, const Index& own) {
        for (const auto& [offset, type] : layout_->leaves)
            visit(root_.offset(Number(element), layout_->element_bytes).member(offset), own, offset, type);
    };
    if (is_shared_) barrier({});
    if (takes_all || !is_shared_) {
        for (const Index element : range(layout_->elements)) visit_element(element, element);
    } else {
        const Index first =
            local_id(0, {}) + (local_id(1, {}) + local_id(2, {}) * group_size(1, {})) * group_size(0, {});
        for (const Index own : range(own_elements_)) {
            const Index element = first + own * static_cast<std::int64_t>(sharers_);
            if_(element < static_cast<std::int64_t>(layout_->elements), [&] { visit_element(element, own); });
        }
    }
    if (is_shared_) barrier({});
}

void WholeArray::clear(bool only_floating) const {
    for_each_leaf(false, [&](Number place, const Index& /*own*/, std::uint64_t /*offset*/, Type type) {
        if (is_floating(type) || !only_floating) place.store(Number::zero(type));
    });
}

void WholeArray::save(Number copy) const {
    for_each_leaf(false, [&](Number place, const Index& own, std::uint64_t offset, Type type) {
        copy.offset(Number(own), layout_->element_bytes).member(offset).store(place.load(type));
    });
}

void WholeArray::restore(Number copy) const {
    for_each_leaf(false, [&](Number place, const Index& own, std::uint64_t offset, Type type) {
        place.store(copy.offset(Number(own), layout_->element_bytes).member(offset).load(type));
    });
}

Number WholeArray::mirror() const {
    const Number copy = new_private_array(layout_->elements * layout_->element_bytes);
    for_each_leaf(true, [&](Number place, const Index& element, std::uint64_t offset, Type type) {
        copy.offset(Number(element), layout_->element_bytes).member(offset).store(place.load(type));
    });
    return copy;
}

Checkpoints::Checkpoints(std::span<const Type> variables, std::vector<WholeArray> arrays, std::uint64_t most_trips,
                         bool spares_memory) {
    std::uint64_t bytes = 0;
    for (const Type type : variables) bytes += size_of(type);
    for (const WholeArray& array : arrays) bytes += array.own_bytes();
    digit_bits_ = spares_memory ? 1 : digit_bits_for(bytes);
    const int trip_bits = static_cast<int>(std::bit_width(most_trips - 1));
    if (most_trips <= slots_for(bits_of_most_trips, digit_bits_) && (!spares_memory || most_trips <= 8))
        digit_bits_ = std::max(trip_bits, 1);
    const std::uint64_t slots = std::min(slots_for(trip_bits, digit_bits_), most_trips);
    for (const Type type : variables) variables_.emplace_back(type, new_private_array(slots * size_of(type)));
    for (const WholeArray& array : arrays) arrays_.emplace_back(array, new_private_array(slots * array.own_bytes()));
}

Index Checkpoints::unit_of(const Index& trip) const {
    const Value<unsigned> zeros = cast<unsigned>(countr_zero(cast<std::uint32_t>(trip)));
    return Index(1) << zeros / static_cast<unsigned>(digit_bits_) * static_cast<unsigned>(digit_bits_);
}

void Checkpoints::save(const Index& slot, std::span<const Number> variables) const {
    for (std::size_t k = 0; const auto& [type, room] : variables_)
        room.offset(Number(slot), size_of(type)).store(variables[k++]);
    for (const auto& [array, room] : arrays_) array.save(room.offset(Number(slot), array.own_bytes()));
}

std::vector<Number> Checkpoints::restore(const Index& slot) const {
    std::vector<Number> variables;
    for (const auto& [type, room] : variables_)
        variables.push_back(room.offset(Number(slot), size_of(type)).load(type));
    for (const auto& [array, room] : arrays_) array.restore(room.offset(Number(slot), array.own_bytes()));
    return variables;
}

}  // namespace kiln::detail
