// Where a work-item is, and what it does together with its group and subgroup.
#pragma once

#include <kiln/lang/functor.hpp>
#include <kiln/lang/pointer.hpp>

namespace kiln {

#define KILN_X(name)                                                                                                   \
    inline Index name(unsigned dimension = 0, detail::Location where = detail::here()) {                               \
        return detail::Access::adopt<Index>(detail::record::position(detail::Position::name, dimension, where));       \
    }
KILN_X(global_id)
KILN_X(global_size)
KILN_X(local_id)
KILN_X(group_id)
KILN_X(group_size)
KILN_X(group_count)
#undef KILN_X

// A group's work-items, counted with x fastest, fill one subgroup after another. The last may be short.
#define KILN_X(name)                                                                                                   \
    inline Value<int> name(detail::Location where = detail::here()) {                                                  \
        return detail::Access::adopt<Value<int>>(detail::record::position(detail::Position::name, 0, where));          \
    }
KILN_X(lane_id)
KILN_X(subgroup_id)
KILN_X(subgroup_size)
#undef KILN_X

/// Waits for the whole group, whose earlier stores are then visible to all of it.
inline void barrier(detail::Location where = detail::here()) { detail::record::barrier(where); }

/// `value` as the work-item in `lane`, modulo `subgroup_size()`, has it.
template <Scalar T>
Value<T> subgroup_shuffle(const Value<T>& value, detail::Subscript lane) {
    using namespace detail;
    return Access::adopt<Value<T>>(record::shuffle(Access::operand(value), lane.operand, lane.where));
}

/// Bit k is set where `condition` holds in lane k.
inline Value<std::uint64_t> subgroup_ballot(detail::AnyNumber condition) {
    return detail::Access::adopt<Value<std::uint64_t>>(detail::record::ballot(condition.operand, condition.where));
}

namespace detail::collective {

Ref subgroup_reduce(Operand value, Routine op, Location where);
Ref subgroup_inclusive_scan(Operand value, Routine op, Location where);
Ref group_reduce(Operand value, Routine op, Location where);
Ref group_inclusive_scan(Operand value, Routine op, Location where);

}  // namespace detail::collective

// `op` must be associative; it is applied in the order of the work-items. Every work-item gets a reduction's result.
#define KILN_X(name)                                                                                                   \
    template <Scalar T, Functor Op = std::plus<>>                                                                      \
    Value<T> name(const Value<T>& value, Op op = {}, detail::Location where = detail::here()) {                        \
        using namespace detail;                                                                                        \
        return Access::adopt<Value<T>>(collective::name(Access::operand(value), define_operator<T>(op), where));       \
    }
KILN_X(subgroup_reduce)
KILN_X(subgroup_inclusive_scan)
KILN_X(group_reduce)
KILN_X(group_inclusive_scan)
#undef KILN_X

}  // namespace kiln
