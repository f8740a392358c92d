// Each operation takes an element of global or shared memory, and returns what was there before.
#pragma once

#include <kiln/lang/value.hpp>

namespace kiln {

/// A number of 32 or 64 bits.
template <class T>
concept AtomicScalar = ScalarType<T> && sizeof(T) >= 4;

/// An integer of 32 or 64 bits.
template <class T>
concept AtomicInteger = AtomicScalar<T> && std::integral<T>;

namespace detail {

template <ScalarType T>
Value<T> atomic(Op op, const Value<T>& place, Operand value, Operand expected, Order order, Scope scope,
                Location where) {
    return Access::adopt<Value<T>>(record::atomic(op, Access::operand(place), value, expected, order, scope, where));
}

}  // namespace detail

#define KILN_X(name, Concept)                                                                                          \
    template <Concept T, KernelNumber U>                                                                               \
    Value<T> name(Value<T>& place, const U& value, Order order = Order::relaxed, Scope scope = Scope::device,          \
                  detail::Location where = detail::here()) {                                                           \
        return detail::atomic(detail::Op::name, place, detail::operand_as<T>(value), {}, order, scope, where);         \
    }
/// Adds `value`, in one step that no other work-item can come between. Returns what was there before.
KILN_X(atomic_add, AtomicScalar)
/// Stores `value`, and returns what was there before.
KILN_X(atomic_exchange, AtomicScalar)
/// Combines the element with `value` in one step, and returns what was there before.
KILN_X(atomic_min, AtomicInteger)
KILN_X(atomic_max, AtomicInteger)
KILN_X(atomic_and, AtomicInteger)
KILN_X(atomic_or, AtomicInteger)
KILN_X(atomic_xor, AtomicInteger)
#undef KILN_X

/// Stores `desired` if it finds `expected`.
template <AtomicInteger T, KernelInteger Expected, KernelInteger Desired>
Value<T> atomic_compare_exchange(Value<T>& place, const Expected& expected, const Desired& desired,
                                 Order order = Order::relaxed, Scope scope = Scope::device,
                                 detail::Location where = detail::here()) {
    return detail::atomic(detail::Op::atomic_compare_exchange, place, detail::operand_as<T>(desired),
                          detail::operand_as<T>(expected), order, scope, where);
}

/// Reads an element that other work-items may be writing atomically.
template <AtomicScalar T>
Value<T> atomic_load(const Value<T>& place, Order order = Order::relaxed, Scope scope = Scope::device,
                     detail::Location where = detail::here()) {
    return detail::atomic(detail::Op::atomic_load, place, {}, {}, order, scope, where);
}

/// Writes an element that other work-items may be using atomically.
template <AtomicScalar T, KernelNumber U>
void atomic_store(Value<T>& place, const U& value, Order order = Order::relaxed, Scope scope = Scope::device,
                  detail::Location where = detail::here()) {
    detail::atomic(detail::Op::atomic_store, place, detail::operand_as<T>(value), {}, order, scope, where);
}

/// Orders this work-item's accesses to memory, as `std::atomic_thread_fence` does a thread's.
inline void fence(Order order = Order::acquire_release, Scope scope = Scope::device,
                  detail::Location where = detail::here()) {
    detail::record::fence(order, scope, where);
}

}  // namespace kiln
