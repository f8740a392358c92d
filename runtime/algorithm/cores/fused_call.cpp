#include "runtime/algorithm/cores/fused_call.hpp"

#include "jit/tree/builder.hpp"
#include "jit/tree/needs.hpp"
#include "runtime/core/launches/launch.hpp"

#include <kiln/tree/error.hpp>

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace kiln::detail {
namespace {

constexpr unsigned pack_bytes = 16;
constexpr std::size_t most_items_per_work_item = 256;

/// An output this large would not stay in a CPU's caches anyway.
constexpr std::size_t streaming_bytes = std::size_t{32} << 20;

/// The outputs' columns, after those that the expression stores.
auto written_columns(const Streams& streams, const CallParts& parts) {
    boost::container::small_vector<const Column*, 4> written;
    for (const Column& column : streams.stored) written.push_back(&column);
    for (const Destination* out : parts.outputs)
        for (std::size_t k = 0; out != nullptr && k < out->columns.size(); ++k) written.push_back(&out->columns[k]);
    return written;
}

}  // namespace

FusedCall::FusedCall(const char* kind, const AlgorithmCall& call, const CallParts& parts)
    : kind_(kind), call_(call), parts_(parts), queue_(call.plan.queue), trace_(call.where) {
    trace_user_code(trace_, call.signature, [&] { functors_ = trace_functors(); });
    if (const Accumulation* accumulation = parts.accumulation) {
        op_ = {functors_.op, &accumulation->type, functors_.commutes};
        rounds_ = has_rounding(trace_.builder().tree, functors_.op);
    }
    functor_arguments_ = trace_.builder().arguments.size();
    choose_backend();
    copy_endangered_inputs();
    for (const Column& stream : functors_.streams.read)
        read_pointers_.push_back(pointer_to(stream.elements, *stream.type));
    for (const Column& stream : functors_.streams.stored)
        stored_pointers_.push_back(pointer_to(stream.elements, *stream.type));
}

FusedCall::Functors FusedCall::trace_functors() const {
    Functors made{{checked_length(call_.size)}};
    made.element = record::define([&] {
        const auto index = from_operands<Index>(function_parameters<Index>().data());
        call_.element(Cursor(index, made.streams));
    });
    if (const Accumulation* accumulation = parts_.accumulation) {
        made.op = accumulation->define_operator();
        made.initial = accumulation->define_initial();
        made.conversion = accumulation->define_conversion();
        const Tree& tree = Builder::current().tree;
        if (is_known_not_to_associate(tree, made.op))
            record::refuse("this operator is not associative, so its result would depend on how the elements are "
                           "grouped. Transform the elements first, as in reduce(x * x, 0.0f) or init - sum(x).",
                           call_.where);
        made.commutes = accumulation->is_marked_commutative || is_known_to_commute(tree, made.op);
        add_to_shape(made.commutes ? 1 : 0);
    }
    if (parts_.define_helper) made.helper = (*parts_.define_helper)();
    return made;
}

void FusedCall::choose_backend() {
    const auto include = [&](const MemoryRange& range) {
        if (range.memory) backend_ = &backend_for({&range, 1}, backend_, kind_, call_.where);
    };
    for (const Column* column : written_columns(functors_.streams, parts_)) include(column->elements);
    for (const Column& stream : functors_.streams.read) include(stream.elements);
    backend_ = &backend_for(trace_.builder().arguments, backend_, kind_, call_.where);
    device_ = parts_.device != nullptr ? parts_.device : &backend_->info_for_algorithms();
}

void FusedCall::copy_endangered_inputs() {
    const auto written = written_columns(functors_.streams, parts_);
    for (std::size_t k = 0; k < written.size(); ++k)
        for (std::size_t j = 0; j < k; ++j)
            if (overlap(written[j]->elements, written[k]->elements))
                throw LaunchError(fmt::format("kiln: {} ({}): two outputs overlap.", kind_, describe(call_.where)));

    const Writes writes = parts_.writes;
    const Writes loosest_in_place = groups_cooperate() ? Writes::behind_look_back : Writes::in_step_after_rereading;
    const auto is_endangered = [&](const MemoryRange& input, bool is_stream) {
        for (std::size_t k = 0; k < written.size(); ++k) {
            const bool is_output = k >= functors_.streams.stored.size();
            if (!overlap(input, written[k]->elements) || (is_output && writes == Writes::after_all_reads)) continue;
            const bool follows_reads = writes <= (is_output ? loosest_in_place : Writes::in_step);
            if (!is_stream || !follows_reads || !coincide(input, written[k]->elements)) return true;
        }
        return false;
    };
    std::vector<std::pair<MemoryRange, MemoryRange>> copies;
    const auto protect = [&](MemoryRange& input, bool is_stream) {
        if (!is_endangered(input, is_stream)) return;
        auto known = std::ranges::find(copies, input, &std::pair<MemoryRange, MemoryRange>::first);
        if (known == copies.end()) {
            known = copies.emplace(known, input, allocate_scratch(Device(*backend_), input.bytes, 1));
            copy(known->second, input, 1);
        }
        input = known->second;
    };
    for (Argument& captured : trace_.builder().arguments) protect(captured, false);
    for (Column& stream : functors_.streams.read) protect(stream.elements, true);
}

bool FusedCall::is_light() const {
    constexpr std::size_t most_nodes = 64;
    return trace_.builder().captures.empty() && estimated_nodes(trace_.builder().tree) <= most_nodes;
}

bool FusedCall::functors_read(const Destination& array) const {
    for (const Argument& captured : std::span(trace_.builder().arguments).first(functor_arguments_))
        if (std::ranges::any_of(array.columns, [&](const Column& c) { return overlap(c.elements, captured); }))
            return true;
    return false;
}

bool FusedCall::is_in_place() const {
    return std::ranges::any_of(written_columns(functors_.streams, parts_),
                               [&](const Column* out) { return reads(*out); });
}

bool FusedCall::reads(const Column& column) const {
    return std::ranges::any_of(functors_.streams.read,
                               [&](const Column& s) { return overlap(s.elements, column.elements); });
}

std::size_t FusedCall::input_size() const {
    std::size_t bytes = 0;
    for (const Column& stream : functors_.streams.read) bytes += stream.type->size;
    return std::max(bytes, std::size_t{1});
}

std::size_t FusedCall::widest_element() const {
    std::size_t widest = call_.type.size;
    for (const Column& stream : functors_.streams.read) widest = std::max(widest, stream.type->size);
    for (const Column* column : written_columns(functors_.streams, parts_))
        widest = std::max(widest, column->type->size);
    return widest;
}

std::size_t FusedCall::most_groups_within_budget(std::size_t bytes_per_group) const {
    constexpr std::size_t allowance = std::size_t{512} << 10, most_tickets = std::size_t{1} << 31;
    return std::clamp((call_.size / 100 * input_size() + allowance) / bytes_per_group, std::size_t{1}, most_tickets);
}

Tiling FusedCall::tiling_for(const CoreSizes& sizes, const TilingNeeds& needs) {
    const Plan& plan = call_.plan;
    if (plan.group_size != 0) check_group(plan.group_size, backend_->info, kind_, call_.where);
    if (plan.items_per_work_item > most_items_per_work_item)
        throw LaunchError(fmt::format("kiln: {} ({}): the plan asks for {} items per work-item; the limit is {}.",
                                      kind_, describe(call_.where), plan.items_per_work_item,
                                      most_items_per_work_item));
    auto pack = static_cast<unsigned>(std::gcd(needs.run_alignment, pack_bytes));
    const auto narrow_for = [&](const Column& column) {
        const std::size_t size = column.type->size;
        pack = size < pack_bytes && is_packable(*column.type) ? std::min(pack, pack_bytes / static_cast<unsigned>(size))
                                                              : 1;
        while (pack > 1 && !is_aligned(column.elements, pack * size)) pack /= 2;
    };
    std::ranges::for_each(functors_.streams.read, narrow_for);
    for (const Column* column : written_columns(functors_.streams, needs.writes_packs ? parts_ : CallParts{}))
        narrow_for(*column);

    const std::size_t bytes =
        needs.bytes_per_item != 0 ? needs.bytes_per_item : std::max(input_size(), widest_element());
    const CoreSizes fitted =
        parts_.accumulation != nullptr ? with_room_for_totals(sizes, op_.type().size, device()) : sizes;
    const Tiling tiling = choose_tiling(fitted, plan, device(), {bytes, estimated_nodes(trace_.builder().tree), pack});
    loads_ahead_ = needs.loads_ahead;
    specialise_on(tiling.group_size, tiling.width, tiling.pack, tiling.rows, loads_ahead_);
    return tiling;
}

Tiling FusedCall::widened(Tiling tiling) {
    if (device().architecture != Architecture::simd_cpu || call_.plan.group_size != 0 ||
        !gains_from_wide_subgroups(trace_.builder().tree))
        return tiling;
    trace_.builder().add({.op = Op::wide_subgroups});
    tiling.group_size = tiling.width *= 2;
    return tiling;
}

void FusedCall::set_run_length(const Tiling& tiling, std::size_t length) {
    const std::size_t tiles = length / static_cast<std::size_t>(tiling.tile());
    if (device().architecture == Architecture::simd_cpu) {
        // Blocks take a third longer to compile. So many steps through a run and the runs' totals cost under 9e-6.
        constexpr std::size_t most_steps = 144;
        const auto totals_in_a_step = static_cast<std::size_t>(tiling.without_packs().tile());
        op_.needs_blocks =
            rounds_ && tiles + call_.size / std::max(length, std::size_t{1}) / totals_in_a_step > most_steps;
    } else {
        // Narrow teams are many, so their totals make a long row too.
        constexpr unsigned warp = 32;
        op_.needs_blocks = rounds_ && (tiling.width < warp || tiles > longest_chain);
    }
    if (op_.needs_blocks) specialise_on(true);
}

void FusedCall::set_bounded_run_length(const Tiling& tiling, std::size_t length) {
    set_run_length(tiling, length);
    op_.has_few_blocks = length / static_cast<std::size_t>(tiling.tile()) <= longest_chain * longest_chain;
    if (op_.needs_blocks) specialise_on(op_.has_few_blocks);
}

std::optional<Op> FusedCall::sole_operation() const {
    return detail::sole_operation(trace_.builder().tree, op_.routine);
}

// A streaming store spares the read of the line that it overwrites, unless that line is an input anyway.
Writer FusedCall::writer(const Tiling& tiling) {
    const Destination& out = *parts_.outputs.front();
    const auto can_stream = [&](const Column& column) {
        const std::size_t row_bytes = std::size_t{tiling.width} * column.type->size;
        return column.elements.bytes >= streaming_bytes && is_one_number(*column.type) && row_bytes >= pack_bytes &&
               is_aligned(column.elements, row_bytes) && !reads(column);
    };
    const bool is_streaming =
        device().architecture == Architecture::simd_cpu && std::ranges::all_of(out.columns, can_stream);
    specialise_on(is_streaming);
    return {columns_of(out), is_streaming, functors_.conversion};
}

void FusedCall::add_to_shape(std::uint64_t choice) { Builder::current().add({.op = Op::nothing, .data = choice}); }

FusedCall::Parameter FusedCall::parameter(std::size_t value) {
    return {trace_.builder().arguments.size(), as_index(value)};
}

void FusedCall::set(const Parameter& parameter, std::size_t value) {
    trace_.builder().arguments[parameter.index].bits = value;
}

// The call's types do not say how its elements are spread over buffers, so the layouts are part of the shape.
AnyPointer FusedCall::pointer_to(const MemoryRange& elements, const Layout& type) {
    for (const Leaf& leaf : type.leaves)
        trace_.builder().add({.op = Op::nothing,
                              .a = static_cast<NodeId>(leaf.type),
                              .b = leaf.offset,
                              .c = leaf.pack,
                              .data = type.size});
    return {{record::hidden_argument(Type::global_pointer, elements), Type::global_pointer}, type};
}

Columns FusedCall::columns_of(const Destination& array) {
    std::vector<AnyPointer> columns;
    for (const Column& column : array.columns) columns.push_back(pointer_to(column.elements, *column.type));
    return {*array.type, std::move(columns)};
}

Reader FusedCall::reader() const {
    return [this](std::span<const Index> firsts, unsigned count) { return read(firsts, count, true); };
}

AnyValue FusedCall::peek(const Index& index) const { return std::move(read({&index, 1}, 1, false).front()); }

// Every load comes before the first call, so that they are all in flight together, whatever the functor does.
Items FusedCall::read(std::span<const Index> firsts, unsigned count, bool stores) const {
    std::vector<Items> loaded;
    for (const AnyPointer& stream : read_pointers_) loaded.push_back(reader_of(stream)(firsts, count));
    if (firsts.size() > 1 && loads_ahead_) trace_.builder().add({.op = Op::fence});
    std::vector<Leaf> result_leaves(call_.type.leaves.begin(), call_.type.leaves.end());
    for (const Column& stream : functors_.streams.stored)
        std::ranges::copy(stream.type->leaves, std::back_inserter(result_leaves));
    const Layout results{result_leaves, 0}, stored_type{results.leaves.subspan(call_.type.leaves.size()), 0};

    Items items;
    for (const Index& first : firsts) {
        Items pack;
        for (std::int64_t k = 0; k < count; ++k) {
            std::vector<Operand> arguments{Access::operand(first + k)};
            for (const Items& stream : loaded)
                std::ranges::copy(stream[items.size()].leaves(), std::back_inserter(arguments));
            items.push_back(
                pack.emplace_back(AnyValue::result_of(functors_.element, arguments, results)).part(0, call_.type));
        }
        if (!stores) continue;
        Items stored;
        for (const AnyValue& all : pack) stored.push_back(all.part(call_.type.leaves.size(), stored_type));
        Columns(stored_type, stored_pointers_).store_pack(first, stored, false);
    }
    return items;
}

Value<bool> FusedCall::holds(const AnyValue& a, const AnyValue& b) const {
    return Combiner{functors_.helper, &layout_of<bool>}(a, b).as<bool>();
}

Total FusedCall::initial() const {
    Total total(op_);
    if (functors_.initial) {
        total.value = AnyValue::result_of(*functors_.initial, {}, op_.type());
        total.exists = true;
    }
    return total;
}

void FusedCall::launch(std::size_t groups, const Tiling& tiling, FunctionRef<void()> body) {
    Builder& builder = trace_.builder();
    if (entry_ == nullptr) {
        entry_ = find_entry(builder, call_.signature, call_.plan.options, kind_, body);
        expect_sound_trace(builder, *entry_, [&] { trace_functors(); });
    }
    grid_ = {.groups = groups, .group = tiling.group_size};
    launch_entry(*entry_, *backend_, {grid_, call_.where}, builder.arguments, builder.tree.literals);
}

Replay::Launch FusedCall::launched() const {
    const Builder& builder = trace_.builder();
    return {entry_, grid_, builder.arguments, functor_arguments_, builder.tree.literals};
}

void StoredCall::operator()(const Cursor& cursor) const {
    std::vector<Operand> leaves(type.leaves.size());
    std::span<Operand> rest = leaves;
    for (const Column& column : elements_.columns) {
        cursor.read(column.elements, *column.type, rest.first(column.type->leaves.size()));
        rest = rest.subspan(column.type->leaves.size());
    }
    cursor.yield(leaves);
}

void copy_elements(const Destination& to, const Destination& from) {
    for (std::size_t k = 0; k < to.columns.size(); ++k)
        copy(to.columns[k].elements, from.columns[k].elements, to.columns[k].type->size);
}

}  // namespace kiln::detail
