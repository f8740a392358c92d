// Algorithms that move elements without changing them.
#pragma once

#include <kiln/algorithm/search.hpp>
#include <kiln/algorithm/sort.hpp>
#include <kiln/lang/debug.hpp>

namespace kiln {
namespace detail {

/// `place` makes an index from the elements of the arrays, or -1 for none.
template <ArrayLike X, ArrayLike Out, class Place, ArrayLike... Arrays>
void scatter_to(const X& x, const Out& out, const Plan& plan, Location where, const Place& place,
                const Arrays&... arrays) {
    const auto pairs = kiln::zip(kiln::map(place, detail::flat(arrays)...), detail::flat(x));
    run_scatter(call_on<Tuple<std::int64_t, ElementOf<Out>>>(pairs, plan, where), destination(out));
}

inline void check_index(const Value<bool>& is_used, const Index& index, std::size_t size, Location where) {
    check((cast<std::uint64_t>(index) < as_argument(std::uint64_t{size})) | !is_used,
          {"a scatter's index is within its output", where});
}

template <ArrayLike X, class Less>
bool permute_onward(X& x, Less less, const Plan& plan, Location where) {
    const std::size_t size = x.size();
    const auto backwards = kiln::reversed(detail::flat(x));
    const std::size_t falling = first_neighbours(Returned{}, flipped(less), backwards, 0, plan, where);
    if (falling == size) {
        kiln::assign(x, backwards, plan, where);
        return false;
    }
    const std::size_t pivot = size - 2 - falling;
    const auto is_greater = kiln::map(as_test(less), kiln::scalar(detail::window(x, pivot, 1)), backwards);
    const std::size_t partner = size - 1 - first_true(is_greater, plan, where);
    // The pivot and its partner change places, and what follows the pivot is reversed.
    const auto source = [&](const Index& index) {
        const Index at = as_index(pivot), other = as_index(partner), mirrored = as_index(size + pivot) - index;
        return kiln::select(index < at, index,
                            kiln::select(index == at, other, kiln::select(mirrored == other, at, mirrored)));
    };
    kiln::assign(x, kiln::gather(x, kiln::map(source, kiln::iota<std::int64_t>(size))), plan, where);
    return true;
}

}  // namespace detail

/// `out[indices[i]] = x[i]`. The indices must differ. One outside `out` is passed over, and is a failed `check`.
inline constexpr auto scatter = []<ArrayLike X, ArrayLike Indices, WritableArray Out>(
                                    const X& x, const Indices& indices, Out&& out, const Plan& plan = {},
                                    detail::Location where = detail::here()) -> void
    requires std::integral<detail::ElementOf<Indices>>
{
    const auto place = [&](const Index& index) {
        detail::check_index(true, index, out.size(), where);
        return index;
    };
    detail::scatter_to(x, out, plan, where, place, indices);
};

/// `scatter`, where `predicate(stencil[i])`. Without a predicate, where `stencil[i]`.
inline constexpr auto scatter_if = detail::with_default<4, detail::Unchanged>(
    []<ArrayLike X, ArrayLike Indices, ArrayLike Stencil, WritableArray Out, AlgorithmFunctor Predicate>(
        const X& x, const Indices& indices, const Stencil& stencil, Out&& out, Predicate predicate,
        const Plan& plan = {}, detail::Location where = detail::here()) -> void
        requires std::integral<detail::ElementOf<Indices>>
    {
        const auto place = [&](const Index& index, const auto& mark) {
            const Value<bool> is_used = detail::holds(predicate, mark);
            detail::check_index(is_used, index, out.size(), where);
            return kiln::select(is_used, index, -1);
        };
        detail::scatter_to(x, out, plan, where, place, indices, stencil);
    });

/// Exchanges the elements of two arrays of one size.
inline constexpr auto swap_ranges = []<WritableArray X, WritableArray Y>(X&& x, Y&& y, const Plan& plan = {},
                                                                         detail::Location where =
                                                                             detail::here()) -> void {
    kiln::assign(tie(x, y), kiln::zip(detail::flat(y), detail::flat(x)), plan, where);
};

/// `out` gets the elements from the last to the first.
inline constexpr auto reverse_copy = []<ArrayLike X, WritableArray Out>(const X& x, Out&& out, const Plan& plan = {},
                                                                        detail::Location where =
                                                                            detail::here()) -> void {
    kiln::assign(out, kiln::reversed(detail::flat(x)), plan, where);
};

/// Turns the order of the elements around.
inline constexpr auto reverse = []<WritableArray X>(X&& x, const Plan& plan = {},
                                                    detail::Location where = detail::here()) -> void {
    reverse_copy(x, x, plan, where);
};

/// `out` gets the elements from `middle` on, and then those before it.
inline constexpr auto rotate_copy =
    []<ArrayLike X, WritableArray Out>(const X& x, std::size_t middle, Out&& out, const Plan& plan = {},
                                       detail::Location where = detail::here()) -> void {
    detail::expect_within("rotate", middle, x.size());
    kiln::assign(out, kiln::shifted(detail::flat(x), middle, Boundary::wrap), plan, where);
};

/// Moves the elements from `middle` on to the front. Returns where the first element went.
inline constexpr auto rotate = []<WritableArray X>(X&& x, std::size_t middle, const Plan& plan = {},
                                                   detail::Location where = detail::here()) -> std::size_t {
    rotate_copy(x, middle, x, plan, where);
    return x.size() - middle;
};

/// Takes the next arrangement in a dictionary's order. After the last it takes the first, and returns false.
inline constexpr auto next_permutation = detail::with_default<1, std::less<>>(
    []<WritableArray X, AlgorithmFunctor Less>(X&& x, Less less, const Plan& plan = {},
                                               detail::Location where = detail::here()) -> bool {
        return detail::permute_onward(x, less, plan, where);
    });

/// Takes the arrangement before, in a dictionary's order. From the first it takes the last, and returns false.
inline constexpr auto prev_permutation = detail::with_default<1, std::less<>>(
    []<WritableArray X, AlgorithmFunctor Less>(X&& x, Less less, const Plan& plan = {},
                                               detail::Location where = detail::here()) -> bool {
        return detail::permute_onward(x, detail::flipped(less), plan, where);
    });

/// Whether the two have the same elements in some order. Those must have `<` and `==`.
inline constexpr auto is_permutation = []<ArrayLike X, ArrayLike Y>(const X& x, const Y& y, const Plan& plan = {},
                                                                    detail::Location where = detail::here()) -> bool {
    if (x.size() != y.size()) return false;
    const Device device = detail::device_for(plan, x, y);
    const auto first = detail::scratch_copy(x, device, plan, where);
    const auto second = detail::scratch_copy(y, device, plan, where);
    sort(first, plan, where);
    sort(second, plan, where);
    return equal(first, second, plan, where);
};

}  // namespace kiln
