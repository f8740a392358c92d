// Constants that algorithms compute on the host, kept on their devices. The least recently used go first.
#pragma once

#include "runtime/core/backend.hpp"

#include <kiln/runtime/traced_kernel.hpp>

namespace kiln::detail {

struct TableKey {
    friend bool operator==(const TableKey&, const TableKey&) = default;

    /// Of the function that makes it.
    TypeSignature kind;
    std::array<std::size_t, 3> numbers;
};

/// It is filled at once, in a recording too.
MemoryRange cached_table(Backend& device, const TableKey& key, FunctionRef<std::vector<std::byte>()> make);

/// Of one device, or of all for null.
void release_tables(const Backend* device);

}  // namespace kiln::detail
