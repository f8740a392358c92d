// Highway's vqsort has one thread. So the keys are first split around sampled pivots, until each thread has a part.
#include "runtime/drivers/host/vqsort.hpp"

#include "runtime/drivers/host/workers.hpp"

#include <hwy/contrib/sort/vqsort.h>
#include <hwy/targets.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <mutex>
#include <random>

namespace kiln::detail {
namespace {

/// Below this, a split costs more than a second thread gains.
constexpr std::size_t shortest_split = std::size_t{1} << 17;

/// The keys up to the result are about `share` of all, and not all of them. Empty if the sample is all one key.
template <class Word>
std::optional<Word> pivot_for(std::span<const Word> keys, double share) {
    std::array<Word, 4096> sample{};
    std::mt19937_64 random(keys.size());
    std::ranges::generate(sample, [&] { return keys[random() % keys.size()]; });
    const auto chosen = sample.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(sample.size()));
    std::ranges::nth_element(sample, chosen);
    const auto [lowest, highest] = std::ranges::minmax(sample);
    if (lowest == highest) return {};
    return *chosen == highest ? highest - 1 : *chosen;
}

/// Moves the keys up to `pivot` to the front, and returns their number. Keeping no order, it works in place, at several
/// times the speed of `stable_partition`.
template <class Word>
std::size_t split(std::span<Word> keys, Word pivot, int threads) {
    std::size_t low = 0;
    if (threads == 1 || keys.size() < shortest_split) {
        // Every key is swapped, since a branch on a key is mispredicted half of the time.
        for (Word& place : keys) {
            const Word key = place;
            place = keys[low];
            keys[low] = key;
            low += key <= pivot ? 1 : 0;
        }
        return low;
    }
    const std::size_t middle = keys.size() / static_cast<std::size_t>(threads) * static_cast<std::size_t>(threads / 2);
    std::size_t later_low = 0;
    tbb::parallel_invoke([&] { low = split(keys.first(middle), pivot, threads / 2); },
                         [&] { later_low = split(keys.subspan(middle), pivot, threads - threads / 2); });
    const std::size_t misplaced = std::min(middle - low, later_low);
    Word *const highs = keys.data() + low, *const lows = keys.data() + middle + later_low - misplaced;
    tbb::parallel_for(tbb::blocked_range<std::size_t>(0, misplaced, shortest_split), [&](const auto& part) {
        std::swap_ranges(highs + part.begin(), highs + part.end(), lows + part.begin());
    });
    return low + later_low;
}

template <class Word>
void sort_on_threads(std::span<Word> keys, int threads) {
    const int first_threads = threads / 2;
    const auto pivot = threads > 1 && keys.size() >= shortest_split
                           ? pivot_for<Word>(keys, 1.0 * first_threads / threads)
                           : std::nullopt;
    if (!pivot) {
        hwy::Sorter()(keys.data(), keys.size(), hwy::SortAscending());
        return;
    }
    const std::size_t low = split(keys, *pivot, threads);
    tbb::parallel_invoke([&] { sort_on_threads(keys.first(low), first_threads); },
                         [&] { sort_on_threads(keys.subspan(low), threads - first_threads); });
}

template <class Word>
void sort_as(std::span<std::byte> bytes) {
    const std::span keys(reinterpret_cast<Word*>(bytes.data()), bytes.size() / sizeof(Word));
    const DefaultFloatingPoint mode;
    if (is_held_to_one_thread()) {
        sort_on_threads(keys, 1);
        return;
    }
    on_workers([&](tbb::task_group_context& context) {
        tbb::task_group(context).run_and_wait([&] { sort_on_threads(keys, tbb::this_task_arena::max_concurrency()); });
    });
}

/// Zen 4 is very slow at AVX-512's compressing store, which Highway avoids only since it has a target for that CPU.
/// With AVX2, 2^25 keys of 32 bits take 137 ms on two cores instead of 864, and those of 64 bits 297 instead of 235.
void keep_zen4_from_avx512() {
#if HWY_ARCH_X86 && !defined(HWY_AVX3_ZEN4)
    if (__builtin_cpu_is("amdfam19h")) hwy::DisableTargets(HWY_AVX3 | HWY_AVX3_DL);
#endif
}

}  // namespace

void sort_with_vqsort(std::span<std::byte> words, std::size_t word_size) {
    static std::once_flag once;
    std::call_once(once, keep_zen4_from_avx512);
    switch (word_size) {
    case sizeof(std::uint16_t): sort_as<std::uint16_t>(words); break;
    case sizeof(std::uint32_t): sort_as<std::uint32_t>(words); break;
    default: sort_as<std::uint64_t>(words);
    }
}

}  // namespace kiln::detail
