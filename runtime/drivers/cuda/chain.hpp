#pragma once

#include "runtime/drivers/cuda/backend.hpp"

namespace kiln::detail::cuda {

/// The launches and copies of a brief graph. Each is a kernel that `as_link_of_chain` has made.
class Chain {
public:
    /// `copying` is empty, and must outlive the graph. `trips_left` may be 0.
    Chain(const CudaBackend& device, ModuleHandle& copying, Address trips_left)
        : trips_left_(trips_left), overlaps_(device.card.overlaps_launches), copying_(copying) {}

    /// `parameters` end with room for the one that a link has gained.
    void launch(LaunchConfiguration configuration, CUfunc_st* link, std::span<std::uint64_t> parameters);
    /// The driver's own copy could neither start early nor be left out.
    void copy(Stream stream, Address to, Address from, std::size_t bytes);

private:
    Address trips_left_;
    bool overlaps_, follows_the_test_ = true;
    ModuleHandle& copying_;
};

}  // namespace kiln::detail::cuda
