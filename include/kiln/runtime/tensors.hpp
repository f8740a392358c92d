// What `kiln/dlpack.hpp` asks of the library, which is built without DLPack's header.
#pragma once

#include <kiln/runtime/memory.hpp>

#include <functional>
#include <optional>

namespace kiln::detail {

/// The same memory. `give_back` is called when the last copy of the result has died.
MemoryRange on_loan(const MemoryRange& range, std::function<void()> give_back);

/// `gpu` is CUDA's number for the one that has this memory, or empty for the host's.
MemoryRange import_memory(const void* address, std::size_t count, std::size_t element_size, std::size_t alignment,
                          std::optional<int> gpu, std::optional<Device> device);

struct Exported {
    /// It keeps the memory alive.
    std::shared_ptr<void> address;
    std::optional<int> gpu;
};
Exported export_memory(const MemoryRange& range, bool writes);

/// A kind of number, in DLPack's codes.
struct TensorType {
    friend bool operator==(const TensorType&, const TensorType&) = default;

    unsigned code, bits, lanes = 1;
};
void expect_tensor_type(TensorType found, TensorType wanted);
[[noreturn]] void throw_bad_tensor(const std::string& fault);

}  // namespace kiln::detail
