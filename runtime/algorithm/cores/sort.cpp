#include "runtime/algorithm/cores/sort.hpp"
#include "jit/tree/builder.hpp"
#include "runtime/algorithm/spreader.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln::detail {
namespace {

/// Up to here a merge sort is one launch, and quicker than a radix sort's several.
constexpr std::size_t largest_small_array = 1024;

// The passes never write both at once, so nothing else would notice in time.
void expect_fitting_payloads(const Sorting& sorting) {
    sorting.values->expect_size("sort_by_key", sorting.keys.size());
    for (const Column& key : sorting.keys.columns)
        for (const Column& value : sorting.values->columns)
            if (overlap(key.elements, value.elements))
                throw LaunchError(
                    fmt::format("kiln: sort_by_key ({}): the keys and the values overlap.", describe(sorting.where)));
}

}  // namespace

SortedArrays SortedArrays::scratch() const {
    SortedArrays other = *this;
    other.keys = keys.scratch();
    if (values) other.values = values->scratch();
    return other;
}

void SortedArrays::copy_from(const SortedArrays& other) const {
    copy_elements(keys, other.keys);
    if (values && other.values) copy_elements(*values, *other.values);
}

void run_sort(const Sorting& sorting) {
    Builder::expect_no_trace(sorting.where);
    if (sorting.values != nullptr) expect_fitting_payloads(sorting);
    if (sorting.keys.size() < 2) return;
    if (Spreader* mpi = spreader; mpi != nullptr && mpi->sort(sorting)) return;
    const QueueScope queue(sorting.plan.queue);
    const DeviceInfo& device = backend_of(sorting.keys.device()).info;
    const std::optional<KeyBits>& bits = sorting.bits;
    // Equal integers cannot be told apart, so for them any sort is stable.
    if (bits && device.route == Route::host && sorting.values == nullptr && sorting.keys.type->size > 1 &&
        (!sorting.is_stable || bits->infinity == 0))
        sort_with_vqsort(sorting, *bits);
    else if (bits && sorting.keys.size() > largest_small_array &&
             (device.architecture != Architecture::gpu || can_sweep(device)))
        radix_sort(sorting, *bits);
    else merge_sort(sorting);
}

}  // namespace kiln::detail
