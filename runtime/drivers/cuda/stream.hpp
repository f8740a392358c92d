#pragma once

#include "runtime/drivers/cuda/backend.hpp"

namespace kiln::detail::cuda {

class Chain;

class CudaStream final : public DriverQueue {
public:
    enum class Kind : std::uint8_t { legacy, own, adopted, for_a_graph };

    /// A new stream, which the legacy one does not hold up.
    static std::shared_ptr<CudaStream> make(CudaBackend& device, Kind kind);

    CudaStream(CudaBackend& owner, Queues& all, Stream stream, Kind of_kind)
        : DriverQueue(owner, all), handle(stream), kind(of_kind), device_(owner) {}
    CudaStream(const CudaStream&) = delete;
    CudaStream& operator=(const CudaStream&) = delete;
    ~CudaStream() override { close(kind == Kind::own ? Waits::yes : Waits::no); }

    void drain() override;
    void flush() override {}
    SharedMarker mark(Marks marks) override;
    bool can_wait_for(const Marker& marker) override;
    void hold_back(std::span<const Marker* const> markers) override;
    bool is_captured() override;

    /// As a `DriverCall` has it.
    SharedMarker enqueue(FunctionRef<void(Stream)> work, Waits waits, Marks marks);
    /// The program may capture it from now on.
    void expose() { is_exposed_ = kind != Kind::legacy; }

    CUstream_st* const handle;
    const Kind kind;
    /// What takes the launches and copies while a brief graph is captured.
    Chain* chain = nullptr;

private:
    CudaBackend& device_;
    StreamHandle owned_;
    std::atomic<bool> is_exposed_ = kind == Kind::adopted;
};

/// `work` puts one call into the stream that it is given.
void issue(CudaBackend& device, std::string_view category, std::string_view name, std::span<const Use> uses,
           Waits waits, FunctionRef<void(Stream)> work);

/// What the program now puts on the current queue's stream comes after kiln's work so far with these uses.
void order_after_earlier_work(CudaBackend& device, std::span<const Use> uses);

}  // namespace kiln::detail::cuda
