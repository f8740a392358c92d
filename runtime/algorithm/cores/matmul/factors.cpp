#include "runtime/algorithm/cores/matmul/factors.hpp"

#include "jit/tree/boxes.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"

#include <kiln/runtime/kernel.hpp>

namespace kiln::detail {
namespace {

constexpr std::size_t pack_bytes = 16;

std::int64_t as_signed(std::size_t number) { return static_cast<std::int64_t>(number); }

Factors::Factor as_lines(const Product::Factor& factor, bool is_first) {
    const Strides& strides = factor.strides;
    const std::size_t rank = strides.shape.rank();
    if (rank == 1) return {factor.elements.borrowed(), 1, strides.offset, 0, strides.steps[0]};
    const std::size_t line_axis = is_first ? rank - 2 : rank - 1, depth_axis = is_first ? rank - 1 : rank - 2;
    return {factor.elements.borrowed(), strides.shape[line_axis], strides.offset, strides.steps[line_axis],
            strides.steps[depth_axis]};
}

/// Axes count from the batch's last.
std::int64_t batch_step(const Strides& strides, std::size_t axis) {
    const std::size_t rank = strides.shape.rank();
    return axis + 2 < rank && strides.shape[rank - 3 - axis] != 1 ? strides.steps[rank - 3 - axis] : 0;
}

std::size_t batch_length(const Strides& strides, std::size_t axis) {
    return axis + 2 < strides.shape.rank() ? strides.shape[strides.shape.rank() - 3 - axis] : 1;
}

}  // namespace

// Of two equal steps one belongs to an axis of length 1. Such a matrix is taken as its neighbours in size are.
bool Factors::Factor::runs_along_depth() const {
    if (line_step == 0 || depth_step == 0) return depth_step != 0;
    return std::abs(depth_step) != std::abs(line_step) ? std::abs(depth_step) < std::abs(line_step) : is_depth_last;
}

bool Factors::Factor::is_dense() const { return (runs_along_depth() ? depth_step : line_step) == 1; }

Factors::Factors(const Product& product)
    : type(product.type), a(as_lines(product.a, true)), b(as_lines(product.b, false)),
      depth(product.a.strides.shape[product.a.strides.shape.rank() - 1]), rows(a.lines), columns(b.lines),
      has_batch_axes(std::max(product.a.strides.shape.rank(), product.b.strides.shape.rank()) > 2) {
    a.is_depth_last = true;
    if (has_batch_axes) join_batch_axes(product);
    if (b.lines == 1 && a.lines != 1) std::swap(a, b);
    for (Factor* factor : {&a, &b})
        if (factor->lines == 1) factor->line_step = 0;
}

void Factors::join_batch_axes(const Product& product) {
    std::size_t count = 0;
    for (std::size_t axis = 0; axis < batch_axes; ++axis) {
        const std::size_t length =
            std::max(batch_length(product.a.strides, axis), batch_length(product.b.strides, axis));
        const std::int64_t a_step = batch_step(product.a.strides, axis), b_step = batch_step(product.b.strides, axis);
        if (length == 1) continue;
        // Matrices that follow each other and meet one second factor are one tall matrix.
        if (count == 0 && b_step == 0 && (a.lines == 1 || a_step == as_signed(a.lines) * a.line_step)) {
            if (a.lines == 1) a.line_step = a_step;
            a.lines *= length;
            continue;
        }
        batch *= length;
        if (count > 0 && a_step == a.batch_steps[count - 1] * batch_lengths[count - 1] &&
            b_step == b.batch_steps[count - 1] * batch_lengths[count - 1]) {
            batch_lengths[count - 1] *= as_signed(length);
            continue;
        }
        a.batch_steps[count] = a_step;
        b.batch_steps[count] = b_step;
        batch_lengths[count++] = as_signed(length);
    }
}

bool Factors::has_rows_at_multiples_of(std::size_t bytes, const Factor& factor) const {
    std::int64_t steps = factor.runs_along_depth() ? factor.line_step : factor.depth_step;
    for (const std::int64_t step : factor.batch_steps) steps |= step;
    MemoryRange first = factor.elements.borrowed();
    first.bits += static_cast<std::uint64_t>(factor.offset) * size_of(type);
    return static_cast<std::uint64_t>(steps) * size_of(type) % bytes == 0 && is_aligned(first, bytes);
}

ProductSize Factors::size() const {
    const auto described = [&](const Factor& factor) {
        constexpr std::size_t two_sectors = 64;
        const bool is_along = factor.runs_along_depth();
        const std::size_t width = is_along ? depth : factor.lines, height = is_along ? factor.lines : depth;
        const bool takes_packs = factor.is_dense() && (factor.is_padded || width * size_of(type) % pack_bytes == 0) &&
                                 has_rows_at_multiples_of(pack_bytes, factor);
        return ProductSize::Factor{
            is_along, takes_packs, takes_packs && has_rows_at_multiples_of(two_sectors, factor),
            takes_packs && is_aligned(factor.elements, pack_bytes) &&
                can_copy_boxes(width, height, is_along ? factor.line_step : factor.depth_step, factor.elements.bytes)};
    };
    return {
        type,    batch,        a.lines,      depth,
        b.lines, described(a), described(b), batch_lengths[1] == 1 && depth != 0 && type != Type::f64 && b.lines > 1};
}

// Where it turns the factor, 32 neighbours read four rows of eight elements at a time, and write eight rows of four
// packs.
template <class Word>
void Factors::copy_in_packs(Factor& factor, bool turns, Device device, const Product& product) const {
    constexpr std::size_t pack = pack_bytes / sizeof(Word);
    const bool is_along = factor.runs_along_depth() != turns;
    std::int64_t &near_step = is_along ? factor.depth_step : factor.line_step,
                 &far_step = is_along ? factor.line_step : factor.depth_step, &batch_step = factor.batch_steps[0];
    const std::size_t width = is_along ? depth : factor.lines, height = is_along ? factor.lines : depth,
                      pitch = round_up(width, 8 * pack), matrices = batch_step == 0 ? 1 : batch;
    const MemoryRange copied = allocate_scratch(device, matrices * height * pitch, sizeof(Word));
    const auto copy_piece = [&](const Index& x, const Index& y, const Index& z) {
        const Index near = as_view_number(near_step), far = as_view_number(far_step),
                    end = as_view_number(as_signed(width)), all_rows = as_view_number(as_signed(height)),
                    to_pitch = as_view_number(as_signed(pitch));
        const GlobalPointer<Word> from = FusedCall::pointer_to<Word>(factor.elements) +
                                         (as_view_number(factor.offset) + z * as_view_number(batch_step)),
                                  to = FusedCall::pointer_to<Word>(copied);
        const ConstantLiterals constants;
        const Index row = turns ? Index((x >> 5) * 8 + (x & 7)) : y,
                    first = (turns ? Index(y * 8 + ((x >> 3) & 3)) : x) * as_signed(pack);
        if_(row < all_rows, [&] {
            std::array<std::array<Value<Word>, pack>, 2> packs;
            const std::size_t count = turns ? 2 : 1;
            for (std::size_t k = 0; k < count * pack; ++k) {
                const Index column = first + as_signed(k / pack * 4 * pack + k % pack);
                if_(column < end, [&] { packs[k / pack][k % pack] = from[row * far + column * near]; });
            }
            for (std::size_t k = 0; k < count; ++k)
                store_pack(to + ((z * all_rows + row) * to_pitch + first + as_signed(k * 4 * pack)), packs[k]);
        });
    };
    parallel_for(turns ? Range{4 * round_up(height, 8), pitch / (8 * pack), matrices}
                       : Range{divide_up(width, pack), height, matrices},
                 copy_piece, product.plan.options, product.where);
    factor.elements = copied;
    factor.offset = 0;
    factor.is_padded = true;
    near_step = 1;
    far_step = as_signed(pitch);
    if (batch_step != 0) batch_step = as_signed(height * pitch);
}

void Factors::copy_for_tiles(Device device, const Product& product) {
    const ProductSize before = size();
    for (const auto& [factor, described] : {std::pair(&a, before.a), std::pair(&b, before.b)}) {
        if (before.is_ideal(described)) continue;
        if (type == Type::f32) copy_in_packs<std::uint32_t>(*factor, described.runs_along_depth, device, product);
        else copy_in_packs<std::uint16_t>(*factor, false, device, product);
    }
}

std::size_t Factors::blocks_of(const ProductPlan& plan) const {
    return batch * divide_up(a.lines, plan.block_rows) * divide_up(b.lines, plan.block_columns);
}

TracedProduct Factors::traced(const ProductPlan& plan) const {
    const std::size_t traced_batch_axes = !has_batch_axes ? 0 : batch_lengths[1] == 1 ? 1 : batch_axes;
    const auto each_of = [&](const PerBatchAxis& numbers) {
        std::vector<Index> all;
        all.reserve(traced_batch_axes);
        for (std::size_t axis = 0; axis < traced_batch_axes; ++axis) all.push_back(as_argument(numbers[axis]));
        return all;
    };
    const auto traced_factor = [&](const Factor& factor) {
        return TracedFactor{type,
                            FusedCall::pointer_to(factor.elements, layout_of_element(type)),
                            as_argument(factor.offset),
                            as_argument(factor.line_step),
                            as_argument(factor.depth_step),
                            each_of(factor.batch_steps),
                            factor.runs_along_depth(),
                            factor.is_dense()};
    };
    constexpr std::size_t longest_plain_sum = 16384;
    const std::size_t down = divide_up(a.lines, plan.block_rows), across = divide_up(b.lines, plan.block_columns),
                      splits = plan.splits_of(depth), parts = blocks_of(plan) * splits;
    const auto count = [&](std::size_t number) {
        const bool are_few = parts <= std::size_t{1} << 27;
        return PartCount{as_index(number), are_few ? std::optional(Divisor::of(number)) : std::nullopt};
    };
    std::vector<PartCount> inner_lengths;
    for (std::size_t axis = 0; axis + 1 < traced_batch_axes; ++axis)
        inner_lengths.push_back(count(static_cast<std::size_t>(batch_lengths[axis])));
    return {.a = traced_factor(a),
            .b = traced_factor(b),
            .batch_lengths = std::move(inner_lengths),
            .rows = as_index(a.lines),
            .columns = as_index(b.lines),
            .depth = as_index(depth),
            .block_rows = as_index(plan.block_rows),
            .block_columns = as_index(plan.block_columns),
            .split_depth = as_index(plan.split_depth),
            .part_count = as_index(parts),
            .blocks = count(down * across),
            .in_a_band = count(TracedProduct::band_height * across),
            .last_band_height = count((down - 1) % TracedProduct::band_height + 1),
            .splits = count(splits),
            .last_band = as_index((down - 1) / TracedProduct::band_height),
            .is_long = type != Type::f64 && depth > longest_plain_sum};
}

}  // namespace kiln::detail
