#include "runtime/algorithm/cores/sort.hpp"

namespace kiln::detail {
namespace {

/// Up to here a merge sort is one launch, and quicker than a radix sort's several.
constexpr std::size_t largest_small_array = 1024;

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

void core::sort(const Sorting& sorting) {
    const QueueScope queue(sorting.plan.queue);
    const Device device = sorting.keys.device();
    const Capabilities& capabilities = backend_of(device).capabilities_for_algorithms();
    const std::optional<KeyBits>& bits = sorting.bits;
    // Equal integers cannot be told apart, so for them any sort is stable.
    if (bits && capabilities.sorts_words && sorting.values == nullptr && sorting.keys.type->size > 1 &&
        (!sorting.is_stable || bits->infinity == 0))
        sort_as_words(sorting, *bits);
    else if (bits && sorting.keys.size() > largest_small_array &&
             (policy_for(device).radix.method == Policy::Radix::Method::deal_runs || can_sort_tiles(capabilities)))
        radix_sort(sorting, *bits);
    else merge_sort(sorting);
}

}  // namespace kiln::detail
