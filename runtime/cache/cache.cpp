#include "runtime/cache/cache.hpp"

#include "jit/environment.hpp"
#include "jit/tree/builder.hpp"
#include "jit/tree/verifier.hpp"
#include "runtime/core/profile.hpp"

#include <kiln/tree/error.hpp>

#include <algorithm>
#include <shared_mutex>
#include <unordered_map>

namespace kiln::detail {
namespace {

constexpr std::uint32_t default_bound = 1024;

class Cache {
public:
    template <class Fits>
    std::shared_ptr<CacheEntry> find(std::uint64_t hash, const Fits& fits) {
        const std::shared_lock lock(mutex_);
        return look_up(hash, fits);
    }

    /// Returns the other one if another thread has added its like meanwhile.
    template <class Fits>
    std::shared_ptr<CacheEntry> add(std::uint64_t hash, const Fits& fits, std::shared_ptr<CacheEntry> entry) {
        const std::size_t bound = number_in_variable("KILN_CACHE_MAX_KERNELS", default_bound, "kernels");
        // Declared first, so that their code is freed after the lock.
        std::vector<std::shared_ptr<CacheEntry>> evicted;
        const std::unique_lock lock(mutex_);
        if (auto known = look_up(hash, fits)) return known;
        slots_.emplace(std::piecewise_construct, std::tuple(hash), std::forward_as_tuple(entry, ++additions_));
        std::size_t weight = 0;
        for (const auto& [key, slot] : slots_) weight += slot.entry->weight();
        while (weight > bound) {
            const auto oldest = std::ranges::min_element(slots_, {}, [](const auto& each) {
                return std::pair(each.second.is_held(), each.second.last_use.load());
            });
            if (oldest->second.is_held()) break;
            weight -= evicted.emplace_back(std::move(oldest->second.entry))->weight();
            slots_.erase(oldest);
            has_evicted_ = true;
        }
        return entry;
    }

    std::uint64_t age() const { return additions_; }

    std::vector<std::shared_ptr<CacheEntry>> all() {
        const std::shared_lock lock(mutex_);
        if (has_evicted_)
            throw Error("kiln::save_bundle: the process has run more kernels than it keeps, so some would be missing. "
                        "Raise KILN_CACHE_MAX_KERNELS.");
        std::vector<std::shared_ptr<CacheEntry>> entries;
        for (const auto& [key, slot] : slots_) entries.push_back(slot.entry);
        return entries;
    }

private:
    struct Slot {
        Slot(std::shared_ptr<CacheEntry> added, std::uint64_t now) : entry(std::move(added)), last_use(now) {}

        bool is_held() const { return entry.use_count() > 1; }

        std::shared_ptr<CacheEntry> entry;
        /// Time is counted in additions, so that a warm call writes nothing that other kernels share.
        std::atomic<std::uint64_t> last_use;
    };

    template <class Fits>
    std::shared_ptr<CacheEntry> look_up(std::uint64_t hash, const Fits& fits) {
        for (auto [found, end] = slots_.equal_range(hash); found != end; ++found) {
            if (!fits(*found->second.entry)) continue;
            found->second.last_use.store(additions_ + 1, std::memory_order_relaxed);
            return found->second.entry;
        }
        return nullptr;
    }

    std::shared_mutex mutex_;
    std::unordered_multimap<std::uint64_t, Slot> slots_;
    std::atomic<std::uint64_t> additions_;
    bool has_evicted_ = false;
};

// Never destroyed: a global's destructor may still launch, and a driver may be gone by then.
Cache& cache() {
    static auto* const instance = new Cache;
    return *instance;
}

}  // namespace

std::shared_ptr<CacheEntry> find_entry(Builder& builder, TypeSignature signature, Options options, const char* kind,
                                       std::span<const std::uint64_t> key, FunctionRef<void()> complete) {
    builder.check_complete();
    const Tree& tree = builder.tree;
    const NodeId size = tree.size();
    // A type seldom has several shapes of one size, and hashing the nodes would cost more than comparing them.
    const std::uint64_t hash = std::bit_cast<std::uintptr_t>(signature) + (std::uint64_t{size} << 40);
    const auto fits = [&](const CacheEntry& known) {
        return known.has_shape(tree, size, signature, options, kind, key);
    };
    std::shared_ptr<CacheEntry> entry = cache().find(hash, fits);
    if (!entry) {
        {
            const ConstantLiterals constants;
            complete();
        }
        builder.finish();
        verify(tree, "tracing");
        entry = cache().add(hash, fits, std::make_shared<CacheEntry>(tree, size, signature, options, kind, key));
    }
    if (profile::is_on())
        profile::add("trace", entry->name(), builder.started, profile::Clock::now() - builder.started);
    return entry;
}

std::uint64_t cache_age() { return cache().age(); }

std::vector<std::shared_ptr<CacheEntry>> all_entries() { return cache().all(); }

}  // namespace kiln::detail
