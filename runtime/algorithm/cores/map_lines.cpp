// Reductions along one axis and the expression around them, as one kernel. A line's parts go over it once for each
// stage, and hold its elements in registers meanwhile if those fit. Lines in chunks take a launch for each stage.
#include "jit/tree/builder.hpp"
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/line_sharing.hpp"
#include "runtime/array/line_totals.hpp"

namespace kiln::detail {
namespace {

AnyValue combined_over_lanes(AnyValue value, const Combiner& op, unsigned count) {
    for (int distance = 1; distance < static_cast<int>(count); distance *= 2)
        value = op(value, value.shuffled_from(lane_id() ^ distance));
    return value;
}

/// Over each run of so many parts, and in each of them.
AnyValue combined_over_parts(AnyValue value, const Combiner& op, const Sharing& sharing, unsigned parts) {
    const unsigned lanes = sharing.parts_are_neighbours ? std::min(parts, sharing.subgroup_size) : 1;
    value = combined_over_lanes(value, op, lanes);
    const Value<int> own = cast<int>(local_id());
    for (unsigned done = lanes; done < parts;) {
        constexpr unsigned most_loads = 16;
        const unsigned count = std::min(parts / done, lanes > 1 ? lanes : most_loads);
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

    struct Chunks {
        Index count, blocks;
        /// For each stage, a row of all lines' totals for each chunk and phase.
        std::vector<AnyPointer> totals;
        LaunchParameter stage;
    };

    void operator()() const;

    const std::vector<Stage>& stages;
    const std::vector<AnyPointer>& streams;
    Sharing sharing;
    bool is_first_axis, is_last_axis, writes_each_line_once, is_in_place;
    Writer writer;
    Index length, inner, line_count;
    std::optional<Chunks> chunks;
};

class LinesKernel::Walk {
public:
    explicit Walk(const LinesKernel& kernel) : kernel_(kernel), sharing_(kernel.sharing), own_(find_own()) {}

    void run() {
        const std::span all(kernel_.stages);
        std::vector<Pack> held;
        if (sharing_.holds)
            held = load_rows(0, sharing_.rows, kernel_.writes_each_line_once ? all.first(all.size() - 1) : all,
                             sharing_.parts > 1 ? sharing_.rows - 1 : sharing_.rows);
        for (const Stage& stage : all.first(all.size() - 1)) {
            AnyValue total = kernel_.chunks ? total_of_chunks(stage, *kernel_.chunks) : total_of_group(stage, held);
            if (stage.initial) total = stage.op(AnyValue::result_of(*stage.initial, {}, stage.op.type()), total);
            totals_.push_back(stage.conversion
                                  ? AnyValue::result_of(*stage.conversion, total.leaves(), *stage.total_type)
                                  : std::move(total));
        }
        if (sharing_.gathers_output) return write_through_shared_memory(all.back(), held);
        if (kernel_.is_in_place) barrier();
        if_(own_.is_live, [&] {
            if (kernel_.writes_each_line_once) if_(own_.start == 0, [&] { write_for_line(all.back()); });
            else if (sharing_.holds) write_held(all.back(), held);
            else write_in_steps(all.back());
        });
    }

private:
    struct Own {
        Index line, outer, across, first, part;
        /// Of its pack in a row.
        Index start;
        Value<bool> is_live;
        /// Which of its line's groups it is in, and that one's chunk.
        Index piece, begin, end;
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
        const std::optional<Chunks>& chunks = kernel_.chunks;
        const Index group =
            chunks && sharing_.turns_round
                ? Index(select((chunks->stage.value & 1) != 0, group_count() - 1 - group_id(), group_id()))
                : group_id();
        const Index chunk = chunks ? Index(group / chunks->blocks) : Index(0),
                    block = chunks ? Index(group - chunk * chunks->blocks) : group;
        // Those beyond the last line read that one too, since all must reach the shuffles and barriers.
        const std::int64_t phases = sharing_.phases;
        const Index number = block * lines + slot, count = kernel_.line_count * phases, place = min(number, count - 1);
        const Index width = kernel_.inner * phases;
        const Index outer = kernel_.is_last_axis ? place : kernel_.is_first_axis ? Index(0) : Index(place / width);
        const Index in_width = kernel_.is_last_axis ? Index(0) : Index(place - outer * width);
        const Index phase = phases == 1 ? Index(0) : Index(in_width / kernel_.inner),
                    across = in_width - phase * kernel_.inner;
        Own own_place{.line = phases == 1 ? place : Index(outer * kernel_.inner + across),
                      .outer = outer,
                      .across = across,
                      .first = kernel_.is_last_axis ? Index(outer * kernel_.length)
                                                    : Index(outer * kernel_.length * kernel_.inner + across),
                      .part = part,
                      .start = part * std::int64_t{sharing_.pack} * phases + phase,
                      .is_live = number < count,
                      .piece = chunk * phases + phase,
                      .begin = 0,
                      .end = kernel_.length};
        if (chunks) {
            const Index steps = kernel_.length / sharing_.step(), next = chunk + 1;
            own_place.begin = chunk * steps / chunks->count * sharing_.step();
            if_(next < chunks->count, [&] { own_place.end = next * steps / chunks->count * sharing_.step(); });
        }
        return own_place;
    }

    AnyValue total_of_group(const Stage& stage, std::span<const Pack> held) const {
        return combined_over_parts(sharing_.holds ? fold_held(stage, held) : fold_in_steps(stage), stage.op, sharing_,
                                   sharing_.parts);
    }

    /// A stage's own launch ends here.
    AnyValue total_of_chunks(const Stage& stage, const Chunks& chunks) const {
        const auto place_of = [&, &all = chunks.totals[totals_.size()]](const Index& piece) {
            return all[piece * kernel_.line_count + own_.line];
        };
        if_(chunks.stage.value == static_cast<std::int64_t>(totals_.size()), [&] {
            const AnyValue of_chunk = total_of_group(stage, {});
            if_(own_.is_live & (own_.part == 0), [&] { place_of(own_.piece) = of_chunk; });
            return_();
        });
        const std::int64_t readers = sharing_.readers;
        const Index first = own_.part & (readers - 1);
        AnyValue total(stage.op.type());
        total = place_of(first);
        for (const Index piece : range(first + readers, chunks.count * std::int64_t{sharing_.phases}, readers))
            total = stage.op(total, place_of(piece));
        return combined_over_parts(total, stage.op, sharing_, sharing_.readers);
    }

    Index place_in_row(const Index& first, std::int64_t row) const { return first + own_.start + row * sharing_.row(); }
    Value<bool> has_row(const Index& first, std::int64_t row) const { return place_in_row(first, row) < own_.end; }
    Value<bool> has_last_row() const { return has_row(0, sharing_.rows - 1); }

    /// Where a row after the sure ones has no pack for this part, it takes its first again.
    std::vector<Pack> load_rows(const Index& first, unsigned rows, std::span<const Stage> readers,
                                unsigned sure_rows) const {
        std::vector<Pack> packs;
        packs.reserve(rows);
        for (unsigned row = 0; row < rows; ++row) {
            const Index place = place_in_row(first, row);
            const Index along = row < sure_rows
                                    ? place
                                    : likely_consecutive(select(has_row(first, row), place, place_in_row(first, 0)));
            Pack pack{along,
                      kernel_.is_last_axis ? Index(own_.first + along)
                                           : likely_consecutive(own_.first + along * kernel_.inner),
                      std::vector<Items>(kernel_.streams.size())};
            for (const Stage& stage : readers)
                for (const auto& [source, number] : stage.inputs)
                    if (source == Stage::Source::own_element && pack.elements[number].empty())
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
        for (const auto& [source, number] : stage.inputs)
            std::ranges::copy((source == Stage::Source::total ? totals_[number] : element_of_stream(number)).leaves(),
                              std::back_inserter(arguments));
        return AnyValue::result_of(stage.element, arguments, *stage.type);
    }

    Items items_of(const Stage& stage, std::span<const Pack> packs) const {
        Items items;
        for (const Pack& pack : packs) {
            // These stay in the cache, so they are not held.
            std::vector<Items> for_all_lines(kernel_.streams.size());
            for (const auto& [source, number] : stage.inputs)
                if (source == Stage::Source::for_all_lines)
                    for_all_lines[number] = kernel_.streams[number].load_pack(pack.along, sharing_.pack);
            for (std::int64_t k = 0; k < sharing_.pack; ++k)
                items.push_back(call(stage,
                                     {Access::operand(pack.index + k), Access::operand(own_.outer),
                                      Access::operand(pack.along + k), Access::operand(own_.across)},
                                     [&](std::size_t stream) {
                                         const Items& common = for_all_lines[stream];
                                         return (common.empty() ? pack.elements[stream]
                                                                : common)[static_cast<std::size_t>(k)];
                                     }));
        }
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
        in_steps(stage, own_.begin,
                 [&](std::span<const Pack> packs) { all.append(combine_all(items_of(stage, packs), op)); });
        return std::move(all).total().value;
    }

    void in_steps(const Stage& stage, const Index& begin, FunctionRef<void(std::span<const Pack>)> take) const {
        const std::int64_t step = sharing_.step();
        const Index whole = begin + (own_.end - begin) / step * step;
        for (const Index forwards : range(begin, whole, step)) {
            const Index first =
                sharing_.turns_round && totals_.size() % 2 == 1 ? Index(begin + whole - step - forwards) : forwards;
            const std::vector<Pack> packs = load_rows(first, sharing_.rows, {&stage, 1}, sharing_.rows);
            if (sharing_.prefetches && totals_.size() == 1) prefetch_next_line(packs);
            take(packs);
        }
        for (const Index first : range(whole, own_.end, sharing_.row() * sharing_.short_rows))
            if_(has_row(first, 0), [&] {
                const std::vector<Pack> packs = load_rows(first, sharing_.short_rows, {&stage, 1}, 1);
                take({&packs.front(), 1});
                for (unsigned row = 1; row < sharing_.short_rows; ++row)
                    if_(has_row(first, row), [&] { take({&packs[row], 1}); });
            });
    }

    // The memory would else be idle while the later stages read their line from the cache.
    void prefetch_next_line(std::span<const Pack> packs) const {
        const Index distance = select(own_.line + 1 < kernel_.line_count, kernel_.length, 0);
        for (const auto& [source, number] : kernel_.stages.front().inputs)
            if (source == Stage::Source::own_element)
                for (const Pack& pack : packs) kernel_.streams[number].prefetch(pack.index + distance);
    }

    // A streaming store needs an aligned row, so a short one comes first.
    void write_in_steps(const Stage& stage) const {
        const bool is_streaming = kernel_.writer.is_streaming;
        const Index begin = is_streaming ? Index(-own_.first & (sharing_.row() - 1)) : own_.begin;
        if (is_streaming) if_(own_.start < begin, [&] { write(stage, load_rows(0, 1, {&stage, 1}, 1), false); });
        in_steps(stage, begin,
                 [&](std::span<const Pack> packs) { write(stage, packs, is_streaming && packs.size() > 1); });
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

    // A group's lines follow each other, so it can write them as one long line.
    void write_through_shared_memory(const Stage& stage, std::span<const Pack> held) const {
        const std::int64_t pack = sharing_.pack, lines = sharing_.lines_in_group(), row = sharing_.group_size * pack;
        const Columns staged =
            Columns::shared(static_cast<std::size_t>(row) * sharing_.rows, kernel_.writer.array.type());
        const Index first = group_id() * lines * kernel_.length,
                    count = min(kernel_.line_count - group_id() * lines, lines) * kernel_.length;
        const Items items = items_of(stage, held);
        for (std::size_t k = 0; k < held.size(); ++k)
            if_(k + 1 < held.size() ? own_.is_live : Value<bool>(own_.is_live & has_last_row()), [&] {
                for (unsigned j = 0; j < sharing_.pack; ++j)
                    staged.store(held[k].index - first + j, items[k * sharing_.pack + j]);
            });
        barrier();
        for (std::int64_t k = 0; k < sharing_.rows; ++k) {
            const Index place = local_id() * pack + k * row;
            if_(place < count, [&] {
                Items together;
                for (std::int64_t j = 0; j < pack; ++j) together.push_back(staged.load(place + j));
                kernel_.writer.array.store_pack(first + place, together, false);
            });
        }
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

std::optional<LinesKernel::Chunks> make_chunks(const SharedLines& shared, std::size_t line_count, FusedCall& fused) {
    if (shared.groups_for_a_line() == 1) return {};
    std::vector<AnyPointer> totals;
    for (const Stage& stage : fused.stages())
        if (const Layout* type = stage.op.layout)
            totals.push_back(FusedCall::pointer_to(
                allocate_scratch(fused.device(), shared.groups_for_a_line() * line_count, type->size), *type));
    return LinesKernel::Chunks{as_index(shared.chunks), as_index(shared.blocks), std::move(totals), fused.parameter(0)};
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
    const std::optional<SharedLines> shared = share_lines(lines, out, fused);
    if (!shared) throw give_up();
    const auto& [sharing, blocks, chunks] = *shared;
    fused.rereads_elements();
    if (sharing.resident_groups != 0) record::ask_for_resident_groups(sharing.resident_groups);
    const bool may_stream =
        lines.inner == 1 && sharing.lines_in_group() == 1 && chunks == 1 && call.size != lines.count();
    const LinesKernel kernel{.stages = fused.stages(),
                             .streams = fused.traced().read,
                             .sharing = sharing,
                             .is_first_axis = lines.outer == 1 && lines.inner != 1,
                             .is_last_axis = lines.inner == 1,
                             .writes_each_line_once = call.size == lines.count(),
                             .is_in_place = fused.is_in_place(),
                             .writer = may_stream ? fused.writer({.width = sharing.parts * sharing.pack})
                                                  : fused.writer_of(out),
                             .length = as_index(lines.length),
                             .inner = as_index(lines.inner),
                             .line_count = as_index(lines.count()),
                             .chunks = make_chunks(*shared, lines.count(), fused)};
    try {
        for (std::size_t stage = 0; kernel.chunks && stage < kernel.chunks->totals.size();) {
            fused.launch(blocks * chunks, sharing.group_size, kernel);
            fused.set(kernel.chunks->stage, ++stage);
        }
        fused.launch(kernel.writes_each_line_once ? blocks : blocks * chunks, sharing.group_size, kernel);
    } catch (const ElementsHaveEffects&) {
        throw give_up();
    }
}

}  // namespace kiln::detail
