// The ways of sorting that `core::sort` chooses among.
#pragma once

#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/cores/stored_call.hpp"

namespace kiln::detail {

/// Keys and their payloads. A pass moves them from one such pair of arrays to another.
struct SortedArrays {
    explicit SortedArrays(const Sorting& sorting)
        : keys(sorting.keys), values(sorting.values != nullptr ? std::optional(*sorting.values) : std::nullopt) {}

    SortedArrays scratch() const;
    /// Does nothing if they are the same arrays.
    void copy_from(const SortedArrays& other) const;
    CallParts as_outputs() const { return {Writes::anywhere, {&keys, values_or_null()}}; }
    const Destination* values_or_null() const { return values ? &*values : nullptr; }

    Destination keys;
    std::optional<Destination> values;
};

void merge_sort(const Sorting& sorting);
void radix_sort(const Sorting& sorting, const KeyBits& bits);
/// By the driver's own sort, for keys of 16 bits or more without payloads. It is not stable.
void sort_as_words(const Sorting& sorting, const KeyBits& bits);

/// Whether `radix_sort` can take one sweep for each digit.
bool can_sweep(const Capabilities& device);
/// Whether a group has the work-items and the shared memory to sort a tile by a digit.
bool can_sort_tiles(const Capabilities& device);

}  // namespace kiln::detail
