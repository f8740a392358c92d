// Where kiln::mpi takes over the calls on arrays that are spread over several processes.
#pragma once

#include <kiln/algorithm/cores.hpp>

namespace kiln::detail {

class Spreader {
public:
    Spreader() = default;
    Spreader(const Spreader&) = delete;
    Spreader& operator=(const Spreader&) = delete;
    virtual ~Spreader() = default;

    // Each does nothing, and returns false or nothing, unless the call has a spread array or queue.
    /// `first` holds the traced body. If the call is spread, that trace is ended.
    virtual bool parallel_for(const ParallelFor& call, std::optional<Trace>& first) = 0;
    virtual bool map(const AlgorithmCall& call, const Destination* out) = 0;
    virtual bool reduce(const AlgorithmCall& call, const Accumulation& how, void* result) = 0;
    virtual bool reduce_into(const AlgorithmCall& call, const Accumulation& how, const Destination& out) = 0;
    virtual bool scan(const AlgorithmCall& call, const Accumulation& how, ScanKind kind, const Destination& out) = 0;
    virtual bool count_bins(const AlgorithmCall& call, const Accumulation& how, const Destination& out) = 0;
    virtual std::optional<std::size_t> compact(const AlgorithmCall& call, const Compaction& request) = 0;
    virtual bool sort(const Sorting& sorting) = 0;
};

/// Null until the process has a spread device, so that other programs pay one load for a call.
extern std::atomic<Spreader*> spreader;

}  // namespace kiln::detail
