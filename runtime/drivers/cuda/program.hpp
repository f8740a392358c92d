#pragma once

#include "runtime/drivers/cuda/api.hpp"

namespace kiln::detail::cuda {

/// In the thread's context. Throws a `BuildError` with the driver's log.
ModuleHandle load_module(const std::string& ptx);

/// A kernel's parameters in one piece, as a launch's last argument takes them.
class PackedParameters {
public:
    explicit PackedParameters(std::span<std::uint64_t> words) : bytes_(words.size_bytes()) { list_[1] = words.data(); }
    PackedParameters(const PackedParameters&) = delete;
    PackedParameters& operator=(const PackedParameters&) = delete;
    ~PackedParameters() = default;

    void** list() { return list_.data(); }

private:
    std::size_t bytes_;
    // The driver's words for a buffer of parameters, for its size, and for the end of the list.
    std::array<void*, 5> list_{std::bit_cast<void*>(std::uintptr_t{1}), nullptr,
                               std::bit_cast<void*>(std::uintptr_t{2}), &bytes_, nullptr};
};

}  // namespace kiln::detail::cuda
