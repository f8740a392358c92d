#include "runtime/mpi/captures.hpp"

#include "jit/lang/hints.hpp"
#include "jit/passes/passes.hpp"
#include "jit/tree/builder.hpp"
#include "runtime/core/host_operations.hpp"

#include <kiln/array/expression.hpp>
#include <kiln/lang/control.hpp>
#include <kiln/lang/debug.hpp>
#include <kiln/tree/error.hpp>

#include <boost/scope_exit.hpp>

#include <algorithm>
#include <set>

namespace kiln::detail {
namespace {

struct Redirection {
    const Captures* captures = nullptr;
    FarReads::Use use = FarReads::Use::reads;
};

thread_local Redirection redirection;
thread_local const Captures::Survey* open_survey = nullptr;

/// `index`, where it is below `count`. Elsewhere `slowly`'s answer, which may be asked for any index.
Index below_or_else(const Index& index, const Index& count, FunctionRef<Index()> slowly) {
    const Value<bool> is_below_count = is_surely_inside(index, count);
    Index other;
    if_(!is_below_count, [&] { other = slowly(); });
    return hinted<std::int64_t>(SelectHint::follows_quick_test, is_below_count, index, other);
}

}  // namespace

Captures::Survey::Survey() : outer_(std::exchange(open_survey, this)) {}

Captures::Survey::~Survey() { open_survey = outer_; }

Captures::Captures(Builder& first_trace, Ranks*& ranks) {
    const std::vector<Argument>& arguments = first_trace.arguments;
    for (const Argument& argument : arguments) note_ranks(ranks, argument, Purpose::reads);
    if (ranks == nullptr || std::ranges::none_of(arguments, has_memory)) return;
    first_trace.finish();
    const std::vector<bool> is_written = written_arguments(first_trace.tree);
    expect_untouched_outputs(first_trace, is_written);
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (is_written[k]) expect_current(arguments[k], Purpose::writes);
        if (is_spread(arguments[k])) all_.push_back({arguments[k], is_written[k]});
        else if (is_written[k] && has_memory(arguments[k]))
            throw Unsupported(
                "kiln::mpi: a kernel that is spread writes to a Buffer, of which each rank would get only "
                "its own part. Write to an mpi::Array, or run the kernel on mpi::local(x).");
    }
}

bool Captures::writes() const { return std::ranges::any_of(all_, &Capture::is_written); }

Blocks Captures::blocks_for(std::size_t count, const Ranks& ranks, std::size_t row) const {
    if (all_.empty()) return even_blocks(count, ranks.count());
    const auto written = std::ranges::find_if(all_, &Capture::is_written);
    const auto has_count = [&](const Capture& each) {
        return each.array.bytes / SpreadMemory::of(each.array).element_size >= count * row;
    };
    const auto leader = written != all_.end() ? written : std::ranges::find_if(all_, has_count);
    const MemoryRange& array = (leader != all_.end() ? *leader : all_.front()).array;
    Blocks blocks = holding_of(array, ranks, SpreadMemory::of(array).element_size).blocks;
    const std::size_t size = blocks.back().first() + blocks.back().size();
    const auto rows_before = [&](std::int64_t index) {
        const auto elements = static_cast<std::size_t>(index);
        return static_cast<std::int64_t>(elements == size && size != 0 ? count
                                                                       : std::min(divide_up(elements, row), count));
    };
    for (Interval& block : blocks) block = {rows_before(block.begin), rows_before(block.end)};
    blocks.back().end = static_cast<std::int64_t>(count);
    return blocks;
}

// A write to a halo would be lost, so an array that is written has none.
std::size_t Captures::margin_of(const MemoryRange& array) const {
    const SpreadMemory& memory = SpreadMemory::of(array);
    const auto writes_it = [&](const Capture& c) { return c.is_written && c.array.memory == array.memory; };
    return std::ranges::any_of(all_, writes_it) || memory.ranks.count() == 1 ? 0 : memory.halo;
}

std::optional<std::size_t> Captures::distance_within_halo(const Survey::Read& read, const Blocks& blocks) const {
    const SpreadMemory& memory = SpreadMemory::of(read.array);
    const Reach& reach = read.reach;
    if (reach.size != memory.size || read.array.bytes != memory.size * memory.element_size ||
        memory.holding(0, read.array.bytes).blocks != blocks)
        return {};
    const bool has_whole_rows = scaled(in_parts_of(blocks, reach.row), reach.row) == blocks;
    const std::size_t distance = reach.rows * reach.row + reach.beside;
    return (has_whole_rows ? reach.rows * reach.row : distance) <= margin_of(read.array) ? std::optional(distance)
                                                                                         : std::nullopt;
}

void Captures::find_far_reads(const Survey& survey, const Blocks& blocks, Ranks& ranks) {
    if (ranks.count() == 1) return;
    std::size_t farthest = 0;
    bool are_all_near = !writes();
    for (const Survey::Read& read : survey.reads_) {
        const std::optional<std::size_t> distance =
            read.type != nullptr ? distance_within_halo(read, blocks) : std::nullopt;
        are_all_near &= distance.has_value();
        farthest = std::max(farthest, distance.value_or(0));
        const auto is_written = [&](const Capture& c) { return c.is_written && overlap(c.array, read.array); };
        if (read.type != nullptr && !distance && std::ranges::none_of(all_, is_written))
            far_->add(read.array, *read.type, std::ranges::max(blocks, {}, &Interval::size).size(), !writes());
    }
    if (are_all_near && farthest != 0) reach_ = farthest;
    for (Capture& capture : all_)
        capture.is_only_read_far =
            far_->has(capture.array) && std::ranges::none_of(survey.reads_, [&](const Survey::Read& read) {
                return read.type == nullptr && read.array == capture.array;
            });
}

Transfers Captures::halo_transfers() const {
    Transfers transfers;
    std::set<const Memory*> exchanged;
    for (const Capture& capture : all_)
        if (!capture.is_only_read_far && margin_of(capture.array) != 0 &&
            exchanged.insert(capture.array.memory.get()).second)
            SpreadMemory::of(capture.array).add_halo_transfers(transfers);
    return transfers;
}

void Captures::while_redirected(FarReads::Use use, FunctionRef<void()> work) const {
    const Redirection outer = std::exchange(redirection, {this, use});
    BOOST_SCOPE_EXIT_ALL(&) { redirection = outer; };
    work();
}

void Captures::while_inside_blocks(FunctionRef<void()> work) const {
    is_inside_blocks_ = true;
    BOOST_SCOPE_EXIT_ALL(&) { is_inside_blocks_ = false; };
    work();
}

Ref Captures::element(const MemoryRange& array, Operand index, Location where, const Layout* type, const Reach& reach) {
    const SpreadMemory& memory = SpreadMemory::of(array);
    const std::size_t element_size = memory.element_size;
    const Captures* const redirected = redirection.captures;
    if (redirected == nullptr) {
        if (open_survey != nullptr) open_survey->reads_.push_back({array, type, reach});
        return pointer_into(array, index, element_size, where);
    }
    if (std::ranges::count(redirected->all_, array, &Capture::array) == 0)
        record::refuse("an operator, an init or a comparison cannot index an mpi::Array. Give it a Buffer.", where);
    if (type != nullptr && redirected->far_->has(array))
        return redirected->far_->element(array, index, redirection.use);
    if (memory.ranks.count() == 1)
        return pointer_into(memory.holding(array.bits, array.bytes).own, index, element_size, where);

    const ConstantLiterals constants;
    const std::size_t margin = redirected->margin_of(array);
    const MemoryRange held = memory.with_margin(margin);
    const Index count = as_index(held.bytes / element_size);
    const auto is_held = [&](const Index& place) { return cast<std::uint64_t>(place) < cast<std::uint64_t>(count); };
    const Index direct = Access::adopt<Index>(record::copy(index, Type::i64, where)) +
                         as_index(array.bits / element_size + margin - memory.own().first());
    if (redirected->is_inside_blocks_) return pointer_into(held, Access::operand(direct), element_size, where);
    const Index safe = below_or_else(direct, count, [&] {
        const Index size = as_index(margin != 0 ? memory.size : 0);
        const Index place = select(is_held(direct), direct, select(direct < 0, direct + size, direct - size));
        check(is_held(place),
              {margin != 0
                   ? "an index of an mpi::Array lies beyond this rank's block and its halo"
                   : "an index of an mpi::Array lies in another rank's block. To read it, give the array a halo, "
                     "and do not write to that array in the same kernel",
               where});
        return select(is_held(place), place, 0);
    });
    return pointer_into(held.bytes != 0 ? held : memory.spare(), Access::operand(safe), element_size, where);
}

}  // namespace kiln::detail
