// A sample sort. Each rank sorts its block; samples narrow down where it is to be cut, until the cuts are exact; the
// parts go to their ranks, and are sorted once more. So a rank gets just its share, however many keys are equal.
#include "runtime/algorithm/group/columns.hpp"
#include "runtime/mpi/spreading.hpp"

#include <kiln/lang/struct.hpp>
#include <kiln/runtime/kernel.hpp>
#include <kiln/tree/error.hpp>

#include <algorithm>
#include <numeric>
#include <random>

namespace kiln::detail {
namespace {

using Numbers = std::vector<std::uint64_t>;

/// Each round leaves about a sixteenth of the candidates.
constexpr std::size_t samples_for_each_cut = 32, most_rounds = 100;

[[noreturn]] void throw_bad_comparison() {
    throw LaunchError("kiln: sort: the comparison is no strict weak order, or differs between the ranks.");
}

Columns captured(const Destination& array) {
    std::vector<AnyPointer> columns;
    for (const Column& column : array.columns)
        columns.emplace_back(Operand(record::capture(column.elements, {}), Type::global_pointer), *column.type);
    return {*array.type, std::move(columns)};
}

/// Equal keys keep the order of their ranks.
enum class Origin : std::uint8_t { earlier_rank, here, later_rank };

/// A key, to be looked for among this rank's keys from `low` up to `high`. One from here stands at `low`.
struct Sample {
    std::int64_t low, high;
    Origin origin;
};
KILN_STRUCT(Sample, low, high, origin);

class Cutter {
public:
    Cutter(Ranks& ranks, const Sorting& local, const Blocks& blocks)
        : ranks_(ranks), sorting_(local), blocks_(blocks), low_(blocks.size() - 1),
          high_(low_.size(), local.keys.size()) {}

    /// For each rank but the first, how many of this rank's keys belong to those before it.
    Numbers find_cuts() {
        for (std::size_t round = 0; round < most_rounds; ++round) {
            const std::vector<Sample> samples = draw();
            if (samples.empty()) return low_;
            narrow(samples, places_of(samples));
        }
        throw_bad_comparison();
    }

private:
    /// From the candidates of all ranks, laid end to end. Empty if there are none.
    std::vector<Sample> draw() {
        Numbers own(low_.size());
        std::ranges::transform(high_, low_, own.begin(), std::minus{});
        const Numbers before = ranks_.sums_of_earlier_ranks(own);
        all_ = own;
        ranks_.add_up(std::span(all_));
        std::vector<Sample> samples;
        if (std::ranges::max(all_) == 0) return samples;
        for (std::size_t k = 0; k < own.size() * samples_for_each_cut; ++k) {
            const std::size_t cut = k / samples_for_each_cut;
            const std::uint64_t drawn =
                all_[cut] == 0 ? 0 : (all_[cut] <= samples_for_each_cut ? k : random_()) % all_[cut];
            Sample sample{static_cast<std::int64_t>(low_[cut]), static_cast<std::int64_t>(high_[cut]),
                          Origin::later_rank};
            if (drawn < before[cut]) sample.origin = Origin::earlier_rank;
            else if (const auto place = static_cast<std::int64_t>(low_[cut] + drawn - before[cut]); place < sample.high)
                sample = {place, place, Origin::here};
            samples.push_back(sample);
        }
        return samples;
    }

    /// How many of this rank's keys come before each sample.
    Numbers places_of(const std::vector<Sample>& samples) {
        const std::size_t count = samples.size();
        Destination keys = sorting_.keys;
        std::vector<std::vector<std::byte>> bytes;
        Span<Sample> described;
        ranks_.attempt([&] {
            Span<Sample> room = scratch<Sample>(count, ranks_.device());
            swap(described, room);
            described.write(samples);
            for (Column& column : keys.columns) {
                column.elements = allocate_scratch(ranks_.device(), count, column.type->size);
                write(column.elements, bytes.emplace_back(column.elements.bytes).data(), count, column.type->size);
            }
            parallel_for(count, [&](const Index& k) {
                if_(described[k].origin == Origin::here,
                    [&] { captured(keys).store(k, captured(sorting_.keys).load(described[k].low)); });
            });
            for (std::size_t k = 0; k < bytes.size(); ++k)
                read(keys.columns[k].elements, bytes[k].data(), bytes[k].size(), 1);
        });
        ranks_.agree();
        for (std::vector<std::byte>& column : bytes) ranks_.merge_bits(column);

        Numbers places;
        ranks_.attempt([&] {
            for (std::size_t k = 0; k < bytes.size(); ++k)
                write(keys.columns[k].elements, bytes[k].data(), bytes[k].size(), 1);
            const Span<std::uint64_t> found = scratch<std::uint64_t>(count, ranks_.device());
            parallel_for(
                count, [&](const Index& k) { found[k] = search(described[k], captured(keys).load(k)); },
                sorting_.plan.options);
            places = found.to_vector();
        });
        ranks_.agree();
        return places;
    }

    Index search(Value<Sample> sample, const AnyValue& key) const {
        const Combiner less{sorting_.define_less(), &layout_of<bool>};
        while_([&] { return sample.low < sample.high; },
               [&] {
                   const Index middle = sample.low + ((sample.high - sample.low) >> 1);
                   const AnyValue own = captured(sorting_.keys).load(middle);
                   const Value<bool> is_before = select(sample.origin == Origin::later_rank, !less(key, own).as<bool>(),
                                                        less(own, key).as<bool>());
                   if_(is_before, [&] { sample.low = middle + 1; }).else_([&] { sample.high = middle; });
               });
        return sample.low;
    }

    void narrow(const std::vector<Sample>& samples, const Numbers& places) {
        Numbers overall = places;
        ranks_.add_up(std::span(overall));
        for (std::size_t k = 0; k < samples.size(); ++k) {
            const std::size_t cut = k / samples_for_each_cut;
            if (all_[cut] == 0) continue;
            const bool stays_before = overall[k] < blocks_[cut + 1].first();
            const std::uint64_t after = places[k] + (samples[k].origin == Origin::here ? 1 : 0);
            if (stays_before) low_[cut] = std::clamp(after, low_[cut], high_[cut]);
            else high_[cut] = std::clamp(places[k], low_[cut], high_[cut]);
        }
    }

    Ranks& ranks_;
    const Sorting& sorting_;
    const Blocks& blocks_;
    /// Each cut lies between these. `all_` counts the keys there, over all ranks.
    Numbers low_, high_, all_;
    /// Every rank must draw the same numbers.
    std::mt19937_64 random_{1};
};

/// Sends the keys between each two cuts to their rank. They arrive in the order of the ranks.
void deal_out(Ranks& ranks, const Numbers& cuts, std::span<const Column> columns, std::size_t size) {
    Numbers starts{0}, sent;
    starts.insert(starts.end(), cuts.begin(), cuts.end());
    for (std::size_t rank = 0; rank < ranks.count(); ++rank)
        sent.push_back((rank + 1 < ranks.count() ? starts[rank + 1] : size) - starts[rank]);
    const Numbers received = ranks.swap_with_all(sent);
    ranks.attempt([&] {
        if (!std::ranges::is_sorted(starts) || std::reduce(received.begin(), received.end()) != size)
            throw_bad_comparison();
    });
    for (const auto& [elements, type, view] : columns) {
        const MemoryRange arrived = scratch_on_all(ranks, size, type->size);
        Transfers transfers;
        for (std::size_t rank = 0, filled = 0; rank < ranks.count(); filled += received[rank++]) {
            transfers.sends.push_back({rank, slice(elements, starts[rank], sent[rank], type->size)});
            transfers.receives.push_back({rank, slice(arrived, filled, received[rank], type->size)});
        }
        ranks.exchange(transfers);
        ranks.attempt([&] { copy(elements, arrived, type->size); });
    }
}

}  // namespace

void sort_over_ranks(Ranks& ranks, const Sorting& sorting) {
    refuse_in_recording("a sort", sorting.where);
    const QueueScope queue(sorting.plan.queue);
    const Blocks blocks =
        holding_of(sorting.keys.columns.front().elements, ranks, sorting.keys.columns.front().type->size).blocks;
    std::vector<Column> columns;
    const auto local = [&](Destination array) {
        for (Column& column : array.columns) {
            const Holding held = holding_of(column.elements, ranks, column.type->size);
            if (!is_spread(column.elements) || held.blocks != blocks)
                throw Unsupported("kiln::mpi: the arrays of one sort must all be spread, with the same blocks.");
            column.elements = held.own;
            columns.push_back(column);
        }
        return array;
    };
    const Destination keys = local(sorting.keys);
    const auto values = sorting.values != nullptr ? std::optional(local(*sorting.values)) : std::nullopt;
    Plan plan = sorting.plan;
    plan.queue = ranks.queue();
    const Sorting here{sorting.signature,
                       keys,
                       values ? &*values : nullptr,
                       sorting.define_less,
                       sorting.bits,
                       sorting.is_stable,
                       plan,
                       sorting.where};

    ranks.attempt([&] { run_sort(here); });
    if (ranks.count() > 1) {
        ranks.agree();
        deal_out(ranks, Cutter(ranks, here, blocks).find_cuts(), columns, keys.size());
        ranks.attempt([&] { run_sort(here); });
    }
    ranks.agree();
}

}  // namespace kiln::detail
