// The ways of sorting that `run_sort` chooses among.
#pragma once

#include "runtime/algorithm/cores/fused_call.hpp"

#include <kiln/algorithm/cores.hpp>

namespace kiln::detail {

/// Keys and their payloads. A pass moves them from one such pair of arrays to another.
struct SortedArrays {
    explicit SortedArrays(const Sorting& sorting)
        : keys(sorting.keys), values(sorting.values != nullptr ? std::optional(*sorting.values) : std::nullopt) {}

    SortedArrays scratch() const;
    /// Does nothing if they are the same arrays.
    void copy_from(const SortedArrays& other) const;
    CallParts as_outputs() const { return {Writes::anywhere, {&keys, values ? &*values : nullptr}}; }

    Destination keys;
    std::optional<Destination> values;
};

void merge_sort(const Sorting& sorting);
void radix_sort(const Sorting& sorting, const KeyBits& bits);
/// For keys of 16 bits or more on `host`, without payloads. It is not stable.
void sort_with_vqsort(const Sorting& sorting, const KeyBits& bits);

/// Whether `radix_sort` can take one sweep for each digit.
bool can_sweep(const DeviceInfo& device);

}  // namespace kiln::detail
