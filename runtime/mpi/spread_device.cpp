// The device that stands for a communicator.
#include "runtime/core/borrowing.hpp"
#include "runtime/core/queue.hpp"
#include "runtime/mpi/spread_memory.hpp"
#include "runtime/mpi/spreading.hpp"

#include <kiln/mpi.hpp>

#include <fmt/core.h>

namespace kiln {
namespace detail {
namespace {

class SpreadQueue final : public QueueState {
public:
    using QueueState::QueueState;

    void wait() override {
        Ranks& ranks = ranks_of(backend);
        ranks.attempt([&] { return_borrowed(&backend_of(ranks.device())); });
        ranks.agree();
    }

    void wait_for(const EventState& event) override { own().wait_for(event); }

    // Waiting for an event is no collective, so a failure must come out before.
    std::shared_ptr<EventState> record(FunctionRef<void()> work) override {
        return own().record([&] {
            work();
            wait();
        });
    }

private:
    QueueState& own() const { return *backend_of(ranks_of(backend).device()).default_queue(); }
};

DeviceInfo description_of(Ranks& ranks) {
    DeviceInfo info = backend_of(ranks.device()).info;
    info.name += fmt::format(", {} rank{}", ranks.count(), ranks.count() == 1 ? "" : "s");
    info.is_spread = true;
    // Algorithms choose their steps by this, and all ranks must take the same ones.
    for (const int is_gpu : ranks.gather(info.is_gpu ? 1 : 0)) info.is_gpu &= is_gpu != 0;
    return info;
}

Capabilities capabilities_of(Ranks& ranks) {
    Capabilities all = backend_of(ranks.device()).capabilities;
    const std::array own{std::exchange(all.memory_bytes, 0), std::exchange(all.max_buffer_bytes, 0)};
    for (const auto& [memory, buffer] : ranks.gather(own)) {
        all.memory_bytes += memory;
        all.max_buffer_bytes += buffer;
    }
    return all;
}

class SpreadDevice final : public SpreadBackend {
public:
    explicit SpreadDevice(Ranks all) : SpreadBackend{description_of(all), capabilities_of(all)}, ranks(std::move(all)) {
        ranks.spread_device = this;
    }

    MemoryRange allocate_array(std::size_t count, std::size_t element_size) override {
        return {std::make_shared<SpreadMemory>(*this, count, element_size, 0, 1), 0, count * element_size};
    }

    void copy(const MemoryRange& to, const MemoryRange& from) override { copy_spread(to, from); }

    Ref element(const MemoryRange& array, Operand index, Location where, const Layout* type,
                const Reach& reach) override {
        return Captures::element(array, index, where, type, reach);
    }

    std::shared_ptr<Memory> allocate(std::size_t /*bytes*/, Placement /*placement*/) override { refuse("pinned"); }
    const Target* target() const override { return nullptr; }
    std::unique_ptr<Program> load(KernelSource /*kernel*/, const Code& /*code*/) override { refuse("a Kernel"); }
    std::shared_ptr<QueueState> default_queue() override { return queue_; }
    std::shared_ptr<QueueState> make_queue() override { refuse("a new Queue"); }

    Ranks ranks;

private:
    [[noreturn]] static void refuse(const char* what) {
        throw Unsupported(fmt::format("kiln::mpi: {} needs one rank's device. Give it mpi::local_device().", what));
    }

    std::shared_ptr<QueueState> queue_ = std::make_shared<SpreadQueue>(*this);
};

void expect_mpi() {
    int has_started = 0, has_ended = 0;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    if (has_started == 0) throw Error("kiln::mpi: the program has not called MPI_Init.");
    if (has_ended != 0) throw Error("kiln::mpi: this needs MPI, and the program has called MPI_Finalize.");
    int level = 0, is_main = 0;
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    if (level < (is_main != 0 ? MPI_THREAD_FUNNELED : MPI_THREAD_SERIALIZED))
        throw Error(
            "kiln::mpi: kiln and its drivers have threads, and MPI was started without support for them. Call "
            "MPI_Init_thread with MPI_THREAD_FUNNELED, or MPI_THREAD_SERIALIZED to use kiln from another thread.");
}

/// A communicator carries its device as an attribute, since MPI may give a freed one's handle to a new one.
int device_key() {
    static const int key = [] {
        const auto on_free = [](MPI_Comm, int, void* device, void*) {
            static_cast<SpreadDevice*>(device)->ranks.close();
            return MPI_SUCCESS;
        };
        int made = 0;
        check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &made, nullptr), "MPI_Comm_create_keyval");
        start_spreading();
        return made;
    }();
    return key;
}

}  // namespace

Ranks& ranks_of(Backend& device) { return static_cast<SpreadDevice&>(device).ranks; }

MPI_Comm communicator_of(Device device) {
    return backend_of(device).info.is_spread ? ranks_of(backend_of(device)).users_communicator() : MPI_COMM_WORLD;
}

}  // namespace detail

Device mpi::device(MPI_Comm communicator) {
    using namespace detail;
    expect_mpi();
    if (communicator == MPI_COMM_NULL) throw LaunchError("kiln::mpi: the communicator is MPI_COMM_NULL.");
    void* known = nullptr;
    int is_known = 0, joins_two_groups = 0;
    check_mpi(MPI_Comm_get_attr(communicator, device_key(), static_cast<void*>(&known), &is_known),
              "MPI_Comm_get_attr");
    if (is_known != 0) return Device(*static_cast<SpreadDevice*>(known));
    check_mpi(MPI_Comm_test_inter(communicator, &joins_two_groups), "MPI_Comm_test_inter");
    if (joins_two_groups != 0) throw Unsupported("kiln::mpi: an array cannot be spread over an intercommunicator.");
    // It is never destroyed, like any device.
    auto* made = new SpreadDevice(Ranks(communicator));
    check_mpi(MPI_Comm_set_attr(communicator, device_key(), made), "MPI_Comm_set_attr");
    return Device(*made);
}

Device mpi::local_device(MPI_Comm communicator) { return detail::ranks_of(backend_of(device(communicator))).device(); }

}  // namespace kiln
