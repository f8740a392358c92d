#include "runtime/core/borrowing.hpp"

#include "runtime/core/counters.hpp"
#include "runtime/core/queue.hpp"

#include <boost/icl/interval_set.hpp>
#include <boost/icl/right_open_interval.hpp>

#include <algorithm>
#include <cstring>

namespace kiln::detail {
namespace {

using Addresses = boost::icl::right_open_interval<std::uintptr_t>;
using AddressSet = boost::icl::interval_set<std::uintptr_t, std::less, Addresses>;

Addresses addresses_of(const void* data, std::size_t bytes) {
    const auto first = std::bit_cast<std::uintptr_t>(data);
    return {first, first + bytes};
}

std::span<std::byte> bytes_at(Addresses part) {
    return {std::bit_cast<std::byte*>(part.lower()), boost::icl::length(part)};
}

std::vector<Addresses> within(const AddressSet& set, Addresses part) {
    std::vector<Addresses> found;
    if (boost::icl::is_empty(part)) return found;
    for (auto [each, end] = set.equal_range(part); each != end; ++each) found.push_back(*each & part);
    return found;
}

/// A device's copy of some of the caller's memory.
class Mirror {
public:
    Mirror(Backend& owner, Addresses covered) : device(owner), whole_(covered) {}

    bool is_in_use() const { return !current_.empty(); }

    MemoryRange range_for(Addresses part, bool writes) {
        AddressSet missing(part);
        for (const Addresses known : within(current_, part)) missing -= known;
        if (!storage_) counters.bytes_allocated += boost::icl::length(whole_);
        if (!missing.empty() && *missing.begin() == whole_) {
            storage_ = device.allocate_copy(bytes_at(whole_));
        } else {
            if (!storage_) storage_ = device.allocate(boost::icl::length(whole_), Placement::on_device);
            for (const Addresses gap : missing)
                storage_->write_snapshot(offset_of(gap), boost::icl::length(gap), bytes_at(gap).data());
        }
        current_ += part;
        if (writes) changed_ += part;
        return {storage_, offset_of(part), boost::icl::length(part)};
    }

    void write_back(Addresses part) {
        for (const Addresses changed : within(changed_, part))
            storage_->read(offset_of(changed), boost::icl::length(changed), bytes_at(changed).data(), Waits::yes);
        changed_ -= part;
    }

    void forget(Addresses part) {
        current_ -= part;
        changed_ -= part;
    }

    Backend& device;

private:
    std::size_t offset_of(Addresses part) const { return part.lower() - whole_.lower(); }

    Addresses whole_;
    std::shared_ptr<Memory> storage_;
    AddressSet current_, changed_;
};

/// Everything in the process that has, or is about to have, other contents for the caller's memory.
class Ledger {
public:
    bool is_empty() const { return is_empty_.load(std::memory_order_acquire); }

    /// Held from the filling of a mirror until its launch is queued. A queue can die under it, and takes it then too.
    class Lock {
    public:
        explicit Lock(Ledger& ledger) : ledger_(ledger), lock_(ledger.mutex_) {}
        Lock(const Lock&) = delete;
        Lock& operator=(const Lock&) = delete;
        ~Lock() {
            std::erase_if(ledger_.mirrors_, [](const auto& mirror) { return !mirror->is_in_use(); });
            ledger_.is_empty_.store(ledger_.mirrors_.empty() && ledger_.copies_.empty(), std::memory_order_release);
        }

    private:
        Ledger& ledger_;
        std::scoped_lock<std::recursive_mutex> lock_;
    };

    /// Brings these addresses up to date, for `user` or else the host.
    void prepare(Addresses part, bool writes, const Mirror* user = nullptr) {
        wait_for_copies(part, writes);
        for (const auto& mirror : mirrors_) {
            if (mirror.get() == user) continue;
            mirror->write_back(part);
            if (writes) mirror->forget(part);
        }
    }

    MemoryRange use(const std::shared_ptr<Mirror>& mirror, Addresses part, bool writes) {
        prepare(part, writes, mirror.get());
        if (std::ranges::count(mirrors_, mirror) == 0) mirrors_.push_back(mirror);
        return mirror->range_for(part, writes);
    }

    void return_all(const Backend* device) {
        const Addresses everything(0, ~std::uintptr_t{0});
        for (const auto& mirror : mirrors_) {
            if (device != nullptr && &mirror->device != device) continue;
            mirror->write_back(everything);
            mirror->forget(everything);
        }
    }

    void note_copy(QueueState& queue, Addresses part, bool writes) {
        auto copies = std::ranges::find(copies_, &queue, &Copies::address);
        if (copies == copies_.end()) copies = copies_.insert(copies, {&queue, queue.weak_from_this(), {}, {}});
        (writes ? copies->written : copies->read) += part;
    }

    bool has_copies(const QueueState& queue) const {
        return std::ranges::count(copies_, &queue, &Copies::address) != 0;
    }

    void forget_copies(const QueueState& queue) {
        std::erase_if(copies_, [&](const Copies& each) { return each.address == &queue; });
    }

private:
    struct Copies {
        const QueueState* address;
        std::weak_ptr<QueueState> queue;
        AddressSet read, written;
    };

    void wait_for_copies(Addresses part, bool writes) {
        std::vector<std::shared_ptr<QueueState>> queues;
        for (const Copies& each : copies_)
            if (boost::icl::intersects(each.written, part) || (writes && boost::icl::intersects(each.read, part)))
                if (auto alive = each.queue.lock()) queues.push_back(std::move(alive));
        for (const auto& queue : queues) {
            queue->wait();
            forget_copies(*queue);
        }
    }

    std::recursive_mutex mutex_;
    std::atomic<bool> is_empty_ = true;
    std::vector<std::shared_ptr<Mirror>> mirrors_;
    std::vector<Copies> copies_;
};

// Never destroyed, since a global may borrow.
Ledger& ledger() {
    static auto* const instance = new Ledger;
    return *instance;
}

void prepare(Addresses part, bool writes) {
    if (ledger().is_empty()) return;
    const Ledger::Lock lock(ledger());
    ledger().prepare(part, writes);
}

/// All but launches work on the caller's memory itself.
class BorrowedMemory final : public Memory {
public:
    BorrowedMemory(Backend& owner, Addresses lent) : Memory(owner, true), whole(lent) {
        host_address_ = bytes_at(whole).data();
    }
    BorrowedMemory(const BorrowedMemory&) = delete;
    BorrowedMemory& operator=(const BorrowedMemory&) = delete;

    ~BorrowedMemory() override {
        if (!mirror) return;
        const Ledger::Lock lock(ledger());
        backend.note_failure_of([&] { mirror->write_back(whole); });
        mirror->forget(whole);
    }

    void read(std::size_t offset, std::size_t bytes, void* to, Waits /*waits*/) override {
        std::memmove(to, map(offset, bytes, false), bytes);
    }

    void write(std::size_t offset, std::size_t bytes, const void* from, Waits /*waits*/) override {
        std::memmove(map(offset, bytes, true), from, bytes);
    }

    void fill(std::size_t bytes, const void* element, std::size_t element_size) override {
        for (std::size_t done = 0; done < bytes; done += element_size) write(done, element_size, element, Waits::yes);
    }

    void copy_from(std::size_t offset, const MemoryRange& source) override {
        source.memory->read(source.bits, source.bytes, map(offset, source.bytes, true), Waits::yes);
    }

    void* map(std::size_t offset, std::size_t bytes, bool writes) override {
        prepare_host_access(host_address() + offset, bytes, writes);
        return host_address() + offset;
    }

    void unmap(std::size_t /*offset*/, std::size_t /*bytes*/, void* /*address*/) noexcept override {}

    const Addresses whole;
    /// Under the ledger's lock.
    std::shared_ptr<Mirror> mirror;
};

bool is_borrowed(const Argument& argument) { return argument.memory && argument.memory->is_borrowed; }
Addresses addresses_of(const Argument& argument) { return {start_of(argument), start_of(argument) + argument.bytes}; }

/// Borrows that overlap must be one buffer to the kernel, as they are on `host`.
void assign_mirrors(Backend& device, std::span<const Argument> arguments) {
    std::vector<BorrowedMemory*> all;
    for (const Argument& argument : arguments)
        if (is_borrowed(argument)) all.push_back(static_cast<BorrowedMemory*>(argument.memory.get()));
    std::ranges::sort(all, {}, [](const BorrowedMemory* each) { return each->whole.lower(); });
    for (auto first = all.begin(), end = first; first != all.end(); first = end) {
        Addresses hull = (*first)->whole;
        for (++end; end != all.end() && (*end)->whole.lower() < hull.upper(); ++end)
            hull = boost::icl::hull(hull, (*end)->whole);
        const std::span group(first, end);
        const auto shares_first = [&](const BorrowedMemory* each) { return each->mirror == group.front()->mirror; };
        if (group.front()->mirror && std::ranges::all_of(group, shares_first)) continue;
        // `is_aligned` answers for both layouts.
        if (group.back()->whole.lower() != hull.lower())
            hull = Addresses(hull.lower() / array_alignment * array_alignment, hull.upper());
        const auto joint = std::make_shared<Mirror>(device, hull);
        for (BorrowedMemory* each : group) {
            if (each->mirror) each->mirror->write_back(each->whole);
            if (each->mirror) each->mirror->forget(each->whole);
            each->mirror = joint;
        }
    }
}

void launch_on_mirrors(Backend& device, std::span<const Argument> arguments, const std::vector<bool>& is_written,
                       FunctionRef<void(std::span<const Argument>)> launch) {
    const Ledger::Lock lock(ledger());
    assign_mirrors(device, arguments);
    std::vector<Argument> reachable(arguments.begin(), arguments.end());
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (!is_borrowed(arguments[k])) continue;
        const auto& borrowed = static_cast<const BorrowedMemory&>(*arguments[k].memory);
        reachable[k] = arguments[k].bytes == 0
                           ? Argument()
                           : ledger().use(borrowed.mirror, addresses_of(arguments[k]), is_written[k]);
    }
    launch(reachable);
}

}  // namespace

MemoryRange borrow(Device device, const void* data, std::size_t bytes) {
    if (backend_of(device).info.is_spread)
        throw Unsupported("kiln::mpi: borrow needs one rank's device. Give it mpi::local_device().");
    return {std::make_shared<BorrowedMemory>(backend_of(device), addresses_of(data, bytes)), 0, bytes};
}

void launch_with_borrowed(Backend& device, std::span<const Argument> arguments, const std::vector<bool>& is_written,
                          FunctionRef<void(std::span<const Argument>)> launch) {
    const auto report_failure = [&] {
        if (!device.log.may_have_failed()) return;
        for (std::size_t k = 0; k < arguments.size(); ++k)
            if (is_borrowed(arguments[k]) && is_written[k]) return finish_wait(device);
    };
    // An earlier failure comes first, so that it does not stop an algorithm halfway.
    report_failure();
    if (device.capabilities.is_in_process) {
        for (std::size_t k = 0; k < arguments.size() && !ledger().is_empty(); ++k)
            if (is_borrowed(arguments[k])) prepare(addresses_of(arguments[k]), is_written[k]);
        launch(arguments);
    } else {
        launch_on_mirrors(device, arguments, is_written, launch);
    }
    report_failure();
}

void return_borrowed(const Backend* device) {
    if (ledger().is_empty()) return;
    const Ledger::Lock lock(ledger());
    ledger().return_all(device);
}

void finish_wait(Backend& device) {
    return_borrowed(&device);
    device.log.report_failure();
}

void prepare_host_access(const void* data, std::size_t bytes, bool writes) {
    prepare(addresses_of(data, bytes), writes);
}

void note_pending_copy(QueueState& queue, const void* data, std::size_t bytes, bool writes) {
    if (queue.backend.capabilities.is_in_process) return;
    const Ledger::Lock lock(ledger());
    ledger().note_copy(queue, addresses_of(data, bytes), writes);
}

bool has_pending_copies(const QueueState& queue) {
    if (ledger().is_empty()) return false;
    const Ledger::Lock lock(ledger());
    return ledger().has_copies(queue);
}

void forget_pending_copies(const QueueState& queue) {
    if (ledger().is_empty()) return;
    const Ledger::Lock lock(ledger());
    ledger().forget_copies(queue);
}

}  // namespace kiln::detail
