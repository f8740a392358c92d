// Matrices: arrays with two axes, and batches of them.
#pragma once

#include <kiln/algorithm/product.hpp>
#include <kiln/algorithm/sparse.hpp>

namespace kiln {
namespace detail {

/// Throws a `LaunchError` unless the shape has two axes.
void expect_matrix(const char* kind, const Shape& shape);
void run_transpose(const AlgorithmCall& call, const Shape& shape, const Destination& out);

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

/// An array or a `SparseMatrix`.
template <class A>
concept FirstFactor = ArrayLike<A> || is_sparse<A>;

template <FirstFactor A>
decltype(auto) entries_of(const A& a) {
    if constexpr (is_sparse<A>) return a.values();
    else return a;
}

/// The type of an element of `A` times one of `B`.
template <FirstFactor A, ArrayLike B>
using ProductElement = ResultOf<std::multiplies<>, typename A::value_type, ElementOf<B>>;

template <FirstFactor A, ArrayLike B>
Shape shape_of_product(const A& a, const B& b) {
    if constexpr (is_sparse<A>) return a.pattern().shape_of_product(seen_as_expression(b).shape());
    else return shape_of_product(seen_as_expression(a).shape(), seen_as_expression(b).shape());
}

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

template <class Total, class Out, ArrayLike A, ArrayLike B, class F>
void multiply_real(const A& a, const B& b, const Destination& out, const F& f, const Plan& plan, Location where) {
    static_assert(std::floating_point<Total>, "kiln: matmul multiplies floating-point numbers; write cast<float>(a)");
    using T = std::conditional_t<Small<ElementOf<A>> && std::same_as<ElementOf<A>, ElementOf<B>>, ElementOf<A>, Total>;
    const auto define_finish = [&] {
        return define_functor<Out, Total, std::int64_t, std::int64_t, std::int64_t>(finish_with<Total>(f));
    };
    with_factor<T>(a, out, plan, where, [&](const Product::Factor& left) {
        with_factor<T>(b, out, plan, where, [&](const Product::Factor& right) {
            run_matmul({number_type<T>(), left, right, type_signature<T, F, Out>(), define_finish,
                        std::same_as<F, Unchanged>, out, plan, where});
        });
    });
}

/// A real product: a row of `a` has its parts in turn, and each row of `b` is followed by i times itself.
template <class Total, class Out, ArrayLike A, ArrayLike B, class F>
void multiply_complex(const A& a, const B& b, const Destination& out, const F& f, const Plan& plan, Location where) {
    using T = PartOf<Total>;
    if (out.size() == 0) return;
    const Shape left = seen_as_expression(a).shape(), right = seen_as_expression(b).shape();
    const std::size_t depth = left[left.rank() - 1], rows = left.rank() > 1 ? left[left.rank() - 2] : 1,
                      columns = right.rank() > 1 ? right[right.rank() - 1] : 1;
    const Plan own{.options = plan.options, .queue = plan.queue};
    const auto parts_of = [](const Span<Total>& numbers) { return Storage::view<T>(Storage::of(numbers)); };
    const auto stored = [&](const auto& numbers, const Shape& shape) {
        return kiln::reshape(parts_of(scratch_copy(kiln::cast<Total>(numbers), out.device(), own, where)), shape);
    };
    const auto turned = [](const Value<Total>& z, const Value<int>& turns) {
        return kiln::select(turns == 0, z, times_i(z));
    };
    const Shape batch = right.rank() > 1 ? without_axis(right, Axis{-1}) : right;
    const Span<Total> totals = scratch<Total>(out.size(), out.device());
    multiply_real<T, T>(stored(a, with_axis_replaced(left, left.rank() - 1, 2 * depth)),
                        stored(kiln::map(turned, kiln::reshape(kiln::cast<Total>(b), {batch.size(), 1, columns}),
                                         kiln::reshape(kiln::iota<int>(2), {2, 1})),
                               with_axis_replaced(batch, batch.rank() - 1, {2 * depth, 2 * columns})),
                        destination(parts_of(totals)), Unchanged{}, plan, where);
    write_finished<Out>(kiln::reshape(totals, {-1, rows, columns}), f, out, own, where);
}

inline constexpr auto multiply_into = with_default<3, Unchanged>(
    []<FirstFactor A, ArrayLike B, WritableArray Out, AlgorithmFunctor F>(
        const A& a, const B& b, Out&& out, F f, const Plan& plan = {}, Location where = here()) -> void {
        using Total = SumOf<ProductElement<A, B>>;
        const Destination result =
            at_line(where, [&] { return destination_for("matmul", out, shape_of_product(a, b)); });
        if constexpr (is_sparse<A>) multiply_sparse<Total, ElementOf<Out>>(a, b, result, f, plan, where);
        else if constexpr (is_complex<Total>) multiply_complex<Total, ElementOf<Out>>(a, b, result, f, plan, where);
        else multiply_real<Total, ElementOf<Out>>(a, b, result, f, plan, where);
    });

}  // namespace detail

/// The matrix product. `matmul(a, b, out[, f])` gives `out` each `f(total)`, `f(total, row, column)` or
/// `f(total, batch, row, column)`. `matmul(a, b)` returns a new array. Leading axes are a batch, and a factor may be a
/// vector. `a` may be a `SparseMatrix`. In a kernel, `matmul(a, b)` of two tiles is a tile, in which 16-bit factors are
/// summed as `float`s.
inline constexpr auto matmul = detail::overloads(
    detail::multiply_into,
    []<AnyTile A, AnyTile B>(const A& a, const B& b, detail::Location where = detail::here())
        -> detail::TileProduct<A, B> { return detail::multiply_tiles(a, b, where); },
    []<detail::FirstFactor A, ArrayLike B>(const A& a, const B& b, const Plan& plan = {},
                                           detail::Location where =
                                               detail::here()) -> ShapedSpan<detail::ProductElement<A, B>> {
        using namespace detail;
        const Shape shape = at_line(where, [&] { return shape_of_product(a, b); });
        auto out = kiln::reshape(
            Buffer<ProductElement<A, B>>(shape.size(), uninitialized, device_for(plan, entries_of(a), b)), shape);
        multiply_into(a, b, out, plan, where);
        return out;
    });

}  // namespace kiln
