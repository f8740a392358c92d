#include "jit/lang/any_value.hpp"
#include "runtime/array/streams.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {

std::size_t checked_length(std::size_t length) {
    if (length > std::size_t{1} << 62)
        throw LaunchError(fmt::format("kiln: an array of {} elements is longer than the limit of 2^62.", length));
    return length;
}

Destination::Destination(const MemoryRange& elements, const Layout& element) : type(&element) {
    columns.push_back({elements, &element});
}

Destination::Destination(const Layout& element, std::initializer_list<Destination> parts) : type(&element) {
    for (const Destination& part : parts) {
        part.expect_size("tie", parts.begin()->size());
        columns.insert(columns.end(), part.columns.begin(), part.columns.end());
    }
}

Destination::Destination(const MemoryRange& elements, const Layout& element, const Strides& strides)
    : Destination(elements, element) {
    if (strides.is_contiguous()) {
        if (strides.shape.size() != size())
            columns.front().elements =
                detail::slice(elements, static_cast<std::size_t>(strides.offset), strides.shape.size(), element.size);
        return;
    }
    strides.expect_distinct_elements();
    columns.front().view = std::make_shared<Column::Scattered>(Column::Scattered{strides, 0, strides.shape.size()});
}

bool Destination::is_scattered() const {
    return std::ranges::any_of(columns, [](const Column& each) { return each.view != nullptr; });
}

Destination Destination::slice(std::size_t offset, std::size_t count) const {
    Destination part = *this;
    for (Column& column : part.columns) {
        if (!column.view) {
            column.elements = detail::slice(column.elements, offset, count, column.type->size);
            continue;
        }
        const auto& [strides, first, whole] = *column.view;
        const std::size_t checked = detail::slice({nullptr, first, whole}, offset, count, 1).bits;
        column.view = std::make_shared<Column::Scattered>(Column::Scattered{strides, checked, count});
    }
    return part;
}

Destination Destination::scratch() const {
    Destination other = *this;
    for (Column& column : other.columns) column = {allocate_scratch(device(), size(), column.type->size), column.type};
    return other;
}

void Destination::expect_size(const char* kind, std::size_t expected) const {
    if (size() != expected) throw_size_mismatch(kind, size(), expected);
}

void Cursor::read(const MemoryRange& elements, const Layout& type, std::span<Operand> out) const {
    if (streams_ != nullptr) {
        read_stream(*streams_, slice(elements, distance_, streams_->size, type.size), type, out);
    } else if (is_spread(elements)) {
        record::leaves_at({spread_element(elements, Access::operand(index_), {}, &type, reach_), Type::global_pointer},
                          type, out);
    } else if (along_line_of_ != nullptr) {
        read_stream(*along_line_of_, slice(elements, 0, along_line_of_->fused->lines.length, type.size), type, out);
    } else {
        const AnyPointer array({record::capture(elements, {}), Type::global_pointer}, type);
        std::ranges::copy(array[index_].leaves(), out.begin());
    }
    record::copy_leaves(type, out);
}

Cursor Cursor::near(const Index& index, const Shape& shape, const PerAxis& distances, bool wraps) const {
    Cursor other(index);
    if (shape.size() == 0) return other;
    Reach step{.size = shape.size()};
    std::size_t apart = shape.size();
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
        const auto longest = static_cast<std::int64_t>(shape[axis]) - 1;
        const auto distance =
            static_cast<std::size_t>(std::abs(std::clamp(distances.distances[axis], -longest, longest)));
        const bool is_first = std::exchange(apart, apart / shape[axis]) == shape.size();
        if (is_first) step = {shape.size(), apart, distance};
        else step.beside += (wraps && distance != 0 ? shape[axis] - 1 : distance) * apart;
    }
    if (streams_ != nullptr && distance_ == start_of_part_) other.reach_ = step;
    else if (reach_.size == step.size && reach_.row == step.row)
        other.reach_ = {step.size, step.row, reach_.rows + step.rows, reach_.beside + step.beside};
    return other;
}

void Cursor::read_stream(Streams& streams, const MemoryRange& elements, const Layout& type, std::span<Operand> out) {
    auto& all = streams.read;
    auto stream = std::ranges::find_if(all, [&](const Column& s) { return s.elements == elements && s.type == &type; });
    if (stream == all.end()) {
        stream = all.insert(stream, {{elements, &type}, std::vector<Operand>(out.size())});
        record::function_parameters(type, stream->registers);
    }
    std::ranges::copy(stream->registers, out.begin());
}

const Strips* Cursor::ask_for(const Strips& wanted) const {
    if (streams_ == nullptr || !streams_->offers_strips || distance_ != 0 ||
        wanted.lines.count() * wanted.lines.length != streams_->size)
        return nullptr;
    std::optional<Strips>& strips = streams_->strips;
    if (!strips) {
        strips = {.lines = wanted.lines, .streams_before = streams_->read.size()};
        record::function_parameters(layout_of<std::array<std::int64_t, 2>>, strips->place);
    }
    if (strips->lines != wanted.lines) return nullptr;
    strips->rows = std::max(strips->rows, wanted.rows);
    strips->columns = std::max(strips->columns, wanted.columns);
    return &*strips;
}

void Cursor::store(const Destination& out, std::span<const Operand> leaves) const {
    if (streams_ == nullptr || stores_ == Stores::refused || out.size() != streams_->whole_size)
        record::refuse("store() needs each of its elements to be read once and in its own place, which a gather, a "
                       "view, a broadcast or a search does not do. Assign the array first.");
    if (out.is_scattered()) record::refuse("store() needs an output without gaps. Assign to the view instead.");
    if (stores_ == Stores::skipped) return;
    for (const Column& column : out.slice(distance_, streams_->size).columns) {
        const auto own = leaves.first(column.type->leaves.size());
        leaves = leaves.subspan(own.size());
        streams_->stored.push_back({column, {own.begin(), own.end()}});
        record::copy_leaves(*column.type, streams_->stored.back().registers);
    }
}

void Cursor::yield(std::span<const Operand> leaves) const {
    if (streams_->stored.empty()) {
        record::yield(leaves);
        return;
    }
    std::vector<Operand> results(leaves.begin(), leaves.end());
    for (const Streams::Stream& stream : streams_->stored)
        results.insert(results.end(), stream.registers.begin(), stream.registers.end());
    record::yield(results);
}

}  // namespace kiln::detail
