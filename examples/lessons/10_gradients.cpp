// # 10. Gradients
//
// Since kiln has a list of your lambda's operations, it can apply the chain rule to them. That gives the *gradient*: the
// derivative of the result by each input. It is exact but for rounding, and costs a few times what the function does,
// however many inputs there are. Run this lesson with `scripts/demo 10_gradients`.
#include "lesson.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

// ## The derivative of a lambda
//
// `grad(f)` has the parameters of `f`, and gives its derivative by the first. Use it wherever you could use `f`: in a
// `map`, in a kernel, or in another `grad`.
void derivatives() {
    const auto cube = [](auto x) { return x * x * x; };
    const Buffer<float> x{1, 2, 3};

    expect(map(grad(cube), x).to_vector() == std::vector<float>{3, 12, 27}, "the slope is 3x^2");
    expect(map(grad(grad(cube)), x).to_vector() == std::vector<float>{6, 12, 18}, "and its is 6x");
}

// ## Fitting a line
//
// If the first parameter is a vector or a struct, the gradient has that type too. Here it is a `float2` with a line's
// slope and its height at 0.
//
// The gradient of an error points to where that grows fastest. So small steps the other way find the best line, which is
// called *gradient descent*. Each step is one fused reduction.
void fitting() {
    const Buffer<float> x = linspace<float>(-1, 1, 50), y = 3 * x + 2;
    const auto squared_error = [](auto line, auto at, auto wanted) {
        const auto miss = line.x * at + line.y - wanted;
        return miss * miss;
    };

    float2 line{0, 0};
    for (int step = 0; step < 40; ++step) line -= 0.5f * mean(map(grad(squared_error), line, x, y));
    std::cout << "y = " << line.x << " x + " << line.y << '\n';
    expect(is_near(line.x, 3, 1e-3) && is_near(line.y, 2, 1e-3), "the descent finds the line");
}

// ## A whole kernel, backward
//
// A kernel has many results, and one input may feed several of them. Suppose that a final number is computed from those
// results, and that you know its derivative by each. The kernel's *adjoint* turns those into its derivatives by the
// kernel's inputs.
//
// `launch_adjoint` takes what `launch` does, with a second buffer for each gradient. Below, the final number is the sum
// of the products of neighbours. So its derivative by each product is 1, and by each `x` the sum of that one's neighbours.
void adjoint() {
    const auto multiply_neighbours = [](auto products, auto x) {
        const Index i = global_id();
        products[i] = x[i] * x[i + 1];
    };
    Buffer<float> x{1, 2, 3, 4}, products(3);
    launch(Range{3}, multiply_neighbours, products, x);

    Buffer<float> d_x(4), d_products(3, 1.0f);
    launch_adjoint(Range{3}, multiply_neighbours, with_gradient(products, d_products),
                   with_gradient(x, d_x));
    expect(d_x.to_vector() == std::vector<float>{2, 4, 6, 3}, "each x gets its neighbours' sum");
}

int main() { return run({derivatives, fitting, adjoint}); }

// ## Try it
//
// Fit a parabola, with a `float3`. Then put a loop or an `if_` in the function: those have derivatives too.
//
// [Gradients](../../docs/gradients.md) has the rules. Next: [several ranks](11_ranks.cpp).
