// Where kiln::mpi takes over the work on arrays that are spread over several processes. The core knows no more of it.
#pragma once

#include "runtime/core/backend.hpp"

#include <kiln/runtime/traced_kernel.hpp>

namespace kiln::detail {

struct AlgorithmCall;
struct Compaction;
struct Destination;
struct Sorting;
class Accumulation;
enum class ScanKind : std::uint8_t;

class Spreader {
public:
    Spreader() = default;
    Spreader(const Spreader&) = delete;
    Spreader& operator=(const Spreader&) = delete;
    virtual ~Spreader() = default;

    virtual MemoryRange allocate(Backend& device, std::size_t count, std::size_t element_size) = 0;
    /// At least one of the two is spread.
    virtual void copy(const MemoryRange& to, const MemoryRange& from) = 0;
    /// In a trace: a pointer to the element.
    virtual Ref element(const MemoryRange& array, Operand index, Location where) = 0;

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

/// The `number`th of the devices that are like the default one, counting round. It becomes the default device unless
/// that has been asked for before.
Device device_for_process(std::size_t number);

}  // namespace kiln::detail
