// Keeping what a computation is about to overwrite.
#pragma once

#include "jit/gradients/arrays.hpp"
#include "jit/gradients/number.hpp"

#include <kiln/lang/control.hpp>

namespace kiln::detail {

Number new_private_array(std::uint64_t bytes);

/// An own array. The whole group must call these for a shared one, and they then begin and end with a barrier.
class WholeArray {
public:
    WholeArray(Number root, const GradientArray& layout, unsigned work_items);

    /// That each work-item takes care of.
    std::uint64_t own_bytes() const { return own_elements_ * layout_->element_bytes; }
    void clear(bool only_floating) const;
    /// To and from the work-item's own part of a copy.
    void save(Number copy) const;
    void restore(Number copy) const;
    /// Of a shared one: a private array with all its elements.
    Number mirror() const;

private:
    /// `visit` gets a leaf's place in the array, and its index among the work-item's elements.
    void for_each_leaf(bool takes_all,
                       FunctionRef<void(Number place, const Index& own, std::uint64_t offset, Type)> visit) const;

    Number root_;
    const GradientArray* layout_;
    bool is_shared_;
    std::uint64_t sharers_, own_elements_;
};

/// Room for the state of a loop, as it was before some of its trips.
///
/// To go back through trip t, it holds the trips whose numbers are t with a digit lowered and all later digits 0. Each
/// lies in the slot that the sum of its digits gives. So n trips are repeated once for each digit of n but the first.
class Checkpoints {
public:
    Checkpoints(std::span<const Type> variables, std::vector<WholeArray> arrays, std::uint64_t most_trips,
                bool spares_memory);

    std::int64_t base() const { return std::int64_t{1} << digit_bits_; }
    /// What the last digit that is not 0 stands for.
    Index unit_of(const Index& trip) const;

    void save(const Index& slot, std::span<const Number> variables) const;
    /// Returns the variables.
    std::vector<Number> restore(const Index& slot) const;

private:
    int digit_bits_;
    std::vector<std::pair<Type, Number>> variables_;
    std::vector<std::pair<WholeArray, Number>> arrays_;
};

}  // namespace kiln::detail
