#include "runtime/array/line_totals.hpp"

#include <algorithm>

namespace kiln::detail {

[[gnu::tls_model("initial-exec")]] constinit thread_local ComputedTotals* ComputedTotals::outermost = nullptr;

const MemoryRange* ComputedTotals::find(const LineTotals& totals) {
    if (outermost == nullptr) return nullptr;
    for (const auto& [known, elements] : outermost->known_)
        if (known->repeats(totals)) return &elements;
    return nullptr;
}

std::optional<std::size_t> Cursor::fused_axis_in(const Shape& shape) const {
    if (streams_ == nullptr || distance_ != 0 || streams_->fused == nullptr ||
        streams_->fused->has_one_element_for_each_line)
        return {};
    for (std::size_t axis = 0; axis < shape.rank(); ++axis)
        if (Lines::of(shape, axis) == streams_->fused->lines) return axis;
    return {};
}

Cursor Cursor::broadcast(const Index& index, const Strides& strides) const {
    Cursor other(index);
    const std::optional<std::size_t> axis = fused_axis_in(strides.shape);
    if (axis && strides.steps[*axis] == 0 && strides.source_size == streams_->fused->lines.count())
        other.line_of_ = streams_;
    if (axis && strides.steps[*axis] == 1 && strides.source_size == streams_->fused->lines.length)
        other.along_line_of_ = streams_;
    return other;
}

void Cursor::read(const LineTotals& totals, std::span<Operand> out) const {
    if (const MemoryRange* elements = ComputedTotals::find(totals)) return read(*elements, totals.type, out);
    const bool is_own_line = streams_ != nullptr && distance_ == 0 && streams_->fused != nullptr &&
                             streams_->fused->has_one_element_for_each_line;
    const Streams* const streams = is_own_line ? streams_ : line_of_;
    if (streams == nullptr || streams->fused->lines != totals.lines) {
        if (ComputedTotals::can_be_asked_for()) throw NeedsTotals(totals);
        record::refuse("this KeepAxis reduction cannot be read in a kernel of your own. Compute it "
                       "first, with eval_shaped or an Axis.",
                       totals.where);
    }
    auto& all = streams->fused->totals;
    auto known = std::ranges::find_if(all, [&](const auto& each) { return each.totals->repeats(totals); });
    if (known == all.end()) {
        known = all.insert(known, {totals.shared_from_this(), std::vector<Operand>(out.size()), streams->read.size()});
        record::function_parameters(totals.type, known->registers);
    }
    std::ranges::copy(known->registers, out.begin());
    record::copy_leaves(totals.type, out);
}

}  // namespace kiln::detail
