#include "runtime/algorithm/cores/fused_call.hpp"

#include "jit/tree/builder.hpp"
#include "jit/tree/needs.hpp"
#include "jit/tree/operators.hpp"
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/array/line_totals.hpp"
#include "runtime/core/scratch.hpp"

#include <kiln/tree/error.hpp>

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace kiln::detail {
namespace {

constexpr unsigned pack_bytes = 16;
constexpr std::size_t most_items_per_work_item = 256;

/// The outputs' columns, after those that the expression stores.
auto written_columns(const Streams& streams, const CallParts& parts) {
    boost::container::small_vector<const Column*, 4> written;
    for (const Column& column : streams.stored) written.push_back(&column);
    for (const Destination* out : parts.outputs)
        for (std::size_t k = 0; out != nullptr && k < out->columns.size(); ++k) written.push_back(&out->columns[k]);
    return written;
}

/// A complex number is aligned only as its parts are. Where an array has more, the two move together, as a `Vec`'s do.
const Layout* pair_for(const Layout& type, const MemoryRange& elements) {
    if (type.leaves.size() != 2 || !is_floating(type.leaves.front().type) || !is_packable(type) ||
        !is_aligned(elements, type.size))
        return nullptr;
    return type.leaves.front().type == Type::f32 ? &layout_of<Vec<float, 2>> : &layout_of<Vec<double, 2>>;
}

}  // namespace

FusedCall::FusedCall(const char* kind, const AlgorithmCall& call, const CallParts& parts)
    : kind_(kind), call_(call), parts_(parts), queue_(call.plan.queue), trace_(call.where), traced_{call.type} {
    try {
        trace_user_code(trace_, call.signature, [&] { functors_ = trace_functors(); });
    } catch (NeedsTotals& need) {
        if (!need.device && parts.outputs.front() != nullptr) need.device = parts.outputs.front()->device();
        throw;
    }
    traced_.element = functors_.element;
    traced_.helper = functors_.helper;
    traced_.initial_value = functors_.initial;
    if (const Accumulation* accumulation = parts.accumulation) {
        const Tree& tree = trace_.builder().tree;
        if (is_known_not_to_associate(tree, functors_.op))
            record::refuse("this operator is not associative, so its result would depend on how the elements are "
                           "grouped. Transform the elements first, as in reduce(x * x, 0.0f) or init - sum(x).",
                           call_.where);
        traced_.op = {functors_.op, &accumulation->type,
                      accumulation->is_marked_commutative || is_known_to_commute(tree, functors_.op)};
        traced_.operator_rounds = has_rounding(tree, functors_.op);
    }
    functor_nodes_ = estimated_nodes(trace_.builder().tree);
    choose_backend();
    copy_endangered_inputs();
    for (const Column& stream : functors_.streams.read)
        traced_.read.push_back(pointer_to(stream.elements, *stream.type));
    for (const Column& stream : functors_.streams.stored)
        traced_.stored.push_back(pointer_to(stream.elements, *stream.type));
}

FusedCall::Functors FusedCall::trace_functors() const {
    Functors made{{checked_length(call_.size)}};
    made.streams.offers_strips = parts_.offers_strips;
    const auto element = [&] {
        const auto index = from_operands<Index>(function_parameters<Index>().data());
        call_.element(Cursor(index, made.streams));
    };
    if (parts_.has_stages) made.stages = trace_stages(call_, made.streams);
    else made.element = record::define(element);
    made.element_arguments = Builder::current().arguments.size();
    if (const Accumulation* accumulation = parts_.accumulation) {
        made.op = accumulation->define_operator();
        made.initial = accumulation->define_initial();
        made.conversion = accumulation->define_conversion();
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
    capabilities_ = parts_.capabilities != nullptr ? parts_.capabilities : &backend_->capabilities_for_algorithms();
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
        if (known == copies.end()) known = copies.emplace(known, input, scratch_copy_of(input));
        input = known->second;
    };
    for (Argument& captured : trace_.builder().arguments) protect(captured, false);
    for (Column& stream : functors_.streams.read) protect(stream.elements, true);
}

bool FusedCall::is_light() const {
    constexpr std::size_t most_nodes = 64;
    return trace_.builder().captures.empty() && functor_nodes_ <= most_nodes;
}

void FusedCall::spare_caches_if_functors_gather() {
    const std::span element = std::span(trace_.builder().arguments).first(functors_.element_arguments);
    traced_.spares_caches = std::ranges::any_of(element, [](const Argument& each) { return each.memory != nullptr; });
}

bool FusedCall::has_long_arithmetic() const {
    // A gather and a segment's bounds have 240 with their checks.
    constexpr std::size_t most_nodes = 400;
    return functor_nodes_ > most_nodes || std::ranges::any_of(trace_.builder().tree.nodes, is_library_math, &Node::op);
}

bool FusedCall::functors_read(const Destination& array) const {
    for (const Argument& captured :
         std::span(trace_.builder().arguments).first(trace_.builder().user_code.end_of_arguments))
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
    std::size_t widest = 1;
    for (const Column& stream : functors_.streams.read) widest = std::max(widest, stream.type->size);
    if (parts_.has_stages && call_.size == call_.totals->lines.count()) return widest;
    widest = std::max(widest, call_.type.size);
    for (const Column* column : written_columns(functors_.streams, parts_))
        widest = std::max(widest, column->type->size);
    return widest;
}

std::size_t FusedCall::most_groups_within_budget(std::size_t bytes_per_group) const {
    constexpr std::size_t allowance = std::size_t{512} << 10, most_tickets = std::size_t{1} << 31;
    return std::clamp((call_.size / 100 * input_size() + allowance) / bytes_per_group, std::size_t{1}, most_tickets);
}

std::size_t FusedCall::most_groups_in_passes(const Tiling& tiling, std::size_t total_bytes) const {
    return std::min({policy().passes.most_groups, divide_up(policy().passes.most_teams, tiling.teams()),
                     most_groups_within_budget(tiling.teams() * total_bytes)});
}

unsigned FusedCall::widest_pack(const TilingNeeds& needs) const {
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
    return pack;
}

std::size_t FusedCall::most_items(std::size_t bytes, std::size_t input_bytes) const {
    constexpr std::size_t register_bytes = 4, most_inlined_nodes = 24'576;
    const std::size_t nodes = std::min(most_inlined_nodes, policy().packs.most_nodes);
    return std::min(bytes / std::max({input_bytes, widest_element(), register_bytes}), nodes / functor_nodes_);
}

Tiling FusedCall::tiling_for(const CoreSizes& sizes, const TilingNeeds& needs) {
    const Plan& plan = call_.plan;
    if (plan.group_size != 0) check_group(plan.group_size, *backend_, kind_, call_.where);
    if (plan.items_per_work_item > most_items_per_work_item)
        throw LaunchError(fmt::format("kiln: {} ({}): the plan asks for {} items per work-item; the limit is {}.",
                                      kind_, describe(call_.where), plan.items_per_work_item,
                                      most_items_per_work_item));
    const std::size_t bytes =
        needs.bytes_per_item != 0 ? needs.bytes_per_item : std::max(input_size(), widest_element());
    const CoreSizes fitted =
        parts_.accumulation != nullptr ? with_room_for_totals(sizes, traced_.op.type().size, capabilities()) : sizes;
    traced_.loads_ahead = needs.loads_ahead;
    return choose_tiling(fitted, plan, policy(), capabilities(),
                         {bytes, functor_nodes_, widest_pack(needs), needs.meeting, call_.type.size});
}

Tiling FusedCall::widened(Tiling tiling) {
    if (!policy().map.widens_subgroups || call_.plan.group_size != 0 ||
        !gains_from_wide_subgroups(trace_.builder().tree))
        return tiling;
    trace_.builder().add({.op = Op::wide_subgroups});
    tiling.group_size = tiling.width *= 2;
    return tiling;
}

void FusedCall::set_run_length(const Tiling& tiling, std::size_t length, RunLength kind) {
    const std::size_t tiles = length / static_cast<std::size_t>(tiling.tile());
    const auto is_short = [&] {
        if (const std::optional<std::size_t> most_steps = policy().most_steps_in_a_row) {
            const auto totals_in_a_step = static_cast<std::size_t>(tiling.without_packs().tile());
            return std::min(tiles, call_.size / static_cast<std::size_t>(tiling.tile())) +
                       call_.size / std::max(length, std::size_t{1}) / totals_in_a_step <=
                   *most_steps;
        }
        // Narrow teams are many, so their totals make a long row too.
        constexpr unsigned warp = 32;
        return tiling.width >= warp && tiles <= longest_chain;
    };
    if (!traced_.operator_rounds || is_short()) return;
    // Runs that grow take the longer kernel at once, so as not to be compiled once more.
    const bool has_few_blocks = kind == RunLength::bounded && tiles <= longest_chain * longest_chain;
    traced_.op.summation = has_few_blocks ? Summation::in_blocks : Summation::in_nested_blocks;
}

std::optional<Op> FusedCall::sole_operation() const {
    return detail::sole_operation(trace_.builder().tree, functors_.op);
}

// A streaming store spares the read of the line that it overwrites, unless that line is an input anyway.
Writer FusedCall::writer(const Tiling& tiling) {
    const Destination& out = *parts_.outputs.front();
    const auto can_stream = [&](const Column& column) {
        const std::size_t row_bytes = std::size_t{tiling.width} * column.type->size;
        return column.elements.bytes >= policy().streaming_bytes && is_one_number(*column.type) &&
               row_bytes >= pack_bytes && is_aligned(column.elements, row_bytes) && !reads(column);
    };
    return {columns_of(out), std::ranges::all_of(out.columns, can_stream), functors_.conversion};
}

LaunchParameter FusedCall::parameter(std::size_t value) { return {trace_.builder().arguments.size(), as_index(value)}; }

void FusedCall::set(const LaunchParameter& parameter, std::size_t value) {
    trace_.builder().arguments[parameter.index].bits = value;
}

AnyPointer FusedCall::pointer_to(const MemoryRange& elements, const Layout& type) {
    const Layout* const pair = pair_for(type, elements);
    return {{record::hidden_argument(Type::global_pointer, elements), Type::global_pointer},
            pair != nullptr ? *pair : type};
}

Columns FusedCall::columns_of(const Destination& array) {
    std::vector<AnyPointer> columns;
    for (const Column& column : array.columns) columns.push_back(pointer_to(column.elements, *column.type));
    return {*array.type, std::move(columns)};
}

std::optional<MovedColumns> FusedCall::moved_columns(const Destination* from, const Destination* to) {
    if (from == nullptr || to == nullptr) return {};
    return MovedColumns{columns_of(*from), columns_of(*to)};
}

void FusedCall::find_code(const KernelKey& key, FunctionRef<void()> body) {
    Builder& builder = trace_.builder();
    const Options options =
        call_.plan.reproducible && capabilities().has_strict_math ? Options{Math::strict} : call_.plan.options;
    entry_ = find_entry(builder, call_.signature, options, kind_, key.words(), body);
    expect_sound_trace(builder, *entry_, [&] { trace_functors(); });
    for (std::size_t k = 0; rereads_ && k < functors_.element_arguments; ++k)
        if (builder.arguments[k].memory && entry_->written_arguments()[k]) throw ElementsHaveEffects(device());
    for (const MemoryRange* input : read_in_place_)
        for (std::size_t k = 0; k < builder.user_code.end_of_arguments; ++k)
            if (entry_->written_arguments()[k] && overlap(builder.arguments[k], *input))
                throw ElementsHaveEffects(device());
}

void FusedCall::launch(const Grid& grid) {
    const Builder& builder = trace_.builder();
    launch_entry(*entry_, *backend_, {grid, call_.where}, builder.arguments, builder.tree.literals);
}

}  // namespace kiln::detail
