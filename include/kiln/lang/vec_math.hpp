// What takes a vector as a whole.
#pragma once

#include <kiln/lang/elementwise.hpp>
#include <kiln/lang/struct.hpp>

namespace kiln {
namespace detail {

template <std::size_t First, std::size_t Count, class V, class Op>
constexpr auto fold_components(const V& v, const Op& op) {
    if constexpr (Count == 1) return v[First];
    else
        return op(fold_components<First, Count / 2>(v, op),
                  fold_components<First + Count / 2, Count - Count / 2>(v, op));
}

/// Combines the components in pairs. The parameter is a copy, so a vector in memory is loaded in packs.
template <AnyVec V, class Op>
constexpr auto fold(const V v, const Op& op) {
    return fold_components<0, vec_size<V>>(v, op);
}

}  // namespace detail

/// Of a vector's components.
template <AnyVec V>
constexpr auto sum(const V& v) {
    return detail::fold(v, [](const auto& a, const auto& b) { return a + b; });
}

template <AnyVec V>
constexpr auto min(const V& v) {
    return detail::fold(v, [](const auto& a, const auto& b) { return kiln::min(a, b); });
}

template <AnyVec V>
constexpr auto max(const V& v) {
    return detail::fold(v, [](const auto& a, const auto& b) { return kiln::max(a, b); });
}

/// Whether some component is not zero.
template <AnyVec V>
constexpr auto any(const V& v) {
    return kiln::max(kiln::cast<Vec<bool, detail::vec_size<V>>>(v));
}

/// Whether no component is zero.
template <AnyVec V>
constexpr auto all(const V& v) {
    return kiln::min(kiln::cast<Vec<bool, detail::vec_size<V>>>(v));
}

/// One answer for the whole vector, as for any C++ value. The other comparisons give a vector of `bool`.
template <AnyVec A, AnyVec B>
constexpr auto operator==(const A& a, const B& b) {
    return kiln::all(detail::by_component([](const auto& x, const auto& y) { return x == y; }, a, b));
}

template <AnyVec A, AnyVec B>
constexpr auto operator!=(const A& a, const B& b) {
    return !(a == b);
}

template <AnyVec A, AnyVec B>
constexpr auto dot(const A& a, const B& b) {
    using Left = typename detail::Plain<A>::component_type;
    using Right = typename detail::Plain<B>::component_type;
    if constexpr (detail::MixedSigns<Left, Right>) {
        using Signed = Vec<std::make_signed_t<detail::Common<Left, Right>>, detail::vec_size<A>>;
        return kiln::sum(kiln::cast<Signed>(a) * kiln::cast<Signed>(b));
    } else {
        return kiln::sum(a * b);
    }
}

/// The cross product.
template <AnyVec A, AnyVec B>
    requires(detail::vec_size<A> == 3 && detail::vec_size<B> == 3)
constexpr auto cross(const A& a, const B& b) {
    return swizzle<1, 2, 0>(a) * swizzle<2, 0, 1>(b) - swizzle<2, 0, 1>(a) * swizzle<1, 2, 0>(b);
}

/// `sqrt(dot(v, v))`, which overflows where the squares do. Those of 16-bit floats are taken in `float`.
template <AnyVec V>
auto length(const V& v) {
    using T = typename detail::Plain<V>::component_type;
    if constexpr (detail::Small<T>) {
        const auto wide = kiln::cast<Vec<float, detail::vec_size<V>>>(v);
        return kiln::cast<T>(kiln::sqrt(kiln::dot(wide, wide)));
    } else {
        return kiln::sqrt(kiln::dot(v, v));
    }
}

/// The vector of length 1 in the same direction. The zero vector stays as it is.
template <AnyVec V>
auto normalize(const V& v) {
    const auto size = kiln::length(v);
    return v / kiln::select(size == 0, 1, size);
}

/// A matrix of four rows, for `*` with another or with a `float4` on either side.
struct float4x4 {
    /// The matrix that changes no vector.
    static constexpr float4x4 identity() { return {{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}}}; }
    friend bool operator==(const float4x4&, const float4x4&) = default;

    /// From the top down.
    std::array<float4, 4> rows;
};
/// @internal
KILN_STRUCT(float4x4, rows);

/// A `float4x4`, plain or traced.
template <class T>
concept AnyFloat4x4 = KernelData<T> && std::same_as<detail::Plain<T>, float4x4>;

namespace detail {

template <class RowAt>
constexpr auto matrix_of(const RowAt& row) {
    return kiln::make<float4x4>(kiln::make<std::array<float4, 4>>(row(0U), row(1U), row(2U), row(3U)));
}

}  // namespace detail

template <AnyFloat4x4 M, AnyVec V>
constexpr auto operator*(const M& m, const V& v) {
    return make<float4>(kiln::dot(m.rows[0], v), kiln::dot(m.rows[1], v), kiln::dot(m.rows[2], v),
                        kiln::dot(m.rows[3], v));
}

template <AnyVec V, AnyFloat4x4 M>
constexpr auto operator*(const V& v, const M& m) {
    return (v.x * m.rows[0] + v.y * m.rows[1]) + (v.z * m.rows[2] + v.w * m.rows[3]);
}

template <AnyFloat4x4 A, AnyFloat4x4 B>
constexpr auto operator*(const A& a, const B& b) {
    return detail::matrix_of([&](std::size_t k) { return a.rows[k] * b; });
}

template <AnyFloat4x4 M>
constexpr auto transposed(const M& m) {
    return detail::matrix_of(
        [&](std::size_t k) { return make<float4>(m.rows[0][k], m.rows[1][k], m.rows[2][k], m.rows[3][k]); });
}

}  // namespace kiln
