// The algorithms on one device. `dispatch.cpp` has checked each call, and calls a core again if the driver refuses its
// groups. So a core must not spoil its input before it has launched each of its kernels once.
#pragma once

#include <kiln/algorithm/cores.hpp>
#include <kiln/algorithm/fourier.hpp>
#include <kiln/algorithm/matrix.hpp>

#include <stdexcept>

namespace kiln::detail {

/// A core would run the functor of some elements twice, and that writes to a buffer; or a functor writes to
/// what the core reads in place. Nothing has been launched.
class ElementsHaveEffects : public std::logic_error {
public:
    explicit ElementsHaveEffects(Device on) : logic_error("kiln: a functor that writes would run twice."), device(on) {}

    Device device;
};

namespace core {

void map(const char* kind, const AlgorithmCall& call, const Destination* out);
/// For a call that has `totals`. It throws `NeedsTotals` where one launch would not do.
void map_lines(const char* kind, const AlgorithmCall& call, const Destination& out);
/// A reduction along an axis by the same kernel. False where that would not do.
bool reduce_lines(const AlgorithmCall& call, const Accumulation& accumulation, const Shape& shape, Axis axis,
                  const Destination& out);
void scatter(const AlgorithmCall& call, const Destination& out);
/// Without an output, the total is in the scratch memory that it returns.
MemoryRange reduce(const AlgorithmCall& call, const Accumulation& accumulation, const Destination* out);
void scan(const AlgorithmCall& call, const Accumulation& accumulation, ScanKind kind, const Destination& out);
/// A scan, or else a reduction.
void along_lines(const AlgorithmCall& call, const Accumulation& accumulation, const Lines& lines,
                 std::optional<ScanKind> scan, const Destination& out);
/// The scratch memory that it returns has how many elements are kept, even if the outputs have no room for all.
MemoryRange compact(const AlgorithmCall& call, const Compaction& request);
Binning histogram(const AlgorithmCall& call, const Accumulation& accumulation, const Destination& out, bool clears_out);
void segmented_reduce(const AlgorithmCall& call, const Accumulation& accumulation, FunctionRef<Routine()> define_bounds,
                      const Destination& out);
/// The same for a sum, where no segment is longer than `longest`. False where that is of no use.
bool sum_even_segments(const AlgorithmCall& call, const Accumulation& accumulation,
                       FunctionRef<Routine()> define_bounds, std::size_t longest, const Destination& out);
void merge(const AlgorithmCall& call, std::size_t first_size, FunctionRef<Routine()> define_less,
           const Destination& out);
void sort(const Sorting& sorting);
void transpose(const AlgorithmCall& call, const Shape& shape, const Destination& out);
void matmul(const Product& product);
template <std::floating_point T>
void solve_tridiagonal(const AlgorithmCall& call, std::size_t length, const Destination& out);
template <std::floating_point T>
void fourier(const AlgorithmCall& call, const FourierTransform& transform, FunctionRef<Routine()> define_finish,
             const Destination& out);

}  // namespace core
}  // namespace kiln::detail
