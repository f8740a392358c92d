// What a GPU's two radix passes share. A group ranks its tile's keys by the digit, and moves them through shared
// memory, so that neighbouring work-items write neighbouring places.
#pragma once

#include "runtime/algorithm/cores/radix_digits.hpp"

namespace kiln::detail {

/// Small numbers, several in each register.
class Packed {
public:
    Packed(unsigned bits, std::size_t count) : bits_(bits), per_word_(32 / bits), words_(divide_up(count, per_word_)) {}

    /// Each place starts as 0.
    void add(std::size_t k, const Value<int>& number) {
        words_[k / per_word_] += cast<std::uint32_t>(number) << shift(k);
    }
    Value<int> operator[](std::size_t k) const { return words_[k / per_word_] >> shift(k) & ~0U >> (32 - bits_); }

private:
    unsigned shift(std::size_t k) const { return static_cast<unsigned>(k % per_word_) * bits_; }

    unsigned bits_;
    std::size_t per_word_;
    std::vector<Value<std::uint32_t>> words_;
};

struct RadixTile {
    static constexpr unsigned slot_bits = 16;

    /// Item k of a work-item is at `first + k * stride`.
    struct Slots {
        const Value<int>& first;
        int stride;
    };

    /// The bytes of a key or of what is staged for its payload, whichever is more.
    static std::size_t slot_bytes_of(const RadixPass& pass);
    /// In this much shared memory.
    static std::size_t most_slots(const RadixPass& pass, std::size_t room);
    static RadixTile of(FusedCall& fused, const RadixPass& pass, std::size_t group_size, std::size_t items);

    std::int64_t size() const { return std::int64_t{group_size} * items; }
    Value<int> digit_of(const AnyValue& key) const { return digits.of(key, cast<int>(shift)); }

    /// Missing keys are last both in order and in place, so they end up beyond `count`.
    Items load_keys(const Index& first, const Slots& slots, const Value<int>& count) const;
    Items load_payloads(const Index& first, const Slots& slots, const Value<int>& count) const;
    /// Shared memory for the tile, and of at least this size.
    AnyPointer make_stage(std::size_t least_bytes = 0) const;
    /// The keys are staged in their order. `shifts` has for each digit the distance from its slots to its places.
    void write_out(const Index& first, const Value<int>& count, const AnyPointer& stage, const AnyPointer& shifts,
                   const Items& payloads, const Packed& slots) const;

    /// Only the last tile pays for a test of each item.
    void for_each_item(const Slots& slots, const Value<int>& count,
                       FunctionRef<void(std::size_t k, std::int64_t step)> body) const;

    const TracedCall& traced;
    const Digits& digits;
    int group_size, items;
    std::size_t slot_bytes;
    const Layout& shift_type;
    const Layout* staged_payload;
    bool stages_places;
    Columns out;
    std::optional<MovedColumns> values;
    Index shift;
};

}  // namespace kiln::detail
