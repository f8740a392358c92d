#pragma once

#include "runtime/algorithm/group/team.hpp"

namespace kiln::detail {

/// An array whose elements may be spread over several: each column has some of their leaves.
class Columns {
public:
    Columns(const Layout& type, std::vector<AnyPointer> columns) : type_(&type), columns_(std::move(columns)) {}
    Columns(const AnyPointer& only) : Columns(only.element_type(), {only}) {}

    /// In shared memory, with a column for each leaf, so that neighbouring lanes reach neighbouring addresses.
    static Columns shared(std::size_t count, const Layout& type);
    /// The bytes that an element takes there.
    static std::size_t shared_size(const Layout& type);

    const Layout& type() const { return *type_; }
    std::span<const AnyPointer> columns() const { return columns_; }
    AnyValue load(const Index& index) const;
    void store(const Index& index, const AnyValue& item) const { store_pack(index, {&item, 1}, false); }
    void store_pack(const Index& index, std::span<const AnyValue> pack, bool is_streaming) const;
    /// For one element at a time.
    Reader reader() const;

private:
    const Layout* type_;
    std::vector<AnyPointer> columns_;
};

/// Stores a tile's or a row's results.
struct Writer {
    void write_tile(const Team& team, std::span<const Index> firsts, std::span<const AnyValue> items) const;
    void write_row(const Index& first, const Lanes& lanes, const AnyValue& item) const;
    void write(const Index& index, const AnyValue& item) const { array.store(index, converted(item)); }

    AnyValue converted(const AnyValue& item) const;

    Columns array;
    bool is_streaming = false;
    std::optional<Routine> conversion;
};

}  // namespace kiln::detail
