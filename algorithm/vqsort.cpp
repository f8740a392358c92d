// Highway's vqsort has one thread. So the keys are first split around sampled pivots, until each thread has a part.
#include "algorithm/sort.hpp"
#include "runtime/host_memory.hpp"

#include <kiln/algorithm/reduce.hpp>
#include <kiln/algorithm/select.hpp>

#include <hwy/contrib/sort/vqsort.h>
#include <oneapi/tbb/parallel_for_each.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <random>

namespace kiln::detail {
namespace {

/// Below this, a split costs more than a second thread gains.
constexpr std::size_t shortest_split = std::size_t{1} << 17;

template <class T>
std::span<T> on_host(const Span<T>& span) {
    return {reinterpret_cast<T*>(address_of(Storage::of(span))), span.size()};
}

/// Some of the keys, where they are now and in the other array.
template <class Word>
struct Part {
    Span<Word> here, other;
    bool is_home;
};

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

template <class Word>
void split(const Part<Word>& part, int threads, Location where, std::vector<Part<Word>>& parts) {
    const std::size_t size = part.here.size();
    const int first_threads = threads / 2;
    const auto pivot = threads > 1 && size >= shortest_split
                           ? pivot_for<Word>(on_host(part.here), 1.0 * first_threads / threads)
                           : std::nullopt;
    if (!pivot) {
        parts.push_back(part);
        return;
    }
    const auto is_low = [&](const Value<Word>& key) { return key <= as_argument(*pivot); };
    const auto low = static_cast<std::size_t>(kiln::sum(kiln::map(is_low, part.here), {}, where));
    const Part<Word> first{part.other.slice(0, low), part.here.slice(0, low), !part.is_home};
    const Part<Word> second{part.other.slice(low, size - low), part.here.slice(low, size - low), !part.is_home};
    partition_copy(part.here, first.here, second.here, is_low, {}, where);
    split(first, first_threads, where, parts);
    split(second, threads - first_threads, where, parts);
}

template <class Word>
void sort_unsigned(const Span<Word>& keys, Location where) {
    const int threads = tbb::this_task_arena::max_concurrency();
    const bool splits = threads > 1 && keys.size() >= shortest_split;
    std::vector<Part<Word>> parts;
    split<Word>({keys, splits ? scratch<Word>(keys.size(), keys.device()) : Span<Word>(), true}, threads, where, parts);
    tbb::task_group_context not_cancelled_by_the_caller(tbb::task_group_context::isolated);
    const auto sort_part = [](const Part<Word>& part) {
        const std::span<Word> own = on_host(part.here);
        hwy::Sorter()(own.data(), own.size(), hwy::SortAscending());
        if (!part.is_home) std::ranges::copy(own, on_host(part.other).begin());
    };
    tbb::parallel_for_each(parts, sort_part, not_cancelled_by_the_caller);
}

// The keys become unsigned numbers of the same order, and turn back afterwards. The NaNs that would come first wrap
// round to the end.
template <class Word>
void sort_as(const Sorting& sorting, const KeyBits& bits) {
    constexpr auto all = static_cast<Word>(~Word{0}), magnitude = static_cast<Word>(all >> 1),
                   sign = static_cast<Word>(~magnitude);
    const auto keys = Storage::view<Word>(sorting.keys.columns.front().elements);
    const auto always = static_cast<Word>((bits.is_signed ? sign : 0) ^ (bits.is_descending ? all : 0));
    const Word if_negative = bits.infinity != 0 ? magnitude : 0;
    const auto nans = static_cast<Word>(bits.infinity != 0 ? magnitude - bits.infinity : 0);
    const auto flip_negative = [&](const Value<Word>& key) {
        return key ^ select((key & sign) != 0U, as_argument(if_negative), Word{0});
    };

    if (always != 0) kiln::assign(keys, (kiln::map(flip_negative, keys) ^ always) - nans, sorting.plan, sorting.where);
    sort_unsigned(keys, sorting.where);
    if (always != 0)
        kiln::assign(keys, kiln::map(flip_negative, kiln::cast<Word>((keys + nans) ^ always)), sorting.plan,
                     sorting.where);
}

}  // namespace

void sort_with_vqsort(const Sorting& sorting, const KeyBits& bits) {
    switch (sorting.keys.type->size) {
    case sizeof(std::uint16_t): sort_as<std::uint16_t>(sorting, bits); break;
    case sizeof(std::uint32_t): sort_as<std::uint32_t>(sorting, bits); break;
    default: sort_as<std::uint64_t>(sorting, bits);
    }
}

}  // namespace kiln::detail
