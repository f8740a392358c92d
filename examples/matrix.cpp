#include "reference/reference.hpp"
#include "support/example.hpp"
#include "tiled_product.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

namespace {

constexpr std::size_t block = 32;

/// A group computes one block of `c`, with a work-item for each element.
void textbook_product(const ShapedSpan<float>& a, const ShapedSpan<float>& b, const ShapedSpan<float>& c) {
    const std::size_t side = a.shape()[0], blocks = (side + block - 1) / block;
    launch(Grid{.groups = {blocks, blocks}, .group = {block, block}}, [&] {
        const auto a_block = shared<float>(block * block), b_block = shared<float>(block * block);
        const Index x = local_id(0), y = local_id(1), column = global_id(0), row = global_id(1);
        Value<float> total = 0;
        for (const Index first : range(0, side, block)) {
            a_block[y * block + x] = b_block[y * block + x] = 0;
            if_(row < side && first + x < side, [&] { a_block[y * block + x] = a(row, first + x); });
            if_(first + y < side && column < side, [&] { b_block[y * block + x] = b(first + y, column); });
            barrier();
            for (std::size_t k = 0; k < block; ++k) total += a_block[y * block + k] * b_block[k * block + x];
            barrier();
        }
        if_(row < side && column < side, [&] { c(row, column) = total; });
    });
}

}  // namespace

int main(int argc, char** argv) {
    std::size_t side = 1024;
    return example::run(
        argc, argv, "Multiplies two matrices, as in the textbook, with tiles and with matmul.",
        {{"--side", &side, "Rows and columns"}}, [&] {
            const Shape shape{side, side};
            Buffer<float> a = normal<float>(shape.size(), 1), b = normal<float>(shape.size(), 2), c(shape.size());
            const auto expected =
                example::checks() ? reference::product(a.to_vector(), b.to_vector(), side) : std::vector<double>{};

            const auto measure = [&](const char* name, const std::function<void()>& multiply) {
                fill(c, 0);
                const double time = example::milliseconds(multiply);
                fmt::print("{:<22} {:9.3f} ms {:9.1f} GFLOP/s\n", name, time, 2e-6 * std::pow(side, 3) / time);
                if (example::checks()) example::compare(name, c.to_vector(), expected, 1e-5);
            };
            measure("32 x 32 blocks",
                    [&] { textbook_product(reshape(a, shape), reshape(b, shape), reshape(c, shape)); });
            measure("tiles", [&] { example::tiled_product(reshape(a, shape), reshape(b, shape), reshape(c, shape)); });
            measure("matmul", [&] { matmul(reshape(a, shape), reshape(b, shape), c); });
        });
}
