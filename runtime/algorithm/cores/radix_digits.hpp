#pragma once

#include "runtime/algorithm/cores/sort.hpp"

namespace kiln::detail {

inline constexpr int digit_bits = 8, digit_values = 1 << digit_bits;

/// The digits of keys, which travel as unsigned integers and are never changed.
struct Digits {
    /// The digit that starts at this bit.
    Value<int> of(const AnyValue& key, const Value<int>& shift) const;
    /// A key that no other comes after.
    AnyValue last_key() const;

    const Layout& type;
    KeyBits bits;
};

/// One digit's pass over the keys.
struct RadixPass {
    const Sorting& sorting;
    const Digits& digits;
    const SortedArrays &from, &to;
    std::size_t number;
};

/// Where the keys with each value of each digit start, counted on through all digits, and as much room again.
Span<std::int64_t> count_digits(const Sorting& sorting, const Digits& digits, const Destination& keys);
/// A pass on a GPU whose groups cooperate. `starts` is from `count_digits`.
void sweep(const RadixPass& pass, const Span<std::int64_t>& starts);
/// A pass on any other GPU.
void sort_tiles_of_runs(const RadixPass& pass);

}  // namespace kiln::detail
