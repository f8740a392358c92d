// Arrays that are spread over the ranks of an MPI communicator. Link `kiln::mpi`.
// Every rank makes the same calls on them, in the same order and with the same arguments.
#pragma once

#include <kiln/kiln.hpp>

#include <mpi.h>

#include <filesystem>

/// MPI's own may promise that the process has no other threads, and kiln's has. Its profiling interface lets a program
/// replace it.
// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers)
extern "C" [[gnu::weak]] int MPI_Init(int* argc, char*** argv) {
    int provided = 0;
    return MPI_Init_thread(argc, argv, MPI_THREAD_SERIALIZED, &provided);
}

namespace kiln {
namespace mpi {

/// Stands for the devices of all the communicator's ranks. Its `queue()` spreads an expression that has no array in it,
/// and its `wait()` is a collective. The first call for a communicator is one too.
Device device(MPI_Comm communicator = MPI_COMM_WORLD);

/// The device that holds this rank's blocks. It becomes the default device, unless that has been asked for before.
Device local_device(MPI_Comm communicator = MPI_COMM_WORLD);

/// How an array is cut into blocks, which are as even as they can be.
struct Spread {
    /// The ranks that each hold a block.
    MPI_Comm communicator = MPI_COMM_WORLD;
    /// A kernel may read this many elements beyond each end of its rank's block. The array's own ends meet.
    std::size_t halo = 0;
    /// Blocks start at multiples of this, such as an image's width.
    std::size_t grain = 1;
};

}  // namespace mpi

namespace detail {

MemoryRange allocate_spread(std::size_t count, std::size_t element_size, const mpi::Spread& spread);
mpi::Spread spread_of(const MemoryRange& array);
/// The world, for a device that is not spread.
MPI_Comm communicator_of(Device device);
MemoryRange block_of(const MemoryRange& array);
std::size_t offset_of_block(const MemoryRange& array);
MemoryRange block_with_halo(const MemoryRange& array);
void visit_blocks(const MemoryRange& array, FunctionRef<void(const MemoryRange& block, std::size_t offset)> visit);
void scatter_from_rank(int root, const void* from, std::size_t count, const MemoryRange& array);
/// `make_room` is called on the root alone.
void gather_to_rank(int root, const MemoryRange& array, FunctionRef<void*()> make_room);
MemoryRange read_spread(const std::filesystem::path& path, std::size_t element_size, const mpi::Spread& spread);
void write_spread(const std::filesystem::path& path, const MemoryRange& array);

}  // namespace detail

namespace mpi {

/// A `Buffer` of which each rank holds one block. Sizes and indices are those of the whole.
template <StorableType T>
class Array : public Buffer<T> {
public:
    Array() = default;

    Array(std::size_t size, Uninitialized, const Spread& spread = {})
        : Array(detail::Storage{}, detail::allocate_spread(size, sizeof(T), spread)) {}

    Array(std::size_t size, T value, const Spread& spread = {}) : Array(size, uninitialized, spread) {
        detail::fill(detail::Storage::of(*this), &value, sizeof(T));
    }

    explicit Array(std::size_t size, const Spread& spread = {}) : Array(size, T{}, spread) {}

    Array(std::initializer_list<T> elements, const Spread& spread = {}) : Array(std::span<const T>(elements), spread) {}

    /// Each rank takes its block from its own copy of the whole range.
    template <HostRange Range>
        requires std::same_as<std::remove_const_t<detail::RangeElement<const Range>>, T>
    explicit Array(const Range& elements, const Spread& spread = {}, detail::Location where = detail::here())
        : Array(static_cast<std::size_t>(std::size(elements)), uninitialized, spread) {
        this->write(detail::elements_of(elements, where), where);
    }

    /// Over the communicator of the expression's operands, or else the world.
    template <WritesTo<T> Source>
    Array(const Source& source) : Array(source, {.communicator = communicator_for(source)}) {}

    template <WritesTo<T> Source>
    Array(const Source& source, const Spread& spread) : Array(source.size(), uninitialized, spread) {
        this->slice(0, this->size()) = source;
    }

    /// @internal
    Array(detail::Storage, detail::MemoryRange elements) : Buffer<T>(detail::Storage::owner<T>(std::move(elements))) {}

    Array(const Array&) = delete;
    Array(Array&&) noexcept = default;
    /// Copies the elements. The sizes must match, unless this has no memory yet.
    Array& operator=(Array&&) noexcept = default;
    ~Array() = default;

    Array& operator=(const Array& source) {  // NOLINT(bugprone-unhandled-self-assignment)
        assign(source);
        return *this;
    }

    template <class Source>
        requires WritesTo<Source, T> || (BufferOrSpan<Source> && std::same_as<typename Source::value_type, T>)
    Array& operator=(const Source& source) {
        assign(source);
        return *this;
    }

    /// How it is cut into blocks.
    Spread spread() const { return detail::spread_of(detail::Storage::of(*this)); }

    /// A new array with the same elements, which is cut in the same way.
    Array clone() const {
        Array copy(this->size(), uninitialized, spread());
        copy = *this;
        return copy;
    }

    /// Keeps the first elements and fills the rest with zeros. The blocks are cut anew.
    void resize(std::size_t new_size) {
        if (new_size != this->size()) this->move_into(Array(new_size, spread()));
    }

private:
    template <ArrayLike Source>
    static MPI_Comm communicator_for(const Source& source) {
        const std::optional<Device> home = detail::as_expression(source).home();
        return home ? detail::communicator_of(*home) : MPI_COMM_WORLD;
    }

    template <ArrayLike Source>
    void assign(const Source& source) {
        if (detail::Storage::of(*this).memory != nullptr) this->slice(0, this->size()) = source;
        else *this = Array(detail::as_expression(source));
    }
};

}  // namespace mpi

template <StorableType T>
inline constexpr bool detail::is_stored<mpi::Array<T>> = true;

namespace mpi {

/// This rank's part of an array or of a slice of one, on its own device. It does not communicate.
template <BufferOrSpan X, class T = detail::ElementOf<X>>
auto local(X&& x) {
    return detail::Storage::view<std::conditional_t<WritableArray<X>, T, const T>>(
        detail::block_of(detail::Storage::of(x)));
}

/// The index in `x` of the first element of `local(x)`.
template <BufferOrSpan X>
std::size_t offset(const X& x) {
    return detail::offset_of_block(detail::Storage::of(x));
}

/// Exchanges the halos, and returns this rank's block with one on each side, for a kernel that you launch yourself.
template <StorableType T>
Span<const T> local_with_halo(const Array<T>& x) {
    return detail::Storage::view<const T>(detail::block_with_halo(detail::Storage::of(x)));
}

/// Calls `visit(block, offset)` with each rank's block in turn, this rank's own first. Only one is here at a time.
template <BufferOrSpan X, std::invocable<Span<const detail::ElementOf<X>>, std::size_t> Visit>
void for_each_block(const X& x, Visit visit) {
    detail::visit_blocks(detail::Storage::of(x), [&](const detail::MemoryRange& block, std::size_t first) {
        visit(detail::Storage::view<const detail::ElementOf<X>>(block), first);
    });
}

/// Deals the root's elements out. The other ranks' `elements` are not looked at.
template <BufferOrSpan Out>
    requires WritableArray<Out>
void scatter_from(int root, std::span<const detail::ElementOf<Out>> elements, Out&& out) {
    detail::scatter_from_rank(root, elements.data(), elements.size(), detail::Storage::of(out));
}

/// All elements on the root, and none on the other ranks.
template <BufferOrSpan X, class T = detail::ElementOf<X>>
std::vector<T> gather_to(int root, const X& x) {
    std::vector<std::conditional_t<std::same_as<T, bool>, unsigned char, T>> elements;
    detail::gather_to_rank(root, detail::Storage::of(x), [&]() -> void* {
        elements.resize(x.size());
        return elements.data();
    });
    if constexpr (std::same_as<T, bool>) return {elements.begin(), elements.end()};
    else return elements;
}

/// An array from a file that holds the elements' bytes and nothing else. Each rank reads its own block.
template <StorableType T>
Array<T> read_file(const std::filesystem::path& path, const Spread& spread = {}) {
    return {detail::Storage{}, detail::read_spread(path, sizeof(T), spread)};
}

/// Writes the elements' bytes, in the place of what the file held.
template <BufferOrSpan X>
void write_file(const std::filesystem::path& path, const X& x) {
    detail::write_spread(path, detail::Storage::of(x));
}

}  // namespace mpi
}  // namespace kiln
