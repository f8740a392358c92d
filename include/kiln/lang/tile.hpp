// Small matrices that belong to a whole group. All its work-items must reach each operation, with the same numbers.
#pragma once

#include <kiln/lang/working.hpp>

namespace kiln {

/// The length of a tile's side that is known only when the kernel is traced, as after a reduction along a `KeepAxis`.
inline constexpr std::size_t traced_side = 0;

/// A number, `bool`, `half` or `bfloat16`.
template <class T>
concept TileElement = ScalarType<T> || (StorableType<T> && detail::Small<T>);

template <TileElement T, std::size_t Rows, std::size_t Columns>
class Tile;

namespace detail {

/// Tells a tile from a number.
template <class T>
struct TileTraits {
    static constexpr bool is_tile = false;
    static constexpr std::size_t rows = 1, columns = 1;
};

template <class T>
    requires KernelNumber<T> || Small<T>
struct TileTraits<T> : TileTraits<void> {
    using Element = Plain<T>;
};

template <class T, std::size_t Rows, std::size_t Columns>
struct TileTraits<Tile<T, Rows, Columns>> {
    using Element = T;
    static constexpr bool is_tile = true;
    static constexpr std::size_t rows = Rows, columns = Columns;
};

/// The type of a tile's elements, or of a number.
template <class T>
using TileElementOf = typename TileTraits<T>::Element;

}  // namespace detail

/// A `Tile` of any type and size.
template <class T>
concept AnyTile = detail::TileTraits<T>::is_tile;

/// A tile, or a number that stands for each element.
template <class T>
concept TileOperand = requires { typename detail::TileElementOf<T>; };

/// Operands of which at least one is a tile.
template <class... Operands>
concept TileOperands = (AnyTile<Operands> || ...) && (TileOperand<Operands> && ...);

namespace detail {

/// What a tile records. Each checks its operands' sides.
namespace tile {

using Sides = std::array<std::size_t, 2>;

/// A traced side is the operands' common one. Without a function, it copies its only operand.
Ref map(Type type, Sides sides, Routine function, std::span<const Operand> operands, bool is_sum, Location where);
void assign(Operand to, Operand from);
Ref numbers(Operand like, unsigned axis, Location where);
Ref transposed(Operand source, Location where);
Ref product(Type totals, Operand a, Operand b, Location where);
Ref reduce(Operand source, std::int64_t axis, Routine op, bool commutes, Location where);
std::size_t length(Operand source, std::int64_t axis, Location where);

}  // namespace tile

inline constexpr std::size_t longest_tile_side = 4096;

constexpr std::size_t common_side(std::initializer_list<std::size_t> sides) {
    std::size_t common = 1;
    for (const std::size_t side : sides)
        if (side != 1 && (side != traced_side || common == 1)) common = side;
    return common;
}

template <TileOperand T>
Operand tile_operand(const T& operand) {
    if constexpr (AnyTile<T>) return Access::operand(operand);
    else return operands_of(operand).front();
}

template <class Result, class F, TileOperand... Operands>
Ref record_map(const F& f, bool is_sum, Location where, const Operands&... operands) {
    using T = typename Result::value_type;
    return tile::map(number_type<T>(), {Result::rows, Result::columns},
                     define_functor<T, TileElementOf<Operands>...>(f), std::array{tile_operand(operands)...}, is_sum,
                     where);
}

template <class F, TileOperand... Operands>
auto map_tiles(const F& f, bool is_sum, const Operands&... operands) {
    using Result = Tile<ResultOf<F, TileElementOf<Operands>...>, common_side({TileTraits<Operands>::rows...}),
                        common_side({TileTraits<Operands>::columns...})>;
    return Access::adopt<Result>(record_map<Result>(f, is_sum, {}, operands...));
}

/// The tile itself, if it has that type.
template <TileElement To, AnyTile A>
Operand tile_as(const A& a, Location where) {
    if constexpr (std::same_as<To, typename A::value_type>) return Access::operand(a);
    else return Access::operand(Tile<To, A::rows, A::columns>(a, where));
}

template <TileElement To>
inline constexpr auto cast_to = [](const auto& x) { return kiln::cast<To>(x); };

}  // namespace detail

/// A small matrix that belongs to a whole group. Like a `Value` it is a variable: copies are independent, and it can be
/// assigned. A side of 1 stretches, as in NumPy.
template <TileElement T, std::size_t Rows, std::size_t Columns>
class Tile {
    static_assert(Rows <= detail::longest_tile_side && Columns <= detail::longest_tile_side,
                  "kiln: a tile has at most 4096 rows and columns");

public:
    /// The type of the elements.
    using value_type = T;
    /// The length of that side, or `traced_side`.
    static constexpr std::size_t rows = Rows, columns = Columns;

    /// Zeros.
    Tile(detail::Location where = detail::here()) : Tile(Value<T>(where), where) {
        static_assert(Rows != traced_side && Columns != traced_side, "kiln: a tile has at least one row and column");
    }

    Tile(const Tile& other, detail::Location where = detail::here()) : ref_(from(other, where)) {}

    template <TileOperand From>
    Tile(const From& other, detail::Location where = detail::here()) : ref_(from(other, where)) {}

    ~Tile() = default;

    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it is only recorded
    /// Takes the other's elements. A number, or a tile that stretches to these sides, converts first.
    Tile& operator=(const Tile& other) {
        detail::tile::assign({ref_, tree_type}, {other.ref_, tree_type});
        return *this;
    }

private:
    friend detail::Access;
    static constexpr detail::Type tree_type = detail::number_type<T>();

    Tile(detail::Access, detail::Ref ref) : ref_(ref) {}

    template <TileOperand From>
    static detail::Ref from(const From& other, detail::Location where) {
        using namespace detail;
        if constexpr (std::same_as<TileElementOf<From>, T>)
            return tile::map(tree_type, {Rows, Columns}, {}, std::array{tile_operand(other)}, false, where);
        else if constexpr (ScalarType<From>) return from(kiln::cast<T>(other), where);
        else return record_map<Tile>(cast_to<T>, false, where, other);
    }

    detail::Ref ref_;
};

/// The tile of `f(a(y, x), b(y, x), ...)`. `f` may run more than once for an element.
template <KernelFunctor F, class... Operands>
    requires TileOperands<Operands...>
auto map(F f, const Operands&... operands) {
    return detail::map_tiles(f, false, operands...);
}

#define KILN_X(symbol)                                                                                                 \
    template <AnyTile A>                                                                                               \
    auto operator symbol(const A& a) {                                                                                 \
        return kiln::map([](const auto& x) { return symbol x; }, a);                                                   \
    }
// clang-format off
KILN_X(+) KILN_X(-) KILN_X(!) KILN_X(~)
#undef KILN_X

#define KILN_BINARY(symbol) \
    template <class A, class B> \
        requires TileOperands<A, B> \
    auto operator symbol(const A& a, const B& b) { \
        return detail::map_tiles([](const auto& x, const auto& y) { return x symbol y; }, #symbol[0] == '+', a, b); \
    }
#define KILN_X(symbol) \
    KILN_BINARY(symbol) \
    template <AnyTile A, TileOperand B> \
    A& operator symbol##=(A& a, const B& b) { \
        return a = a symbol b; \
    }
KILN_ARITHMETIC_OPERATORS(KILN_X)
KILN_BINARY(==) KILN_BINARY(!=) KILN_BINARY(<) KILN_BINARY(<=) KILN_BINARY(>) KILN_BINARY(>=) KILN_BINARY(&&) KILN_BINARY(||)
#undef KILN_X
#undef KILN_BINARY

#define KILN_X(name, count) \
    template <class... Operands> \
        requires TileOperands<Operands...> && (sizeof...(Operands) == (count)) \
    auto name(const Operands&... operands) { \
        return kiln::map([](const auto&... x) { return kiln::name(x...); }, operands...); \
    }
KILN_ELEMENTWISE_MATH(KILN_X) KILN_X(select, 3)
#undef KILN_X

#define KILN_X(name, Concept) \
    template <Concept To, AnyTile A> \
    auto name(const A& a) { \
        return kiln::map([](const auto& x) { return kiln::name<To>(x); }, a); \
    }
KILN_X(cast, TileElement) KILN_X(bit_cast, ScalarType) KILN_X(saturate_cast, std::integral)
#undef KILN_X

template <AnyTile A>
Tile<typename A::value_type, A::columns, A::rows> transposed(const A& a, detail::Location where = detail::here()) {
    using namespace detail;
    return Access::adopt<Tile<typename A::value_type, A::columns, A::rows>>(tile::transposed(Access::operand(a), where));
}
// clang-format on

/// A tile as large as `like`, whose element `(y, x)` is `y`.
template <AnyTile A>
Tile<int, A::rows, A::columns> row_numbers(const A& like, detail::Location where = detail::here()) {
    using namespace detail;
    return Access::adopt<Tile<int, A::rows, A::columns>>(tile::numbers(Access::operand(like), 0, where));
}

/// A tile as large as `like`, whose element `(y, x)` is `x`.
template <AnyTile A>
Tile<int, A::rows, A::columns> column_numbers(const A& like, detail::Location where = detail::here()) {
    using namespace detail;
    return Access::adopt<Tile<int, A::rows, A::columns>>(tile::numbers(Access::operand(like), 1, where));
}

namespace detail {

/// A `Tile` with the rows of `A` and the columns of `B`. Its elements are at least as wide as a `float` if they are
/// floating.
template <AnyTile A, AnyTile B>
using TileProduct =
    Tile<Working<ResultOf<std::multiplies<>, typename A::value_type, typename B::value_type>>, A::rows, B::columns>;

template <AnyTile A, AnyTile B>
TileProduct<A, B> multiply_tiles(const A& a, const B& b, Location where) {
    static_assert(A::columns == B::rows || A::columns == traced_side || B::rows == traced_side,
                  "kiln: matmul needs as many columns in the first tile as there are rows in the second");
    return Access::adopt<TileProduct<A, B>>(
        tile::product(type_of<typename TileProduct<A, B>::value_type>, Access::operand(a), Access::operand(b), where));
}

template <TileElement Total, AnyTile A, class Op>
Tile<Total, traced_side, traced_side> reduce_tile(const A& a, std::int64_t axis, const Op& op, Location where) {
    const Operand terms = tile_as<Total>(a, where);
    return Access::adopt<Tile<Total, traced_side, traced_side>>(
        tile::reduce(terms, axis, define_functor<Total, Total, Total>(detail::working(op)),
                     is_marked_commutative<Op> || is_built_in<Op>, where));
}

}  // namespace detail
}  // namespace kiln
