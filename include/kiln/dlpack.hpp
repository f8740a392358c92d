// Arrays as DLPack's tensors, and back, with no copy. This needs DLPack's header, version 0.6 or later.
#pragma once

#include <kiln/array/shaped.hpp>
#include <kiln/runtime/tensors.hpp>

#include <dlpack/dlpack.h>

namespace kiln {

/// A number, which may be const.
template <class T>
concept TensorElement = ScalarType<std::remove_const_t<T>> || detail::Small<std::remove_const_t<T>>;

/// `DLManagedTensor` or `DLManagedTensorVersioned`.
template <class T>
concept ManagedTensor = requires(T* tensor) {
    { tensor->dl_tensor } -> std::same_as<DLTensor&>;
    tensor->deleter(tensor);
};

/// A buffer, a span, or a view of one.
template <class X>
concept StoredArray = BufferOrSpan<X> || std::same_as<std::remove_cvref_t<X>, ShapedSpan<detail::ElementOf<X>>> ||
                      std::same_as<std::remove_cvref_t<X>, ShapedSpan<const detail::ElementOf<X>>>;

namespace detail {

template <TensorElement T>
constexpr TensorType tensor_type() {
    // DLPack 0.6 has no name for it.
    constexpr unsigned boolean = 6;
    constexpr unsigned bits = 8 * sizeof(T);
    if constexpr (std::same_as<T, bool>) return {boolean, bits};
    else if constexpr (std::same_as<T, bfloat16>) return {kDLBfloat, bits};
    else if constexpr (std::integral<T>) return {std::is_signed_v<T> ? kDLInt : kDLUInt, bits};
    else return {kDLFloat, bits};
}

inline Strides strides_of(const DLTensor& tensor) {
    if (tensor.ndim < 0 || std::cmp_greater(tensor.ndim, Shape::max_rank))
        throw_bad_tensor("the tensor has " + std::to_string(tensor.ndim) + " axes, and the limit is " +
                         std::to_string(Shape::max_rank));
    const auto rank = static_cast<std::size_t>(tensor.ndim);
    Shape shape;
    for (const std::int64_t length : std::span(tensor.shape, rank)) shape.append(to_size(length));
    const Strides dense = Strides::contiguous(shape, shape.size());
    return Strides::spanning(shape, {tensor.strides != nullptr ? tensor.strides : dense.steps.data(), rank});
}

inline std::optional<int> gpu_of(const DLDevice& device) {
    if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged) return device.device_id;
    if (device.device_type != kDLCPU && device.device_type != kDLCUDAHost)
        throw_bad_tensor("the tensor is on a device of type " + std::to_string(device.device_type) +
                         ", which is neither the CPU nor CUDA");
    return {};
}

struct ExportedTensor {
    Exported memory;
    Strides strides;
    std::array<std::int64_t, Shape::max_rank> lengths = {};
    DLManagedTensor managed = {{nullptr, {kDLCPU, 0}, 0, {}, nullptr, nullptr, 0}, nullptr, nullptr};
};

}  // namespace detail

/// A view of a tensor, which it owns from now on: the deleter runs when the last view of it has died. If this throws,
/// the tensor is still the caller's. One of the CPU's is borrowed, for the host or for `device`.
template <TensorElement T, ManagedTensor Managed>
ShapedSpan<T> from_dlpack(Managed* managed, std::optional<Device> device = {}) {
    using namespace detail;
    using Element = std::remove_const_t<T>;
    if (managed == nullptr) throw_bad_tensor("the tensor is null");
    if constexpr (requires { managed->version; }) {
        constexpr std::uint64_t read_only = 1;
        if (managed->version.major != 1)
            throw_bad_tensor("the tensor is of DLPack " + std::to_string(managed->version.major) +
                             ", and kiln knows version 1");
        if ((managed->flags & read_only) != 0 && !std::is_const_v<T>)
            throw_bad_tensor("the tensor is read-only. Ask for const elements");
    }
    const DLTensor& tensor = managed->dl_tensor;
    expect_tensor_type({tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes}, tensor_type<Element>());
    const Strides strides = strides_of(tensor);
    const std::byte* const lowest = tensor.data == nullptr
                                        ? nullptr
                                        : static_cast<const std::byte*>(tensor.data) + tensor.byte_offset -
                                              static_cast<std::size_t>(strides.offset) * sizeof(T);
    const MemoryRange memory =
        import_memory(lowest, strides.source_size, sizeof(T), alignof(T), gpu_of(tensor.device), device);
    const auto give_back = [managed] {
        if (managed->deleter != nullptr) managed->deleter(managed);
    };
    return {Elements<Element>(on_loan(memory, give_back)), strides};
}

/// A tensor that keeps the array's memory alive until its deleter is called. On the host it waits for the array. On a
/// GPU the elements are ready for what follows in the device's current queue.
template <StoredArray X>
    requires TensorElement<detail::ElementOf<X>>
DLManagedTensor* to_dlpack(X&& x, detail::Location where = detail::here()) {
    using namespace detail;
    using T = ElementOf<X>;
    const auto view = as_view(x, where);
    if (view.strides().inner) throw_without_strides(view.shape());
    auto made = std::make_unique<ExportedTensor>(
        ExportedTensor{export_memory(view.source().memory_range(), WritableArray<X>), view.strides()});
    auto& [memory, strides, lengths, managed] = *made;
    for (std::size_t axis = 0; axis < strides.shape.rank(); ++axis)
        lengths[axis] = static_cast<std::int64_t>(strides.shape[axis]);
    constexpr TensorType type = tensor_type<T>();
    // PyTorch and others take no `byte_offset`.
    managed.dl_tensor = {.data = static_cast<T*>(memory.address.get()) + strides.offset,
                         .device = {memory.gpu ? kDLCUDA : kDLCPU, memory.gpu.value_or(0)},
                         .ndim = static_cast<int>(strides.shape.rank()),
                         .dtype = {type.code, type.bits, type.lanes},
                         .shape = lengths.data(),
                         .strides = strides.steps.data(),
                         .byte_offset = 0};
    managed.deleter = [](DLManagedTensor* tensor) { delete static_cast<ExportedTensor*>(tensor->manager_ctx); };
    managed.manager_ctx = made.release();
    return &managed;
}

}  // namespace kiln
