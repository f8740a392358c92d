#include "runtime/algorithm/cores/matmul_kernels.hpp"

#include <kiln/lang/control.hpp>
#include <kiln/lang/group.hpp>
#include <kiln/lang/math.hpp>

namespace kiln::detail {
namespace {

template <class T>
using Numbers = std::vector<Value<T>>;

template <class T>
void add_outer_product(Numbers<T>& totals, const Numbers<T>& column, const Numbers<T>& row) {
    auto total = totals.begin();
    for (const Value<T>& a : column)
        for (const Value<T>& b : row) *total++ += a * b;
}

/// Moves into `high` as much of `low` as that can hold.
template <class T>
void carry(Value<T>& high, Value<T>& low) {
    const Value<T> before = high, after = before + low;
    low = select(isfinite(after), low - (after - before), 0);
    high = after;
}

// On a GPU, each of 8 x 16 work-items has four packs of rows by two packs of columns, spread evenly over the block.
// That makes 21 multiplications for each load from shared memory.
constexpr int gpu_group = 128, row_packs = 4, column_packs = 2, gpu_depth = 8, gpu_terms_between_carries = 256;
template <class T>
constexpr int pack = 16 / sizeof(T);
template <class T>
constexpr int side = 32 * pack<T>;

/// `count` packs, `distance` elements apart.
template <class Place>
auto load_packs(const Place& first, int count, int distance) {
    using T = Plain<decltype(*first)>;
    Numbers<T> numbers;
    for (int k = 0; k < count; ++k)
        std::ranges::copy(load_pack<pack<T>>(first + k * distance), std::back_inserter(numbers));
    return numbers;
}

// On a CPU, the totals take three quarters of the registers: 24 of AVX-512's 32, or 12 of 16.
constexpr int strip_rows = 6, cpu_terms_between_carries = 8192;
template <class T>
int vectors_in_strip(unsigned lanes) {
    const int floats = lanes == 1 ? 8 : lanes == 16 ? 4 : 2;
    return floats * 4 / static_cast<int>(sizeof(T));
}

}  // namespace

template <std::floating_point T>
ProductTiles GpuProduct<T>::tiles() {
    return {gpu_group, side<T>, side<T>, gpu_depth, side<T>, side<T>, gpu_depth};
}

template <std::floating_point T>
void GpuProduct<T>::multiply(const Block<T>& block) {
    // The first factor's tile is stored transposed. Its padding keeps those stores in different banks.
    constexpr int a_pitch = side<T> + pack<T>, a_size = gpu_depth * a_pitch, b_size = gpu_depth * side<T>;
    const auto a_tiles = shared<T>(2 * a_size), b_tiles = shared<T>(2 * b_size);
    const auto id = cast<unsigned>(local_id());
    // A warp covers 4 x 8 work-items, whose loads from shared memory each fit one transaction.
    const auto x = (id % 8 + id / 32 % 2 * 8) * pack<T>, y = (id / 8 % 4 + id / 64 * 4) * pack<T>;

    // The group moves a tile in sweeps of one pack for each work-item.
    constexpr int sweep = gpu_group * pack<T>, sweeps = b_size / sweep;
    const auto own = id * pack<T>, own_transposed = own % gpu_depth * a_pitch + own / gpu_depth;
    auto a = block.a.elements + (block.top * gpu_depth + own);
    auto b = block.b.elements + (block.left * block.b.padded_rows + own);
    Numbers<T> next_a = load_packs(a, sweeps, sweep), next_b = load_packs(b, sweeps, sweep);
    Value<unsigned> tile = 0;
    Numbers<T> totals(row_packs * pack<T> * column_packs * pack<T>);
    PrivatePointer<T> carried;
    if (block.is_long) {
        // An offset that is 0 only at run time keeps these out of the registers.
        carried = private_array<T>(totals.size()) + (block.depth >> 63);
        for (std::size_t k = 0; k < totals.size(); ++k) carried[k] = 0;
    }
    for (const Index done : range(gpu_depth, block.b.padded_rows + 1, gpu_depth)) {
        const auto to_a = a_tiles + (tile * a_size + own_transposed), to_b = b_tiles + (tile * b_size + own);
        for (int s = 0; s < sweeps; ++s) {
            std::array<Value<T>, pack<T>> b_pack;
            std::copy_n(next_b.begin() + s * pack<T>, pack<T>, b_pack.begin());
            store_pack(to_b + s * sweep, b_pack);
            for (int k = 0; k < pack<T>; ++k)
                to_a[k * a_pitch + s * sweep / gpu_depth] = next_a.begin()[s * pack<T> + k];
        }
        // The next tiles arrive while these are multiplied. Behind the barrier, the assembler would put their loads
        // off.
        if_(done < block.b.padded_rows, [&] {
            a += block.a.padded_rows * gpu_depth;
            b += b_size;
            std::ranges::copy(load_packs(a, sweeps, sweep), next_a.begin());
            std::ranges::copy(load_packs(b, sweeps, sweep), next_b.begin());
        });
        barrier();
        const auto column = a_tiles + (tile * a_size + y), row = b_tiles + (tile * b_size + x);
        for (int k = 0; k < gpu_depth; ++k)
            add_outer_product(totals, load_packs(column + k * a_pitch, row_packs, side<T> / row_packs),
                              load_packs(row + k * side<T>, column_packs, side<T> / column_packs));
        tile ^= 1;
        if (block.is_long)
            if_((done & (gpu_terms_between_carries - 1)) == 0, [&] {
                for (std::size_t k = 0; k < totals.size(); ++k) carry<T>(carried[k], totals[k]);
            });
    }
    for (std::size_t k = 0; block.is_long && k < totals.size(); ++k) totals[k] += carried[k];

    const auto offset = [](int k, int packs) { return k / pack<T> * (side<T> / packs) + k % pack<T>; };
    const Index top = block.top + y, left = block.left + x;
    auto total = totals.begin();
    for (int row = 0; row < row_packs * pack<T>; ++row)
        for (int column = 0; column < column_packs * pack<T>; ++column)
            block.write(*total++, top + offset(row, row_packs), left + offset(column, column_packs));
}

template <std::floating_point T>
ProductTiles CpuProduct<T>::tiles(unsigned lanes) {
    const int strip_columns = vectors_in_strip<T>(lanes) * static_cast<int>(lanes);
    // These were tied with half and twice as much. An OpenCL device may have no more than 32 KB of shared memory.
    const int strips = lanes == 1 ? 8 : 16, columns = lanes == 1 ? 64 : 128, depth = 128;
    return {lanes, strips * strip_rows, columns, depth, strip_columns, strip_rows, 1};
}

template <std::floating_point T>
void CpuProduct<T>::multiply(const Block<T>& block, unsigned lanes) {
    const ProductTiles size = tiles(lanes);
    const int width = static_cast<int>(lanes), vectors = size.b_panel / width;
    const int area = size.rows * size.columns;
    const auto sums = shared<T>(static_cast<std::size_t>(block.is_long ? 2 * area : area)) + local_id();
    const Index rows = min(block.a.padded_rows - block.top, size.rows),
                columns = min(block.columns - block.left, size.columns);

    const auto add_strip = [&](const Index& first, const Index& y, const Index& x) {
        const auto a = block.a.elements + (first * block.a.padded_rows + (block.top + y) * size.a_panel);
        const auto b = block.b.elements + ((block.left + x) * block.b.padded_rows + first * size.b_panel + local_id());
        Numbers<T> totals(static_cast<std::size_t>(strip_rows * vectors));
        for (const Index k : range(min(block.depth - first, size.a_panel))) {
            Numbers<T> column, row;
            for (int v = 0; v < vectors; ++v) row.push_back(b[k * size.b_panel + v * width]);
            for (int r = 0; r < strip_rows; ++r) column.push_back(a[k + r * size.a_panel]);
            add_outer_product(totals, column, row);
        }
        const auto for_each_sum = [&](const auto& update) {
            auto total = totals.begin();
            for (int r = 0; r < strip_rows; ++r)
                for (int v = 0; v < vectors; ++v) update(sums[(y + r) * size.columns + x + v * width], *total++);
        };
        if_(first == 0, [&] { for_each_sum([](auto& sum, const auto& total) { sum = total; }); }).else_([&] {
            for_each_sum([](auto& sum, const auto& total) { sum += total; });
        });
    };
    const auto for_each_place = [&](const auto& visit) {
        for (const Index y : range(rows))
            for (const Index x : range(0, columns, width)) visit(y * size.columns + x, y, x);
    };
    if (block.is_long) for_each_place([&](const Index& place, const auto&...) { sums[area + place] = 0; });
    for (const Index first : range(0, block.depth, size.a_panel)) {
        for (const Index x : range(0, columns, size.b_panel))
            for (const Index y : range(0, rows, strip_rows)) add_strip(first, y, x);
        if (block.is_long)
            if_((first & (cpu_terms_between_carries - 1)) == 0, [&] {
                for_each_place([&](const Index& place, const auto&...) { carry<T>(sums[area + place], sums[place]); });
            });
    }
    for_each_place([&](const Index& place, const Index& y, const Index& x) {
        Value<T> total = sums[place];
        if (block.is_long) total += sums[area + place];
        block.write(total, block.top + y, block.left + x + local_id());
    });
}

template struct GpuProduct<float>;
template struct GpuProduct<double>;
template struct CpuProduct<float>;
template struct CpuProduct<double>;

}  // namespace kiln::detail
