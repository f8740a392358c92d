#pragma once

#include <kiln/runtime/host_range.hpp>
#include <kiln/runtime/memory.hpp>
#include <kiln/runtime/right_side.hpp>

namespace kiln {

template <KernelElement T>
class Span;
template <StorableType T>
class Buffer;

namespace detail {

/// The way from a `Span` or a `Buffer` to its memory, and back.
struct Storage {
    template <KernelElement T>
    static const MemoryRange& of(const Span<T>& span) {
        return span.range_;
    }

    template <StorableType T>
    static const MemoryRange& of(const Buffer<T>& buffer) {
        return buffer.span_.range_;
    }

    template <KernelElement T>
    static Span<T> view(MemoryRange range) {
        return Span<T>(Storage{}, std::move(range));
    }

    template <StorableType T>
    static Buffer<T> owner(MemoryRange range) {
        return Buffer<T>(Storage{}, std::move(range));
    }
};

/// Inside a kernel: an element of the range, which is a member of the user's buffer, span or view.
template <KernelElement T>
typename GlobalPointer<T>::reference element_in(const MemoryRange& range, Subscript index) {
    if (is_spread(range)) return *Access::adopt<GlobalPointer<T>>(spread_element(range, index.operand, index.where));
    return Access::adopt<GlobalPointer<T>>(record::capture(range, index.where))[index];
}

template <class T>
inline constexpr bool is_stored = false;
template <class T>
inline constexpr bool is_stored<Span<T>> = true;
template <class T>
inline constexpr bool is_stored<Buffer<T>> = true;

}  // namespace detail

/// A `Buffer` or a `Span`.
template <class T>
concept BufferOrSpan = detail::is_stored<std::remove_cvref_t<T>>;

/// Anything that can write itself to a span of `T`, as an array expression can.
template <class Source, class T>
concept WritesTo = requires(const Source& source, const Span<T>& span) {
    source.write_to(span);
    { source.size() } -> std::same_as<std::size_t>;
    { source.device() } -> std::same_as<Device>;
};

namespace detail {

template <class Source, class T>
concept ElementsFor = WritesTo<Source, T> || (BufferOrSpan<Source> && std::same_as<typename Source::value_type, T>);

}  // namespace detail

/// A view of part of a buffer, whose memory it keeps alive. As with std::span, only a `Span<const T>` is read-only.
template <KernelElement T>
class Span {
    struct Assignment {
        template <class Source>
        static constexpr bool takes =
            detail::ElementsFor<Source, std::remove_const_t<T>> && !std::same_as<Source, Span>;

        template <class Source>
        static void assign(const Span& out, const Source& source) {
            if constexpr (BufferOrSpan<Source>) detail::copy(out.range_, detail::Storage::of(source), sizeof(T));
            else if constexpr (!std::is_const_v<T>) source.write_to(out);
        }
    };

public:
    /// The type of the elements, without `const`.
    using value_type = std::remove_const_t<T>;
    /// The same with its `const`.
    using element_type = T;

    Span() = default;
    Span(const Span&) = default;
    Span(Span&&) noexcept = default;
    ~Span() = default;

    Span(Buffer<value_type>& buffer, detail::Location where = detail::here())
        : range_(detail::taken_at(detail::Storage::of(buffer), where)) {}

    template <BufferOrSpan Source>
        requires std::is_const_v<T> && std::same_as<typename Source::value_type, value_type>
    Span(const Source& source, detail::Location where = detail::here())
        : range_(detail::taken_at(detail::Storage::of(source), where)) {}

    // NOLINTBEGIN(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment): these copy elements
    // In the place of the implicit one, which a conversion could reach too.
    /// @internal
    const Span& operator=(const volatile Span&) const& = delete;

    /// @internal
    template <std::same_as<Span> Same>
    const Span& operator=(const Same&) const& {
        static_assert(detail::never<T>, "kiln: span = span could mean copy or re-point; write "
                                        "a.slice(0, a.size()) = b to copy the elements, or swap(a, b)");
        return *this;
    }

    /// Copies the elements of a buffer, a span or an expression. The sizes must match.
    template <std::same_as<Span> Same>
    const Span& operator=(const Same& source) const&& {
        expect_writable();
        Assignment::assign(*this, source);
        return *this;
    }

    const Span& operator=(detail::RightSide<const Span, Assignment> source) const& {
        expect_writable();
        source.assign_to(*this);
        return *this;
    }
    // NOLINTEND(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment)

    /// Exchanges what the two refer to. No element moves.
    friend void swap(Span& a, Span& b) noexcept { detail::swap_views(a.range_, b.range_); }

    /// The number of elements.
    std::size_t size() const { return range_.bytes / sizeof(T); }
    /// Whether it has no elements.
    bool empty() const { return size() == 0; }
    /// The device that holds the elements.
    Device device() const { return detail::device_of(range_); }

    /// `count` elements, from `offset` on. Throws a `LaunchError` unless they are there.
    Span slice(std::size_t offset, std::size_t count, detail::Location where = detail::here()) const {
        return detail::Storage::view<T>(detail::taken_at(detail::slice(range_, offset, count, sizeof(T)), where));
    }

    /// Copies all elements to the host. It waits for the work that writes them, as `get` and `to_vector` do.
    void read(std::span<value_type> to, detail::Location where = detail::here()) const {
        detail::read(range_, to.data(), to.size(), sizeof(T), detail::Waits::yes, where);
    }

    /// Copies all its elements from the host. The sizes must match.
    void write(std::span<const value_type> from, detail::Location where = detail::here()) const {
        expect_writable();
        detail::write(range_, from.data(), from.size(), sizeof(T), detail::Waits::yes, where);
    }

    /// Copies one element to the host.
    value_type get(std::size_t index, detail::Location where = detail::here()) const {
        value_type element{};
        detail::read(detail::slice(range_, index, 1, sizeof(T)), &element, 1, sizeof(T), detail::Waits::yes, where);
        return element;
    }

    /// Copies one element from the host.
    void set(std::size_t index, const value_type& element, detail::Location where = detail::here()) const {
        slice(index, 1, where).write({&element, 1}, where);
    }

    /// Copies all elements to the host.
    std::vector<value_type> to_vector(detail::Location where = detail::here()) const {
        std::vector<std::conditional_t<std::same_as<value_type, bool>, unsigned char, value_type>> elements(size());
        detail::read(range_, elements.data(), elements.size(), sizeof(T), detail::Waits::yes, where);
        if constexpr (std::same_as<value_type, bool>) return {elements.begin(), elements.end()};
        else return elements;
    }

    /// Inside a kernel: a pointer to the first element. The span becomes a hidden argument.
    GlobalPointer<T> pointer(detail::Location where = detail::here()) const {
        return detail::Access::adopt<GlobalPointer<T>>(detail::record::capture(range_, where));
    }

    /// Inside a kernel: an element.
    typename GlobalPointer<T>::reference operator[](detail::Subscript index) const {
        return detail::element_in<T>(range_, index);
    }

private:
    friend detail::Storage;
    friend Buffer<value_type>;

    Span(detail::Storage, detail::MemoryRange range) : range_(std::move(range)) {}

    static void expect_writable() {
        static_assert(!std::is_const_v<T>, "kiln: cannot write to a Span of const elements");
    }

    detail::MemoryRange range_;
};

template <StorableType T>
Span(Buffer<T>&) -> Span<T>;
template <StorableType T>
Span(const Buffer<T>&) -> Span<const T>;

/// A span over the caller's own memory, which must outlive it and its copies. On `host` nothing is copied. Elsewhere a
/// launch gets a copy, and each wait for the device brings the two up to date, as does the death of the last span.
template <HostRange Range>
auto borrow(Range&& range, Device device = default_device(), detail::Location where = detail::here()) {
    static_assert(std::is_lvalue_reference_v<Range> || std::ranges::enable_borrowed_range<std::remove_cvref_t<Range>>,
                  "kiln: a temporary cannot be borrowed, since it may own its elements; name it first. It must also be "
                  "contiguous");
    const std::span elements = detail::elements_of(range, where);
    return detail::Storage::view<detail::RangeElement<Range>>(
        detail::borrow(device, elements.data(), elements.size_bytes()));
}

}  // namespace kiln
