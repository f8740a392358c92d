// A device's context and streams.
#include "runtime/drivers/cuda/backend.hpp"

#include "runtime/core/floating_point.hpp"
#include "runtime/drivers/cuda/stream.hpp"

#include <fmt/core.h>

namespace kiln::detail::cuda {

void throw_captured(const char* what) {
    throw Unsupported(
        fmt::format("kiln: this call {}, which it cannot do while its stream is being captured. Do that before "
                    "the capture, or use a Recording.",
                    what));
}

void CudaBackend::connect() {
    expect_own_driver();
    if (is_connected_) return;
    const std::scoped_lock lock(mutex_);
    if (is_connected_) return;
    const DefaultFloatingPoint mode;
    const BesideCaptures beside;
    if (context_ == nullptr) context_ = obtain<Context>(cuDevicePrimaryCtxRetain, card.handle);
    const ContextScope scope(context_);
    if (card.has_pools) {
        const PoolProperties properties{.ordinal = card.ordinal};
        pool_ = obtain<PoolHandle>(cuMemPoolCreate, &properties);
        // Beyond this, a wait gives freed memory back to the program's other libraries.
        constexpr int release_threshold = 4;
        std::uint64_t kept_bytes = capabilities.memory_bytes / 32;
        cuMemPoolSetAttribute(pool_.get(), release_threshold, &kept_bytes);
    }
    if (profile::is_on()) {
        clock_reference.first = obtain<EventHandle>(cuEventCreate, 0);
        cuEventRecord(clock_reference.first.get(), nullptr);
        cuEventSynchronize(clock_reference.first.get());
        clock_reference.second = profile::Clock::now();
    }
    // The legacy stream, so that kiln's work is in order with that of a program that names none.
    queues_.start_with(std::make_shared<CudaStream>(*this, queues_, nullptr, CudaStream::Kind::legacy));
    is_connected_ = true;
}

Context CudaBackend::context() {
    connect();
    return context_;
}

Queues& CudaBackend::queues() {
    connect();
    return queues_;
}

bool CudaBackend::is_being_captured() { return queues().current()->is_captured(); }

std::shared_ptr<QueueState> CudaBackend::make_queue() {
    auto made = CudaStream::make(*this, CudaStream::Kind::own);
    queues_.track_with(*made);
    return made;
}

std::shared_ptr<QueueState> CudaBackend::adopt(Stream stream) {
    connect();
    std::shared_ptr<CudaStream> queue;
    std::vector<std::shared_ptr<CudaStream>> others;
    {
        const std::scoped_lock lock(mutex_);
        std::erase_if(adopted_, [](const auto& each) { return each.expired(); });
        for (const std::weak_ptr<CudaStream>& each : adopted_)
            if (auto alive = each.lock()) (alive->handle == stream ? queue : others.emplace_back()) = std::move(alive);
        if (!queue)
            adopted_.push_back(queue = std::make_shared<CudaStream>(*this, queues_, stream, CudaStream::Kind::adopted));
    }
    if (!others.empty() && !queue->is_captured()) queues_.track_with(*queue);
    queues_.stand_in(queue);
    // The program's next work on the stream may come before any of kiln's.
    order_after_earlier_work(*this, {});
    return queue;
}

}  // namespace kiln::detail::cuda
