// Algorithms on runs of equal keys, on segments, and on unsorted keys. `op` must be associative, and order is kept.
#pragma once

#include <kiln/algorithm/even_bins.hpp>
#include <kiln/algorithm/scan.hpp>
#include <kiln/algorithm/sort.hpp>
#include <kiln/lang/debug.hpp>

namespace kiln {
namespace detail {

/// Whether each key starts a run.
template <ArrayLike Keys, class Equal>
auto run_starts(const Keys& keys, Equal equal) {
    const auto starts = [equal](const Index& index, const auto& previous, const auto& key) {
        return index == 0 || !detail::holds(equal, previous, key);
    };
    return kiln::map(starts, kiln::iota<std::int64_t>(keys.size()),
                     kiln::shifted(detail::flat(keys), -1, Boundary::clamp), detail::flat(keys));
}

/// Scans pairs of a flag and a value. The total starts anew at each flag.
template <StorableType T, ArrayLike Pairs, ArrayLike Out, class Op>
void scan_runs(const Pairs& pairs, const Out& out, const Op& op, const Plan& plan, Location where) {
    const auto restarting = [&](const auto& left, const auto& right) {
        Value<T> total = get<1>(right);
        if_(!get<0>(right), [&] { total = Value<T>(detail::call(detail::working(op), get<1>(left), total)); });
        return detail::tuple_of(get<0>(left) | get<0>(right), total);
    };
    const auto how = accumulation<Tuple<bool, T>, ElementOf<Out>, Second>(no_initial, restarting);
    run_scan(how.call(pairs, plan, where), how, ScanKind::inclusive, destination(out));
}

template <StorableType T, ArrayLike Keys, ArrayOperand Values, ArrayLike Out, class Op>
Binning combine_atomically(const Keys& keys, const Values& values, const Out& out, const Op& op, bool clears_out,
                           const Plan& plan, Location where) {
    const auto how = accumulation<T, ElementOf<Out>>(no_initial, op);
    return run_histogram(
        call_on<Tuple<T, ElementOf<Keys>>, decltype(how)>(kiln::zip(values, detail::flat(keys)), plan, where), how,
        destination(out), clears_out);
}

template <ArrayLike Bins, ArrayLike Counts>
void count_bins(const Bins& bins, const Counts& counts, const Plan& plan, Location where) {
    // As a literal the 1 is compiled in, which a GPU has a faster addition for.
    const auto ones = kiln::map([](const auto&) { return 1U; }, kiln::iota<int>(bins.size()));
    combine_atomically<std::uint32_t>(bins, ones, counts, std::plus<>{}, true, plan, where);
}

/// Returns false, and does nothing, where atomic operations will not do.
template <ArrayLike Keys, ArrayLike Values, ArrayLike Out, class Op>
bool scatter_atomically(const Keys& keys, const Values& values, const Out& out, const Op& op, const Plan& plan,
                        Location where) {
    const Binning outcome = combine_atomically<ElementOf<Out>>(keys, values, out, op, false, plan, where);
    if constexpr (std::same_as<ElementOf<Out>, float>) {
        // A sort's cost does not grow with the bins.
        constexpr std::size_t most_bins_per_value = 32, few_bins = std::size_t{1} << 16;
        if (outcome != Binning::needs_doubles || out.size() > few_bins + most_bins_per_value * keys.size())
            return outcome == Binning::done;
        const QueueScope queue(plan.queue);
        const auto totals = scratch<double>(out.size(), out.device());
        kiln::assign(totals, -0.0, plan, where);
        combine_atomically<double>(keys, kiln::cast<float>(values), totals, std::plus<>{}, false, plan, where);
        write_elements<float>(detail::flat(out) + totals, destination(out), plan, where);
        return true;
    }
    return outcome == Binning::done;
}

}  // namespace detail

/// As `reduce_by_key`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto reduce_by_key_into =
    detail::with_default<5, std::plus<>>(detail::with_default<6, std::equal_to<>>(
        []<AnswerArray Count, ArrayLike Keys, ArrayLike Values, WritableArray OutKeys, WritableArray Out,
           AlgorithmFunctor Op, AlgorithmFunctor Equal>(
            Count&& count, const Keys& keys, const Values& values, OutKeys&& out_keys, Out&& out, Op op, Equal equal,
            const Plan& plan = {}, detail::Location where = detail::here()) -> detail::Answered<Count> {
            using Key = detail::ElementOf<Keys>;
            using Total = detail::ScanAccumulator<detail::NoInitial, Op, Values, Out>;
            const auto how = detail::accumulation<Total, detail::ElementOf<Out>>(detail::no_initial, op);
            const auto triple = [](const auto& key, const auto& value) { return detail::tuple_of(key, key, value); };
            const detail::Destination totals = detail::destination(out);
            return detail::compact(count,
                                   detail::call_on<Tuple<detail::ElementOf<OutKeys>, Key, Total>, decltype(how), Equal>(
                                       kiln::map(triple, detail::flat(keys), detail::flat(values)), plan, where),
                                   {"reduce_by_key", detail::destination(out_keys), &totals,
                                    [&] { return detail::define_functor<bool, Key, Key>(equal); }, &how});
        }));
/// The first key and the total of each run of equal keys. Returns the number of runs.
inline constexpr auto reduce_by_key = detail::returning("reduce_by_key_into", reduce_by_key_into);

/// As `run_length_encode`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto run_length_encode_into = detail::with_default<4, std::equal_to<>>(
    []<AnswerArray Count, ArrayLike X, WritableArray Out, CountArray Lengths, AlgorithmFunctor Equal>(
        Count&& count, const X& x, Out&& out, Lengths&& lengths, Equal equal, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count> {
        return reduce_by_key_into(count, x, kiln::repeat(detail::ElementOf<Lengths>{1}, x.size()), out, lengths,
                                  std::plus<>{}, equal, plan, where);
    });
/// The first element and the length of each run of equal elements. Returns the number of runs.
inline constexpr auto run_length_encode = detail::returning("run_length_encode_into", run_length_encode_into);

/// An inclusive scan of the values, which starts anew at each run of equal keys.
inline constexpr auto inclusive_scan_by_key =
    detail::with_default<3, std::plus<>>(detail::with_default<4, std::equal_to<>>(
        []<ArrayLike Keys, ArrayLike Values, WritableArray Out, AlgorithmFunctor Op, AlgorithmFunctor Equal>(
            const Keys& keys, const Values& values, Out&& out, Op op, Equal equal, const Plan& plan = {},
            detail::Location where = detail::here()) -> void {
            using Total = detail::ScanAccumulator<detail::NoInitial, Op, Values, Out>;
            detail::scan_runs<Total>(kiln::zip(detail::run_starts(keys, equal), detail::flat(values)), out, op, plan,
                                     where);
        }));

/// An exclusive scan of the values, which starts with `init` at each run of equal keys.
inline constexpr auto exclusive_scan_by_key =
    detail::with_default<4, std::plus<>>(detail::with_default<5, std::equal_to<>>(
        []<ArrayLike Keys, ArrayLike Values, WritableArray Out, InitialValue Init, AlgorithmFunctor Op,
           AlgorithmFunctor Equal>(const Keys& keys, const Values& values, Out&& out, Init init, Op op, Equal equal,
                                   const Plan& plan = {}, detail::Location where = detail::here()) -> void {
            using Total = detail::Working<detail::AccumulatorOf<Init>>;
            detail::expect_accumulator<detail::AccumulatorOf<Init>, detail::ElementOf<Values>>();
            const auto pair = [&](const Value<bool>& starts, const auto& previous) {
                return detail::tuple_of(starts,
                                        Value<Total>(kiln::select(starts, Value<Total>(detail::initial_value(init)),
                                                                  Value<Total>(previous))));
            };
            const auto pairs =
                kiln::map(pair, detail::run_starts(keys, equal),
                          kiln::shifted(detail::terms_for<Total, Op>(detail::flat(values)), -1, Boundary::clamp));
            detail::scan_runs<Total>(pairs, out, op, plan, where);
        }));

/// `out[s]` is `init` and the elements from `offsets[s]` up to `offsets[s + 1]`, combined. Offsets that fall, or that
/// leave `x`, are a failed `check`.
inline constexpr auto segmented_reduce = detail::with_default<4, std::plus<>>(
    []<ArrayLike X, IndexArray Offsets, WritableArray Out, InitialValue Init, AlgorithmFunctor Op>(
        const X& x, const Offsets& offsets, Out&& out, Init init, Op op, const Plan& plan = {},
        detail::Location where = detail::here()) -> void {
        const detail::Destination totals = detail::destination(out);
        totals.expect_size("segmented_reduce, whose output has one element less than its offsets",
                           kiln::max(offsets.size(), std::size_t{1}) - 1);
        const auto bounds = [&](const Index& segment) {
            Index begin = detail::element_of(offsets, segment), end = detail::element_of(offsets, segment + 1);
            const Index size = detail::as_index(x.size());
            const auto is_up_to = [](const Index& number, const Index& limit) {
                return kiln::cast<std::uint64_t>(number) <= kiln::cast<std::uint64_t>(limit);
            };
            const Value<bool> are_in_order = is_up_to(begin, end) & is_up_to(end, size);
            if_(!are_in_order, [&] {
                check(are_in_order, {"segmented_reduce's offsets rise, and stay within its elements", where});
                begin = kiln::clamp(begin, 0, size);
                end = kiln::clamp(end, 0, size);
            });
            return kiln::make<std::array<std::int64_t, 2>>(begin, end);
        };
        const auto how =
            detail::accumulation<detail::Working<detail::AccumulatorOf<Init>>, detail::ElementOf<Out>>(init, op);
        detail::run_segmented_reduce(
            how.call(x, plan, where), how,
            [&] { return detail::define_functor<std::array<std::int64_t, 2>, std::int64_t>(bounds); }, totals);
    });

/// `histogram(x, counts)` counts each integer from 0 up to `counts.size()`. `histogram(x, counts, low, high)` has even
/// bins over [low, high). Other elements, and NaNs, count for nothing.
inline constexpr auto histogram = detail::overloads(
    []<IndexArray X, CountArray Counts>(const X& x, Counts&& counts, const Plan& plan = {},
                                        detail::Location where = detail::here()) -> void {
        detail::count_bins(x, counts, plan, where);
    },
    []<ArrayLike X, CountArray Counts, ScalarType Low, ScalarType High>(
        const X& x, Counts&& counts, Low low, High high, const Plan& plan = {},
        detail::Location where = detail::here()) -> void {
        using Element = detail::Working<detail::ElementOf<X>>;
        const auto bins = kiln::map(detail::even_bins<Element>(low, high, counts.size(), where), x);
        detail::count_bins(bins, counts, plan, where);
    });

/// `out[k] = op(out[k], values[i])` for each `keys[i] == k`, in order. Keys outside `out` count for nothing. A floating
/// sum may take any order, unless the plan is `deterministic`.
inline constexpr auto scatter_reduce =
    detail::with_default<3, std::plus<>>([]<IndexArray Keys, ArrayLike Values, WritableArray Out, AlgorithmFunctor Op>(
                                             const Keys& keys, const Values& values, Out&& out, Op op,
                                             const Plan& plan = {}, detail::Location where = detail::here()) -> void {
        using T = detail::Working<detail::ElementOf<Out>>;
        detail::expect_accumulator<detail::ElementOf<Out>, detail::ElementOf<Values>>();
        const auto terms = detail::terms_for<T, Op>(detail::flat(values));
        if constexpr (std::same_as<T, detail::ElementOf<Out>>)
            if (detail::scatter_atomically(keys, terms, out, op, plan, where)) return;

        const Device device = detail::device_for_copy_of(keys, out.device());
        const auto sorted = detail::scratch<detail::ElementOf<Keys>>(keys.size(), device),
                   distinct = detail::scratch<detail::ElementOf<Keys>>(keys.size(), device);
        const auto moved = detail::scratch<T>(keys.size(), device), totals = detail::scratch<T>(keys.size(), device);
        kiln::assign(tie(sorted, moved), kiln::zip(detail::flat(keys), terms), plan, where);
        stable_sort_by_key(sorted, moved, plan, where);
        const auto runs = detail::scratch<std::int64_t>(1, device);
        reduce_by_key_into(runs, sorted, moved, distinct, totals, op, plan, where);
        const auto update = [&](const Index& run) {
            Index key = -1;
            Value<T> total;
            if_(run < detail::element_of(runs, 0), [&] { key = detail::element_of(distinct, run); });
            if_((key >= 0) & (key < detail::as_index(out.size())), [&] {
                total = Value<T>(detail::call(detail::working(op), Value<T>(detail::element_of(out, key)),
                                              detail::element_of(totals, run)));
            });
            return detail::tuple_of(key, total);
        };
        detail::run_scatter(detail::call_on<Tuple<std::int64_t, detail::ElementOf<Out>>>(
                                kiln::map(update, kiln::iota<std::int64_t>(keys.size())), plan, where),
                            detail::destination(out));
    });

}  // namespace kiln
