#pragma once

#include <kiln/array/npy.hpp>

#include <iosfwd>

namespace kiln::detail {

/// What stands before the elements in one of NumPy's files.
struct NpyHeader {
    /// Leaves the stream at the first element. Throws an `Error` with the cause.
    static NpyHeader read(std::istream& file);

    std::string encoded() const;

    NpyType type;
    Shape shape;
    bool is_big_endian = false, is_fortran_order = false;
};

/// "float32"
std::string numpy_name_of(NpyType type);

}  // namespace kiln::detail
