#pragma once

#include <kiln/runtime/span.hpp>

#include <initializer_list>

namespace kiln {

struct Uninitialized {
    explicit Uninitialized() = default;
};

/// `Buffer<float> x(n, uninitialized)` skips the filling with zeros.
inline constexpr Uninitialized uninitialized{};

/// An array in a device's memory. It moves, and copies only by `clone()` or assignment.
template <StorableType T>
class Buffer {
public:
    using value_type = T;

    /// Without memory or a device. Assigning to it gives it the source's size and device.
    Buffer() = default;

    Buffer(std::size_t size, Uninitialized, Device device = default_device())
        : span_(detail::Storage::view<T>(detail::allocate(device, size, sizeof(T)))) {}

    Buffer(std::size_t size, T value, Device device = default_device()) : Buffer(size, uninitialized, device) {
        detail::fill(detail::Storage::of(span_), &value, sizeof(T));
    }

    explicit Buffer(std::size_t size, Device device = default_device()) : Buffer(size, T{}, device) {}

    Buffer(std::initializer_list<T> elements, Device device = default_device())
        : Buffer(std::span<const T>(elements), device) {}

    template <HostRange Range>
        requires std::same_as<std::remove_const_t<detail::RangeElement<const Range>>, T>
    explicit Buffer(const Range& elements, Device device = default_device())
        : Buffer(std::size(elements), uninitialized, device) {
        write({std::data(elements), std::size(elements)});
    }

    template <std::same_as<std::vector<bool>> Bits>
        requires std::same_as<T, bool>
    explicit Buffer(const Bits& bits, Device device = default_device()) : Buffer(bits.size(), uninitialized, device) {
        const std::vector<unsigned char> bytes(bits.begin(), bits.end());
        detail::write(detail::Storage::of(span_), bytes.data(), bytes.size(), 1);
    }

    /// On the device of the expression's operands.
    template <WritesTo<T> Source>
    Buffer(const Source& source) : Buffer(source, source.device()) {}

    template <WritesTo<T> Source>
    Buffer(const Source& source, Device device) : Buffer(source.size(), uninitialized, device) {
        source.write_to(span_);
    }

    Buffer(const Buffer&) = delete;
    Buffer(Buffer&& other) noexcept { swap(span_, other.span_); }
    ~Buffer() = default;

    Buffer& operator=(Buffer&& other) noexcept {
        Buffer taken(std::move(other));
        swap(span_, taken.span_);
        return *this;
    }

    /// Copies the elements, from any device. The sizes must match.
    Buffer& operator=(const Buffer& source) {  // NOLINT(bugprone-unhandled-self-assignment)
        assign(source);
        return *this;
    }

    template <class Source>
        requires WritesTo<Source, T> || (BufferOrSpan<Source> && std::same_as<typename Source::value_type, T>)
    Buffer& operator=(const Source& source) {
        assign(source);
        return *this;
    }

    Buffer clone() const { return std::move(Buffer() = *this); }

    std::size_t size() const { return span_.size(); }
    bool empty() const { return span_.empty(); }
    Device device() const { return span_.device(); }

    /// Keeps the first elements and fills the rest with zeros. Earlier spans keep viewing the old memory.
    void resize(std::size_t new_size) {
        if (new_size == size()) return;
        Buffer resized(new_size, device());
        const std::size_t kept = new_size < size() ? new_size : size();
        resized.slice(0, kept) = slice(0, kept);
        *this = std::move(resized);
    }

    Span<T> slice(std::size_t offset, std::size_t count) { return span_.slice(offset, count); }
    Span<const T> slice(std::size_t offset, std::size_t count) const { return span_.slice(offset, count); }

    void read(std::span<T> to) const { span_.read(to); }
    void write(std::span<const T> from) { span_.write(from); }
    T get(std::size_t index) const { return span_.get(index); }
    std::vector<T> to_vector() const { return span_.to_vector(); }

    // Inside a kernel. The buffer becomes a hidden argument.
    GlobalPointer<T> pointer(detail::Location where = detail::here()) { return span_.pointer(where); }
    GlobalPointer<const T> pointer(detail::Location where = detail::here()) const { return span_.pointer(where); }
    Value<T>& operator[](detail::Subscript index) { return span_[index]; }
    const Value<T>& operator[](detail::Subscript index) const { return span_[index]; }

private:
    friend detail::Storage;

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
};

template <HostRange Range>
Buffer(const Range&) -> Buffer<std::remove_const_t<detail::RangeElement<const Range>>>;
template <HostRange Range>
Buffer(const Range&, Device) -> Buffer<std::remove_const_t<detail::RangeElement<const Range>>>;

}  // namespace kiln
