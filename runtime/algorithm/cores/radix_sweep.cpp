// Onesweep (Adinets and Merrill): a pass reads and writes each key once. A group sorts its tile by the digit in shared
// memory, and learns by look-back, for each value of the digit, how many such keys came before.
#include "runtime/algorithm/cores/radix_digits.hpp"
#include "runtime/algorithm/group/tagged_words.hpp"

#include <kiln/algorithm/scan.hpp>

namespace kiln::detail {
namespace {

constexpr int lanes = 32, slot_bits = 16;
using Mask = Value<std::uint32_t>;

/// Small numbers, several in each register.
class Packed {
public:
    Packed(unsigned bits, std::size_t count) : bits_(bits), per_word_(32 / bits), words_(divide_up(count, per_word_)) {}

    /// Once for each place.
    void set(std::size_t k, const Value<int>& number) {
        words_[k / per_word_] += cast<std::uint32_t>(number) << shift(k);
    }
    Value<int> operator[](std::size_t k) const { return words_[k / per_word_] >> shift(k) & ~0U >> (32 - bits_); }

private:
    unsigned shift(std::size_t k) const { return static_cast<unsigned>(k % per_word_) * bits_; }

    unsigned bits_;
    std::size_t per_word_;
    std::vector<Mask> words_;
};

struct SweepKernel {
    /// What a work-item has of the digit's value that is its number.
    struct Bin {
        Value<int> count, start;
    };

    void operator()() const {
        const Team team(tiling);
        // As many as fit without spilling registers. Payloads take more of those.
        record::ask_for_resident_groups((values ? 512 : 768) / tiling.group_size);
        const Value<int> id = cast<int>(local_id());
        const SharedPointer<int> counters = shared<int>(std::size_t{tiling.teams()} * digit_values + lanes);
        const SharedPointer<int> own_counters = counters + team.id * digit_values;
        for (int k = 0; k < digit_values; k += lanes) own_counters[k + team.lane] = 0;
        if_(id < lanes, [&] { counters[static_cast<int>(tiling.teams()) * digit_values + id] = 0; });
        const Index group = words.ticket.take(team), first = offset.value + group * tile();
        const Value<int> count = cast<int>(min(size - first, tile()));
        const Value<int> first_slot = team.id * (lanes * items()) + team.lane;

        // Missing keys are last both in order and in place, so they end up beyond `count`.
        Items keys(static_cast<std::size_t>(items()), digits.last_key());
        for_each_item(first_slot, lanes, count,
                      [&](std::size_t k, std::int64_t step) { keys[k] = traced.peek(first + first_slot + step); });
        for (const AnyValue& key : keys) atomic_add(own_counters[digit_of(key)], 1, Order::relaxed, Scope::group);
        barrier();
        const Bin bin = start_counters(team, id, counters, group);
        barrier();

        // They arrive while the keys are ranked. Loaded with the keys, or just before the look-back, they cost 5% more.
        Items payloads = values ? Items(keys.size(), AnyValue(*staged_payload)) : Items();
        if (values)
            for_each_item(first_slot, lanes, count, [&](std::size_t k, std::int64_t step) {
                payloads[k] = stages_places ? AnyValue(*staged_payload, first_slot + step)
                                            : values->from.load(first + first_slot + step);
            });

        const AnyPointer staged =
            AnyPointer::shared(static_cast<std::size_t>(tile()), layout_of_number(integer_type(slot_bytes, false)));
        const AnyPointer staged_keys = staged.as_array_of(digits.type);
        Packed ranks(slot_bits, keys.size());
        for (std::size_t k = 0; k < keys.size(); ++k) {
            const Value<int> slot = rank(team, own_counters, digit_of(keys[k]));
            staged_keys[slot] = keys[k];
            ranks.set(k, slot);
        }
        const AnyPointer shifts = AnyPointer::shared(digit_values, shift_type);
        if_(id < digit_values, [&] { shifts[id] = {shift_type, look_back(id, group, bin.count) - bin.start}; });
        barrier();

        const auto place = [&](const Value<int>& digit, std::int64_t step) {
            return AnyValue(shift_type, shifts.load(digit).as<std::int64_t>() + id).as<std::int64_t>() + step;
        };
        Packed sorted_digits(digit_bits, keys.size());
        for_each_item(id, group_size(), count, [&](std::size_t k, std::int64_t step) {
            const AnyValue key = staged_keys.load(Index(id) + step);
            const Value<int> digit = digit_of(key);
            out.store(place(digit, step), key);
            sorted_digits.set(k, digit);
        });
        if (!values) return;

        const AnyPointer staged_values = staged.as_array_of(*staged_payload);
        barrier();
        for (std::size_t k = 0; k < payloads.size(); ++k) staged_values[ranks[k]] = payloads[k];
        barrier();
        for_each_item(id, group_size(), count, [&](std::size_t k, std::int64_t step) {
            const AnyValue payload = staged_values.load(Index(id) + step);
            values->to.store(place(sorted_digits[k], step),
                             stages_places ? values->from.load(first + payload.as<int>()) : AnyValue(payload));
        });
    }

    int items() const { return static_cast<int>(tiling.rows); }
    int group_size() const { return static_cast<int>(tiling.group_size); }
    std::int64_t tile() const { return std::int64_t{group_size()} * items(); }
    Value<int> digit_of(const AnyValue& key) const { return digits.of(key, cast<int>(shift)); }

    /// Item k is at `slot + step`. Only the last tile pays for a test of each.
    void for_each_item(const Value<int>& slot, int stride, const Value<int>& count,
                       FunctionRef<void(std::size_t k, std::int64_t step)> body) const {
        const auto unroll = [&](bool is_whole) {
            for (int k = 0; k < items(); ++k) {
                const auto item = [&] { body(static_cast<std::size_t>(k), std::int64_t{k} * stride); };
                if (is_whole) item();
                else if_(slot + k * stride < count, item);
            }
        };
        if_(count == tile(), [&] { unroll(true); }).else_([&] { unroll(false); });
    }

    /// Publishes the tile's counts, and turns each counter into the slot of its team's first key with that digit.
    Bin start_counters(const Team& team, const Value<int>& id, const SharedPointer<int>& counters,
                       const Index& group) const {
        const int teams = static_cast<int>(tiling.teams());
        const SharedPointer<int> row_totals = shared<int>(digit_values / lanes);
        std::vector<Value<int>> before_team(tiling.teams());
        Bin bin;
        if_(team.id < digit_values / lanes, [&] {
            for (int other = 0; other < teams; ++other) {
                before_team[static_cast<std::size_t>(other)] = bin.count;
                bin.count += counters[other * digit_values + id];
            }
            publish(id, group, bin.count, group == 0);
            Value<int> through = bin.count;
            for (int distance = 1; distance < lanes; distance *= 2)
                through += select(team.lane >= distance, subgroup_shuffle(through, team.lane - distance), 0);
            if_(team.lane == lanes - 1, [&] { row_totals[team.id] = through; });
            bin.start = through - bin.count;
        });
        barrier();
        if_(team.id < digit_values / lanes, [&] {
            for (int row = 0; row + 1 < digit_values / lanes; ++row)
                bin.start += select(row < team.id, row_totals[row], 0);
            for (int other = 0; other < teams; ++other)
                counters[other * digit_values + id] = bin.start + before_team[static_cast<std::size_t>(other)];
        });
        return bin;
    }

    /// The lanes with one digit take consecutive slots, in order. The last of them claims all.
    static Value<int> rank(const Team& team, const SharedPointer<int>& counters, const Value<int>& digit) {
        const Mask peers = subgroup_match(cast<std::uint8_t>(digit));
        const Value<int> last = lanes - 1 - countl_zero(peers), through = popcount(peers << (lanes - 1 - team.lane));
        // The others add to a spare counter after the last team's, since a branch would keep the items from
        // overlapping.
        const Value<int> spare = (static_cast<int>(team.tiling.teams()) - team.id) * digit_values + team.lane;
        const Value<int> first =
            atomic_add(counters[select(team.lane == last, digit, spare)], through, Order::relaxed, Scope::group);
        return subgroup_shuffle(first, last) + through - 1;
    }

    void publish(const Value<int>& digit, const Index& group, const Mask& count, const Value<bool>& is_complete) const {
        words.publish(words[group * digit_values + digit], count, is_complete);
    }

    /// Where the tile's first key with this digit goes. The last group leaves that for the next portion's launch.
    Index look_back(const Value<int>& digit, const Index& group, const Value<int>& count) const {
        Mask before = 0U;
        Value<bool> is_done = group == 0;
        TaggedWords::Place place = words[(group - 1) * digit_values + digit];
        while_([&] { return !is_done; },
               [&] {
                   const TaggedWords::Word seen = TaggedWords::peek(place);
                   if_(words.is_there(seen), [&] {
                       before += seen.payload;
                       is_done = words.is_complete(seen);
                       place -= digit_values;
                   });
               });
        publish(digit, group, before + cast<std::uint32_t>(count), true);
        const Index start = starts[own_starts.value + digit] + before;
        if_(group == group_count() - 1, [&] { starts[next_starts.value + digit] = start + count; });
        return start - earlier_digits;
    }

    const TracedCall& traced;
    const Digits& digits;
    Tiling tiling;
    std::size_t slot_bytes;
    const Layout& shift_type;
    const Layout* staged_payload;
    bool stages_places;
    Columns out;
    std::optional<MovedColumns> values;
    TaggedWords words;
    GlobalPointer<std::int64_t> starts;
    Index size, shift, earlier_digits;
    LaunchParameter offset, own_starts, next_starts;
};

/// The plan's, as far as the kernel can work with it: a work-item for each value of a digit, and all in shared memory.
Tiling sweep_tiling(const Plan& plan, std::size_t slot_bytes, const CoreSizes& sizes, const Capabilities& device) {
    const std::size_t wanted = plan.group_size != 0 ? plan.group_size : sizes.group_size;
    const std::size_t group = std::clamp<std::size_t>(wanted / lanes * lanes, digit_values, device.max_group_size);
    const std::size_t fixed_bytes = (group / lanes * sizeof(int) + sizeof(std::int64_t)) * digit_values + 256;
    const std::size_t fitting = (device.max_shared_bytes - fixed_bytes) / group / slot_bytes;
    const std::size_t items = plan.items_per_work_item != 0
                                  ? plan.items_per_work_item
                                  : sizes.bytes_per_work_item / std::max(slot_bytes, sizeof(int));
    return {static_cast<unsigned>(group), lanes, 1,
            static_cast<unsigned>(std::min({items, fitting, (std::size_t{1} << slot_bits) / group}))};
}

}  // namespace

bool can_sweep(const Capabilities& device) {
    return device.groups_can_cooperate && device.subgroup_size == lanes && device.max_group_size >= digit_values;
}

Span<std::int64_t> count_digits(const Sorting& sorting, const Digits& digits, const Destination& keys) {
    const std::size_t bins = digits.type.size * digit_values;
    const auto starts = scratch<std::int64_t>(2 * bins, keys.device());
    const auto counts = starts.slice(0, bins);
    std::vector<Leaf> leaves(1 + digits.type.size, {Type::u32});
    const Layout one_and_digits{leaves, leaves.size() * sizeof(std::uint32_t)};
    const auto element = [&](const Cursor& cursor) {
        const ConstantLiterals constants;
        std::vector<Operand> key(1), results{Access::operand(Mask(1U))};
        cursor.read(keys.columns.front().elements, digits.type, key);
        for (int number = 0; number < static_cast<int>(digits.type.size); ++number)
            results.push_back(
                Access::operand(Mask(digits.of({digits.type, key}, number * digit_bits) + number * digit_values)));
        cursor.yield(results);
    };
    const Plan plan{.queue = sorting.plan.queue};
    run_histogram({sorting.signature, keys.size(), one_and_digits, element, plan, sorting.where},
                  accumulation<std::uint32_t, std::int64_t>(no_initial, std::plus<>{}), destination(counts), true);
    exclusive_scan(counts, counts, std::int64_t{0}, plan, sorting.where);
    return starts;
}

void sweep(const RadixPass& pass, const Span<std::int64_t>& starts) {
    const Sorting& sorting = pass.sorting;
    const StoredCall call(pass.from.keys, sorting.signature, sorting.plan, sorting.where);
    FusedCall fused("radix sort", call, pass.to.as_outputs());
    // A payload that is one array of numbers passes through shared memory. Of any other, only its place does.
    const Destination* values = pass.from.values_or_null();
    const bool stages_places = values != nullptr && (values->columns.size() > 1 || !is_one_number(*values->type));
    const Layout* staged = values == nullptr ? nullptr : stages_places ? &layout_of<int> : values->type;
    const std::size_t slot_bytes = std::max(call.type.size, staged != nullptr ? staged->size : 0);
    const Tiling tiling = sweep_tiling(sorting.plan, slot_bytes, fused.policy().radix.sizes, fused.capabilities());
    const bool is_narrow = call.size < std::size_t{1} << 30;

    // A launch takes a portion whose counts fit 32 bits, and whose words are a tenth of the keys' size at most.
    constexpr std::size_t bytes_per_group = digit_values * sizeof(std::uint64_t), fewest_groups = 8;
    const std::size_t tile = std::size_t{tiling.group_size} * tiling.rows, tiles = divide_up(call.size, tile);
    const std::size_t most_groups =
        std::min({std::max(call.size * call.type.size / 10 / bytes_per_group, fewest_groups),
                  (std::size_t{1} << 31) / tile, tiles});
    const SweepKernel kernel{.traced = fused.traced(),
                             .digits = pass.digits,
                             .tiling = tiling,
                             .slot_bytes = slot_bytes,
                             .shift_type = layout_of_number(is_narrow ? Type::i32 : Type::i64),
                             .staged_payload = staged,
                             .stages_places = stages_places,
                             .out = FusedCall::columns_of(pass.to.keys),
                             .values = FusedCall::moved_columns(values, pass.to.values_or_null()),
                             .words = TaggedWords::allocate(fused.device(), most_groups * digit_values),
                             .starts = FusedCall::pointer_to<std::int64_t>(Storage::of(starts)),
                             .size = as_index(call.size),
                             .shift = as_index(pass.number * digit_bits),
                             .earlier_digits = as_index(pass.number * call.size),
                             .offset = fused.parameter(0),
                             .own_starts = fused.parameter(0),
                             .next_starts = fused.parameter(0)};
    std::size_t own_starts = pass.number * digit_values, next_starts = own_starts + starts.size() / 2;
    for (std::size_t first = 0; first < tiles; first += most_groups) {
        fused.set(kernel.offset, first * tile);
        fused.set(kernel.own_starts, own_starts);
        fused.set(kernel.next_starts, next_starts);
        fused.launch(std::min(most_groups, tiles - first), tiling.group_size, kernel);
        std::swap(own_starts, next_starts);
    }
}

}  // namespace kiln::detail
