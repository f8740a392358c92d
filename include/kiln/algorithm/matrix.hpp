// Matrices: arrays with two axes, and batches of them.
#pragma once

#include <kiln/algorithm/cores.hpp>
#include <kiln/algorithm/reduce.hpp>

namespace kiln {
namespace detail {

/// Throws a `LaunchError` unless the shape has two axes.
void expect_matrix(const char* kind, const Shape& shape);
void run_transpose(const AlgorithmCall& call, const Shape& shape, const Destination& out);

/// Throws a `LaunchError` unless the two can be multiplied.
Shape shape_of_product(const Shape& a, const Shape& b);

struct Product {
    /// Its strides have no inner view.
    struct Factor {
        const MemoryRange& elements;
        const Strides& strides;
    };

    /// Of both factors.
    Type type;
    Factor a, b;
    TypeSignature signature;
    /// From the total, the batch, the row and the column to the output's element.
    FunctionRef<Routine()> define_finish;
    /// Whether that runs none of the user's code.
    bool is_built_in;
    const Destination& out;
    const Plan& plan;
    Location where;
};

void run_matmul(const Product& product);

}  // namespace detail

/// `out(x, y) = matrix(y, x)`, through tiles, which is faster than assigning `transposed(matrix)`.
inline constexpr auto transpose = []<ArrayLike X, WritableArray Out>(const X& matrix, Out&& out, const Plan& plan = {},
                                                                     detail::Location where = detail::here()) -> void {
    using namespace detail;
    const Shape shape = as_expression(matrix).shape();
    expect_matrix("transpose", shape);
    const Destination result = destination_for("transpose", out, {shape[1], shape[0]});
    // Most lanes would idle in the tiles of so thin a matrix.
    constexpr std::size_t thinnest_tiled = 8;
    if (shape[0] < thinnest_tiled || shape[1] < thinnest_tiled)
        write_elements<ElementOf<Out>>(kiln::transposed(kiln::reshape(window(matrix, 0, shape.size()), shape)), result,
                                       plan, where);
    else run_transpose(call_on<ElementOf<Out>>(window(matrix, 0, shape.size()), plan, where), shape, result);
};

namespace detail {

template <ArrayLike A, ArrayLike B>
using ProductElement = ResultOf<std::multiplies<>, ElementOf<A>, ElementOf<B>>;

/// Hands `use` the factor as stored `T`s. It is computed first unless it is a view of such.
template <class T, ArrayLike X>
void with_factor(const X& x, const Destination& out, const Plan& plan, Location where,
                 FunctionRef<void(const Product::Factor&)> use) {
    if constexpr (std::same_as<ElementOf<X>, T> && BufferOrSpan<X>) {
        use({Storage::of(x), Strides::contiguous(x.size(), x.size())});
    } else {
        if constexpr (std::same_as<X, ShapedSpan<T>> || std::same_as<X, ShapedSpan<const T>>)
            if (!x.strides().inner) return use({x.source().memory_range(), x.strides()});
        const Shape shape = as_expression(x).shape();
        const Span<T> stored = scratch<T>(shape.size(), out.device());
        write_elements<T>(as_expression(x), destination(stored), {.options = plan.options, .queue = plan.queue}, where);
        use({Storage::of(stored), Strides::contiguous(shape, shape.size())});
    }
}

inline constexpr auto multiply_into =
    detail::with_default<3, detail::Unchanged>([]<ArrayLike A, ArrayLike B, WritableArray Out, AlgorithmFunctor F>(
                                                   const A& a, const B& b, Out&& out, F f, const Plan& plan = {},
                                                   detail::Location where = detail::here()) -> void {
        using namespace detail;
        using Total = SumOf<ProductElement<A, B>>;
        static_assert(std::floating_point<Total>,
                      "kiln: matmul multiplies floating-point numbers; write cast<float>(a)");
        using T =
            std::conditional_t<Small<ElementOf<A>> && std::same_as<ElementOf<A>, ElementOf<B>>, ElementOf<A>, Total>;
        const auto finish = [&](const Value<Total>& total, const Index& batch, const Index& row, const Index& column) {
            if constexpr (std::invocable<const F&, const Value<Total>&>) return detail::call(f, total);
            else if constexpr (std::invocable<const F&, const Value<Total>&, const Index&, const Index&>)
                return detail::call(f, total, row, column);
            else return detail::call(f, total, batch, row, column);
        };
        const auto define_finish = [&] {
            return define_functor<ElementOf<Out>, Total, std::int64_t, std::int64_t, std::int64_t>(finish);
        };
        const Destination result = at_line(where, [&] {
            return destination_for("matmul", out,
                                   shape_of_product(seen_as_expression(a).shape(), seen_as_expression(b).shape()));
        });
        with_factor<T>(a, result, plan, where, [&](const Product::Factor& left) {
            with_factor<T>(b, result, plan, where, [&](const Product::Factor& right) {
                run_matmul({number_type<T>(), left, right, type_signature<T, F, ElementOf<Out>>(), define_finish,
                            std::same_as<F, Unchanged>, result, plan, where});
            });
        });
    });

}  // namespace detail

/// The matrix product. `matmul(a, b, out[, f])` gives `out` each `f(total)`, `f(total, row, column)` or
/// `f(total, batch, row, column)`. `matmul(a, b)` returns a new array. Leading axes are a batch, and a factor may be a
/// vector. In a kernel, `matmul(a, b)` of two tiles is a tile, in which 16-bit factors are summed as `float`s.
inline constexpr auto matmul = detail::overloads(
    detail::multiply_into,
    []<AnyTile A, AnyTile B>(const A& a, const B& b, detail::Location where = detail::here())
        -> detail::TileProduct<A, B> { return detail::multiply_tiles(a, b, where); },
    []<ArrayLike A, ArrayLike B>(const A& a, const B& b, const Plan& plan = {},
                                 detail::Location where = detail::here()) -> ShapedSpan<detail::ProductElement<A, B>> {
        using namespace detail;
        const Shape shape =
            at_line(where, [&] { return shape_of_product(as_expression(a).shape(), as_expression(b).shape()); });
        auto out =
            kiln::reshape(Buffer<ProductElement<A, B>>(shape.size(), uninitialized, device_for(plan, a, b)), shape);
        multiply_into(a, b, out, plan, where);
        return out;
    });

}  // namespace kiln
