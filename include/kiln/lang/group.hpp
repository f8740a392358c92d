// Where a work-item is, and what it does together with its group and subgroup.
#pragma once

#include <kiln/lang/pointer.hpp>
#include <kiln/lang/working.hpp>

namespace kiln {

#define KILN_X(name)                                                                                                   \
    inline Index name(unsigned dimension = 0, detail::Location where = detail::here()) {                               \
        return detail::Access::adopt<Index>(detail::record::position(detail::Position::name, dimension, where));       \
    }
/// The work-item's index within the launch.
KILN_X(global_id)
/// The number of work-items in the launch.
KILN_X(global_size)
/// The work-item's index within its group.
KILN_X(local_id)
/// The group's index within the launch.
KILN_X(group_id)
/// The number of work-items in a group.
KILN_X(group_size)
/// The number of groups in the launch.
KILN_X(group_count)
#undef KILN_X

// A group's work-items, counted with x fastest, fill one subgroup after another. The last may be short.
#define KILN_X(name)                                                                                                   \
    inline Value<int> name(detail::Location where = detail::here()) {                                                  \
        return detail::Access::adopt<Value<int>>(detail::record::position(detail::Position::name, 0, where));          \
    }
/// The work-item's index within its subgroup.
KILN_X(lane_id)
/// The subgroup's index within its group.
KILN_X(subgroup_id)
/// The number of lanes in a whole subgroup.
KILN_X(subgroup_size)
#undef KILN_X

/// Waits for the whole group, whose earlier stores are then visible to all of it.
inline void barrier(detail::Location where = detail::here()) { detail::record::barrier(where); }

/// `value` as the work-item in `lane`, modulo `subgroup_size()`, has it.
template <StorableType T>
Value<T> subgroup_shuffle(const Value<T>& value, detail::Subscript lane) {
    using namespace detail;
    const Operand source{record::copy(lane.operand, Type::i32, lane.where), Type::i32};
    Operands<T> leaves = operands_of(value);
    for (Operand& leaf : leaves) leaf = {record::shuffle(leaf, source, lane.where), leaf.type};
    return from_operands<Value<T>>(leaves.data());
}

/// Bit k is set where `condition` holds in lane k.
inline Value<std::uint64_t> subgroup_ballot(detail::AnyNumber condition) {
    return detail::Access::adopt<Value<std::uint64_t>>(detail::record::ballot(condition.operand, condition.where));
}

/// Bit k is set where lane k has the same `value` as this one. It takes a step for each bit of `T`.
template <std::integral T>
    requires(sizeof(T) <= 4)
Value<std::uint64_t> subgroup_match(const Value<T>& value, detail::Location where = detail::here()) {
    using namespace detail;
    return Access::adopt<Value<std::uint64_t>>(record::match(Access::operand(value), 8 * sizeof(T), where));
}

namespace detail {

template <StorableType To, StorableType T>
Operands<To> operands_as(const Value<T>& value) {
    if constexpr (std::same_as<To, T>) return operands_of(value);
    else return operands_of(Value<To>(value, {}));
}

}  // namespace detail

namespace detail::collective {

// Each replaces the leaves with those of its result.
void subgroup_reduce(const Layout& layout, std::span<Operand> leaves, Routine op, Location where);
void subgroup_inclusive_scan(const Layout& layout, std::span<Operand> leaves, Routine op, Location where);
void group_reduce(const Layout& layout, std::span<Operand> leaves, Routine op, Location where);
void group_inclusive_scan(const Layout& layout, std::span<Operand> leaves, Routine op, Location where);

}  // namespace detail::collective

#define KILN_X(name)                                                                                                   \
    template <StorableType T, KernelFunctor Op = std::plus<>>                                                          \
    Value<T> name(const Value<T>& value, Op op = {}, detail::Location where = detail::here()) {                        \
        using namespace detail;                                                                                        \
        using W = Working<T>;                                                                                          \
        Operands<W> leaves = operands_as<W>(value);                                                                    \
        collective::name(layout_of<W>, leaves, define_functor<W, W, W>(detail::working(op)), where);                   \
        if constexpr (std::same_as<W, T>) return from_operands<Value<T>>(leaves.data());                               \
        else return Value<T>(from_operands<Value<W>>(leaves.data()), where);                                           \
    }
/// The values of the subgroup's work-items, combined in their order. Each gets the result. `op` must be associative.
KILN_X(subgroup_reduce)
/// The values of the subgroup's work-items up to this one, combined in their order.
KILN_X(subgroup_inclusive_scan)
/// The values of the group's work-items, combined in their order. Each gets the result. `op` must be associative.
KILN_X(group_reduce)
/// The values of the group's work-items up to this one, combined in their order.
KILN_X(group_inclusive_scan)
#undef KILN_X

}  // namespace kiln
