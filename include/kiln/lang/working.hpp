// A total of 16-bit floating values would stick after a few hundred terms, so it is kept in `float`.
#pragma once

#include <kiln/lang/functor.hpp>

namespace kiln::detail {

template <class T>
struct WorkingType {
    using Type = std::conditional_t<Small<T>, float, T>;
};

/// The type in which values of `T` are accumulated.
template <StorableType T>
using Working = typename WorkingType<T>::Type;

template <class T, std::size_t N>
struct WorkingType<Vec<T, N>> {
    using Type = Vec<Working<T>, N>;
};

template <class... Ts>
struct WorkingType<Tuple<Ts...>> {
    using Type = Tuple<Working<Ts>...>;
};

/// The operator for those values.
template <class Op>
const Op& working(const Op& op) {
    return op;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the caller's expression
}

template <StorableType T>
std::plus<Working<T>> working(const std::plus<T>& /*op*/) {
    return {};
}

template <StorableType T>
std::multiplies<Working<T>> working(const std::multiplies<T>& /*op*/) {
    return {};
}

}  // namespace kiln::detail
