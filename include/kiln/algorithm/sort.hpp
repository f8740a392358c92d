// Sorting. NaNs come last unless the comparison gives them a place, and -0.0 equals 0.0.
#pragma once

#include <kiln/algorithm/select.hpp>
#include <kiln/array/random.hpp>
#include <kiln/runtime/recording.hpp>

namespace kiln {
namespace detail {

template <StorableType T, class Less>
constexpr std::optional<KeyBits> key_bits() {
    constexpr bool is_less =
        std::same_as<Less, std::less<>> || std::same_as<Less, std::less<T>> || std::same_as<Less, std::ranges::less>;
    constexpr bool is_greater = std::same_as<Less, std::greater<>> || std::same_as<Less, std::greater<T>> ||
                                std::same_as<Less, std::ranges::greater>;
    if constexpr (!(is_less || is_greater) || !(ScalarType<T> || Small<T>)) return {};
    else if constexpr (Small<T>) return KeyBits{true, is_greater, std::same_as<T, half> ? 0x7c00U : 0x7f80U};
    else return KeyBits{std::is_signed_v<T>, is_greater, to_bits(std::numeric_limits<T>::infinity())};
}

template <ArrayLike Keys, class Less>
void sort_stored(const Keys& keys, const Destination* values, const Less& less, bool is_stable, const Plan& plan,
                 Location where) {
    using T = ElementOf<Keys>;
    run_sort({type_signature<T, Less>(), destination(keys), values,
              [&] { return define_functor<bool, T, T>(ordering(less)); }, key_bits<T, Less>(), is_stable, plan, where});
}

inline constexpr std::size_t longest_sorted_selection = std::size_t{1} << 14;

/// As Floyd and Rivest do: a sample gives two pivots, between which the element almost surely lies with few others.
template <StorableType T, class Less>
void select_nth(const Span<T>& x, std::size_t n, const Less& less, const Plan& plan, Location where) {
    constexpr std::size_t samples = 4096, most_rounds = 12;
    const auto before = ordering(less);
    const auto sample = scratch<T>(samples, x.device());
    std::size_t first = 0, size = x.size(), margin = 96;
    for (std::uint64_t round = 0; size > longest_sorted_selection && round < most_rounds; ++round) {
        const Span<T> part = x.slice(first, size);
        kiln::assign(sample, kiln::gather(part, kiln::uniform<Deferred<std::uint64_t, T>>(samples, round) % size), plan,
                     where);
        sort_stored(sample, nullptr, less, false, plan, where);
        const std::size_t rank = (n - first) * samples / size, low = rank - kiln::min(rank, margin),
                          high = kiln::min(rank + margin, samples - 1);
        const std::size_t early = stable_partition(
            part, [&](const auto& value) { return before(value, sample[as_index(low)]); }, plan, where);
        if (n - first < early) {
            size = early;
            continue;
        }
        const std::size_t between = stable_partition(
            part.slice(early, size - early), [&](const auto& value) { return !before(sample[as_index(high)], value); },
            plan, where);
        const bool is_between = n - first < early + between;
        if (is_between && low == high) return;
        // Where many are equivalent, one pivot alone tells them from the rest.
        if (is_between && between > size / 2) margin = 0;
        first += is_between ? early : early + between;
        size = is_between ? between : size - early - between;
    }
    sort_stored(x.slice(first, size), nullptr, less, false, plan, where);
}

template <bool IsStable>
constexpr auto sort_of_keys() {
    return with_default<1, std::less<>>([]<WritableArray X, AlgorithmFunctor Less>(
                                            X&& x, Less less, const Plan& plan = {}, Location where = here()) -> void {
        sort_stored(x, nullptr, less, IsStable, plan, where);
    });
}

}  // namespace detail

/// Puts the elements in order. With std::less or std::greater on numbers it compares nothing, and is several times
/// faster.
inline constexpr auto sort = detail::sort_of_keys<false>();
/// As `sort`, and equivalent elements keep their order.
inline constexpr auto stable_sort = detail::sort_of_keys<true>();

/// Sorts `keys`, and moves `values` with them.
inline constexpr auto stable_sort_by_key =
    detail::with_default<2, std::less<>>([]<WritableArray Keys, WritableArray Values, AlgorithmFunctor Less>(
                                             Keys&& keys, Values&& values, Less less, const Plan& plan = {},
                                             detail::Location where = detail::here()) -> void {
        const detail::Destination payloads = detail::destination(values);
        detail::sort_stored(keys, &payloads, less, true, plan, where);
    });

/// The same as `stable_sort_by_key`.
inline constexpr auto sort_by_key = stable_sort_by_key;

/// The indices that would sort `x`, stably.
inline constexpr auto argsort = detail::with_default<2, std::less<>>(
    []<ArrayLike X, WritableArray Out, AlgorithmFunctor Less>(const X& x, Out&& out, Less less, const Plan& plan = {},
                                                              detail::Location where = detail::here()) -> void
        requires std::integral<detail::ElementOf<Out>>
    {
        detail::destination(out).expect_size("argsort", x.size());
        detail::expect_room_for_index<detail::ElementOf<Out>>("argsort", kiln::max(x.size(), std::size_t{1}) - 1);
        const auto keys = detail::scratch_copy(x, out.device(), plan, where);
        kiln::assign(out, kiln::iota<std::int64_t>(x.size()), plan, where);
        stable_sort_by_key(keys, out, less, plan, where);
    });

/// Puts at that index what a sort would, with nothing greater before it and nothing less after it.
inline constexpr auto nth_element = detail::with_default<2, std::less<>>(
    []<WritableArray X, std::integral Place, AlgorithmFunctor Less>(
        X&& x, Place index, Less less, const Plan& plan = {}, detail::Location where = detail::here()) -> void {
        const std::size_t n = detail::to_size(index);
        detail::expect_within("nth_element", n, x.size());
        if (n == x.size()) return;
        // Only the host can act on how many elements lie before a pivot.
        if (x.size() <= detail::longest_sorted_selection || detail::is_recording() ||
            detail::is_spread(detail::destination(x).columns.front().elements)) {
            sort(x, less, plan, where);
        } else if constexpr (BufferOrSpan<X>) {
            detail::select_nth(x.slice(0, x.size()), n, less, plan, where);
        } else {
            const auto elements = detail::scratch_copy(x, x.device(), plan, where);
            detail::select_nth(elements, n, less, plan, where);
            detail::write_part(x, 0, elements, plan, where);
        }
    });

/// The first `out.size()` elements of `x` in this order, which is largest first by default.
inline constexpr auto top_k = detail::with_default<2, std::greater<>>(
    []<ArrayLike X, WritableArray Out, AlgorithmFunctor Less>(const X& x, Out&& out, Less less, const Plan& plan = {},
                                                              detail::Location where = detail::here()) -> void {
        const std::size_t size = x.size(), k = out.size();
        detail::expect_within("top_k", k, size);
        if (k == 0) return;
        const Device device = detail::device_for_copy_of(x, out.device());
        const auto candidates = detail::scratch<detail::ElementOf<X>>(size, device);
        std::size_t count = 0;
        // A sample gives a threshold that almost surely lets `k` elements through, and few more. Only the host can act
        // on their number.
        constexpr std::size_t elements_per_sample = 256, margin = 16;
        const std::size_t samples = size / elements_per_sample, rank = 2 * k / elements_per_sample + margin;
        if (rank < samples / 2 && !detail::is_recording()) {
            const auto sample = detail::scratch_copy(
                kiln::gather(x, kiln::uniform<detail::Deferred<std::uint64_t, X>>(samples, 1) % size), device, plan,
                where);
            sort(sample, less, plan, where);
            const auto threshold = sample.slice(rank, 1);
            const auto is_candidate = [&](const auto& value) {
                return !detail::ordering(less)(detail::element_of(threshold, 0), value);
            };
            count = copy_if(x, candidates, is_candidate, plan, where);
        }
        if (count < k) {
            kiln::assign(candidates, detail::window(x, 0, size), plan, where);
            count = size;
        }
        stable_sort(candidates.slice(0, count), less, plan, where);
        kiln::assign(out, candidates.slice(0, k), plan, where);
    });

/// A uniformly random order, which the seed gives on every device.
inline constexpr auto shuffle = []<WritableArray X>(X&& x, std::uint64_t seed, const Plan& plan = {},
                                                    detail::Location where = detail::here()) -> void {
    stable_sort_by_key(detail::scratch_copy(kiln::uniform<std::uint64_t>(x.size(), seed), x.device(), plan, where), x,
                       plan, where);
};

}  // namespace kiln
