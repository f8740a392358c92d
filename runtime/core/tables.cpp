#include "runtime/core/tables.hpp"

#include <algorithm>
#include <list>
#include <mutex>

namespace kiln::detail {
namespace {

class Tables {
public:
    std::optional<MemoryRange> find(const Backend& device, const TableKey& key) {
        const std::scoped_lock lock(mutex_);
        const auto found =
            std::ranges::find_if(all_, [&](const Table& each) { return each.device == &device && each.key == key; });
        if (found == all_.end()) return {};
        all_.splice(all_.begin(), all_, found);
        return found->elements;
    }

    void add(const Backend& device, const TableKey& key, const MemoryRange& elements) {
        constexpr std::size_t most_tables = 256, share_of_memory = 16;
        const std::scoped_lock lock(mutex_);
        all_.push_front({&device, key, elements});
        std::size_t count = 0, bytes = 0;
        all_.remove_if([&](const Table& each) {
            return each.device == &device &&
                   (++count > most_tables ||
                    (bytes += each.elements.bytes) > device.capabilities.memory_bytes / share_of_memory);
        });
    }

    void release(const Backend* device) {
        const std::scoped_lock lock(mutex_);
        all_.remove_if([&](const Table& each) { return device == nullptr || each.device == device; });
    }

private:
    struct Table {
        const Backend* device;
        TableKey key;
        MemoryRange elements;
    };

    std::mutex mutex_;
    /// The last used is first.
    std::list<Table> all_;
};

// Never destroyed, like the devices whose memory it holds.
Tables& tables() {
    static auto* const instance = new Tables;
    return *instance;
}

}  // namespace

MemoryRange cached_table(Backend& device, const TableKey& key, FunctionRef<std::vector<std::byte>()> make) {
    if (std::optional<MemoryRange> known = tables().find(device, key)) return std::move(*known);
    const std::vector<std::byte> bytes = make();
    if (bytes.empty()) return {};
    MemoryRange elements{device.allocate_copy(bytes), 0, bytes.size()};
    tables().add(device, key, elements);
    return elements;
}

void release_tables(const Backend* device) { tables().release(device); }

}  // namespace kiln::detail
