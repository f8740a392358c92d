#include "runtime/mpi/flight.hpp"

namespace kiln::detail {

struct Flight::Messages {
    struct Staged {
        int peer;
        std::vector<std::byte> bytes;
    };

    // A message below MPI's eager limit needs no answer, so the network takes it at once.
    void post(Staged& staged, const auto& start, const char* name) {
        constexpr std::size_t longest = std::size_t{32} << 10;
        constexpr int tag = 1;
        for (std::size_t done = 0; done < staged.bytes.size(); done += longest)
            check_mpi(start(&staged.bytes[done], static_cast<int>(std::min(longest, staged.bytes.size() - done)),
                            MPI_BYTE, staged.peer, tag, ranks.communicator(), &requests.emplace_back()),
                      name);
    }

    Ranks& ranks;
    std::vector<Staged> outgoing = {}, incoming = {};
    std::vector<MPI_Request> requests = {};
};

Flight::Flight(Ranks& ranks, const Transfers& transfers) {
    if (transfers.sends.empty() && transfers.receives.empty()) return;
    messages_ = std::make_shared<Messages>(Messages{ranks});
    std::vector<MemoryRange> sources;
    const auto stage = [](std::span<const Transfer> list, std::vector<Messages::Staged>& staged,
                          std::vector<MemoryRange>& ranges) {
        for (const auto& [peer, range] : list) {
            staged.push_back({static_cast<int>(peer), std::vector<std::byte>(range.bytes)});
            ranges.push_back(range);
        }
    };
    stage(transfers.sends, messages_->outgoing, sources);
    stage(transfers.receives, messages_->incoming, destinations_);
    now_or_at_launch(sources, [all = messages_](std::span<const MemoryRange> kept) {
        for (Messages::Staged& each : all->incoming) all->post(each, MPI_Irecv, "MPI_Irecv");
        for (std::size_t k = 0; Messages::Staged & each : all->outgoing) {
            all->ranks.attempt([&, &source = kept[k++]] { read(source, each.bytes.data(), each.bytes.size(), 1); });
            all->post(each, MPI_Isend, "MPI_Isend");
        }
    });
}

std::size_t Flight::bytes() const {
    std::size_t total = 0;
    for (const MemoryRange& each : destinations_) total += each.bytes;
    return total;
}

void Flight::push_on() const {
    if (!messages_) return;
    now_or_at_launch({}, [all = messages_](std::span<const MemoryRange> /*none*/) {
        int are_done = 0;
        check_mpi(
            MPI_Testall(static_cast<int>(all->requests.size()), all->requests.data(), &are_done, MPI_STATUSES_IGNORE),
            "MPI_Testall");
    });
}

void Flight::land() const {
    if (!messages_) return;
    now_or_at_launch(destinations_, [all = messages_](std::span<const MemoryRange> kept) {
        check_mpi(MPI_Waitall(static_cast<int>(all->requests.size()), all->requests.data(), MPI_STATUSES_IGNORE),
                  "MPI_Waitall");
        all->requests.clear();
        all->ranks.attempt([&] {
            for (std::size_t k = 0; const Messages::Staged& each : all->incoming)
                write_snapshot(kept[k++], each.bytes.data(), each.bytes.size(), 1);
        });
    });
}

}  // namespace kiln::detail
