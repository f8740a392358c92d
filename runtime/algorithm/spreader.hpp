// Where kiln::mpi takes over the calls on arrays that are spread over several processes.
#pragma once

#include <kiln/algorithm/fourier.hpp>
#include <kiln/algorithm/matrix.hpp>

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
    /// A scan, or else a reduction.
    virtual bool along_lines(const AlgorithmCall& call, const Accumulation& how, const Lines& lines,
                             std::optional<ScanKind> scan, const Destination& out) = 0;
    virtual bool scatter(const AlgorithmCall& call, const Destination& out) = 0;
    virtual std::optional<Binning> histogram(const AlgorithmCall& call, const Accumulation& how, const Destination& out,
                                             bool clears_out) = 0;
    virtual bool segmented_reduce(const AlgorithmCall& call, const Accumulation& how,
                                  FunctionRef<Routine()> define_bounds, const Destination& out) = 0;
    virtual std::optional<std::size_t> compact(const AlgorithmCall& call, const Compaction& request) = 0;
    virtual bool sort(const Sorting& sorting) = 0;
    virtual bool transpose(const AlgorithmCall& call, const Shape& shape, const Destination& out) = 0;
    virtual bool matmul(const Product& product) = 0;

    // Each gets the form of itself for the numbers' type.
    using Tridiagonal = void (*)(const AlgorithmCall&, std::size_t, const Destination&);
    virtual bool tridiagonal(Tridiagonal run, const AlgorithmCall& call, std::size_t length,
                             const Destination& out) = 0;
    using Fourier = void (*)(const AlgorithmCall&, const FourierTransform&, FunctionRef<Routine()>, const Destination&);
    virtual bool fourier(Fourier run, const AlgorithmCall& call, const FourierTransform& transform,
                         FunctionRef<Routine()> define_finish, const Destination& out) = 0;

    /// Null unless one of the arrays is spread.
    virtual std::shared_ptr<const SpreadRows> rows_of(const Shape& shape, const AnyIndices& offsets,
                                                      const AnyIndices& columns, const MemoryRange& values,
                                                      Location where) = 0;
};

/// Null until the process has a spread device, so that other programs pay one load for a call.
extern std::atomic<Spreader*> spreader;

}  // namespace kiln::detail
