// The compiled cores beside map, reduce and scan, and what the algorithms on top of them share.
#pragma once

#include <kiln/algorithm/accumulation.hpp>
#include <kiln/algorithm/function_object.hpp>
#include <kiln/array/operators.hpp>
#include <kiln/lang/control.hpp>

namespace kiln::detail {

/// An element is what to write, as `kept` has it, and then what decides about it: a `bool`, or else a key. Of each run
/// of keys that `define_equality` finds equal, the first is kept. With an accumulation, an accumulator comes last.
struct Compaction {
    const char* kind;
    const Destination& kept;
    /// Gets the other elements, or with an accumulation each run's total.
    const Destination* second = nullptr;
    std::optional<FunctionRef<Routine()>> define_equality = {};
    const Accumulation* accumulation = nullptr;
    /// What is written is `kept`'s own elements, unchanged.
    bool only_moves = false;
};

/// Returns how many are kept.
std::size_t run_compaction(const AlgorithmCall& call, const Compaction& request);
/// Does not wait, so an output that is too small is a failed `check`. Its count lies where the call has run, or else
/// on `otherwise`.
Span<const std::int64_t> start_compaction(const AlgorithmCall& call, const Compaction& request, Device otherwise);

enum class Binning : std::uint8_t {
    done,
    /// The operator has no atomic operation on this device.
    needs_sort,
    /// A sum of `float`s, which would drift and stick.
    needs_doubles,
};

/// An element is an accumulator, and then one or more integers: the places in `out` to combine it into. It does
/// nothing unless it returns `done`.
Binning run_histogram(const AlgorithmCall& call, const Accumulation& accumulation, const Destination& out,
                      bool clears_out);

/// `define_bounds` gives a function from a segment's number to its first and end index, within the elements. A sum from
/// zero may tell how long its longest segment is.
void run_segmented_reduce(const AlgorithmCall& call, const Accumulation& accumulation,
                          FunctionRef<Routine()> define_bounds, const Destination& out,
                          std::optional<std::size_t> longest_of_sum = {});

/// Merges the first `first_size` elements with the rest.
void run_merge(const AlgorithmCall& call, std::size_t first_size, FunctionRef<Routine()> define_less,
               const Destination& out);

/// How the bits of an arithmetic key give its order.
struct KeyBits {
    bool is_signed, is_descending;
    /// 0 for an integer.
    std::uint64_t infinity;
};

struct Sorting {
    TypeSignature signature;
    const Destination& keys;
    const Destination* values;
    FunctionRef<Routine()> define_less;
    /// Where the comparison is `<` or `>` on numbers.
    std::optional<KeyBits> bits;
    bool is_stable;
    const Plan& plan;
    Location where;
};

void run_sort(const Sorting& sorting);

/// How many elements a search looks at before it first asks whether it is done.
std::size_t first_search_length(Device device);

template <StorableType T>
Span<T> scratch(std::size_t size, Device device) {
    return Storage::view<T>(allocate_scratch(device, size, sizeof(T)));
}

/// `otherwise`, unless the array is spread over ranks.
template <ArrayLike X>
Device device_for_copy_of(const X& x, Device otherwise) {
    const std::optional<Device> home = detail::as_expression(x).home();
    return home && spreads_arrays(*home) ? *home : otherwise;
}

template <ArrayLike X>
Span<ElementOf<X>> scratch_copy(const X& x, Device device, const Plan& plan, Location where) {
    const auto elements = scratch<ElementOf<X>>(x.size(), device);
    kiln::assign(elements, x, plan, where);
    return elements;
}

/// Assigns to as many elements of `out`, from `offset` on, as the source has.
template <ArrayLike Out, ArrayLike Source>
void write_part(const Out& out, std::size_t offset, const Source& source, const Plan& plan, Location where) {
    write_elements<ElementOf<Out>>(as_expression(source), destination(out).slice(offset, source.size()), plan, where);
}

/// `x[index]` inside a functor, for any array.
template <ArrayLike X>
auto element_of(const X& x, const Index& index) {
    return detail::as_expression(x).at(Cursor(index));
}

template <class F, class... Ts>
Value<bool> holds(const F& predicate, const Ts&... values) {
    return {detail::call(predicate, values...), {}};
}

template <class F>
auto as_test(F predicate) {
    return [predicate](const auto&... values) { return detail::holds(predicate, values...); };
}

template <class F>
auto negated(F predicate) {
    return [predicate](const auto&... values) { return !detail::holds(predicate, values...); };
}

template <StorableType T>
auto equals(const T& value) {
    return [value](const auto& element) { return element == as_argument(value); };
}

struct Second {
    template <KernelData Pair>
    auto operator()(const Pair& pair) const {
        return get<1>(pair);
    }
};

template <class Less>
auto flipped(Less less) {
    return [less](const auto& a, const auto& b) { return detail::holds(less, b, a); };
}

/// `less`, with NaNs last where it gives them no place. That makes `<` and `>` strict weak orders.
template <class Less>
auto ordering(Less less) {
    return [less]<class A, class B>(const A& a, const B& b) -> Value<bool> {
        Value<bool> is_before = detail::holds(less, a, b);
        if constexpr (KernelFloating<B> || Small<B>) {
            if constexpr (KernelFloating<A> || Small<A>) is_before |= (a == a) & (b != b) & !detail::holds(less, b, a);
            else is_before |= b != b;
        }
        return is_before;
    };
}

// Each throws a `LaunchError`.
void expect_within(const char* kind, std::size_t index, std::size_t size);
void expect_room(const char* kind, std::size_t results, std::size_t room, Location where);
[[noreturn]] void throw_narrow_index(const char* kind, std::size_t largest);
[[noreturn]] void throw_wrong_output(const char* kind, const Shape& result, const Shape& output);

/// `out`, which must have this shape, or no shape and as many elements.
template <ArrayLike Out>
Destination destination_for(const char* kind, const Out& out, const Shape& result) {
    const Shape own = detail::as_expression(out).shape();
    if (AsExpression<Out>::is_shaped ? own != result : own.size() != result.size())
        throw_wrong_output(kind, result, own);
    return detail::destination(out);
}

template <StorableType T>
void expect_room_for_index(const char* kind, std::size_t largest) {
    if constexpr (std::integral<T>)
        if (largest > static_cast<std::size_t>(std::numeric_limits<T>::max())) throw_narrow_index(kind, largest);
}

}  // namespace kiln::detail
