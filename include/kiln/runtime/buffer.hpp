#pragma once

#include <kiln/runtime/span.hpp>

#include <initializer_list>

namespace kiln {

/// The type of `uninitialized`.
struct Uninitialized {
    explicit Uninitialized() = default;
};

/// `Buffer<float> x(n, uninitialized)` skips the filling with zeros.
inline constexpr Uninitialized uninitialized{};

/// An array in a device's memory. It moves, and copies only by `clone()` or assignment.
template <StorableType T>
class Buffer {
    struct Assignment {
        template <class Source>
        static constexpr bool takes = detail::ElementsFor<Source, T> && !std::same_as<Source, Buffer>;

        template <class Source>
        static void assign(Buffer& out, const Source& source) {
            out.assign(source);
        }
    };

public:
    /// The type of the elements.
    using value_type = T;

    /// Without memory or a device. Assigning to it gives it the source's size and device.
    Buffer() = default;

    /// Its elements start undefined.
    Buffer(std::size_t size, Uninitialized, Device device = default_device())
        : Buffer(detail::Storage{}, detail::allocate(device, size, sizeof(T))) {}

    /// Each element is `value`.
    Buffer(std::size_t size, T value, Device device = default_device()) : Buffer(size, uninitialized, device) {
        detail::fill(detail::Storage::of(span_), &value, sizeof(T));
    }

    /// Filled with zeros.
    explicit Buffer(std::size_t size, Device device = default_device()) : Buffer(size, T{}, device) {}

    /// A copy of these elements, or of those of a container.
    Buffer(std::initializer_list<T> elements, Device device = default_device(), detail::Location where = detail::here())
        : Buffer(std::span<const T>(elements), device, where) {}

    template <HostRange Range>
        requires std::same_as<std::remove_const_t<detail::RangeElement<const Range>>, T>
    explicit Buffer(const Range& elements, Device device = default_device(), detail::Location where = detail::here())
        : Buffer(static_cast<std::size_t>(std::size(elements)), uninitialized, device) {
        write(detail::elements_of(elements, where), where);
    }

    template <std::same_as<std::vector<bool>> Bits>
        requires std::same_as<T, bool>
    explicit Buffer(const Bits& bits, Device device = default_device()) : Buffer(bits.size(), uninitialized, device) {
        const std::vector<unsigned char> bytes(bits.begin(), bits.end());
        detail::write(detail::Storage::of(span_), bytes.data(), bytes.size(), 1);
    }

    /// The elements of an expression, by default on the device of its operands.
    template <WritesTo<T> Source>
    Buffer(const Source& source) : Buffer(source, source.device()) {}

    template <WritesTo<T> Source>
    Buffer(const Source& source, Device device) : Buffer(source.size(), uninitialized, device) {
        source.write_to(span_);
    }

    Buffer(const Buffer&) = delete;
    Buffer(Buffer&& other) noexcept { take(other, false); }
    ~Buffer() = default;

    /// Takes the other's memory. Spans, views and kernels that were made from this buffer cannot be used once it has
    /// other memory.
    template <class = void>
    Buffer& operator=(Buffer&& other) noexcept {
        take(other, false);
        return *this;
    }

    /// Copies the elements, from any device. The sizes must match.
    Buffer& operator=(detail::RightSide<Buffer, Assignment> source) {
        source.assign_to(*this);
        return *this;
    }

    // An expression converts to a Buffer too. So the move is a template, and this takes the place of the implicit copy.
    /// @internal
    Buffer& operator=(const volatile Buffer&) = delete;

    template <class = void>
    Buffer& operator=(const Buffer& source) {  // NOLINT(bugprone-unhandled-self-assignment)
        assign(source);
        return *this;
    }

    /// A new buffer on the same device, with the same elements.
    Buffer clone() const { return std::move(Buffer() = *this); }

    /// The number of elements.
    std::size_t size() const { return span_.size(); }
    /// Whether it has no elements.
    bool empty() const { return span_.empty(); }
    /// The device that holds the elements.
    Device device() const { return span_.device(); }

    /// Keeps the first elements and fills the rest with zeros. Earlier spans can still read the old memory.
    void resize(std::size_t new_size) {
        if (new_size != size()) move_into(Buffer(new_size, device()));
    }

    /// `count` elements, from `offset` on. Throws a `LaunchError` unless they are there.
    Span<T> slice(std::size_t offset, std::size_t count, detail::Location where = detail::here()) {
        return span_.slice(offset, count, where);
    }

    Span<const T> slice(std::size_t offset, std::size_t count, detail::Location where = detail::here()) const {
        return {span_.slice(offset, count), where};
    }

    /// Copies all elements to the host, after the work that writes them. The sizes must match.
    void read(std::span<T> to, detail::Location where = detail::here()) const { span_.read(to, where); }
    /// Copies all elements from the host. The sizes must match.
    void write(std::span<const T> from, detail::Location where = detail::here()) { span_.write(from, where); }
    /// Copies one element to the host, after the work that writes it.
    T get(std::size_t index, detail::Location where = detail::here()) const { return span_.get(index, where); }
    /// Copies one element from the host.
    void set(std::size_t index, const T& element, detail::Location where = detail::here()) {
        span_.set(index, element, where);
    }
    /// Copies all elements to the host, after the work that writes them.
    std::vector<T> to_vector(detail::Location where = detail::here()) const { return span_.to_vector(where); }

    /// Inside a kernel: a pointer to the first element. The buffer becomes a hidden argument.
    GlobalPointer<T> pointer(detail::Location where = detail::here()) { return span_.pointer(where); }
    GlobalPointer<const T> pointer(detail::Location where = detail::here()) const { return span_.pointer(where); }
    /// Inside a kernel: the element itself.
    Value<T>& operator[](detail::Subscript index) { return span_[index]; }
    const Value<T>& operator[](detail::Subscript index) const { return span_[index]; }

protected:
    void move_into(Buffer&& resized) {
        const std::size_t kept = resized.size() < size() ? resized.size() : size();
        resized.slice(0, kept) = slice(0, kept);
        take(resized, true);
    }

private:
    friend detail::Storage;

    Buffer(detail::Storage, detail::MemoryRange elements) : span_(detail::Storage::view<T>(std::move(elements))) {
        span_.range_.origin = {.buffer = &span_.range_};
    }

    void take(Buffer& other, bool is_resize) noexcept {
        detail::move_memory(span_.range_, had_, other.span_.range_, other.had_, is_resize);
    }

    template <class Source>
    void assign(const Source& source) {
        if (detail::Storage::of(span_).memory != nullptr) {
            static_cast<const Span<T>&&>(span_) = source;
        } else {
            Buffer filled(source.size(), uninitialized, source.device());
            filled.slice(0, filled.size()) = source;
            *this = std::move(filled);
        }
    }

    Span<T> span_;
    std::weak_ptr<detail::Memory> had_;
};

template <HostRange Range>
Buffer(const Range&) -> Buffer<std::remove_const_t<detail::RangeElement<const Range>>>;
template <HostRange Range>
Buffer(const Range&, Device) -> Buffer<std::remove_const_t<detail::RangeElement<const Range>>>;

}  // namespace kiln
