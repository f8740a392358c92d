#pragma once

#include <cstddef>
#include <span>

namespace kiln::detail {

/// Unsigned integers of 2, 4 or 8 bytes, in place and on all threads.
void sort_with_vqsort(std::span<std::byte> words, std::size_t word_size);

}  // namespace kiln::detail
