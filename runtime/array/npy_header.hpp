#pragma once

#include <kiln/array/shape.hpp>

#include <iosfwd>

namespace kiln::detail {

/// What stands before the elements in one of NumPy's files.
struct NpyHeader {
    /// Leaves the stream at the first element. Throws an `Error` with the cause.
    static NpyHeader read(std::istream& file);

    std::string encoded() const;

    Type type = Type::none;
    Shape shape;
    bool is_big_endian = false, is_fortran_order = false;
};

/// "float32"
std::string numpy_name_of(Type type);

}  // namespace kiln::detail
