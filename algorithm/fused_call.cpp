#include "algorithm/fused_call.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/launch.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {
namespace {

constexpr unsigned pack_bytes = 16;
constexpr std::size_t most_items_per_work_item = 256;
constexpr std::size_t most_elements = std::size_t{1} << 62;

/// An output this large would not stay in a CPU's caches anyway.
constexpr std::size_t streaming_bytes = std::size_t{32} << 20;

std::size_t estimated_nodes(const Tree& tree) {
    constexpr std::size_t in_library_function = 100;
    const auto calls = std::ranges::count_if(tree.nodes, is_library_math, &Node::op);
    return tree.size() + in_library_function * static_cast<std::size_t>(calls);
}

}  // namespace

void Cursor::read(const Stretch& elements, const Layout& type, std::span<Operand> out) const {
    if (streams_ != nullptr) std::ranges::copy(streams_->parameters_for(elements, type), out.begin());
    else
        std::ranges::copy(AnyPointer({record::capture(elements, {}), Type::global_pointer}, type)[index_].leaves(),
                          out.begin());
    record::copy_leaves(type, out);
}

std::span<const Operand> Streams::parameters_for(const Stretch& elements, const Layout& type) {
    const auto known =
        std::ranges::find_if(all, [&](const Stream& s) { return s.elements == elements && s.type == &type; });
    if (known != all.end()) return known->parameters;
    all.push_back({elements, &type, std::vector<Operand>(type.leaves.size())});
    record::function_parameters(type, all.back().parameters);
    return all.back().parameters;
}

AnyValue Writer::converted(const AnyValue& item) const {
    return conversion ? AnyValue::result_of(*conversion, item.leaves(), array.element_type()) : AnyValue(item);
}

void Writer::write_tile(const Team& team, std::span<const Index> firsts, std::span<const AnyValue> items) const {
    const std::size_t pack = team.tiling.pack;
    for (std::size_t row = 0; row < firsts.size(); ++row) {
        Items results;
        for (const AnyValue& item : items.subspan(row * pack, pack)) results.push_back(converted(item));
        array.store_pack(firsts[row], results, is_streaming);
    }
}

void Writer::write_row(const Index& first, const Lanes& lanes, const AnyValue& item) const {
    if_(lanes.id < lanes.count, [&] { array[first + lanes.id] = converted(item); });
}

FusedCall::FusedCall(const char* kind, const AlgorithmCall& call, const Accumulation* accumulation,
                     const Destination* out, const Stretch& result)
    : kind_(kind), call_(call), out_(out), trace_(call.where, checks_loops()) {
    if (call.size > most_elements)
        throw LaunchError(fmt::format("kiln: {}: an array of {} elements is longer than 2^62.", kind, call.size));
    element_ = record::define([&] {
        const auto index = from_operands<Index>(function_parameters<Index>().data());
        call.element(Cursor(index, streams_));
    });
    Builder& builder = trace_.builder();
    if (accumulation != nullptr) {
        const Routine op = accumulation->define_operator();
        op_ = {op, &call.type, accumulation->is_marked_commutative || is_known_to_commute(builder.tree, op)};
        if (accumulation->has_initial) initial_ = record::define(accumulation->initial);
        conversion_ = accumulation->define_conversion();
        specialise_on(static_cast<std::uint64_t>(op_.commutes));
    }
    functor_arguments_ = builder.arguments.size();
    stream_pointers_.reserve(streams_.all.size());
    for (const Streams::Stream& stream : streams_.all)
        stream_pointers_.push_back(pointer_to(stream.elements, *stream.type));

    Backend* requested = call.plan.queue ? &backend_of(call.plan.queue->device()) : nullptr;
    const Stretch& written = out != nullptr ? out->elements : result;
    if (written.memory) requested = &backend_for({&written, 1}, requested, kind, call.where);
    backend_ = &backend_for(builder.arguments, requested, kind, call.where);
}

// An element may be written over itself, since whoever writes it has read it.
bool FusedCall::output_overlaps_input() const {
    const Stretch& out = out_->elements;
    const std::span captured = std::span(trace_.builder().arguments).first(functor_arguments_);
    return std::ranges::any_of(captured, [&](const Argument& argument) { return overlap(argument, out); }) ||
           std::ranges::any_of(streams_.all, [&](const Streams::Stream& stream) {
               return overlap(stream.elements, out) && !coincide(stream.elements, out);
           });
}

std::size_t FusedCall::input_size() const {
    std::size_t bytes = 0;
    for (const Streams::Stream& stream : streams_.all) bytes += stream.type->size;
    return std::max(bytes, std::size_t{1});
}

std::size_t FusedCall::widest_element() const {
    std::size_t widest = call_.type.size;
    for (const Streams::Stream& stream : streams_.all) widest = std::max(widest, stream.type->size);
    return out_ != nullptr ? std::max(widest, out_->type.size) : widest;
}

std::size_t FusedCall::most_groups_within_budget(std::size_t bytes_per_group) const {
    constexpr std::size_t allowance = std::size_t{512} << 10, most_tickets = std::size_t{1} << 31;
    return std::clamp((call_.size / 100 * input_size() + allowance) / bytes_per_group, std::size_t{1}, most_tickets);
}

Tiling FusedCall::tiling_for(const Tuning& tuning) {
    const Plan& plan = call_.plan;
    if (plan.group_size != 0) check_group(plan.group_size, backend_->info, kind_, call_.where);
    if (plan.items_per_work_item > most_items_per_work_item)
        throw LaunchError(fmt::format("kiln: {} ({}): the plan asks for {} items per work-item; the limit is {}.",
                                      kind_, describe(call_.where), plan.items_per_work_item,
                                      most_items_per_work_item));
    unsigned pack = pack_bytes;
    const auto narrow_for = [&](const Stretch& elements, const Layout& type) {
        pack = is_one_number(type) ? std::min(pack, pack_bytes / static_cast<unsigned>(type.size)) : 1;
        while (pack > 1 && !is_aligned(elements, pack * type.size)) pack /= 2;
    };
    for (const Streams::Stream& stream : streams_.all) narrow_for(stream.elements, *stream.type);
    if (out_ != nullptr) narrow_for(out_->elements, out_->type);

    const Tiling tiling =
        choose_tiling(tuning, plan, backend_->info,
                      {std::max(input_size(), widest_element()), estimated_nodes(trace_.builder().tree), pack});
    for (const unsigned choice : {tiling.group_size, tiling.width, tiling.pack, tiling.rows}) specialise_on(choice);
    return tiling;
}

// A streaming store spares the read of the line that it overwrites, unless that line is an input anyway.
Writer FusedCall::writer(const Tiling& tiling) {
    const Stretch& out = out_->elements;
    const std::size_t row_bytes = std::size_t{tiling.width} * out_->type.size;
    const bool is_streaming =
        backend_->info.architecture == Architecture::simd_cpu && out.bytes >= streaming_bytes &&
        is_one_number(out_->type) && row_bytes >= pack_bytes && is_aligned(out, row_bytes) &&
        std::ranges::none_of(streams_.all, [&](const auto& s) { return overlap(s.elements, out); });
    specialise_on(static_cast<std::uint64_t>(is_streaming));
    return {pointer_to(out, out_->type), is_streaming, conversion_};
}

Writer FusedCall::writer_of_one(const Destination& result) {
    return {pointer_to(result.elements, result.type), false, conversion_};
}

void FusedCall::specialise_on(std::uint64_t choice) { trace_.builder().add({.op = Op::nothing, .data = choice}); }

FusedCall::Parameter FusedCall::parameter(std::size_t value) {
    return {trace_.builder().arguments.size(), as_argument(static_cast<std::int64_t>(value))};
}

void FusedCall::set(const Parameter& parameter, std::size_t value) {
    trace_.builder().arguments[parameter.index].bits = value;
}

// The call's type signature covers the element type.
AnyPointer FusedCall::pointer_to(const Stretch& elements, const Layout& type) {
    return {{record::hidden_argument(Type::global_pointer, elements), Type::global_pointer}, type};
}

// Every load comes before the first call, so that they are all in flight together, whatever the functor does.
Reader FusedCall::reader() const {
    return [this](std::span<const Index> firsts, unsigned count) {
        std::vector<Items> loaded;
        for (const AnyPointer& stream : stream_pointers_) loaded.push_back(reader_of(stream)(firsts, count));
        Items items;
        for (const Index& first : firsts) {
            for (std::int64_t k = 0; k < count; ++k) {
                std::vector<Operand> arguments{Access::operand(first + k)};
                for (const Items& stream : loaded)
                    std::ranges::copy(stream[items.size()].leaves(), std::back_inserter(arguments));
                items.push_back(AnyValue::result_of(element_, arguments, call_.type));
            }
        }
        return items;
    };
}

Total FusedCall::initial() const {
    Total total(op_);
    if (initial_) {
        total.value = AnyValue::result_of(*initial_, {}, call_.type);
        total.exists = true;
    }
    return total;
}

void FusedCall::launch(std::size_t groups, const Tiling& tiling, FunctionRef<void()> body) {
    Builder& builder = trace_.builder();
    if (entry_ == nullptr) entry_ = &CacheEntry::find(builder, call_.signature, call_.plan.options, kind_, body);
    launch_entry(*entry_, *backend_, {Grid{.groups = groups, .group = tiling.group_size}, call_.where},
                 builder.arguments, builder.tree.literals);
}

void write_through_copy_if_needed(const char* kind, const AlgorithmCall& call, const Destination& out,
                                  FunctionRef<bool(const Destination&)> attempt) {
    const std::size_t element_size = out.type.size;
    if (out.elements.bytes / element_size != call.size)
        throw_size_mismatch(kind, out.elements.bytes / element_size, call.size);
    if (call.size == 0 || attempt(out)) return;
    const Destination apart{allocate(device_of(out.elements), call.size, element_size), out.type};
    attempt(apart);
    copy(out.elements, apart.elements, element_size);
}

}  // namespace kiln::detail
