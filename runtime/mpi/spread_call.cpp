#include "runtime/mpi/spread_call.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/array/line_totals.hpp"
#include "runtime/core/queue.hpp"
#include "runtime/mpi/flight.hpp"

#include <kiln/lang/function.hpp>
#include <kiln/tree/error.hpp>

#include <algorithm>

namespace kiln::detail {
namespace {

/// Only what is called shows among a tree's writes.
void call_with_zeros(Routine element, const Streams& streams, const Layout& type) {
    std::vector<Operand> arguments, results;
    const auto add = [](std::vector<Operand>& operands, const Layout& layout) {
        constexpr std::uint64_t zero = 0;
        for (const Leaf& leaf : layout.leaves) operands.push_back(plain_operand(leaf.type, &zero));
    };
    add(results, type);
    for (const Column& stream : streams.stored) add(results, *stream.type);
    for (const Column& stream : streams.read) add(arguments, *stream.type);
    record::call(element, arguments, results);
}

bool is_spread_column(const Column& column) { return is_spread(column.elements); }

Ranks* ranks_of_current_queue() {
    const QueueState* queue = QueueScope::current();
    return queue != nullptr && queue->backend.info.is_spread ? &ranks_of(queue->backend) : nullptr;
}

}  // namespace

SpreadCall::SpreadCall(const AlgorithmCall& call, const Outputs& outputs, const Accumulation* accumulation)
    : call_(call), in_step_(outputs.in_step), row_(outputs.row), queue_(call.plan.queue),
      streams_{checked_length(call.size)} {
    if (Ranks::is_attempting()) return;
    ranks_ = ranks_of_current_queue();
    for (const Destination* out : {outputs.in_step, outputs.others[0], outputs.others[1]})
        for (std::size_t k = 0; out != nullptr && k < out->columns.size(); ++k)
            note_ranks(ranks_, out->columns[k].elements, Purpose::writes);
    Trace trace(call.where);
    const std::vector<Argument>& arguments = trace.builder().arguments;
    const Captures::Survey survey;
    try {
        trace_user_code(trace, call.signature, [&] {
            streams_ = {streams_.size};
            if (accumulation != nullptr) accumulation->define_operator();
            operator_reads_buffers_ = std::ranges::any_of(arguments, has_memory);
            if (std::ranges::any_of(arguments, detail::is_spread))
                record::refuse("an operator cannot index an mpi::Array. Give it a Buffer.", call.where);
            const Index index;
            call_with_zeros(record::define([&] { call.element(Cursor(index, streams_)); }), streams_, call.type);
        });
    } catch (const NeedsTotals& need) {
        // One device may compute them in the call's own kernel.
        if (ranks_ == nullptr && !(need.device && spreads_arrays(*need.device)) &&
            std::ranges::none_of(streams_.read, is_spread_column))
            return;
        throw;
    }
    std::ranges::copy_if(arguments, std::back_inserter(captured_), has_memory);

    for (const Column& stream : streams_.read) note_ranks(ranks_, stream.elements, Purpose::reads);
    for (const Column& stream : streams_.stored) note_ranks(ranks_, stream.elements, Purpose::writes);
    captures_ = Captures(trace.builder(), ranks_);
    if (ranks_ == nullptr) return;
    plan_ = call.plan;
    plan_.queue = ranks_->queue();
    choose_blocks();
    captures_.find_far_reads(survey, blocks_, *ranks_);
}

void SpreadCall::choose_blocks() {
    std::vector<Column> leaders(streams_.stored.begin(), streams_.stored.end());
    if (in_step_ != nullptr && in_step_->size() == call_.size)
        leaders.insert(leaders.end(), in_step_->columns.begin(), in_step_->columns.end());
    leaders.insert(leaders.end(), streams_.read.begin(), streams_.read.end());
    const auto blocks_of = [&](const Column& column) {
        return holding_of(column.elements, *ranks_, column.type->size).blocks;
    };
    const auto leader = std::ranges::find_if(leaders, is_spread_column);
    blocks_ = scaled(
        in_parts_of(leader != leaders.end() ? blocks_of(*leader) : captures_.blocks_for(call_.size, *ranks_), row_),
        row_);
    for (const Column& stream : streams_.stored)
        if (!detail::is_spread(stream.elements) || blocks_of(stream) != blocks_)
            throw Unsupported("kiln::mpi: in a spread call, each store() must go to an mpi::Array, all with the same "
                              "blocks. Along an axis, those must be whole rows: give the array a grain.");
}

void SpreadCall::expect_no_effects() const {
    if (captures_.writes())
        throw Unsupported(
            "kiln::mpi: this functor writes to an array, and a scan or selection over ranks runs it twice. "
            "Assign its results to an mpi::Array first.");
}

bool SpreadCall::reads(const Destination& out) const {
    const auto is_written = [&](const MemoryRange& input) {
        return std::ranges::any_of(out.columns, [&](const Column& c) { return overlap(c.elements, input); });
    };
    return std::ranges::any_of(captured_, is_written) ||
           std::ranges::any_of(streams_.read, is_written, &Column::elements);
}

bool SpreadCall::reads_elsewhere(const Column& out) const {
    const auto overlaps = [&](const MemoryRange& input) { return overlap(input, out.elements); };
    const auto is_elsewhere = [&](const MemoryRange& input) {
        return overlaps(input) && !coincide(input, out.elements);
    };
    return std::ranges::any_of(captured_, overlaps) ||
           std::ranges::any_of(streams_.read, is_elsewhere, &Column::elements);
}

bool SpreadCall::piece_could_spoil_later_ones() const {
    const auto spoils = [&](const Column& out) { return reads_elsewhere(out); };
    return std::ranges::any_of(streams_.stored, spoils) ||
           (in_step_ != nullptr && std::ranges::any_of(in_step_->columns, spoils));
}

Blocks SpreadCall::in_output(const Blocks& parts, const Column& out) const {
    return out.size() == call_.size ? parts : scaled(in_parts_of(parts, row_), out.size() / (call_.size / row_));
}

std::size_t SpreadCall::travelling_bytes() const {
    std::size_t bytes = captures_.far_reads().bytes_for_each_element();
    const auto add_if_it_travels = [&](const Column& column) {
        if (holding_of(column.elements, *ranks_, column.type->size).blocks != in_output(blocks_, column))
            bytes += column.type->size;
    };
    for (const Column& stream : streams_.read)
        if (detail::is_spread(stream.elements)) add_if_it_travels(stream);
    if (in_step_ != nullptr) std::ranges::for_each(in_step_->columns, add_if_it_travels);
    return bytes;
}

std::optional<std::size_t> SpreadCall::reach_within_halos() const {
    return !captures_.reach() || travelling_bytes() != 0 || piece_could_spoil_later_ones() ? std::nullopt
                                                                                           : captures_.reach();
}

void SpreadCall::prepare(std::size_t waiting_bytes) {
    constexpr std::size_t longest_piece_bytes = std::size_t{4} << 20, most_pieces = 64;
    Flight(*ranks_, captures_.halo_transfers()).land();
    captures_.far_reads().copy_small_arrays();
    waiting_bytes += travelling_bytes();
    if (waiting_bytes == 0 || piece_could_spoil_later_ones()) return;
    const std::size_t largest = std::ranges::max(blocks_, {}, &Interval::size).size();
    pieces_ =
        std::clamp(divide_up(largest, divide_up(longest_piece_bytes, waiting_bytes)), std::size_t{1}, most_pieces);
}

Blocks SpreadCall::piece(std::size_t number) const {
    Blocks parts;
    for (const Interval block : blocks_) {
        const Interval within = even_block(number, block.size(), pieces_, row_ == 1 ? aligning_elements : row_);
        parts.push_back(interval(block.first() + within.first(), within.size()));
    }
    return parts;
}

void SpreadCall::fetch(const Blocks& parts) {
    if (std::exchange(current_, parts) == parts) return;
    streamed_.clear();
    for (const auto* streams : {&streams_.read, &streams_.stored})
        for (const Column& stream : *streams)
            if (const std::size_t size = stream.type->size; detail::is_spread(stream.elements))
                streamed_.push_back(
                    {stream.elements, fetched(*ranks_, holding_of(stream.elements, *ranks_, size), current_, size)});
    captures_.far_reads().fill_tables([&] {
        attempt(Cursor::Stores::skipped, FarReads::Use::asks,
                [](const AlgorithmCall& part) { run_map(part, nullptr); });
    });
}

MemoryRange SpreadCall::own_part(const Column& stream) const {
    if (!detail::is_spread(stream.elements)) return stream.elements;
    const std::size_t skipped = current_[ranks_->own()].first() * stream.type->size;
    for (const auto& [whole, here] : streamed_)
        if (whole.memory == stream.elements.memory && whole.bits + skipped == stream.elements.bits) return here;
    record::refuse("the expression read other arrays when it was traced again.", call_.where);
}

void SpreadCall::attempt(Cursor::Stores stores, FunctionRef<void(const AlgorithmCall&)> work) const {
    attempt(stores, FarReads::Use::reads, work);
}

void SpreadCall::attempt(Cursor::Stores stores, FarReads::Use use, FunctionRef<void(const AlgorithmCall&)> work) const {
    const Interval part = own_piece();
    const auto element = [&](const Cursor& cursor) {
        // Until all that it asks for has come, it computes with other numbers.
        Builder::current().omits_reports = use == FarReads::Use::asks;
        const Index index = cursor.index() + as_index(part.first());
        Streams& streams = cursor.streams();
        streams.whole_size = call_.size;
        call_.element(Cursor(index, cursor.with(stores), part.first()).as_part_from(part.first()));
        for (auto* each : {&streams.read, &streams.stored})
            for (Column& stream : *each) stream.elements = own_part(stream);
    };
    ranks_->attempt([&] {
        captures_.while_redirected(
            use, [&] { work({call_.signature, part.size(), call_.type, element, plan_, call_.where}); });
    });
}

void SpreadCall::attempt_into(const Destination& out,
                              FunctionRef<void(const AlgorithmCall&, const Destination&)> work) const {
    Destination here = out;
    std::vector<std::pair<Holding, Holding>> journeys;
    for (Column& column : here.columns) {
        const Holding array = holding_of(column.elements, *ranks_, column.type->size);
        const Blocks parts = in_output(current_, column);
        // Each rank gets all of a Buffer, so the others need even what this one could write in place.
        const Holding place =
            detail::is_spread(column.elements) || ranks_->count() == 1
                ? place_for(*ranks_, array, parts, column.type->size)
                : Holding{parts, scratch_on_all(*ranks_, parts[ranks_->own()].size(), column.type->size)};
        column.elements = place.own;
        journeys.emplace_back(array, place);
    }
    attempt([&](const AlgorithmCall& call) { work(call, here); });
    for (std::size_t k = 0; k < journeys.size(); ++k)
        if (const auto& [array, place] = journeys[k]; !place.blocks.empty())
            move_elements(*ranks_, array, place, here.columns[k].type->size);
}

Ranks* ranks_used_by(FunctionRef<Routine()> define, Location where) {
    Trace trace(where);
    define();
    Ranks* ranks = nullptr;
    for (const Argument& argument : trace.builder().arguments) note_ranks(ranks, argument, Purpose::reads);
    return ranks;
}

}  // namespace kiln::detail
