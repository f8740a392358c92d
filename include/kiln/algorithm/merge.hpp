// Merging and the set operations, on sorted arrays. A set operation's answer is how many elements it wrote.
#pragma once

#include <kiln/algorithm/binary_search.hpp>
#include <kiln/algorithm/search.hpp>
#include <kiln/algorithm/select.hpp>

namespace kiln {

/// Arrays of one element type.
template <class A, class... Others>
concept ArraysOfOneType =
    ArrayLike<A> && ((ArrayLike<Others> && std::same_as<detail::ElementOf<A>, detail::ElementOf<Others>>) && ...);

namespace detail {

template <ArrayLike A, ArrayLike B, class Less>
void merge_to(const A& a, const B& b, const Destination& out, const Less& less, const Plan& plan, Location where) {
    using T = ElementOf<A>;
    const auto joined = [&](const Index& index) {
        const Index first_size = as_index(a.size());
        Value<T> value;
        if_(index < first_size, [&] { value = element_of(a, index); }).else_([&] {
            value = element_of(b, index - first_size);
        });
        return value;
    };
    run_merge(
        call_on<T, Less>(kiln::map(joined, kiln::iota<std::int64_t>(a.size() + b.size())), plan, where), a.size(),
        [&] { return define_functor<bool, T, T>(ordering(less)); }, out);
}

/// Whether each element has a partner in `b`: the k-th of its equivalents in `a` pairs with the k-th there.
template <ArrayLike A, ArrayLike B, class Less>
auto partnered(const A& a, const B& b, const Less& less) {
    const auto has_partner = [own = as_expression(a), other = as_expression(b),
                              before = ordering(less)](const auto& value, const Index& index) {
        return Presence::of(other, value, before, kiln::max(index - LowerBound::of(own, value, before), 0));
    };
    return kiln::map(has_partner, detail::flat(a), kiln::iota<std::int64_t>(a.size()));
}

template <ArrayLike A, ArrayLike B, class Less>
Span<ElementOf<A>> without_partner(const A& a, const B& b, const Less& less, Device device, const Plan& plan,
                                   Location where) {
    const auto rest = scratch<ElementOf<A>>(a.size(), device);
    return rest.slice(0, copy_if(a, partnered(a, b, less), rest, std::logical_not<>{}, plan, where));
}

/// Merges the elements that have no partner in the other array, and with `KeepsPairs` those of `a` that have one.
template <bool KeepsPairs, AnswerArray Count, ArrayLike A, ArrayLike B, ArrayLike Out, class Less>
Answered<Count> merge_sets(const char* kind, const Count& count, const A& a, const B& b, const Out& out,
                           const Less& less, const Plan& plan, Location where) {
    const Device device = out.device();
    if constexpr (IsReturned<Count>) {
        const auto first = [&] {
            if constexpr (KeepsPairs) return as_expression(a);
            else return without_partner(a, b, less, device, plan, where);
        }();
        const auto second = without_partner(b, a, less, device, plan, where);
        const std::size_t size = first.size() + second.size();
        expect_room(kind, size, out.size(), where);
        merge_to(first, second, destination(out).slice(0, size), less, plan, where);
        return size;
    } else {
        // The host cannot know how long the two parts are, so all elements are merged, each with a mark.
        const auto marked = [&](const auto& own, const auto& other, bool keeps_all) {
            return kiln::zip(detail::flat(own),
                             scratch_copy(!partnered(own, other, less) || keeps_all, device, plan, where));
        };
        const auto by_value = [before = ordering(less)](const auto& x, const auto& y) {
            return before(get<0>(x), get<0>(y));
        };
        const auto all = scratch<Tuple<ElementOf<A>, bool>>(a.size() + b.size(), device);
        merge_to(marked(a, b, KeepsPairs), marked(b, a, false), destination(all), by_value, plan, where);
        copy_chosen(kind, count, out, Unchanged{}, plan, where, all);
    }
}

}  // namespace detail

/// The elements of both, in order. Of two equivalent elements, that of `a` goes first.
inline constexpr auto merge =
    detail::with_default<3, std::less<>>([]<ArrayLike A, ArrayLike B, WritableArray Out, AlgorithmFunctor Less>(
                                             const A& a, const B& b, Out&& out, Less less, const Plan& plan = {},
                                             detail::Location where = detail::here()) -> void
                                             requires ArraysOfOneType<A, B, Out>
                                         { detail::merge_to(a, b, detail::destination(out), less, plan, where); });

/// Merges the elements before `middle` with the rest.
inline constexpr auto inplace_merge = detail::with_default<2, std::less<>>(
    []<WritableArray X, std::integral Place, AlgorithmFunctor Less>(
        X&& x, Place index, Less less, const Plan& plan = {}, detail::Location where = detail::here()) -> void {
        const std::size_t middle = detail::to_size(index);
        detail::expect_within("inplace_merge", middle, x.size());
        merge(detail::window(x, 0, middle), detail::window(x, middle, x.size() - middle), x, less, plan, where);
    });

/// Whether `whole` has each element of `part`, at least as often.
inline constexpr auto includes = detail::with_default<2, std::less<>>(
    []<ArrayLike A, ArrayLike B, AlgorithmFunctor Less>(const A& whole, const B& part, Less less, const Plan& plan = {},
                                                        detail::Location where = detail::here()) -> bool {
        return all_of(detail::partnered(part, whole, less), plan, where);
    });

/// As `set_intersection`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto set_intersection_into = detail::with_default<4, std::less<>>(
    []<AnswerArray Count, ArrayLike A, ArrayLike B, WritableArray Out, AlgorithmFunctor Less>(
        Count&& count, const A& a, const B& b, Out&& out, Less less, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count> {
        return copy_if_into(count, a, detail::partnered(a, b, less), out, detail::Unchanged{}, plan, where);
    });
/// The elements of `a` that `b` has too.
inline constexpr auto set_intersection = detail::returning("set_intersection_into", set_intersection_into);

/// As `set_difference`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto set_difference_into = detail::with_default<4, std::less<>>(
    []<AnswerArray Count, ArrayLike A, ArrayLike B, WritableArray Out, AlgorithmFunctor Less>(
        Count&& count, const A& a, const B& b, Out&& out, Less less, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count> {
        return copy_if_into(count, a, detail::partnered(a, b, less), out, std::logical_not<>{}, plan, where);
    });
/// The elements of `a` that `b` lacks.
inline constexpr auto set_difference = detail::returning("set_difference_into", set_difference_into);

/// As `set_union`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto set_union_into = detail::with_default<4, std::less<>>(
    []<AnswerArray Count, ArrayLike A, ArrayLike B, WritableArray Out, AlgorithmFunctor Less>(
        Count&& count, const A& a, const B& b, Out&& out, Less less, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count>
        requires ArraysOfOneType<A, B, Out>
    { return detail::merge_sets<true>("set_union", count, a, b, out, less, plan, where); });
/// The elements that either has, in order.
inline constexpr auto set_union = detail::returning("set_union_into", set_union_into);

/// As `set_symmetric_difference`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto set_symmetric_difference_into = detail::with_default<4, std::less<>>(
    []<AnswerArray Count, ArrayLike A, ArrayLike B, WritableArray Out, AlgorithmFunctor Less>(
        Count&& count, const A& a, const B& b, Out&& out, Less less, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count>
        requires ArraysOfOneType<A, B, Out>
    { return detail::merge_sets<false>("set_symmetric_difference", count, a, b, out, less, plan, where); });
/// The elements that only one of the two has, in order.
inline constexpr auto set_symmetric_difference =
    detail::returning("set_symmetric_difference_into", set_symmetric_difference_into);

}  // namespace kiln
