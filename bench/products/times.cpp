// For each line "TYPE BATCH ROWS DEPTH COLUMNS A_IS_TRANSPOSED B_IS_TRANSPOSED BY_TILES" it prints the seconds of
// kiln's product and of the peer's. sweep.py draws the lines.
#include "bench/turns.hpp"
#include "examples/tiled_product.hpp"
#include "peer.hpp"

#include <kiln/cuda.hpp>
#include <kiln/kiln.hpp>

#include <fmt/core.h>

#include <iostream>
#include <map>
#include <sstream>

namespace {

using namespace kiln;
using bench::Multiplication;

template <class T>
void race(const Multiplication& what) {
    const Device device = find_device(bench::peers_route());
    // Random bits matter: a GPU that multiplies zeros draws less power, and runs faster.
    const auto factor = [&](std::size_t rows, std::size_t columns, std::uint64_t seed) {
        return Buffer<T>(cast<T>(uniform<float>(what.batch * rows * columns, seed) * 2 - 1), device);
    };
    Buffer<T> a = factor(what.rows, what.depth, 1), b = factor(what.depth, what.columns, 2);
    Buffer<T> own(what.batch * what.rows * what.columns, device), theirs(own.size(), device);
    const auto shaped = [&](Buffer<T>& elements, std::size_t rows, std::size_t columns,
                            bool is_transposed) -> ShapedSpan<T> {
        if (is_transposed) std::swap(rows, columns);
        if (what.batch == 1)
            return transposed(reshape(elements, {rows, columns}), {is_transposed ? 1U : 0U, is_transposed ? 0U : 1U});
        return transposed(reshape(elements, {what.batch, rows, columns}),
                          {0, is_transposed ? 2U : 1U, is_transposed ? 1U : 2U});
    };
    const ShapedSpan<T> left = shaped(a, what.rows, what.depth, what.is_a_transposed),
                        right = shaped(b, what.depth, what.columns, what.is_b_transposed);
    const auto address = [&](Buffer<T>& elements) {
        return device.is_gpu() ? cu::native(elements) : map_to_host(elements).data();
    };
    const auto peer = bench::peers_call(what, address(a), address(b), address(theirs),
                                        device.is_gpu() ? cu::native(device.queue()) : nullptr);
    const ShapedSpan<T> matrix = reshape(own, {-1, what.columns});
    const auto multiply = [&] {
        if (what.is_by_tiles) example::tiled_product(left, right, matrix);
        else matmul(left, right, own);
    };
    const auto [seconds, peers_seconds] = bench::median_seconds({multiply, peer}, device);
    const double error =
        max(abs(cast<double>(own) - cast<double>(theirs))) / std::sqrt(static_cast<double>(what.depth));
    if (!(error < (sizeof(T) == 2 ? 3e-2 : 1e-4)))
        throw std::runtime_error(fmt::format("The two products differ by {}.", error));
    fmt::print("{} {}\n", seconds, peers_seconds);
    std::fflush(stdout);
}

}  // namespace

int main() try {
    const std::map<std::string, void (*)(const Multiplication&)> races{
        {"float", race<float>}, {"double", race<double>}, {"half", race<half>}, {"bfloat16", race<bfloat16>}};
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream words(line);
        Multiplication what;
        words >> what.type >> what.batch >> what.rows >> what.depth >> what.columns >> what.is_a_transposed >>
            what.is_b_transposed >> what.is_by_tiles;
        races.at(what.type)(what);
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
