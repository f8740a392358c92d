#include "runtime/array/npy_header.hpp"
#include "runtime/core/files.hpp"

#include <kiln/array/npy.hpp>
#include <kiln/lang/limits.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace kiln::detail {
namespace {

constexpr std::size_t elements_at_a_time = std::size_t{1} << 20;

/// Calls `use` with a zero of the type.
template <class Use>
void with_type(Type type, const Use& use) {
    const auto try_each = [&](auto... zeros) { ((number_type<decltype(zeros)>() == type ? use(zeros) : void()), ...); };
    try_each(false, std::int8_t{}, std::uint8_t{}, std::int16_t{}, std::uint16_t{}, 0, 0U, std::int64_t{},
             std::uint64_t{}, half{}, bfloat16{}, 0.0F, 0.0);
}

template <NpyElement From, NpyElement To>
constexpr bool widens() {
    using Narrow = std::numeric_limits<From>;
    using Wide = std::numeric_limits<To>;
    return Narrow::digits <= Wide::digits && (Wide::is_signed || !Narrow::is_signed) &&
           (Narrow::is_integer || (!Wide::is_integer && Narrow::max_exponent <= Wide::max_exponent));
}

/// Each number of the file goes to the first of `places` in `out`, and the others are zero.
template <NpyElement From, NpyElement To>
void read_elements(std::istream& file, bool is_big_endian, std::size_t places, const MemoryRange& out) {
    using Stored = std::conditional_t<std::same_as<From, bool>, std::uint8_t, From>;
    const std::size_t size = out.bytes / sizeof(To) / places;
    std::vector<std::array<char, sizeof(From)>> read(std::min(size, elements_at_a_time));
    std::vector<std::array<char, sizeof(To)>> converted(places * read.size());
    for (std::size_t first = 0; first < size; first += read.size()) {
        const std::size_t count = std::min(read.size(), size - first);
        if (!file.read(read.front().data(), static_cast<std::streamsize>(count * sizeof(From))))
            throw Error("it cannot be read to its end");
        for (std::size_t k = 0; k < count; ++k) {
            if (is_big_endian) std::ranges::reverse(read[k]);
            converted[places * k] = std::bit_cast<std::array<char, sizeof(To)>>(
                static_cast<To>(static_cast<From>(std::bit_cast<Stored>(read[k]))));
        }
        write(slice(out, first, count, places * sizeof(To)), converted.data(), count, places * sizeof(To));
    }
}

LoadedArray load(const std::filesystem::path& path, NpyType wanted, Device device) {
    std::error_code error;
    const std::uintmax_t file_size = std::filesystem::file_size(path, error);
    if (error) throw Error(error.message());
    std::ifstream file(path, std::ios::binary);
    if (!file) throw Error(std::generic_category().message(errno));
    const NpyHeader header = NpyHeader::read(file);
    const Shape& shape = header.shape;
    const std::size_t present = (file_size - static_cast<std::size_t>(file.tellg())) / header.type.size();
    if (present < shape.size())
        throw Error(fmt::format("it is cut short: its shape {} has {} elements, and it holds {}", to_string(shape),
                                shape.size(), present));

    std::optional<MemoryRange> elements;
    if (wanted.is_complex || !header.type.is_complex)
        with_type(header.type.part, [&]<class From>(From) {
            with_type(wanted.part, [&]<class To>(To) {
                if constexpr (widens<From, To>())
                    read_elements<From, To>(file, header.is_big_endian, wanted.parts() / header.type.parts(),
                                            elements.emplace(allocate(device, shape.size(), wanted.size())));
            });
        });
    if (!elements)
        throw Error(
            fmt::format("its elements are {}, and {} does not have all their values. Load them as they are, and cast",
                        numpy_name_of(header.type), numpy_name_of(wanted)));
    const Strides by_rows = Strides::contiguous(shape, shape.size());
    return {*elements, header.is_fortran_order
                           ? Strides::contiguous(by_rows.permuted({}).shape, shape.size()).permuted({})
                           : by_rows};
}

}  // namespace

LoadedArray read_npy(const std::string& path, NpyType wanted, Device device) try {
    return load(path, wanted, device);
} catch (const OutOfMemory&) {
    throw;
} catch (const Error& error) {
    throw Error(fmt::format("kiln::load_npy: cannot load {}: {}.", path, error.what()));
}

void write_npy(const std::string& path, const MemoryRange& elements, NpyType type, const Shape& shape) {
    const auto write_all = [&](std::ostream& file) {
        file << NpyHeader{type, shape}.encoded();
        std::vector<char> piece(std::min<std::size_t>(elements.bytes, elements_at_a_time * type.size()));
        for (std::size_t first = 0; first < elements.bytes && file; first += piece.size()) {
            const std::size_t count = std::min<std::size_t>(piece.size(), elements.bytes - first);
            read(slice(elements, first / type.size(), count / type.size(), type.size()), piece.data(),
                 count / type.size(), type.size());
            file.write(piece.data(), static_cast<std::streamsize>(count));
        }
    };
    if (const std::error_code error = replace_file(path, write_all))
        throw Error(fmt::format("kiln::save_npy: cannot write {}: {}.", path, error.message()));
}

}  // namespace kiln::detail
