// Reductions along one axis and the expression around them, as one kernel. Each line is shared among some work-items,
// its *parts*. They go over it once for each stage, and hold its elements in registers meanwhile if those fit.
#include "jit/tree/builder.hpp"
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/array/line_totals.hpp"

namespace kiln::detail {
namespace {

/// A *row* is a pack for each part.
struct Sharing {
    unsigned lines_in_group() const { return group_size / parts; }
    std::int64_t row() const { return std::int64_t{parts} * pack; }

    /// Both are powers of two.
    unsigned group_size, parts;
    /// Otherwise neighbouring work-items have neighbouring lines.
    bool parts_are_neighbours;
    unsigned subgroup_size, pack;
    /// All of a line's if it `holds` them, of which only the last can be short. Else those of one step.
    unsigned rows;
    bool holds;
};

AnyValue combined_over_lanes(AnyValue value, const Combiner& op, unsigned count) {
    for (int distance = 1; distance < static_cast<int>(count); distance *= 2)
        value = op(value, value.shuffled_from(lane_id() ^ distance));
    return value;
}

/// In each of them.
AnyValue combined_over_parts(AnyValue value, const Combiner& op, const Sharing& sharing) {
    const unsigned lanes = sharing.parts_are_neighbours ? std::min(sharing.parts, sharing.subgroup_size) : 1;
    value = combined_over_lanes(value, op, lanes);
    const Value<int> own = cast<int>(local_id());
    for (unsigned done = lanes; done < sharing.parts;) {
        constexpr unsigned most_loads = 16;
        const unsigned count = std::min(sharing.parts / done, lanes > 1 ? lanes : most_loads);
        const int apart = static_cast<int>(done * (sharing.parts_are_neighbours ? 1 : sharing.lines_in_group())),
                  last = static_cast<int>(count) - 1;
        const Columns all = Columns::shared(sharing.group_size, op.type());
        all.store(own, value);
        barrier();
        const auto of_other = [&](const auto& number) { return all.load((own & ~(last * apart)) + number * apart); };
        Items others;
        for (int k = 0; lanes == 1 && k <= last; ++k) others.push_back(of_other(k));
        value = lanes == 1 ? combine_all(others, op) : combined_over_lanes(of_other(own & last), op, count);
        done *= count;
    }
    return value;
}

struct LinesKernel {
    /// One work-item's way through the stages.
    class Walk;

    void operator()() const;

    const std::vector<Stage>& stages;
    const std::vector<AnyPointer>& streams;
    Sharing sharing;
    bool is_last_axis, writes_each_line_once, is_in_place;
    Writer writer;
    Index length, inner, line_count;
};

class LinesKernel::Walk {
public:
    explicit Walk(const LinesKernel& kernel) : kernel_(kernel), sharing_(kernel.sharing), own_(find_own()) {}

    void run() {
        const std::span all(kernel_.stages);
        std::vector<Pack> held;
        if (sharing_.holds)
            held = load_rows(0, sharing_.rows, kernel_.writes_each_line_once ? all.first(all.size() - 1) : all, true);
        for (const Stage& stage : all.first(all.size() - 1)) {
            AnyValue total =
                combined_over_parts(sharing_.holds ? fold_held(stage, held) : fold_in_steps(stage), stage.op, sharing_);
            if (stage.initial) total = stage.op(AnyValue::result_of(*stage.initial, {}, stage.op.type()), total);
            totals_.push_back(stage.conversion
                                  ? AnyValue::result_of(*stage.conversion, total.leaves(), *stage.total_type)
                                  : std::move(total));
        }
        if (kernel_.is_in_place) barrier();
        if_(own_.is_live, [&] {
            if (kernel_.writes_each_line_once) if_(own_.start == 0, [&] { write_for_line(all.back()); });
            else if (sharing_.holds) write_held(all.back(), held);
            else
                in_steps(all.back(), [&](std::span<const Pack> packs) {
                    write(all.back(), packs, packs.size() > 1 && kernel_.writer.is_streaming);
                });
        });
    }

private:
    struct Own {
        Index line, outer, across, first;
        /// Of its pack in a row.
        Index start;
        Value<bool> is_live;
    };

    struct Pack {
        Index along, index;
        /// For each stream, or empty if it is not needed.
        std::vector<Items> elements;
    };

    Own find_own() const {
        const Index own = local_id();
        const std::int64_t parts = sharing_.parts, lines = sharing_.lines_in_group();
        const int shift = std::countr_zero(sharing_.parts_are_neighbours ? sharing_.parts : sharing_.lines_in_group());
        const Index low = own & ((std::int64_t{1} << shift) - 1), high = own >> shift;
        const Index part = parts == 1 ? Index(0) : lines == 1 ? own : sharing_.parts_are_neighbours ? low : high;
        const Index slot = lines == 1 ? Index(0) : parts == 1 ? own : sharing_.parts_are_neighbours ? high : low;
        // Those beyond the last line read that one too, since all must reach the shuffles and barriers.
        const Index number = group_id() * lines + slot, line = min(number, kernel_.line_count - 1);
        const Index outer = kernel_.is_last_axis ? line : Index(line / kernel_.inner);
        const Index across = kernel_.is_last_axis ? Index(0) : Index(line - outer * kernel_.inner);
        const Index first = kernel_.is_last_axis ? Index(outer * kernel_.length)
                                                 : Index(outer * kernel_.length * kernel_.inner + across);
        return {line, outer, across, first, part * std::int64_t{sharing_.pack}, number < kernel_.line_count};
    }

    Index place_in_row(const Index& first, std::int64_t row) const { return first + own_.start + row * sharing_.row(); }
    Value<bool> has_last_row() const { return place_in_row(0, sharing_.rows - 1) < kernel_.length; }

    /// Where the last row has no pack for this part, it takes its first again.
    std::vector<Pack> load_rows(const Index& first, unsigned rows, std::span<const Stage> readers,
                                bool may_end_short) const {
        std::vector<Pack> packs;
        packs.reserve(rows);
        for (unsigned row = 0; row < rows; ++row) {
            const Index place = place_in_row(first, row);
            const bool may_be_short = may_end_short && row == rows - 1 && sharing_.parts > 1;
            const Index along = may_be_short ? likely_consecutive(select(has_last_row(), place, own_.start)) : place;
            Pack pack{along,
                      kernel_.is_last_axis ? Index(own_.first + along)
                                           : likely_consecutive(own_.first + along * kernel_.inner),
                      std::vector<Items>(kernel_.streams.size())};
            for (const Stage& stage : readers)
                for (const auto& [is_total, number] : stage.inputs)
                    if (!is_total && pack.elements[number].empty())
                        pack.elements[number] = kernel_.streams[number].load_pack(pack.index, sharing_.pack);
            packs.push_back(std::move(pack));
        }
        if (rows > 1) Builder::current().add({.op = Op::fence});
        return packs;
    }

    static Index likely_consecutive(const Index& index) {
        return compute<std::int64_t>(Op::likely_consecutive, {}, index);
    }

    AnyValue call(const Stage& stage, std::vector<Operand> arguments,
                  FunctionRef<AnyValue(std::size_t)> element_of_stream) const {
        for (const auto& [is_total, number] : stage.inputs)
            std::ranges::copy((is_total ? totals_[number] : element_of_stream(number)).leaves(),
                              std::back_inserter(arguments));
        return AnyValue::result_of(stage.element, arguments, *stage.type);
    }

    Items items_of(const Stage& stage, std::span<const Pack> packs) const {
        Items items;
        for (const Pack& pack : packs)
            for (std::int64_t k = 0; k < sharing_.pack; ++k)
                items.push_back(
                    call(stage,
                         {Access::operand(pack.index + k), Access::operand(own_.outer), Access::operand(pack.along + k),
                          Access::operand(own_.across)},
                         [&](std::size_t stream) { return pack.elements[stream][static_cast<std::size_t>(k)]; }));
        return items;
    }

    // It has no branch round a functor, so that the compiler can share what two stages both compute.
    AnyValue fold_held(const Stage& stage, std::span<const Pack> held) const {
        AnyValue last = combine_all(items_of(stage, held.last(1)), stage.op);
        if (held.size() == 1) return last;
        AnyValue total = combine_all(items_of(stage, held.first(held.size() - 1)), stage.op);
        if_(has_last_row(), [&] { total = stage.op(total, last); });
        return total;
    }

    AnyValue fold_in_steps(const Stage& stage) const {
        Combiner op = stage.op;
        if (stage.operator_rounds) op.summation = Summation::in_nested_blocks;
        LongTotal all(op);
        in_steps(stage, [&](std::span<const Pack> packs) { all.append(combine_all(items_of(stage, packs), op)); });
        return std::move(all).total().value;
    }

    void in_steps(const Stage& stage, FunctionRef<void(std::span<const Pack>)> take) const {
        const std::int64_t step = sharing_.row() * sharing_.rows;
        const Index whole = kernel_.length / step * step;
        for (const Index first : range(0, whole, step)) take(load_rows(first, sharing_.rows, {&stage, 1}, false));
        for (const Index first : range(whole, kernel_.length, sharing_.row()))
            if_(place_in_row(first, 0) < kernel_.length, [&] { take(load_rows(first, 1, {&stage, 1}, false)); });
    }

    void write(const Stage& stage, std::span<const Pack> packs, bool is_streaming) const {
        const Items items = items_of(stage, packs);
        for (std::size_t row = 0; row < packs.size(); ++row)
            kernel_.writer.array.store_pack(packs[row].index,
                                            std::span(items).subspan(row * sharing_.pack, sharing_.pack), is_streaming);
    }

    void write_held(const Stage& stage, std::span<const Pack> held) const {
        write(stage, held.first(held.size() - 1), false);
        if_(has_last_row(), [&] { write(stage, held.last(1), false); });
    }

    void write_for_line(const Stage& stage) const {
        const auto load = [&](std::size_t stream) { return kernel_.streams[stream].load(own_.line); };
        kernel_.writer.write(own_.line, call(stage, {Access::operand(own_.line)}, load));
    }

    const LinesKernel& kernel_;
    const Sharing& sharing_;
    Own own_;
    Items totals_;
};

void LinesKernel::operator()() const { Walk(*this).run(); }

/// Empty where separate launches are better.
std::optional<Sharing> choose_sharing(const Lines& lines, const FusedCall& fused) {
    const Policy::MapLines& policy = fused.policy().map_lines;
    const Capabilities& device = fused.capabilities();
    const auto size_or_subgroup = [&](unsigned size) {
        return std::bit_floor(std::min<std::size_t>({size == CoreSizes::one_subgroup ? device.subgroup_size : size,
                                                     device.max_group_size, device.max_group_extent[0]}));
    };
    const std::size_t largest_group = size_or_subgroup(policy.largest_group),
                      usual_group = size_or_subgroup(policy.usual_group);
    const bool are_neighbours = lines.inner < policy.lines_side_by_side / 2 || lines.inner == 1;
    const std::size_t pack =
        fused.policy().packs.are_used && lines.inner == 1 ? fused.widest_pack({.run_alignment = lines.length}) : 1;
    const std::size_t packs = lines.length / pack,
                      most_rows = std::max(fused.most_items(policy.bytes_per_work_item) / pack, std::size_t{1});
    const std::size_t most_parts = !policy.shares_lines ? 1
                                   : are_neighbours
                                       ? largest_group
                                       : std::max(largest_group / policy.lines_side_by_side, std::size_t{1});

    // A part should have half of what it can hold. But it is better to be one of a subgroup than to have more than a
    // quarter.
    const std::size_t for_half = std::bit_ceil(divide_up(packs, std::max(most_rows / 2, std::size_t{1}))),
                      for_quarter =
                          std::bit_floor(std::max(packs / std::max(most_rows / 4, std::size_t{1}), std::size_t{1}));
    std::size_t parts = std::min({std::max(for_half, std::min<std::size_t>(for_quarter, device.subgroup_size)),
                                  most_parts, std::bit_floor(packs)});
    if (policy.takes_whole_subgroups) parts = packs >= most_parts ? most_parts : 1;
    const bool holds = packs <= parts * most_rows;
    const std::size_t group = std::clamp(are_neighbours ? parts : parts * 2 * policy.lines_side_by_side, usual_group,
                                         std::max(largest_group, usual_group));

    const bool fills_device = divide_up(lines.count(), group / parts) * 2 >= device.compute_units;
    if (!holds && !fills_device && lines.length * (group / parts) > policy.longest_on_few_cores) return {};
    if (!are_neighbours && lines.length > policy.longest_strided) return {};
    std::size_t shared_bytes = 0;
    for (const Stage& stage : fused.stages())
        if (stage.op.layout != nullptr && parts > 1)
            shared_bytes += (device.subgroup_size >= 32 && are_neighbours ? 1 : 3) * group * stage.op.type().size;
    if (shared_bytes > spare_shared_bytes(device)) return {};
    const auto narrow = [](std::size_t number) { return static_cast<unsigned>(number); };
    return Sharing{narrow(group),  narrow(parts),
                   are_neighbours, device.subgroup_size,
                   narrow(pack),   narrow(holds ? divide_up(packs, parts) : std::max(most_rows / 2, std::size_t{1})),
                   holds};
}

}  // namespace

void core::map_lines(const char* kind, const AlgorithmCall& call, const Destination& out) {
    const Lines& lines = call.totals->lines;
    const auto give_up = [&] {
        NeedsTotals need(*call.totals);
        need.device = out.device();
        return need;
    };
    FusedCall fused(kind, call, {.writes = Writes::in_step, .outputs = {&out}, .has_stages = true});
    const std::optional<Sharing> sharing = choose_sharing(lines, fused);
    if (!sharing) throw give_up();
    fused.rereads_elements();
    const bool has_whole_rows = lines.inner == 1 && sharing->lines_in_group() == 1 &&
                                lines.length % sharing->parts == 0 && call.size != lines.count();
    const LinesKernel kernel{.stages = fused.stages(),
                             .streams = fused.traced().read,
                             .sharing = *sharing,
                             .is_last_axis = lines.inner == 1,
                             .writes_each_line_once = call.size == lines.count(),
                             .is_in_place = fused.is_in_place(),
                             .writer = has_whole_rows ? fused.writer({.width = sharing->parts}) : fused.writer_of(out),
                             .length = as_index(lines.length),
                             .inner = as_index(lines.inner),
                             .line_count = as_index(lines.count())};
    try {
        fused.launch(divide_up(lines.count(), sharing->lines_in_group()), sharing->group_size, kernel);
    } catch (const ElementsHaveEffects&) {
        throw give_up();
    }
}

}  // namespace kiln::detail
