#include "runtime/mpi/spread_call.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/core/queue.hpp"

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

Ranks* ranks_of_current_queue() {
    const QueueState* queue = QueueScope::current();
    return queue != nullptr && queue->backend.info.is_spread ? &ranks_of(queue->backend) : nullptr;
}

}  // namespace

SpreadCall::SpreadCall(const AlgorithmCall& call, const Outputs& outputs, const Accumulation* accumulation)
    : call_(call), in_step_(outputs.in_step), queue_(call.plan.queue), streams_{checked_length(call.size)} {
    if (Ranks::is_attempting()) return;
    ranks_ = ranks_of_current_queue();
    Trace trace(call.where);
    const std::vector<Argument>& arguments = trace.builder().arguments;
    trace_user_code(trace, call.signature, [&] {
        streams_ = {streams_.size};
        if (accumulation != nullptr) accumulation->define_operator();
        operator_reads_buffers_ = std::ranges::any_of(arguments, has_memory);
        if (std::ranges::any_of(arguments, detail::is_spread))
            record::refuse("an operator cannot index an mpi::Array. Give it a Buffer.", call.where);
        const Index index;
        call_with_zeros(record::define([&] { call.element(Cursor(index, streams_)); }), streams_, call.type);
    });
    std::ranges::copy_if(arguments, std::back_inserter(captured_), has_memory);

    for (const Column& stream : streams_.read) note_ranks(ranks_, stream.elements, Purpose::reads);
    for (const Column& stream : streams_.stored) note_ranks(ranks_, stream.elements, Purpose::writes);
    for (const Destination* out : {outputs.in_step, outputs.others[0], outputs.others[1]})
        for (std::size_t k = 0; out != nullptr && k < out->columns.size(); ++k)
            note_ranks(ranks_, out->columns[k].elements, Purpose::writes);
    captures_ = Captures(trace.builder(), ranks_);
    if (ranks_ == nullptr) return;
    plan_ = call.plan;
    plan_.queue = ranks_->queue();
    choose_blocks();
}

void SpreadCall::choose_blocks() {
    std::vector<MemoryRange> leaders;
    for (const Column& stream : streams_.stored) leaders.push_back(stream.elements);
    for (std::size_t k = 0; in_step_ != nullptr && k < in_step_->columns.size(); ++k)
        leaders.push_back(in_step_->columns[k].elements);
    for (const Column& stream : streams_.read) leaders.push_back(stream.elements);
    const auto leader = std::ranges::find_if(leaders, detail::is_spread);
    blocks_ =
        leader != leaders.end() ? holding_of(*leader, *ranks_, 1).blocks : captures_.blocks_for(call_.size, *ranks_);
    for (const Column& stream : streams_.stored)
        if (!detail::is_spread(stream.elements) || holding_of(stream.elements, *ranks_, 1).blocks != blocks_)
            throw Unsupported(
                "kiln::mpi: in a spread call, each store() must go to an mpi::Array, all with the same blocks.");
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

void SpreadCall::prepare(std::size_t waiting_bytes) {
    constexpr std::size_t longest_piece_bytes = std::size_t{4} << 20, most_pieces = 64;
    captures_.exchange_halos(*ranks_);
    const auto add_if_it_travels = [&](const Column& column) {
        if (holding_of(column.elements, *ranks_, column.type->size).blocks != blocks_)
            waiting_bytes += column.type->size;
    };
    for (const Column& stream : streams_.read)
        if (detail::is_spread(stream.elements)) add_if_it_travels(stream);
    if (in_step_ != nullptr) std::ranges::for_each(in_step_->columns, add_if_it_travels);
    if (waiting_bytes == 0 || piece_could_spoil_later_ones()) return;
    const std::size_t largest = std::ranges::max(blocks_, {}, &Interval::size).size();
    pieces_ =
        std::clamp(divide_up(largest, divide_up(longest_piece_bytes, waiting_bytes)), std::size_t{1}, most_pieces);
}

Blocks SpreadCall::piece(std::size_t number) const {
    Blocks parts;
    for (const Interval block : blocks_) {
        const Interval within = even_block(number, block.size(), pieces_, aligning_elements);
        parts.push_back(interval(block.first() + within.first(), within.size()));
    }
    return parts;
}

Holding SpreadCall::place_of_piece(const Holding& array, std::size_t element_size) const {
    Holding place{current_, {}};
    for (std::size_t rank = 0; rank < current_.size(); ++rank)
        if (clipped({current_[rank]}, array.blocks[rank]).front().size() == current_[rank].size())
            place.blocks[rank] = {};
    const std::size_t own = ranks_->own(), travelling = place.blocks[own].size();
    if (std::ranges::all_of(place.blocks, [](Interval part) { return part.size() == 0; })) place.blocks.clear();
    else place.own = scratch_on_all(*ranks_, travelling, element_size);
    if (travelling == 0) {
        const Interval within = clipped({current_[own]}, array.blocks[own]).front();
        place.own = slice(array.own, within.first(), within.size(), element_size);
    }
    return place;
}

void SpreadCall::fetch(const Blocks& parts) {
    if (std::exchange(current_, parts) == parts) return;
    streamed_.clear();
    for (const auto* streams : {&streams_.read, &streams_.stored})
        for (const Column& stream : *streams) {
            if (!detail::is_spread(stream.elements)) continue;
            const Holding array = holding_of(stream.elements, *ranks_, stream.type->size);
            const Holding place = place_of_piece(array, stream.type->size);
            if (!place.blocks.empty()) move_elements(*ranks_, place, array, stream.type->size);
            streamed_.push_back({stream.elements, place.own});
        }
}

MemoryRange SpreadCall::own_part(const Column& stream) const {
    if (!detail::is_spread(stream.elements)) return stream.elements;
    const std::size_t skipped = current_[ranks_->own()].first() * stream.type->size;
    for (const auto& [whole, here] : streamed_)
        if (whole.memory == stream.elements.memory && whole.bits + skipped == stream.elements.bits) return here;
    record::refuse("the expression read other arrays when it was traced again.", call_.where);
}

void SpreadCall::attempt(Cursor::Stores stores, FunctionRef<void(const AlgorithmCall&)> work) const {
    const Interval part = current_[ranks_->own()];
    const auto element = [&](const Cursor& cursor) {
        const Index index = cursor.index() + as_index(part.first());
        Streams& streams = cursor.streams();
        streams.whole_size = call_.size;
        call_.element(Cursor(index, cursor.with(stores), part.first()));
        for (auto* each : {&streams.read, &streams.stored})
            for (Column& stream : *each) stream.elements = own_part(stream);
    };
    ranks_->attempt([&] {
        captures_.while_redirected(
            [&] { work({call_.signature, part.size(), call_.type, element, plan_, call_.where}); });
    });
}

void SpreadCall::attempt_into(const Destination& out,
                              FunctionRef<void(const AlgorithmCall&, const Destination&)> work) const {
    Destination here = out;
    std::vector<std::pair<Holding, Holding>> journeys;
    for (Column& column : here.columns) {
        const Holding array = holding_of(column.elements, *ranks_, column.type->size);
        // Each rank gets all of a Buffer, so the others need even what this one could write in place.
        const Holding place =
            detail::is_spread(column.elements) || ranks_->count() == 1
                ? place_of_piece(array, column.type->size)
                : Holding{current_, scratch_on_all(*ranks_, current_[ranks_->own()].size(), column.type->size)};
        column.elements = place.own;
        journeys.emplace_back(array, place);
    }
    attempt([&](const AlgorithmCall& call) { work(call, here); });
    for (std::size_t k = 0; k < journeys.size(); ++k)
        if (const auto& [array, place] = journeys[k]; !place.blocks.empty())
            move_elements(*ranks_, array, place, here.columns[k].type->size);
}

}  // namespace kiln::detail
