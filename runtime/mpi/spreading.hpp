// The algorithms over several ranks. Each gets a call that is spread.
#pragma once

#include "runtime/algorithm/spreader.hpp"
#include "runtime/mpi/spread_call.hpp"

namespace kiln::detail {

/// From now on `dispatch.cpp` hands its spread calls to these.
void start_spreading();

// In maps.cpp.
/// `first` holds the traced body, and is ended.
void parallel_for_over_ranks(Ranks& ranks, const ParallelFor& call, const Captures& captures,
                             std::optional<Trace>& first);
void map_over_ranks(SpreadCall& call, const Destination* out);
/// For work in which each row's results come from that row alone.
void for_rows_over_ranks(SpreadCall& call, const Destination& out,
                         FunctionRef<void(const AlgorithmCall&, const Destination&)> work);

// In accumulate.cpp.
void reduce_over_ranks(SpreadCall& call, const Accumulation& how, void* result);
void reduce_over_ranks_into(SpreadCall& call, const Accumulation& how, const Destination& out);
/// Each row has an element of each of the lines.
void sum_exactly_over_ranks(SpreadCall& call, const Accumulation& how, std::size_t lines, const Destination& out);
void scan_over_ranks(SpreadCall& call, const Accumulation& how, ScanKind kind, const Destination& out);
void count_bins_over_ranks(SpreadCall& call, const Accumulation& how, const Destination& out);

// In first_axis.cpp.
void reduce_columns_over_ranks(SpreadCall& call, const Accumulation& how, std::size_t columns, const Destination& out);
void scan_columns_over_ranks(SpreadCall& call, const Accumulation& how, std::size_t columns, ScanKind kind,
                             const Destination& out);
void transpose_over_ranks(Ranks& ranks, const AlgorithmCall& call, const Shape& shape, const Destination& out);

// In runs.cpp.
std::size_t compact_runs_over_ranks(Ranks& ranks, const AlgorithmCall& call, const Compaction& request,
                                    FunctionRef<Routine()> define_equality);
void reduce_segments_over_ranks(Ranks& ranks, const AlgorithmCall& call, const Accumulation& how,
                                FunctionRef<Routine()> define_bounds, const Destination& out);

// Each in a file of its own.
std::size_t compact_over_ranks(SpreadCall& call, const Compaction& request);
void sort_over_ranks(Ranks& ranks, const Sorting& sorting);
void scatter_over_ranks(SpreadCall& call, const Destination& out);
void multiply_over_ranks(Ranks& ranks, const Product& product);
void transform_over_ranks(Ranks& ranks, Spreader::Fourier run, const AlgorithmCall& call,
                          const FourierTransform& transform, FunctionRef<Routine()> define_finish,
                          const Destination& out);
std::shared_ptr<const SpreadRows> rows_over_ranks(Ranks& ranks, const Shape& shape, const AnyIndices& offsets,
                                                  const AnyIndices& columns, const MemoryRange& values, Location where);

}  // namespace kiln::detail
