// A product so shallow that its time goes into writing the result. Its factors are read through the cache.
#include "runtime/algorithm/cores/matmul/kernels.hpp"

#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

template <class T>
void multiply_shallow(const TracedProduct& product, const ProductOutput& output) {
    const ProductPart part = product.part(group_id());
    const auto width = cast<unsigned>(product.block_columns), own = cast<unsigned>(local_id());
    const Index down = own / width, apart = GpuShallow::group_size / width, column = part.left + (own - down * width),
                top = part.top + down;
    if_((down >= apart) | (column >= product.columns) | (top >= product.rows), [] { return_(); });
    const auto number = [](const TracedFactor& factor, const Index& index) {
        return factor.number<T>(factor.elements.load(index));
    };
    std::vector<Index> rows, starts;
    for (std::int64_t k = 0; k < GpuShallow::rows_of_a_work_item; ++k) {
        rows.push_back(top + k * apart);
        starts.push_back(part.a_start + min(rows.back(), product.rows - 1) * product.a.line_step);
    }
    Numbers<T> totals(rows.size());
    for (const Index k : range(product.depth)) {
        const Value<T> right =
            number(product.b, part.b_start + column * product.b.line_step + k * product.b.depth_step);
        for (std::size_t j = 0; j < rows.size(); ++j)
            totals[j] += number(product.a, starts[j] + k * product.a.depth_step) * right;
    }
    for (std::size_t j = 0; j < rows.size(); ++j)
        if_(rows[j] < product.rows, [&] {
            const Index row = part.batch * product.rows + rows[j];
            output.write_finished(row, column, as_any(totals[j]));
        });
}

}  // namespace

void ShallowKernel::operator()() const {
    if (product.a.type == Type::f64) multiply_shallow<double>(product, output);
    else multiply_shallow<float>(product, output);
}

}  // namespace kiln::detail
