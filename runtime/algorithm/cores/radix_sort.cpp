// Least significant digit first. On a CPU each work-item counts the digits of a long run, and then deals it out.
#include "runtime/algorithm/cores/radix_digits.hpp"
#include "runtime/core/command.hpp"

#include <kiln/algorithm/scan.hpp>

namespace kiln::detail {
namespace {

// Both zeros get one number, and every NaN the highest.
template <class Word>
Value<int> digit_of(const Digits& digits, const Value<Word>& key, const Value<int>& shift) {
    const Word sign = Word{1} << (8 * digits.type.size - 1), all = sign | (sign - 1);
    const KeyBits& bits = digits.bits;
    Value<Word> ordered = key ^ ((bits.is_signed ? sign : 0) ^ (bits.is_descending ? all : 0));
    if (bits.infinity != 0) {
        const Value<Word> magnitude = key & (sign - 1);
        const Value<bool> is_early = ((key & sign) != 0U) != bits.is_descending;
        ordered = select(magnitude > static_cast<Word>(bits.infinity), all,
                         select(is_early, sign - magnitude, sign + magnitude));
    }
    return cast<int>(ordered >> shift) & (digit_values - 1);
}

struct RunKernel {
    void operator()() const {
        const auto next = shared<std::int64_t>(digit_values);
        const auto for_each_digit = [&](FunctionRef<void(Index&, Index&)> body) {
            for (const Index digit : range(digit_values)) body(next[digit], places[digit * group_count() + group_id()]);
        };
        const Index begin = group_id() * run, end = min(begin + run, size);
        if (!out) for_each_digit([](Index& own, Index&) { own = 0; });
        else for_each_digit([](Index& own, const Index& start) { own = start; });
        for (const Index index : range(begin, end)) {
            const AnyValue key = traced.peek(index);
            const Index place = next[digits.of(key, cast<int>(shift))]++;
            if (out) out->store(place, key);
            if (values) values->to.store(place, values->from.load(index));
        }
        if (!out) for_each_digit([](const Index& own, Index& count) { count = own; });
    }

    const TracedCall& traced;
    const Digits& digits;
    /// For each digit and run. Without an output the kernel fills it with counts.
    GlobalPointer<std::int64_t> places;
    std::optional<Columns> out;
    std::optional<MovedColumns> values;
    Index size, run, shift;
};

/// Returns false, and moves nothing, if all keys have the same digit.
bool deal_runs(const RadixPass& pass) {
    const Sorting& sorting = pass.sorting;
    const StoredCall call(pass.from.keys, sorting.signature, sorting.plan, sorting.where);
    const Device device = pass.from.keys.device();
    const CoreSizes& sizes = policy_for(device).radix.runs;
    const Tiling alone;
    const Runs runs = divide_into_runs(call.size, alone, sizes.run_bytes / call.type.size, sizes.most_groups);
    const auto places = scratch<std::int64_t>(digit_values * runs.groups, device);

    const auto launch = [&](bool moves) {
        FusedCall fused("radix sort", call, pass.to.as_outputs());
        fused.launch(runs.groups, alone.group_size,
                     RunKernel{.traced = fused.traced(),
                               .digits = pass.digits,
                               .places = FusedCall::pointer_to<std::int64_t>(Storage::of(places)),
                               .out = moves ? std::optional(FusedCall::columns_of(pass.to.keys)) : std::nullopt,
                               .values = FusedCall::moved_columns(moves ? pass.from.values_or_null() : nullptr,
                                                                  pass.to.values_or_null()),
                               .size = as_index(call.size),
                               .run = as_index(runs.length),
                               .shift = as_index(pass.number * digit_bits)});
    };
    launch(false);
    exclusive_scan(places, places, std::int64_t{0}, {}, sorting.where);
    const auto digits_differ = [&] {
        const std::vector<std::int64_t> starts = places.to_vector();
        for (std::size_t first = 0; first < starts.size(); first += runs.groups)
            if (starts[first] != 0 && static_cast<std::size_t>(starts[first]) != call.size) return true;
        return false;
    };
    if (!is_recording() && !digits_differ()) return false;
    launch(true);
    return true;
}

}  // namespace

Value<int> Digits::of(const AnyValue& key, const Value<int>& shift) const {
    return type.size == sizeof(std::uint64_t) ? digit_of(*this, key.as<std::uint64_t>(), shift)
                                              : digit_of(*this, key.as<std::uint32_t>(), shift);
}

AnyValue Digits::last_key() const {
    const std::uint64_t sign = std::uint64_t{1} << (8 * type.size - 1), all = ~std::uint64_t{0};
    return {type, Value<std::uint64_t>(
                      bits.infinity != 0 ? all : (bits.is_descending ? 0 : all) ^ (bits.is_signed ? sign : 0))};
}

void radix_sort(const Sorting& sorting, const KeyBits& bits) {
    const Digits digits{layout_of_number(integer_type(sorting.keys.type->size, false)), bits};
    SortedArrays own(sorting);
    own.keys = {own.keys.columns.front().elements, digits.type};
    SortedArrays from = own, to = own.scratch();
    const Device device = own.keys.device();
    const bool sorts_tiles = policy_for(device).radix.method == Policy::Radix::Method::sort_tiles;
    const bool sweeps = sorts_tiles && can_sweep(backend_of(device).capabilities_for_algorithms());
    const Span<std::int64_t> starts = sweeps ? count_digits(sorting, digits, own.keys) : Span<std::int64_t>();
    for (std::size_t number = 0; number < digits.type.size; ++number) {
        const RadixPass pass{sorting, digits, from, to, number};
        if (sweeps) sweep(pass, starts);
        else if (sorts_tiles) sort_tiles_of_runs(pass);
        else if (!deal_runs(pass)) continue;
        std::swap(from, to);
    }
    own.copy_from(from);
}

}  // namespace kiln::detail
