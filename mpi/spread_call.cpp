#include "mpi/spread_call.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/queue.hpp"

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
    : call_(call), queue_(call.plan.queue), streams_{checked_length(call.size)} {
    if (Ranks::is_attempting()) return;
    ranks_ = ranks_of_current_queue();
    const Trace trace(call.where, false);
    const std::vector<Argument>& arguments = trace.builder().arguments;
    if (accumulation != nullptr) accumulation->define_operator();
    operator_reads_buffers_ = std::ranges::any_of(arguments, has_memory);
    if (std::ranges::any_of(arguments, detail::is_spread))
        record::refuse("an operator cannot index an mpi::Array. Give it a Buffer.", call.where);
    const Index index;
    call_with_zeros(record::define([&] { call.element(Cursor(index, streams_)); }), streams_, call.type);
    std::ranges::copy_if(arguments, std::back_inserter(captured_), has_memory);

    for (const auto* streams : {&streams_.read, &streams_.stored})
        for (const Column& stream : *streams) note_ranks(ranks_, stream.elements);
    for (const Destination* out : {outputs.in_step, outputs.others[0], outputs.others[1]})
        for (std::size_t k = 0; out != nullptr && k < out->columns.size(); ++k)
            note_ranks(ranks_, out->columns[k].elements);
    captures_ = Captures(trace.builder(), ranks_);
    if (ranks_ == nullptr) return;
    plan_ = call.plan;
    plan_.queue = ranks_->queue();
    choose_blocks(outputs.in_step);
}

void SpreadCall::choose_blocks(const Destination* in_step) {
    std::vector<Stretch> leaders;
    for (const Column& stream : streams_.stored) leaders.push_back(stream.elements);
    for (std::size_t k = 0; in_step != nullptr && k < in_step->columns.size(); ++k)
        leaders.push_back(in_step->columns[k].elements);
    for (const Column& stream : streams_.read) leaders.push_back(stream.elements);
    const auto leader = std::ranges::find_if(leaders, detail::is_spread);
    blocks_ =
        leader != leaders.end() ? holding_of(*leader, *ranks_, 1).blocks : captures_.blocks_for(call_.size, *ranks_);
    for (const Column& stream : streams_.stored)
        if (!detail::is_spread(stream.elements) || holding_of(stream.elements, *ranks_, 1).blocks != blocks_)
            throw Unsupported(
                "kiln::mpi: in a spread call, each store() must go to an mpi::Array, all with the same blocks.");
}

bool SpreadCall::could_disturb(const Destination& out) const {
    const auto is_written = [&](const Stretch& input) {
        return std::ranges::any_of(out.columns, [&](const Column& c) { return c.elements.memory == input.memory; });
    };
    return !streams_.stored.empty() || std::ranges::any_of(captured_, is_written) ||
           std::ranges::any_of(streams_.read, is_written, &Column::elements);
}

void SpreadCall::bring_inputs() {
    captures_.exchange_halos(*ranks_);
    for (const auto* streams : {&streams_.read, &streams_.stored})
        for (const Column& stream : *streams) {
            if (!detail::is_spread(stream.elements)) continue;
            const std::size_t element_size = stream.type->size;
            Holding held = holding_of(stream.elements, *ranks_, element_size);
            if (held.blocks != blocks_) {
                const Holding wanted{blocks_, scratch_on_all(*ranks_, own().size(), element_size)};
                move_elements(*ranks_, wanted, held, element_size);
                held = wanted;
            }
            streamed_.push_back({stream.elements, held.own});
        }
}

Stretch SpreadCall::own_part(const Column& stream, Interval part) const {
    if (!detail::is_spread(stream.elements)) return stream.elements;
    const std::size_t element_size = stream.type->size;
    for (const auto& [whole, here] : streamed_)
        if (whole.memory == stream.elements.memory && whole.bits + part.first() * element_size == stream.elements.bits)
            return slice(here, part.first() - own().first(), part.size(), element_size);
    record::refuse("the expression read other arrays when it was traced again.", call_.where);
}

void SpreadCall::attempt(Interval part, Cursor::Stores stores, FunctionRef<void(const AlgorithmCall&)> work) const {
    const auto element = [&](const Cursor& cursor) {
        const Index index = cursor.index() + as_index(part.first());
        Streams& streams = cursor.streams();
        streams.whole_size = call_.size;
        call_.element(Cursor(index, cursor.with(stores), part.first()));
        for (auto* each : {&streams.read, &streams.stored})
            for (Column& stream : *each) stream.elements = own_part(stream, part);
    };
    ranks_->attempt([&] {
        captures_.while_redirected(
            [&] { work({call_.signature, part.size(), call_.type, element, plan_, call_.where}); });
    });
}

void SpreadCall::attempt_into(const Destination& out,
                              FunctionRef<void(const AlgorithmCall&, const Destination&)> work) const {
    Destination here = out;
    std::vector<Holding> targets;
    for (Column& column : here.columns) {
        const Holding& target = targets.emplace_back(holding_of(column.elements, *ranks_, column.type->size));
        column.elements =
            target.blocks == blocks_ ? target.own : scratch_on_all(*ranks_, own().size(), column.type->size);
    }
    attempt([&](const AlgorithmCall& call) { work(call, here); });
    for (std::size_t k = 0; k < targets.size(); ++k)
        if (targets[k].blocks != blocks_)
            move_elements(*ranks_, targets[k], {blocks_, here.columns[k].elements}, here.columns[k].type->size);
}

}  // namespace kiln::detail
