#include "runtime/algorithm/cores/stored_call.hpp"

namespace kiln::detail {

void StoredCall::operator()(const Cursor& cursor) const {
    std::vector<Operand> leaves(type.leaves.size());
    std::span<Operand> rest = leaves;
    for (const Column& column : elements_.columns) {
        cursor.read(column.elements, *column.type, rest.first(column.type->leaves.size()));
        rest = rest.subspan(column.type->leaves.size());
    }
    cursor.yield(leaves);
}

void copy_elements(const Destination& to, const Destination& from) {
    for (std::size_t k = 0; k < to.columns.size(); ++k)
        copy(to.columns[k].elements, from.columns[k].elements, to.columns[k].type->size);
}

}  // namespace kiln::detail
