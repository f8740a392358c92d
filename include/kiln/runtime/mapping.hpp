#pragma once

#include <kiln/runtime/buffer.hpp>

namespace kiln {

/// Elements that the host reaches directly, as a contiguous range. Copies share them, and the last gives them back.
template <KernelElement T>
class Mapping {
public:
    /// @internal
    explicit Mapping(const detail::MemoryRange& range, detail::Location where = {})
        : bytes_(detail::map_to_host(range, !std::is_const_v<T>, where)), size_(range.bytes / sizeof(T)) {}

    /// The address of the first element.
    T* data() const { return static_cast<T*>(bytes_.get()); }
    /// The number of elements.
    std::size_t size() const { return bytes_ ? size_ : 0; }
    /// The same as `data()`.
    T* begin() const { return data(); }
    /// The address after the last element.
    T* end() const { return data() + size(); }
    /// An element. The index is not checked.
    T& operator[](std::size_t index) const { return data()[index]; }

private:
    std::shared_ptr<void> bytes_;
    std::size_t size_;
};

/// Waits for the work on these elements. Until the mapping dies, no work on the device may use them.
template <BufferOrSpan Array>
auto map_to_host(Array&& array, detail::Location where = detail::here()) {
    using T = typename std::remove_cvref_t<Array>::value_type;
    return Mapping<std::conditional_t<std::convertible_to<Array&, Span<T>>, T, const T>>(detail::Storage::of(array),
                                                                                         where);
}

/// Memory of the host that the device reads and writes at full speed. It starts undefined.
template <StorableType T>
Mapping<T> pinned(std::size_t size, Device device = default_device()) {
    return Mapping<T>(detail::allocate(device, size, sizeof(T), detail::Placement::pinned));
}

}  // namespace kiln
