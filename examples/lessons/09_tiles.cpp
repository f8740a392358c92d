// # 9. Tiles
//
// A matrix product uses each input many times, so it need not wait for memory, if it is written well. Each group must
// copy blocks of both factors to shared memory, and deal the sums out among its work-items. A modern GPU also has
// instructions that multiply whole small matrices, with strict rules for who holds which element.
//
// *Tiles* do all that for you. Run this lesson with `scripts/demo 09_tiles`.
#include "lesson.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

// ## One group, one tile
//
// A `Tile` is a small matrix that belongs to a whole group. You write what the group does, and never mention a
// work-item. `load_tile<R, C>(array, row, column)` takes R rows and C columns from that element on. What lies outside
// the array reads as zero, and is not stored, so edges need no care.
//
// Arithmetic, broadcasting and `KeepAxis` work on tiles as they do on arrays.
void first_tile() {
    const Buffer<float> numbers{1, 2, 3, 40, 60, 50};
    const auto table = reshape(numbers, {2, 3});
    const auto gaps = zeros<float>({2, 3});

    launch(Grid{.groups = 1, .group = 32}, [&] {
        const auto tile = load_tile<4, 4>(table, 0, 0);
        store_tile(gaps, 0, 0, max(tile, KeepAxis{1}) - tile);
    });
    expect(gaps.to_vector() == std::vector<float>{2, 1, 0, 20, 0, 10}, "each row has its maximum");
}

// ## A matrix product
//
// Each group computes one block of the result, 64 by 64. It walks along 64 rows of `a` and down 64 columns of `b`, a
// tile at a time, and adds up their products. The grid has two dimensions here: `group_id(0)` counts across, and
// `group_id(1)` down.
//
// The factors are `bfloat16`, a floating type of 16 bits, because that is what a GPU's matrix instructions take. The
// total is a `float`. On a device without such instructions, the same kernel uses ordinary arithmetic.
//
// The total is still on the chip when the loop ends, so any further work on it is nearly free. Here negative results
// become zero, as in a layer of a neural network.
void product() {
    const int rows = 100, depth = 70, columns = 90;
    const Buffer<bfloat16> left = iota<int>(rows * depth) % 11 - 5;
    const Buffer<bfloat16> right = iota<int>(depth * columns) % 7 - 3;
    const auto a = reshape(left, {rows, depth}), b = reshape(right, {depth, columns});
    const auto c = zeros<float>({rows, columns});

    launch(Grid{.groups = {(columns + 63) / 64, (rows + 63) / 64}, .group = 128}, [&] {
        const Index top = group_id(1) * 64, side = group_id(0) * 64;
        Tile<float, 64, 64> total;
        for (const Index k : range(0, depth, 32)) {
            total += matmul(load_tile<64, 32>(a, top, k), load_tile<32, 64>(b, k, side));
        }
        store_tile(c, top, side, max(total, 0.0f));
    });

    // The library's own product takes such a last step too.
    const auto expected = zeros<float>({rows, columns});
    matmul(a, b, expected, [](auto total) { return max(total, 0.0f); });
    expect(max(c) > 0 && equal(c, expected), "the kernel agrees with matmul");
}

int main() { return run({first_tile, product}); }

// ## Try it
//
// For a plain product, call `matmul`, which chooses its tiles for each shape. Tiles are for what it cannot say. Make
// each group store only the largest result of each of its rows, so that the product itself is never written.
//
// [Tiles](../../docs/tiles.md) has the rules, and [attention](../attention.hpp) is a full example. Next:
// [gradients](10_gradients.cpp).
