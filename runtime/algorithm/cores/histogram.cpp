// Combines values into bins by atomic operations. Where the bins are few, each group has its own in shared memory.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/group/tagged_words.hpp"

namespace kiln::detail {
namespace {

std::optional<Op> atomic_form(std::optional<Op> op, const Layout& type, const Plan& plan) {
    if (!op || !is_one_number(type) || type.size < sizeof(std::uint32_t)) return {};
    if (is_floating(type.leaves[0].type))
        return op == Op::add && !plan.deterministic && !plan.reproducible ? std::optional(Op::atomic_add)
                                                                          : std::nullopt;
    switch (*op) {
    case Op::add: return Op::atomic_add;
    case Op::min: return Op::atomic_min;
    case Op::max: return Op::atomic_max;
    case Op::bit_and: return Op::atomic_and;
    case Op::bit_or: return Op::atomic_or;
    case Op::bit_xor: return Op::atomic_xor;
    default: return {};
    }
}

std::uint64_t identity_bits(Op atomic, Type type) {
    const std::uint64_t top = std::uint64_t{1} << (8 * size_of(type) - 1), all = top | (top - 1);
    switch (atomic) {
    case Op::atomic_add: return is_floating(type) ? top : 0;
    case Op::atomic_min: return is_signed(type) ? top - 1 : all;
    case Op::atomic_max: return is_signed(type) ? top : 0;
    case Op::atomic_and: return all;
    default: return 0;
    }
}

struct HistogramKernel {
    void operator()() const {
        const Team team(tiling);
        if_(clears.value != 0, [&] { clear_out(global_id(), global_size()); });
        if (copies == 0) {
            for_each_entry(team, [&](const Index& bin, const Value<bool>& counts, const AnyValue& value) {
                if_(counts, [&] { combine_into_out(bin, value); });
            });
            return;
        }
        // The last bin takes the elements that count for none.
        const AnyPointer own = AnyPointer::shared(static_cast<std::size_t>((capacity + 1) * copies), traced.op.type());
        const Index used = select(clears.value != 0, 0, bins);
        for (const Index slot : range(local_id(), used * copies, group_size())) own[slot] = identity();
        if_(local_id() < copies, [&] { own[capacity * copies + local_id()] = identity(); });
        if (first_clears) clear_if_first(team, *first_clears);
        else barrier();
        for_each_entry(team, [&](const Index& bin, const Value<bool>& counts, const AnyValue& value) {
            const Value<int> slot = select(counts, cast<int>(bin), static_cast<int>(capacity));
            if (takes_turns) combine_lane_by_lane(team, own, slot, value);
            else
                combine_into(own[slot * static_cast<int>(copies) + (team.lane & static_cast<int>(copies - 1))], value,
                             Scope::group);
        });
        if (first_clears) if_(team.leads_group(), [&] { first_clears->wait_for((*first_clears)[0]); });
        barrier();
        for (const Index bin : range(local_id(), used, group_size())) {
            AnyValue total = identity();
            // Each lane starts at another copy, and so in another bank.
            for (std::int64_t copy = 0; copy < copies; ++copy)
                total = traced.op(total, own[copies == 1 ? bin : bin * copies + ((copy + team.lane) & (copies - 1))]);
            if_(total.to_bits() != identity().to_bits(), [&] { combine_into_out(bin, total); });
        }
    }

    void clear_out(const Index& first, const Index& step) const {
        for (const Index bin : range(first, bins, step)) out[bin] = AnyValue(out.element_type());
    }

    /// This is a barrier.
    void clear_if_first(const Team& team, const TaggedWords& signal) const {
        if_(signal.ticket.take(team) == 0, [&] {
            clear_out(local_id(), group_size());
            barrier();
            if_(team.leads_group(), [&] { signal.publish(signal[0], 0U, true, Order::release); });
        });
    }

    /// All lanes reach `take`.
    void for_each_entry(const Team& team,
                        FunctionRef<void(const Index&, const Value<bool>&, const AnyValue&)> take) const {
        const auto take_all = [&](const AnyValue& item, const Value<bool>& is_there) {
            for (std::size_t key = 1; key < traced.type.leaves.size(); ++key) {
                const Index bin = item.as<std::int64_t>(key);
                take(bin, is_there & is_below(bin, bins), item.part(0, traced.op.type()));
            }
        };
        const Index begin = team.global_id(group_id()) * run;
        team.walk_alone(traced.reader(), traced.type, begin, select(clears.value != 0, begin, min(begin + run, size)),
                        take_all);
    }

    void combine_lane_by_lane(const Team& team, const AnyPointer& own, const Value<int>& slot,
                              const AnyValue& value) const {
        for (int lane = 0; lane < static_cast<int>(tiling.width); ++lane) {
            AnyValue place = own[team.from_lane({layout_of<int>, slot}, lane).as<int>()];
            place = traced.op(place, team.from_lane(value, lane));
        }
    }

    void combine_into(const AnyValue& place, const AnyValue& value, Scope scope) const {
        record::atomic(atomic, place.leaves().front(), value.leaves().front(), {}, Order::relaxed, scope, {});
    }

    void combine_into_out(const Index& bin, const AnyValue& value) const {
        if (!counts_in_halves) {
            combine_into(out[bin], value, Scope::device);
            return;
        }
        const auto halves = out.as_pointer<AddrSpace::Global, std::uint32_t>() + 2 * bin;
        const auto count = value.as<std::uint32_t>();
        if_(atomic_add(halves[0], count) + count < count, [&] { atomic_add(halves[1], 1U); });
    }

    AnyValue identity() const {
        const Type type = traced.op.type().leaves[0].type;
        return {traced.op.type(), {{record::constant(type, identity_bits(atomic, type)), type}}};
    }

    const TracedCall& traced;
    Tiling tiling;
    Op atomic;
    /// The output has 64 bits, and the device no atomic operations for those.
    bool counts_in_halves;
    /// A CPU's lanes run in step, so a team that is alone needs no atomic operations.
    bool takes_turns;
    /// Each copy of the group's bins serves some of the lanes. Without any, they go straight to the output.
    std::int64_t capacity, copies;
    AnyPointer out;
    Index size, run, bins;
    LaunchParameter clears;
    /// How the group that starts first tells the others that it has cleared the output, which saves a launch.
    std::optional<TaggedWords> first_clears;
};

}  // namespace

Binning core::histogram(const AlgorithmCall& call, const Accumulation& accumulation, const Destination& out,
                        bool clears_out) {
    FusedCall fused("histogram", call, {Writes::anywhere, {&out}, &accumulation});
    const Capabilities& device = fused.capabilities();
    const Policy::Histogram& policy = fused.policy().histogram;
    const std::optional<Op> atomic = atomic_form(fused.sole_operation(), accumulation.type, call.plan);
    if (!atomic || out.columns.size() > 1) return Binning::needs_sort;
    if (accumulation.type.size == sizeof(std::uint64_t) && !device.has_wide_atomics) return Binning::needs_sort;
    constexpr std::size_t fewest_bins = 256;
    const std::size_t capacity = std::bit_ceil(std::max(out.size(), fewest_bins));
    const auto fitting_copies = [&](std::size_t bin_size) {
        return std::bit_floor(spare_shared_bytes(device) / ((capacity + 1) * bin_size));
    };
    if (is_floating(accumulation.type.leaves[0].type) && policy.bins_are_contended && !device.has_floating_atomics &&
        fitting_copies(sizeof(double)) == 0)
        return Binning::needs_sort;
    if (accumulation.type.leaves[0].type == Type::f32)
        return device.has_doubles && device.has_wide_atomics ? Binning::needs_doubles : Binning::needs_sort;

    const CoreSizes& sizes = policy.sizes;
    const Tiling tiling = fused.tiling_for(
        sizes, {.bytes_per_item = fused.input_size(), .writes_packs = false, .meeting = Meeting::never});
    const std::size_t copies =
        std::min<std::size_t>(fitting_copies(accumulation.type.size), policy.has_copy_for_each_lane ? tiling.width : 1);
    // A group should have many more elements than bins to clear and pass on.
    const std::size_t shortest_run =
        std::max(sizes.run_bytes / fused.input_size(), 4 * capacity * copies / tiling.teams());
    const Runs runs = divide_into_runs(call.size, tiling, shortest_run, sizes.most_groups);
    const bool first_clears = clears_out && copies != 0 && device.groups_can_cooperate;
    const HistogramKernel kernel{
        .traced = fused.traced(),
        .tiling = tiling,
        .atomic = *atomic,
        .counts_in_halves = out.type->size == sizeof(std::uint64_t) && !device.has_wide_atomics,
        .takes_turns = tiling.teams() == 1 && !policy.has_copy_for_each_lane,
        .capacity = static_cast<std::int64_t>(copies == 0 ? 0 : capacity),
        .copies = static_cast<std::int64_t>(copies),
        .out = FusedCall::pointer_to(out.columns.front().elements, *out.type),
        .size = as_index(call.size),
        .run = as_index(runs.length),
        .bins = as_index(out.size()),
        .clears = fused.parameter(1),
        .first_clears = first_clears ? std::optional(TaggedWords::allocate(fused.device(), 1)) : std::nullopt};
    if (clears_out && !first_clears)
        fused.launch(std::min(divide_up(out.size(), std::size_t{tiling.group_size} * 16), sizes.most_groups),
                     tiling.group_size, kernel);
    fused.set(kernel.clears, 0);
    fused.launch(runs.groups, tiling.group_size, kernel);
    return Binning::done;
}

}  // namespace kiln::detail
