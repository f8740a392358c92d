// NumPy's files.
#pragma once

#include <kiln/array/shaped.hpp>

#include <string>

namespace kiln {

/// A real or complex number, `bool`, `half` or `bfloat16`.
template <class T>
concept NpyElement = ScalarType<T> || std::same_as<T, half> || std::same_as<T, bfloat16> || detail::is_complex<T>;

namespace detail {

struct NpyType {
    friend bool operator==(const NpyType&, const NpyType&) = default;

    std::size_t parts() const { return is_complex ? 2 : 1; }
    std::size_t size() const { return parts() * size_of(part); }

    Type part = Type::none;
    bool is_complex = false;
};

template <NpyElement T>
constexpr NpyType npy_type() {
    if constexpr (is_complex<T>) return {type_of<PartOf<T>>, true};
    else return {number_type<T>()};
}

struct LoadedArray {
    MemoryRange elements;
    Strides strides;
};

LoadedArray read_npy(const std::string& path, NpyType wanted, Device device);
void write_npy(const std::string& path, const MemoryRange& elements, NpyType type, const Shape& shape);

}  // namespace detail

/// The array in a `.npy` file, in the shape that NumPy shows. The file's type must be `T`, or one whose every value `T`
/// has.
template <NpyElement T>
ShapedSpan<T> load_npy(const std::string& path, Device device = default_device()) {
    auto [elements, strides] = detail::read_npy(path, detail::npy_type<T>(), device);
    return {detail::Elements<T>(std::move(elements)), strides};
}

/// Writes a `.npy` file. If it fails, an old file stays whole. NumPy has no `bfloat16`, so that is saved as `float`.
template <ArrayLike X>
    requires NpyElement<detail::ElementOf<X>>
void save_npy(const std::string& path, const X& x) {
    using namespace detail;
    using T = std::conditional_t<std::same_as<ElementOf<X>, bfloat16>, float, ElementOf<X>>;
    const auto elements = as_expression(x);
    if constexpr (BufferOrSpan<X> && std::same_as<T, ElementOf<X>>)
        write_npy(path, Storage::of(x), npy_type<T>(), elements.shape());
    else write_npy(path, Storage::of(Buffer<T>(elements)), npy_type<T>(), elements.shape());
}

}  // namespace kiln
