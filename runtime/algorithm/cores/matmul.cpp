// The factors are first packed, so each of their elements is computed once, and the inner loop meets no edge.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/cores/matmul_kernels.hpp"

#include <kiln/runtime/kernel.hpp>

namespace kiln::detail {
namespace {

struct Padding {
    Padding(const Shape& shape, int row_step, int panel_width)
        : rows(round_up(shape[0], static_cast<std::size_t>(row_step))),
          columns(round_up(shape[1], static_cast<std::size_t>(panel_width))), panel(panel_width) {}

    std::size_t size() const { return Shape(rows, columns).size(); }

    std::size_t rows, columns;
    int panel;
};

template <class T>
MemoryRange packed(const typename Product<T>::Factor& factor, const Padding& padding, const Product<T>& product) {
    const Span<T> panels = scratch<T>(padding.size(), product.out.device());
    const auto pack = [&](const Index& x, const Index& y) {
        const Index columns = as_index(factor.shape[1]);
        Value<T> element;
        if_((y < as_index(factor.shape[0])) & (x < columns), [&] { element = factor.element(y * columns + x); });
        const ConstantLiterals constants;
        const Index in_panel = x & (padding.panel - 1);
        const Index slot = (x - in_panel) * as_index(padding.rows) + y * padding.panel + in_panel;
        panels[compute<std::int64_t>(Op::likely_consecutive, {}, slot)] = element;
    };
    parallel_for(Range{padding.columns, padding.rows}, pack, product.plan.options, product.where);
    return Storage::of(panels);
}

template <class T>
struct ProductKernel {
    void operator()() const {
        const auto write = [&](const Value<T>& total, const Index& row, const Index& column) {
            if_((row < rows) & (column < columns), [&] {
                out.store(row * columns + column,
                          AnyValue::result_of(traced.helper, operands_of(total, row, column), out.type()));
            });
        };
        const Block<T> block{.a = a,
                             .b = b,
                             .top = group_id() / blocks_across * tiles.rows,
                             .left = group_id() % blocks_across * tiles.columns,
                             .rows = rows,
                             .columns = columns,
                             .depth = depth,
                             .is_long = is_long,
                             .write = write};
        if (method == Policy::Matmul::tiles_in_shared_memory) GpuProduct<T>::multiply(block);
        else CpuProduct<T>::multiply(block, tiles.group_size);
    }

    const TracedCall& traced;
    Policy::Matmul method;
    ProductTiles tiles;
    bool is_long;
    Panels<T> a, b;
    Index rows, columns, depth, blocks_across;
    Columns out;
};

template <class T>
void multiply_in_blocks(const Product<T>& product, const ProductTiles& tiles, Policy::Matmul method,
                        const Padding& a_padding, const Padding& b_padding) {
    const MemoryRange a = packed(product.a, a_padding, product), b = packed(product.b, b_padding, product);
    const auto define_finish = [&] {
        return record::define([&] {
            const auto finish = [&](const auto&... arguments) { record::yield(product.finish(arguments...)); };
            call_with<Value<T>, Index, Index>(finish, function_parameters<T, std::int64_t, std::int64_t>().data());
        });
    };
    const auto no_elements = call_on<bool, T>(repeat(false, 0), product.plan, product.where);
    FusedCall fused("matmul", no_elements, {Writes::anywhere, {&product.out}, nullptr, define_finish});
    constexpr std::size_t longest_plain_sum = 16384;
    const std::size_t across = divide_up(product.b.shape[1], static_cast<std::size_t>(tiles.columns));
    fused.launch(across * divide_up(product.a.shape[0], static_cast<std::size_t>(tiles.rows)), tiles.group_size,
                 ProductKernel<T>{.traced = fused.traced(),
                                  .method = method,
                                  .tiles = tiles,
                                  .is_long = std::same_as<T, float> && product.a.shape[1] > longest_plain_sum,
                                  .a = {FusedCall::pointer_to<T>(a), as_index(a_padding.rows)},
                                  .b = {FusedCall::pointer_to<T>(b), as_index(b_padding.rows)},
                                  .rows = as_index(product.a.shape[0]),
                                  .columns = as_index(product.b.shape[1]),
                                  .depth = as_index(product.a.shape[1]),
                                  .blocks_across = as_index(across),
                                  .out = FusedCall::columns_of(product.out)});
}

template <class T>
void multiply_by_reduction(const Product<T>& product) {
    const std::size_t rows = product.a.shape[0], depth = product.a.shape[1], columns = product.b.shape[1];
    const auto elements = [](const typename Product<T>::Factor& factor, const Shape& shape) {
        return kiln::reshape(kiln::map(factor.element, iota<std::int64_t>(shape.size())), shape);
    };
    const auto b = elements(product.b, product.b.shape);
    const Span<T> totals = scratch<T>(product.out.size(), product.out.device());
    const Plan plan{.options = product.plan.options, .queue = product.plan.queue};
    // Either way, neighbouring lanes read neighbouring elements of the larger factor.
    if (columns < rows || columns == 1)
        reduce_into(totals, elements(product.a, {rows, 1, depth}) * transposed(b), Axis{2}, T{}, plan, product.where);
    else reduce_into(totals, elements(product.a, {rows, depth, 1}) * b, Axis{1}, T{}, plan, product.where);

    const auto finish = [&](const Cursor& cursor) {
        const auto place = cursor.coordinates({rows, columns});
        const auto along = [&](std::size_t axis) { return Access::adopt<Index>(record::copy(place[axis], Type::i64)); };
        cursor.yield(product.finish(as_expression(totals).at(cursor), along(0), along(1)));
    };
    run_map({type_signature<Product<T>>(), totals.size(), *product.out.type, finish, plan, product.where},
            &product.out);
}

}  // namespace

template <std::floating_point T>
void core::matmul(const Product<T>& product) {
    const QueueScope queue(product.plan.queue);
    const Capabilities& device = backend_of(product.out.device()).capabilities_for_algorithms();
    const Policy::Matmul method = policy_for(product.out.device()).matmul;
    const ProductTiles tiles = method == Policy::Matmul::tiles_in_shared_memory
                                   ? GpuProduct<T>::tiles()
                                   : CpuProduct<T>::tiles(device.subgroup_size);
    const Shape &a = product.a.shape, &b = product.b.shape;
    const Padding a_padding(a, tiles.a_row_step, tiles.a_panel), b_padding(b, tiles.b_row_step, tiles.b_panel);

    // A thin product would spend its time and its memory on padding.
    constexpr std::size_t thinnest_side = 4, most_scratch_per_element = 4;
    const bool is_thin =
        std::min(a[0], b[1]) < thinnest_side || a[1] == 0 ||
        (a_padding.size() + b_padding.size()) / most_scratch_per_element > a.size() + b.size() + product.out.size();
    if (is_thin || tiles.group_size > device.max_group_size) multiply_by_reduction(product);
    else multiply_in_blocks(product, tiles, method, a_padding, b_padding);
}

template void core::matmul(const Product<float>&);
template void core::matmul(const Product<double>&);

}  // namespace kiln::detail
