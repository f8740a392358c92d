// A communicator, and the rule that keeps its ranks in step: what fails on one rank is not thrown there, which would
// leave the others waiting for it, but on all of them at the next collective.
#pragma once

#include "runtime/core/command.hpp"

#include <kiln/runtime/queue.hpp>

#include <mpi.h>

#include <exception>

namespace kiln::detail {

void check_mpi(int status, const std::string& what);

/// Bytes on their way to or from a rank. Those between two ranks keep their order.
struct Transfer {
    std::size_t peer;
    MemoryRange bytes;
};

struct Transfers {
    std::vector<Transfer> sends, receives;
};

/// Does the work now, or while calls are recorded, at each launch. It must take its memory from the ranges that it
/// gets.
void now_or_at_launch(const std::vector<MemoryRange>& ranges, command::Call::Work work);

/// For work whose messages depend on the elements. Throws `Unsupported` while calls are recorded.
void refuse_in_recording(const char* kind, Location where);

class Ranks {
public:
    /// A collective. kiln's messages go through a duplicate, where they cannot meet the program's.
    explicit Ranks(MPI_Comm theirs);
    /// For when the program frees its communicator.
    void close();

    std::size_t own() const { return own_; }
    std::size_t count() const { return count_; }
    MPI_Comm users_communicator() const;
    Device device() const { return Device(*device_); }
    /// The thread's current queue, unless that is a spread one.
    Queue queue() const;

    /// Does this rank's own part of some work, on its own device. A failure is kept for the next collective.
    void attempt(FunctionRef<void()> work);
    /// Inside `attempt`, where algorithms are not spread again.
    static bool is_attempting();
    /// Of the exception that is being handled.
    void note_failure();

    // Collectives. Each waits for the device, and throws on every rank if one has failed.
    void agree();
    std::vector<std::byte> gather_bytes(std::span<const std::byte> own);
    /// Can be recorded, and then looks for no failure at a launch.
    void exchange(const Transfers& transfers);
    /// Adds up all ranks' unsigned integers of 4 or 8 bytes, in place. Can be recorded.
    void add_up(const MemoryRange& numbers, std::size_t number_size);

    template <class T>
    std::vector<T> gather(const T& own) {
        const std::vector<std::byte> bytes = gather_bytes(std::as_bytes(std::span(&own, 1)));
        std::vector<T> all(count_);
        std::memcpy(all.data(), bytes.data(), bytes.size());
        return all;
    }

    // Collectives that look for no failure.
    void add_up(std::span<std::uint64_t> numbers) const {
        combine(numbers.data(), numbers.size(), MPI_UINT64_T, MPI_SUM);
    }
    void merge_bits(std::span<std::byte> bytes) const { combine(bytes.data(), bytes.size(), MPI_BYTE, MPI_BOR); }
    std::vector<std::uint64_t> sums_of_earlier_ranks(std::span<const std::uint64_t> numbers) const;
    /// Sends one number to each rank, and gets one from each.
    std::vector<std::uint64_t> swap_with_all(std::span<const std::uint64_t> numbers) const;

    MPI_Comm communicator() const;

    /// The device that stands for them all.
    Backend* spread_device = nullptr;

private:
    void send_and_receive(const Transfers& transfers);
    void combine(void* items, std::size_t count, MPI_Datatype type, MPI_Op op) const;
    bool has_failed();
    [[noreturn]] void throw_failure_of(std::size_t rank);

    MPI_Comm theirs_, ours_ = MPI_COMM_NULL;
    std::size_t own_ = 0, count_ = 1;
    Backend* device_ = nullptr;
    std::exception_ptr failure_;
    std::vector<std::byte> outgoing_, incoming_;
};

}  // namespace kiln::detail
