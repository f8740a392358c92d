// # 5. Shapes
//
// A buffer is one long row of elements. Images, matrices and grids have several *axes*, and their *shape* is the length
// of each. If you know NumPy, the rules are the same. Run this lesson with `scripts/demo 05_shapes`.
#include "lesson.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

// ## Views
//
// `reshape` sees a buffer as rows and columns, which lie in memory row after row. Its result is a *view*: it copies
// nothing, and only changes how the elements are found. `transposed` and `sliced` are views too. Writing to a view
// writes to the buffer.
//
// `sliced` takes an argument for each axis. A number picks one row or column, and `Slice{}` takes all.
void views() {
    Buffer<int> numbers{1, 2, 3, 4, 5, 6};
    const auto table = reshape(numbers, {2, 3});
    std::cout << table << '\n';

    expect(sliced(table, 1).to_vector() == std::vector{4, 5, 6}, "row 1 is the second three");
    expect(transposed(table).to_vector() == std::vector{1, 4, 2, 5, 3, 6}, "columns become rows");

    sliced(table, Slice{}, 0) = 0;
    expect(numbers.to_vector() == std::vector{0, 2, 3, 0, 5, 6}, "column 0 is in the buffer");
}

// ## Broadcasting
//
// Where two shapes differ, kiln matches their axes from the last. An axis that is missing, or has length 1, is repeated
// to fit the other. That is *broadcasting*. A column times a row so gives a whole table.
void broadcasting() {
    const Buffer<int> small{1, 2}, large{10, 20, 30};

    const auto products = reshape(small, {2, 1}) * large;
    expect(products.shape() == Shape(2, 3), "the result has 2 rows of 3");
    expect(products.to_vector() == std::vector{10, 20, 30, 20, 40, 60}, "each pair meets once");
}

// ## Along an axis
//
// With an `Axis`, a reduction gives a total for each line along it. Axis 0 runs down the columns, and axis 1 along the
// rows.
//
// With a `KeepAxis` the reduction is an expression, and keeps that axis with length 1. It then broadcasts against the
// array that it came from, and fuses with the rest.
void along_an_axis() {
    const Buffer<float> numbers{1, 1, 2, 1, 3, 4};
    const auto table = reshape(numbers, {2, 3});

    expect(sum(table, Axis{0}).to_vector() == std::vector<float>{2, 4, 6}, "a total for each column");
    expect(sum(table, Axis{1}).to_vector() == std::vector<float>{4, 8}, "a total for each row");

    const Buffer<float> shares = table / sum(table, KeepAxis{1});
    expect(is_near(shares.get(0), 0.25) && is_near(shares.get(3), 0.125), "each row has its own");
}

// ## Neighbours
//
// A *stencil* computes each element from its neighbours, as a blur does. Element `(y, x)` of `shifted(image, {0, 1},
// outside)` is the image's `(y, x + 1)`. The last argument says what lies beyond the edge: here, 0.
//
// A kernel of your own can do the same. With a `Range` of two sizes its body gets two indices, of which the first counts
// along a row. A view takes them the other way round, as `image(y, x)`.
void neighbours() {
    const auto image = zeros<int>({3, 4}), blurred = zeros<int>({3, 4});
    parallel_for(Range{4, 3}, [&](Index x, Index y) { image(y, x) = select(x == 2 && y == 1, 9, 0); });

    blurred = (shifted(image, {0, -1}, 0) + image + shifted(image, {0, 1}, 0)) / 3;
    std::cout << blurred << '\n';
    expect(sliced(blurred, 1).to_vector() == std::vector{0, 3, 3, 3}, "the dot spreads sideways");
}

int main() { return run({views, broadcasting, along_an_axis, neighbours}); }

// ## Try it
//
// Blur up and down as well. Then subtract each column's mean from the image, in one assignment.
//
// [Arrays](../../docs/arrays.md#shapes) lists all views. Next: [groups](06_groups.cpp).
