// The algorithms over several ranks. Each gets a call that is spread.
#pragma once

#include "runtime/mpi/spread_call.hpp"

#include <kiln/algorithm/cores.hpp>

namespace kiln::detail {

/// From now on `dispatch.cpp` hands its spread calls to these.
void start_spreading();

void reduce_over_ranks(SpreadCall& call, const Accumulation& how, void* result);
void reduce_over_ranks_into(SpreadCall& call, const Accumulation& how, const Destination& out);
void scan_over_ranks(SpreadCall& call, const Accumulation& how, ScanKind kind, const Destination& out);
void count_bins_over_ranks(SpreadCall& call, const Accumulation& how, const Destination& out);
std::size_t compact_over_ranks(SpreadCall& call, const Compaction& request);
void sort_over_ranks(Ranks& ranks, const Sorting& sorting);

}  // namespace kiln::detail
