#include "runtime/algorithm/group/columns.hpp"

#include <algorithm>

namespace kiln::detail {

Columns Columns::shared(std::size_t count, const Layout& type) {
    std::vector<AnyPointer> columns;
    for (const Leaf& leaf : type.leaves) columns.push_back(AnyPointer::shared(count, layout_of_number(leaf.type)));
    return {type, std::move(columns)};
}

std::size_t Columns::shared_size(const Layout& type) {
    std::size_t bytes = 0;
    for (const Leaf& leaf : type.leaves) bytes += size_of(leaf.type);
    return bytes;
}

AnyValue Columns::load(const Index& index) const {
    std::vector<Operand> leaves;
    for (const AnyPointer& column : columns_)
        std::ranges::copy(column.load(index).leaves(), std::back_inserter(leaves));
    return {*type_, std::move(leaves)};
}

void Columns::store_pack(const Index& index, std::span<const AnyValue> pack, bool is_streaming) const {
    std::size_t first_leaf = 0;
    for (const AnyPointer& column : columns_) {
        Items parts;
        for (const AnyValue& item : pack) parts.push_back(item.part(first_leaf, column.element_type()));
        column.store_pack(index, parts, is_streaming);
        first_leaf += column.element_type().leaves.size();
    }
}

Reader Columns::reader() const {
    return [*this](std::span<const Index> firsts, unsigned /*count*/) {
        Items items;
        for (const Index& first : firsts) items.push_back(load(first));
        return items;
    };
}

AnyValue Writer::converted(const AnyValue& item) const {
    return conversion ? AnyValue::result_of(*conversion, item.leaves(), array.type()) : AnyValue(item);
}

void Writer::write_tile(const Team& team, std::span<const Index> firsts, std::span<const AnyValue> items) const {
    const std::size_t pack = team.tiling.pack;
    for (std::size_t row = 0; row < firsts.size(); ++row) {
        Items results;
        for (const AnyValue& item : items.subspan(row * pack, pack)) results.push_back(converted(item));
        array.store_pack(firsts[row], results, is_streaming);
    }
}

void Writer::write_row(const Index& first, const Lanes& lanes, const AnyValue& item) const {
    if_(lanes.id < lanes.count, [&] { write(first + lanes.id, item); });
}

}  // namespace kiln::detail
