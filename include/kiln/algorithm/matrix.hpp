// Matrices: arrays with two axes.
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

template <std::floating_point T>
struct Product {
    struct Factor {
        Shape shape;
        FunctionRef<Value<T>(const Index&)> element;
    };

    Factor a, b;
    /// The leaves of the output's element.
    FunctionRef<std::vector<Operand>(const Value<T>& total, const Index& row, const Index& column)> finish;
    const Destination& out;
    const Plan& plan;
    Location where;
};

template <std::floating_point T>
void run_matmul(const Product<T>& product);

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

inline constexpr auto multiply_into =
    detail::with_default<3, detail::Unchanged>([]<ArrayLike A, ArrayLike B, WritableArray Out, AlgorithmFunctor F>(
                                                   const A& a, const B& b, Out&& out, F f, const Plan& plan = {},
                                                   detail::Location where = detail::here()) -> void {
        using namespace detail;
        using T = SumOf<ProductElement<A, B>>;
        static_assert(std::floating_point<T>, "kiln: matmul multiplies floating-point numbers; write cast<float>(a)");
        const auto finish = [&](const Value<T>& total, const Index& row, const Index& column) {
            const auto leaves = [](const auto& result) {
                const auto all = operands_of(Value<ElementOf<Out>>(result, {}));
                return std::vector<Operand>(all.begin(), all.end());
            };
            if constexpr (std::invocable<const F&, const Value<T>&>) return leaves(detail::call(f, total));
            else return leaves(detail::call(f, total, row, column));
        };
        const auto elements = [](const auto& x) {
            return [&x](const Index& index) { return Value<T>(element_of(x, index), {}); };
        };
        const Shape left = as_expression(a).shape(), right = as_expression(b).shape();
        run_matmul<T>({{left, elements(a)},
                       {right, elements(b)},
                       finish,
                       destination_for("matmul", out, shape_of_product(left, right)),
                       plan,
                       where});
    });

}  // namespace detail

/// The matrix product. `matmul(a, b, out[, f])` gives `out` each `f(total)`, or `f(total, row, column)`. `matmul(a, b)`
/// returns a new array.
inline constexpr auto matmul = detail::overloads(
    detail::multiply_into,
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
