#include "runtime/mpi/ranks.hpp"

#include "runtime/core/devices.hpp"
#include "runtime/core/queue.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>

namespace kiln::detail {
namespace {

/// No message is longer, so that staging takes little memory and MPI's `int` counts suffice.
constexpr std::size_t longest_message = std::size_t{1} << 20;

thread_local bool attempting = false;

template <class... Errors>
struct ErrorKinds {
    static std::size_t of(const std::exception& error) {
        const std::array matches{dynamic_cast<const Errors*>(&error) != nullptr...};
        return static_cast<std::size_t>(std::ranges::find(matches, true) - matches.begin());
    }

    [[noreturn]] static void raise(std::size_t kind, const std::string& message) {
        std::size_t next = 0;
        ((next++ == kind ? throw Errors(message) : void()), ...);
        throw Error(message);
    }
};
using Kinds = ErrorKinds<TraceError, LaunchError, BuildError, Unsupported, OutOfMemory, KernelFault>;

std::pair<std::size_t, std::string> kind_and_message(const std::exception_ptr& failure) {
    try {
        std::rethrow_exception(failure);
    } catch (const std::bad_alloc&) {
        return {Kinds::of(OutOfMemory("")), "the host is out of memory"};
    } catch (const std::exception& error) {
        return {Kinds::of(error), error.what()};
    } catch (...) {
        return {Kinds::of(Error("")), "something other than a std::exception was thrown"};
    }
}

std::size_t rank_on_this_machine(MPI_Comm communicator) {
    MPI_Comm machine = MPI_COMM_NULL;
    int rank = 0;
    check_mpi(MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
              "MPI_Comm_split_type");
    check_mpi(MPI_Comm_rank(machine, &rank), "MPI_Comm_rank");
    check_mpi(MPI_Comm_free(&machine), "MPI_Comm_free");
    return static_cast<std::size_t>(rank);
}

using Messages = std::deque<MemoryRange>;

std::map<std::size_t, Messages> by_peer(std::span<const Transfer> transfers) {
    std::map<std::size_t, Messages> all;
    for (const auto& [peer, bytes] : transfers)
        for (std::size_t done = 0; done < bytes.bytes; done += longest_message)
            all[peer].push_back(slice(bytes, done, std::min(longest_message, bytes.bytes - done), 1));
    return all;
}

MemoryRange take_next(std::map<std::size_t, Messages>& all, std::size_t peer) {
    const auto found = all.find(peer);
    if (found == all.end() || found->second.empty()) return {};
    MemoryRange next = std::move(found->second.front());
    found->second.pop_front();
    return next;
}

}  // namespace

void check_mpi(int status, const std::string& what) {
    if (status == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw Error(fmt::format("kiln::mpi: {} failed: {}", what, text.data()));
}

void now_or_at_launch(const std::vector<MemoryRange>& ranges, command::Call::Work work) {
    if (is_recording()) submit(command::Call{ranges, std::make_shared<const command::Call::Work>(std::move(work))});
    else work(ranges);
}

void refuse_in_recording(const char* kind, Location where) {
    if (is_recording())
        throw Unsupported(
            fmt::format("kiln::Recording ({}): it cannot hold {} over ranks, whose messages depend on the elements.",
                        describe(where), kind));
}

Ranks::Ranks(MPI_Comm theirs) : theirs_(theirs), outgoing_(longest_message), incoming_(longest_message) {
    int rank = 0, size = 0;
    check_mpi(MPI_Comm_dup(theirs, &ours_), "MPI_Comm_dup");
    check_mpi(MPI_Comm_set_errhandler(ours_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check_mpi(MPI_Comm_rank(ours_, &rank), "MPI_Comm_rank");
    check_mpi(MPI_Comm_size(ours_, &size), "MPI_Comm_size");
    own_ = static_cast<std::size_t>(rank);
    count_ = static_cast<std::size_t>(size);
    const std::size_t neighbours_before = rank_on_this_machine(ours_);
    try {
        // One device for all communicators, so that their arrays can be copied to each other's blocks.
        static const Device of_the_process = device_for_process(neighbours_before);
        device_ = &backend_of(of_the_process);
    } catch (const Error&) {
        note_failure();
    }
    agree();
}

void Ranks::close() {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    if (has_ended == 0) MPI_Comm_free(&ours_);
    ours_ = MPI_COMM_NULL;
    outgoing_ = std::vector<std::byte>();
    incoming_ = std::vector<std::byte>();
}

MPI_Comm Ranks::communicator() const {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    if (has_ended != 0 || ours_ == MPI_COMM_NULL)
        throw Error(has_ended != 0 ? "kiln::mpi: this needs MPI, and the program has called MPI_Finalize."
                                   : "kiln::mpi: the program has freed this array's communicator.");
    return ours_;
}

MPI_Comm Ranks::users_communicator() const {
    communicator();
    return theirs_;
}

Queue Ranks::queue() const {
    QueueState* current = QueueScope::current();
    return current == nullptr || current->backend.info.is_spread ? device().queue()
                                                                 : Queue(current->shared_from_this());
}

void Ranks::attempt(FunctionRef<void()> work) {
    const QueueScope scope(&state_of(queue()));
    const bool was_attempting = std::exchange(attempting, true);
    try {
        work();
    } catch (...) {
        note_failure();
    }
    attempting = was_attempting;
}

bool Ranks::is_attempting() { return attempting; }

void Ranks::note_failure() {
    if (!failure_) failure_ = std::current_exception();
}

bool Ranks::has_failed() {
    if (device_ != nullptr && !is_recording()) attempt([&] { queue().wait(); });
    return failure_ != nullptr;
}

void Ranks::throw_failure_of(std::size_t rank) {
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    auto [kind, message] = rank == own_ ? kind_and_message(failure) : std::pair<std::size_t, std::string>();
    std::array<std::uint64_t, 2> header{kind, std::min(message.size(), longest_message)};
    const int root = static_cast<int>(rank);
    check_mpi(MPI_Bcast(header.data(), 2, MPI_UINT64_T, root, communicator()), "MPI_Bcast");
    message.resize(header[1]);
    check_mpi(MPI_Bcast(message.data(), static_cast<int>(header[1]), MPI_CHAR, root, communicator()), "MPI_Bcast");
    Kinds::raise(header[0], fmt::format("rank {}: {}", rank, message));
}

void Ranks::agree() {
    std::uint64_t first_failed = has_failed() ? own_ : count_;
    combine(&first_failed, 1, MPI_UINT64_T, MPI_MIN);
    if (first_failed != count_) throw_failure_of(first_failed);
}

std::vector<std::byte> Ranks::gather_bytes(std::span<const std::byte> own) {
    const std::size_t slot = own.size() + 1;
    std::vector<std::byte> slots(slot * count_), all;
    slots[own_ * slot] = has_failed() ? std::byte{1} : std::byte{0};
    std::ranges::copy(own, slots.begin() + static_cast<std::ptrdiff_t>(own_ * slot + 1));
    check_mpi(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, slots.data(), static_cast<int>(slot), MPI_BYTE, communicator()),
              "MPI_Allgather");
    for (std::size_t rank = 0; rank < count_; ++rank) {
        if (slots[rank * slot] != std::byte{0}) throw_failure_of(rank);
        std::ranges::copy(std::span(slots).subspan(rank * slot + 1, own.size()), std::back_inserter(all));
    }
    return all;
}

// In step k each rank sends to the kth after it and hears from the kth before it, so no two wait for each other. A rank
// whose device fails still sends and receives its messages.
void Ranks::send_and_receive(const Transfers& transfers) {
    MPI_Comm ranks = communicator();
    auto sends = by_peer(transfers.sends), receives = by_peer(transfers.receives);
    for (MemoryRange from = take_next(sends, own_); from.bytes != 0; from = take_next(sends, own_))
        attempt([&, to = take_next(receives, own_)] { copy(to, from, 1); });
    for (std::size_t step = 1; step < count_; ++step) {
        const std::size_t later = (own_ + step) % count_, earlier = (own_ + count_ - step) % count_;
        for (;;) {
            const MemoryRange from = take_next(sends, later), to = take_next(receives, earlier);
            if (from.bytes == 0 && to.bytes == 0) break;
            attempt([&] { read(from, outgoing_.data(), from.bytes, 1); });
            check_mpi(MPI_Sendrecv(outgoing_.data(), static_cast<int>(from.bytes), MPI_BYTE,
                                   from.bytes != 0 ? static_cast<int>(later) : MPI_PROC_NULL, 0, incoming_.data(),
                                   static_cast<int>(to.bytes), MPI_BYTE,
                                   to.bytes != 0 ? static_cast<int>(earlier) : MPI_PROC_NULL, 0, ranks,
                                   MPI_STATUS_IGNORE),
                      "MPI_Sendrecv");
            attempt([&] { write(to, incoming_.data(), to.bytes, 1); });
        }
    }
}

void Ranks::exchange(const Transfers& transfers) {
    std::vector<MemoryRange> ranges;
    Transfers peers = transfers;
    for (auto* list : {&peers.sends, &peers.receives})
        for (Transfer& each : *list) ranges.push_back(std::exchange(each.bytes, {}));
    now_or_at_launch(ranges, [this, peers](std::span<const MemoryRange> kept) {
        Transfers now = peers;
        auto next = kept.begin();
        for (auto* list : {&now.sends, &now.receives})
            for (Transfer& each : *list) each.bytes = *next++;
        send_and_receive(now);
    });
    agree();
}

void Ranks::add_up(const MemoryRange& numbers, std::size_t number_size) {
    if (count_ == 1) return;
    now_or_at_launch({numbers}, [this, number_size](std::span<const MemoryRange> kept) {
        std::vector<std::byte> all;
        attempt([&] {
            all.resize(kept.front().bytes);
            read(kept.front(), all.data(), all.size(), 1);
        });
        agree();
        combine(all.data(), all.size() / number_size, number_size == 4 ? MPI_UINT32_T : MPI_UINT64_T, MPI_SUM);
        attempt([&] { write(kept.front(), all.data(), all.size(), 1); });
    });
}

void Ranks::combine(void* items, std::size_t count, MPI_Datatype type, MPI_Op op) const {
    int size = 0;
    MPI_Comm ranks = communicator();
    check_mpi(MPI_Type_size(type, &size), "MPI_Type_size");
    for (std::size_t done = 0; done < count; done += longest_message)
        check_mpi(MPI_Allreduce(MPI_IN_PLACE, static_cast<std::byte*>(items) + done * static_cast<std::size_t>(size),
                                static_cast<int>(std::min(longest_message, count - done)), type, op, ranks),
                  "MPI_Allreduce");
}

std::vector<std::uint64_t> Ranks::sums_of_earlier_ranks(std::span<const std::uint64_t> numbers) const {
    std::vector<std::uint64_t> sums(numbers.size());
    check_mpi(
        MPI_Exscan(numbers.data(), sums.data(), static_cast<int>(sums.size()), MPI_UINT64_T, MPI_SUM, communicator()),
        "MPI_Exscan");
    // MPI leaves the first rank's undefined.
    if (own_ == 0) std::ranges::fill(sums, 0);
    return sums;
}

std::vector<std::uint64_t> Ranks::swap_with_all(std::span<const std::uint64_t> numbers) const {
    std::vector<std::uint64_t> theirs(count_);
    check_mpi(MPI_Alltoall(numbers.data(), 1, MPI_UINT64_T, theirs.data(), 1, MPI_UINT64_T, communicator()),
              "MPI_Alltoall");
    return theirs;
}

}  // namespace kiln::detail
