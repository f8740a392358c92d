// Each lane keeps its sum as a few floating numbers, of which each takes the rounding errors of the one before. What
// the last cannot hold, and at the end they themselves, are added to the line's digits.
#include "runtime/algorithm/cores/exact_sum.hpp"

#include "jit/tree/builder.hpp"
#include "jit/tree/operators.hpp"
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/digits.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"

#include <kiln/algorithm/cores.hpp>
#include <kiln/lang/math.hpp>
#include <kiln/runtime/kernel.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {
namespace {

auto with_number_type(const Layout& total, const auto& use) {
    return total.leaves.front().type == Type::f32 ? use(float{}) : use(double{});
}

/// Returns the rounding error. Knuth's method, which needs `Math::strict`.
template <class T>
Value<T> add_to(Value<T>& total, const Value<T>& term) {
    const Value<T> before = total;
    total = before + term;
    const Value<T> taken = total - before;
    return (before - (total - taken)) + (term - taken);
}

template <class T>
class Expansion {
public:
    /// On a device without IEEE 754's arithmetic it has no levels, and each term goes to the digits.
    Expansion(const GlobalPointer<std::int64_t>& digits, bool has_levels)
        : digits_(digits), levels_(has_levels ? 6 : 0) {}

    /// It tries them on the first levels, with one test for all.
    void add(std::span<const Value<T>> terms) {
        const auto one_by_one = [&] {
            const auto waiting = private_array<T>(terms.size());
            for (std::size_t k = 0; k < terms.size(); ++k) waiting[k] = terms[k];
            for (const Index k : range(terms.size())) add_one(waiting[k]);
        };
        if (levels_.empty()) return one_by_one();
        std::vector<Value<T>> tried(levels_.begin(), levels_.begin() + quick_levels);
        Value<T> lost;
        for (Value<T> term : terms) {
            for (Value<T>& level : tried) term = add_to(level, term);
            lost += abs(term);
        }
        if_(lost == 0, [&] { std::ranges::copy(tried, levels_.begin()); }).else_(one_by_one);
    }

    void add_one(const Value<T>& term) {
        Value<T> rest = term;
        std::vector<Value<T>> tried = levels_;
        for (Value<T>& level : tried) rest = add_to(level, rest);
        if (levels_.empty()) return Digits<T>::add(digits_, term);
        if_(isfinite(rest), [&] { std::ranges::copy(tried, levels_.begin()); }).else_([&] { rest = term; });
        if_(rest != 0, [&] { Digits<T>::add(digits_, rest); });
    }

    /// The lanes of a team have one line, and thousands of them would wait for each other at its digits.
    void pass_to_first_lane(const Team& team) {
        if (levels_.empty() || team.tiling.width == 1) return;
        Value<int> distance = static_cast<int>(team.tiling.width / 2);
        while_([&] { return distance > 0; },
               [&] {
                   const Value<bool> takes = team.lane < distance;
                   std::vector<Value<T>> theirs;
                   theirs.reserve(levels_.size());
                   for (Value<T>& level : levels_) {
                       theirs.push_back(select(
                           takes, team.from_lane({layout_of<T>, level}, team.lane ^ distance).template as<T>(), 0));
                       level = select(takes, level, 0);
                   }
                   add(theirs);
                   distance >>= 1;
               });
    }

    void finish() const {
        for (const Value<T>& level : levels_) if_(level != 0, [&] { Digits<T>::add(digits_, level); });
    }

private:
    /// 72 and 106 bits, which hold most arrays' sums.
    static constexpr std::ptrdiff_t quick_levels = std::same_as<T, float> ? 3 : 2;

    GlobalPointer<std::int64_t> digits_;
    std::vector<Value<T>> levels_;
};

/// Lines are cut into chunks. A group or a team takes one of a long contiguous line, and else a lane does.
enum class Taker : std::uint8_t { group, team, lane };

template <class T>
struct ExactSumKernel {
    void operator()() const {
        const Team team(tiling);
        const Index number = taker == Taker::group  ? group_id()
                             : taker == Taker::team ? team.global_id(group_id())
                                                    : global_id();
        if_(number < lines * chunks_in_line, [&] {
            const Index chunk = number / lines, own_line = number - chunk * lines;
            const auto leaves = static_cast<std::int64_t>(traced.type.leaves.size());
            std::vector<Expansion<T>> sums;
            sums.reserve(traced.type.leaves.size());
            for (std::int64_t k = 0; k < leaves; ++k)
                sums.emplace_back(words + ((chunk % copies * lines + own_line) * leaves + k) * Digits<T>::words,
                                  has_levels);
            const Index start = chunk * chunk_length, count = min(chunk_length, length - start),
                        line = first_line + own_line;
            if (taker == Taker::lane) run_lane(sums, (line / inner * length + start) * inner + line % inner, count);
            else run_team(sums, team, line * length + start, count);
            const Value<bool> leads = taker == Taker::group  ? team.leads_group()
                                      : taker == Taker::team ? team.lane == 0
                                                             : Value<bool>(true);
            if (traced.has_initial()) if_(leads & (chunk == 0), [&] { add_one(sums, traced.initial().value); });
            for (const Expansion<T>& sum : sums) sum.finish();
        });
    }

    static void add_one(std::span<Expansion<T>> sums, const AnyValue& item) {
        for (std::size_t leaf = 0; leaf < sums.size(); ++leaf) sums[leaf].add_one(item.as<T>(leaf));
    }

    static void add_all(std::span<Expansion<T>> sums, const Items& items) {
        for (std::size_t leaf = 0; leaf < sums.size(); ++leaf) {
            std::vector<Value<T>> terms;
            terms.reserve(items.size());
            for (const AnyValue& item : items) terms.push_back(item.as<T>(leaf));
            sums[leaf].add(terms);
        }
    }

    void run_team(std::span<Expansion<T>> sums, Team team, const Index& first, const Index& count) const {
        if (taker == Taker::group) team.tiles_per_step = tiling.teams();
        const Reader reader = traced.reader();
        team.walk(
            taker == Taker::group ? Index(first + team.id * tiling.tile()) : first, first + count,
            [&](const Index& tile) { add_all(sums, reader(team.packs_of_tile(tile), tiling.pack)); },
            [&](const Index& row, const Lanes& lanes) {
                add_one(sums, team.read_row(reader, traced.type, row, lanes));
            });
        for (Expansion<T>& sum : sums) sum.pass_to_first_lane(team);
    }

    void run_lane(std::span<Expansion<T>> sums, const Index& first, const Index& count) const {
        for (const Index j : range(count)) add_all(sums, traced.reader()(std::array<Index, 1>{first + j * inner}, 1));
    }

    const TracedCall& traced;
    Tiling tiling;
    Taker taker;
    bool has_levels;
    /// By copy, line and leaf.
    GlobalPointer<std::int64_t> words;
    Index length, inner, first_line, lines, chunk_length, chunks_in_line, copies;
};

struct Chunks {
    Chunks(const Lines& lines, std::size_t count, Taker taker, const Tiling& tiling, const FusedCall& fused) {
        // Each digit must have room for all that one copy gets.
        constexpr std::size_t longest = std::size_t{1} << 28, fewest_steps = 32, most_copies = 32;
        const std::size_t step = taker == Taker::lane ? 1
                                                      : static_cast<std::size_t>(tiling.tile()) *
                                                            (taker == Taker::group ? tiling.teams() : 1),
                          in_group = taker == Taker::group  ? 1
                                     : taker == Taker::team ? tiling.teams()
                                                            : tiling.group_size,
                          enough = fused.capabilities().compute_units * fused.policy().exact_sum.most_groups * in_group;
        length = round_up(std::clamp(divide_up(lines.length, divide_up(enough, count)), fewest_steps * step,
                                     std::max(longest, fewest_steps * step)),
                          step);
        in_line = std::max(divide_up(lines.length, length), std::size_t{1});
        copies = std::max(std::min(in_line, divide_up(most_copies, count)), divide_up(lines.length, longest));
        groups = divide_up(count * in_line, in_group);
    }

    std::size_t length, in_line, copies, groups;
};

}  // namespace

bool asks_for_exact_sum(const AlgorithmCall& call, const Accumulation& accumulation) {
    if (!call.plan.reproducible) return false;
    Trace trace(call.where);
    const Routine op = accumulation.define_operator();
    const Tree& tree = trace.builder().tree;
    if (!adds_leaves(tree, op) || !has_rounding(tree, op)) return false;
    const std::span<const Leaf> leaves = accumulation.type.leaves;
    if (std::ranges::count(leaves, leaves.front().type, &Leaf::type) != std::ssize(leaves))
        throw Unsupported(
            fmt::format("kiln: reduce ({}): a reproducible sum's members must be all float or all double. "
                        "Sum the others apart.",
                        describe(call.where)));
    return true;
}

std::size_t exact_words_of(const Layout& total) {
    return total.leaves.size() *
           with_number_type(total, []<class T>(T) { return static_cast<std::size_t>(Digits<T>::words); });
}

std::size_t most_exact_lines(const Layout& total) {
    constexpr std::size_t most_words = std::size_t{1} << 19;
    return divide_up(most_words, exact_words_of(total));
}

MemoryRange core::exact_sums(const AlgorithmCall& call, const Accumulation& accumulation, const Lines& lines,
                             std::size_t first, std::size_t count) {
    constexpr std::size_t shortest_for_a_team = 256, shortest_for_a_group = std::size_t{1} << 16;
    const Taker taker = lines.inner != 1 || lines.length < shortest_for_a_team ? Taker::lane
                        : lines.length < shortest_for_a_group                  ? Taker::team
                                                                               : Taker::group;
    Span<std::int64_t> words;
    std::size_t copies = 0;
    {
        FusedCall fused("reproducible sum", call, {Writes::after_all_reads, {}, &accumulation});
        // These lines' stores could spoil what the other lines read.
        if (count < lines.count() && !fused.streams().stored.empty()) throw ElementsHaveEffects(fused.device());
        const Tiling tiling = fused.tiling_for(fused.policy().exact_sum,
                                               {.run_alignment = taker == Taker::lane ? 1
                                                                 : lines.count() == 1 ? 0
                                                                                      : lines.length,
                                                .writes_packs = false,
                                                .meeting = taker == Taker::lane ? Meeting::never : Meeting::shuffles});
        const Chunks chunks(lines, count, taker, tiling, fused);
        copies = chunks.copies;
        Span<std::int64_t> room = scratch<std::int64_t>(copies * count * exact_words_of(call.type), fused.device());
        swap(words, room);
        const std::int64_t zero = 0;
        fill(Storage::of(words), &zero, sizeof zero);
        with_number_type(call.type, [&]<class T>(T) {
            fused.launch(chunks.groups, tiling.group_size,
                         ExactSumKernel<T>{.traced = fused.traced(),
                                           .tiling = tiling,
                                           .taker = taker,
                                           .has_levels = fused.capabilities().has_strict_math,
                                           .words = FusedCall::pointer_to<std::int64_t>(Storage::of(words)),
                                           .length = as_index(lines.length),
                                           .inner = as_index(lines.inner),
                                           .first_line = as_index(first),
                                           .lines = as_index(count),
                                           .chunk_length = as_index(chunks.length),
                                           .chunks_in_line = as_index(chunks.in_line),
                                           .copies = as_index(copies)});
        });
    }
    const QueueScope queue(call.plan.queue);
    const std::size_t size = words.size() / copies;
    const Span<std::int64_t> merged = scratch<std::int64_t>(size, words.device());
    // The last word of each sum is 0, and the counts have nothing to carry.
    parallel_for(size, [&](const Index& k) {
        Index total;
        for (const Index place : range(k, as_index(words.size()), as_index(size)))
            total += carried_once(words[place], words[max(place - 1, 0)]);
        merged[k] = total;
    });
    return Storage::of(merged);
}

void round_exact_sums(const MemoryRange& words, const AlgorithmCall& call, const Accumulation& accumulation,
                      const Destination& out) {
    const Layout& type = accumulation.type;
    const auto element = [&](const Cursor& cursor) {
        const std::optional<Routine> conversion = accumulation.define_conversion();
        const ConstantLiterals constants;
        std::vector<Operand> leaves;
        with_number_type(type, [&]<class T>(T) {
            const auto count = std::ssize(type.leaves);
            for (std::int64_t k = 0; k < count; ++k)
                leaves.push_back(Access::operand(
                    Digits<T>::rounded(Access::adopt<GlobalPointer<std::int64_t>>(record::capture(words, call.where)) +
                                       (cursor.index() * count + k) * Digits<T>::words)));
        });
        if (conversion) cursor.yield(AnyValue::result_of(*conversion, leaves, *out.type).leaves());
        else cursor.yield(leaves);
    };
    const Plan plan{.items_per_work_item = 1, .queue = call.plan.queue};
    run_map({call.signature, out.size(), *out.type, element, plan, call.where}, &out);
}

}  // namespace kiln::detail
