// The sums of a `reproducible` plan. They are exact, so neither their order nor their parts can show.
#pragma once

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

/// Whether the plan is `reproducible`, and the operator a floating plus.
bool asks_for_exact_sum(const AlgorithmCall& call, const Accumulation& accumulation);

/// The lines that are summed at a time, since each takes hundreds of bytes.
std::size_t most_exact_lines(const Layout& total);
std::size_t exact_words_of(const Layout& total);

/// Of `count` lines from `first` on, each with `init`: their `Digits`, in scratch memory. The words of up to 2^20 such
/// results can be added as they are.
MemoryRange run_exact_sums(const AlgorithmCall& call, const Accumulation& accumulation, const Lines& lines,
                           std::size_t first, std::size_t count);
void round_exact_sums(const MemoryRange& words, const AlgorithmCall& call, const Accumulation& accumulation,
                      const Destination& out);

namespace core {
MemoryRange exact_sums(const AlgorithmCall& call, const Accumulation& accumulation, const Lines& lines,
                       std::size_t first, std::size_t count);
}

}  // namespace kiln::detail
