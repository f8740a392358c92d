// Short vectors, with the same size and alignment on the host and in kernels. Their operators are in elementwise.hpp.
#pragma once

#include <kiln/lang/half.hpp>

namespace kiln {

/// A number, `bool`, `half` or `bfloat16`.
template <class T>
concept VecComponent = ScalarType<T> || (StorableType<T> && detail::Small<T>);

/// The numbers of components that a `Vec` can have.
template <std::size_t N>
concept VecSize = N == 2 || N == 3 || N == 4 || N == 8 || N == 16;

template <VecComponent T, std::size_t N>
    requires VecSize<N>
struct Vec;

namespace detail {

/// The members of a `Vec` or of its `Value`, with OpenCL's names. `next()` gives each in turn.
template <class T, std::size_t N>
struct Components;

#define KILN_X(count, ...)                                                                                             \
    template <class T>                                                                                                 \
    struct Components<T, count> {                                                                                      \
        Components() = default;                                                                                        \
        template <class Next>                                                                                          \
        constexpr Components(PartsOnly, Next next) : KILN_TAKE_##count {}                                              \
        constexpr auto pointers() { return addresses(__VA_ARGS__); }                                                   \
        constexpr auto pointers() const { return addresses(__VA_ARGS__); }                                             \
        T __VA_ARGS__;                                                                                                 \
    };
#define KILN_TAKE_2 x(next()), y(next())
#define KILN_TAKE_3 KILN_TAKE_2, z(next())
#define KILN_TAKE_4 KILN_TAKE_3, w(next())
#define KILN_TAKE_8 KILN_TAKE_4, s4(next()), s5(next()), s6(next()), s7(next())
#define KILN_TAKE_16                                                                                                   \
    KILN_TAKE_8, s8(next()), s9(next()), sa(next()), sb(next()), sc(next()), sd(next()), se(next()), sf(next())

template <class... Ts>
constexpr auto addresses(Ts&... components) {
    return std::array{&components...};
}

/// The components of a `Vec`, by name.
KILN_X(2, x, y)
KILN_X(3, x, y, z)
KILN_X(4, x, y, z, w)
KILN_X(8, x, y, z, w, s4, s5, s6, s7)
KILN_X(16, x, y, z, w, s4, s5, s6, s7, s8, s9, sa, sb, sc, sd, se, sf)
#undef KILN_X
#undef KILN_TAKE_2
#undef KILN_TAKE_3
#undef KILN_TAKE_4
#undef KILN_TAKE_8
#undef KILN_TAKE_16

template <class T>
inline constexpr std::size_t vec_size = 0;
template <class T, std::size_t N>
inline constexpr std::size_t vec_size<Vec<T, N>> = N;
template <class T>
inline constexpr std::size_t vec_size<Value<T>> = vec_size<T>;

}  // namespace detail

/// A `Vec`, plain or traced.
template <class T>
concept AnyVec = detail::vec_size<std::remove_cvref_t<T>> != 0;

/// A short vector, on the host and in kernels. As in OpenCL, one of three components takes the room of four.
template <VecComponent T, std::size_t N>
    requires VecSize<N>
struct alignas(sizeof(T) * std::bit_ceil(N)) Vec : detail::Components<T, N> {
    /// The type of each component.
    using component_type = T;

    Vec() = default;

    template <VecComponent... Given>
        requires(sizeof...(Given) == N)
    constexpr Vec(Given... components)
        : detail::Components<T, N>({}, [all = std::array<T, N>{kiln::cast<T>(components)...},
                                        k = std::size_t{0}]() mutable { return all[k++]; }) {}

    /// The same number in every component.
    template <VecComponent Given>
    constexpr explicit Vec(Given all) : detail::Components<T, N>({}, [&] { return kiln::cast<T>(all); }) {}

    template <VecComponent Other>
    constexpr Vec(const Vec<Other, N>& other)
        : detail::Components<T, N>({}, [&, k = std::size_t{0}]() mutable { return kiln::cast<T>(other[k++]); }) {}

    /// The number of components.
    static constexpr std::size_t size() { return N; }
    /// A component. They also have OpenCL's names: `x y z w`, and then `s4` to `sf`.
    constexpr T& operator[](std::size_t k) { return *this->pointers()[k]; }
    constexpr const T& operator[](std::size_t k) const { return *this->pointers()[k]; }
};

namespace detail {

template <class T, std::size_t N>
struct Parts<Vec<T, N>> {
    static constexpr auto leaves = [] {
        constexpr std::size_t pack = std::bit_floor(N * sizeof(T) < 16 ? N : 16 / sizeof(T));
        auto all = repeat_leaves<T, N>();
        for (std::size_t k = 0; k + pack <= N; k += pack) all[k].pack = pack;
        return all;
    }();
    using Types = typename Parts<std::array<T, N>>::Types;

    struct Members : Components<Value<T>, N> {
        explicit Members(const Operand*& next)
            : Components<Value<T>, N>({}, [&] { return Access::take<Value<T>>(next); }) {}

        static constexpr std::size_t size() { return N; }

        template <KernelInteger I>
        Value<T>& operator[](const I& k) {
            return const_cast<Value<T>&>(std::as_const(*this)[k]);
        }

        template <KernelInteger I>
        const Value<T>& operator[](const I& k) const {
            if constexpr (ScalarType<I>) return *this->pointers()[static_cast<std::size_t>(k)];
            else return element_at<T>(unpack(*this, [](const auto&... each) { return operands_of(each...); }), k, {});
        }
    };

    template <class Object, class F>
    static constexpr decltype(auto) unpack(Object& object, const F& f) {
        return Parts<std::array<T, N>>::unpack(object, f);
    }
};

template <class T, std::size_t N, class From>
    requires VecComponent<From> || (vec_size<From> == N && !std::same_as<From, Vec<T, N>>)
struct Conversion<Vec<T, N>, From> {
    static constexpr bool is_implicit = true;

    static constexpr Vec<T, N> apply(const From& plain) { return Vec<T, N>(plain); }

    static Value<Vec<T, N>> apply(const Value<From>& traced) {
        const Value<From> once = traced;
        if constexpr (AnyVec<From>)
            return Parts<From>::unpack(once, [](const auto&... each) { return make<Vec<T, N>>(cast<T>(each)...); });
        else
            return [&]<std::size_t... K>(std::index_sequence<K...>) {
                return make<Vec<T, N>>(Each<const Value<From>&, K>(once)...);
            }(std::make_index_sequence<N>{});
    }
};

}  // namespace detail

/// A vector of the chosen components: `swizzle<2, 1, 0>(v)` is OpenCL's `v.zyx`.
template <std::size_t... K, AnyVec V>
    requires VecSize<sizeof...(K)> && ((K < detail::vec_size<V>) && ...)
constexpr auto swizzle(const V& v) {
    return make<Vec<typename detail::Plain<V>::component_type, sizeof...(K)>>(v[K]...);
}

#define KILN_X(name, T)                                                                                                \
    using name##2 = Vec<T, 2>;                                                                                         \
    using name##3 = Vec<T, 3>;                                                                                         \
    using name##4 = Vec<T, 4>;                                                                                         \
    using name##8 = Vec<T, 8>;                                                                                         \
    using name##16 = Vec<T, 16>;
/// A `Vec`, by the name that it has in OpenCL C.
KILN_X(bool, bool)
KILN_X(char, std::int8_t)
KILN_X(uchar, std::uint8_t)
KILN_X(short, std::int16_t)
KILN_X(ushort, std::uint16_t)
KILN_X(int, std::int32_t)
KILN_X(uint, std::uint32_t)
KILN_X(long, std::int64_t)
KILN_X(ulong, std::uint64_t)
KILN_X(half, half)
KILN_X(float, float)
KILN_X(double, double)
#undef KILN_X

}  // namespace kiln
