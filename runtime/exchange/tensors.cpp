#include "runtime/core/backend.hpp"
#include "runtime/drivers/cuda/interop.hpp"

#include <kiln/runtime/tensors.hpp>

#include <fmt/core.h>

namespace kiln::detail {
namespace {

std::string name_of(TensorType type) {
    constexpr std::array kinds{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
    const std::string kind = type.code < kinds.size() ? fmt::format("{}{}", kinds[type.code], type.bits)
                                                      : fmt::format("the type code {}", type.code);
    return type.lanes == 1 ? kind : fmt::format("{} x {}", kind, type.lanes);
}

Device device_in_process() {
    const Device usual = default_device();
    return backend_of(usual).capabilities.is_in_process ? usual : find_device("host");
}

}  // namespace

void throw_bad_tensor(const std::string& fault) { throw LaunchError(fmt::format("kiln::from_dlpack: {}.", fault)); }

void expect_tensor_type(TensorType found, TensorType wanted) {
    if (found != wanted)
        throw_bad_tensor(
            fmt::format("the tensor's elements are {}, and {} is asked for", name_of(found), name_of(wanted)));
}

MemoryRange import_memory(const void* address, std::size_t count, std::size_t element_size, std::size_t alignment,
                          std::optional<int> gpu, std::optional<Device> device) {
    if (count != 0 && address == nullptr) throw_bad_tensor("the tensor has elements, but no data");
    if (count != 0 && std::bit_cast<std::uintptr_t>(address) % alignment != 0)
        throw_bad_tensor(fmt::format("the tensor's address is no multiple of {}, which its type needs", alignment));
    if (gpu)
        return cuda::adopt_memory(address, count, element_size, alignment,
                                  device ? *device : cuda::device_numbered(*gpu));
    return borrow(device ? *device : device_in_process(), address, count * element_size);
}

Exported export_memory(const MemoryRange& range, bool writes) {
    if (!range.memory || range.memory->host_address() != nullptr) return {map_to_host(range, writes), {}};
    const Device device = device_of(range);
    if (device.route() == Route::cuda && !is_spread(range)) return cuda::export_from_gpu(range, writes);
    throw Unsupported(
        fmt::format("kiln::to_dlpack: only the host's and CUDA's memory can be shared, and this array is on "
                    "\"{}\". Copy it into a Buffer on find_device(\"host\").",
                    device.selector()));
}

}  // namespace kiln::detail
