#pragma once

#include "runtime/drivers/cuda/api.hpp"
#include "runtime/drivers/queued/backend.hpp"

#include <map>

namespace kiln::detail::cuda {

class CudaMemory;
class CudaStream;

/// A GPU's primary context, which is the one that CUDA's runtime uses.
class CudaBackend final : public QueuedBackend {
public:
    struct Card {
        int handle, ordinal;
        bool has_pools, has_loops, overlaps_launches;
        Target target;
    };

    CudaBackend(DeviceInfo description, const Capabilities& abilities, const Card& found)
        : QueuedBackend(std::move(description), abilities, true), card(found) {}

    std::shared_ptr<Memory> allocate(std::size_t bytes, Placement placement) override;
    const Target* target() const override { return &card.target; }
    std::unique_ptr<Program> load(KernelSource kernel, const Code& code) override;
    std::shared_ptr<QueueState> make_queue() override;
    Queues& queues() override;
    bool is_being_captured() override;
    std::unique_ptr<Graph> make_graph(FunctionRef<void()> work, const GraphKind& kind) override;

    Context context();
    /// The first GPU's context may stay, since CUDA's runtime would take it anyway.
    ContextScope enter() { return ContextScope(context(), card.ordinal == 0); }
    std::shared_ptr<QueueState> adopt(Stream stream);
    /// An allocation that was adopted or exposed before gives the same `Memory`, so that overlaps are seen.
    MemoryRange adopt(Address address, std::size_t bytes);
    void expose(const std::shared_ptr<CudaMemory>& memory);
    /// In the order of the current stream.
    void release(CudaMemory& memory);

    const Card card;
    /// With a profile: an event, and when it ended on the host's clock.
    std::pair<EventHandle, profile::Clock::time_point> clock_reference;

private:
    void connect();
    void allocate_into(CudaMemory& memory);
    void free_later(const CudaMemory& memory);
    void free_left_overs();

    std::recursive_mutex mutex_;
    std::atomic<bool> is_connected_;
    Context context_ = nullptr;
    PoolHandle pool_;
    Queues queues_{*this, false};
    std::vector<std::weak_ptr<CudaStream>> adopted_;
    std::map<Address, std::weak_ptr<CudaMemory>> known_outside_;
    std::size_t next_sweep_ = 0;
    /// What died during a capture, or could not be freed; and whether it is pinned.
    std::vector<std::pair<Address, bool>> left_over_;
};

[[noreturn]] void throw_captured(const char* what);

}  // namespace kiln::detail::cuda
