// Reductions along one axis and the expression around them, as one kernel. A line's parts go over it once for each
// pass, and hold its elements in registers meanwhile if those fit. Lines in chunks take a launch for each pass.
#include "jit/tree/formula.hpp"
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/line_sharing.hpp"
#include "runtime/array/line_totals.hpp"

#include <algorithm>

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
        LaunchParameter pass;
    };

    void operator()() const;

    const std::vector<Stage>& stages;
    const std::vector<LinePass>& passes;
    const std::vector<AnyPointer>& streams;
    Sharing sharing;
    bool is_first_axis, is_last_axis, writes_each_line_once, is_in_place;
    Writer writer;
    Index length, inner, line_count;
    std::optional<Chunks> chunks;
    std::optional<KeptTerms> kept;
};

class LinesKernel::Walk {
public:
    explicit Walk(const LinesKernel& kernel) : kernel_(kernel), sharing_(kernel.sharing), own_(find_own()) {
        if (kernel.kept)
            kept_.emplace(AnyPointer::shared(kernel.kept->room, *kernel.stages[kernel.kept->terms.stage].type));
    }

    void run() {
        const std::span all(kernel_.stages);
        std::vector<Pack> held;
        if (sharing_.holds)
            held = load_rows(0, sharing_.rows, kernel_.writes_each_line_once ? all.first(all.size() - 1) : all,
                             sharing_.parts > 1 ? sharing_.rows - 1 : sharing_.rows);
        for (const LinePass& pass : kernel_.passes) {
            const std::vector<Fold> folds = folds_of(pass);
            if (kernel_.chunks) {
                if_(kernel_.chunks->pass.value == passes_done_, [&] { total_chunk(folds, *kernel_.chunks); });
                for (const Fold& fold : folds) keep_total(fold.stage, total_of_chunks(fold, *kernel_.chunks));
            } else {
                const Items own = sharing_.holds ? fold_held(folds, held) : fold_in_steps(folds);
                for (std::size_t k = 0; k < folds.size(); ++k)
                    keep_total(folds[k].stage, combined_over_parts(finished(folds[k], own[k]), folds[k].stage.op,
                                                                   sharing_, sharing_.parts));
            }
            ++passes_done_;
        }
        if (sharing_.gathers_output) return write_through_shared_memory(all.back(), held);
        if (kernel_.is_in_place || kept_) barrier();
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

    struct Fold {
        const Stage& stage;
        const LinePass::Member& member;
        /// Of totals, or of a centred sum's summaries.
        Combiner op;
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
            chunks ? Index(select((chunks->pass.value & 1) != 0, group_count() - 1 - group_id(), group_id()))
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

    std::vector<Fold> folds_of(const LinePass& pass) const {
        std::vector<Fold> folds;
        for (const LinePass::Member& member : pass.members) {
            const Stage& stage = kernel_.stages[member.stage];
            folds.push_back({stage, member, member.centred ? member.centred->define_merge() : stage.op});
        }
        return folds;
    }

    void keep_total(const Stage& stage, AnyValue total) {
        if (stage.initial) total = stage.op(AnyValue::result_of(*stage.initial, {}, stage.op.type()), total);
        totals_.push_back(stage.conversion ? AnyValue::result_of(*stage.conversion, total.leaves(), *stage.total_type)
                                           : std::move(total));
    }

    /// The stages before it must have their totals.
    AnyValue finished(const Fold& fold, const AnyValue& carried) const {
        const std::optional<CentredSum>& centred = fold.member.centred;
        if (!centred) return carried;
        const auto unused = [&](std::size_t stream) { return AnyValue(kernel_.streams[stream].element_type()); };
        const auto arguments = with_inputs(fold.stage, std::vector<Operand>(Stage::index_and_place), unused);
        return centred->total_about(part_of(fold.stage, centred->centre_node, arguments), carried);
    }

    AnyValue place_of(const Fold& fold, const Chunks& chunks, const Index& piece) const {
        return chunks.totals[fold.member.stage][piece * kernel_.line_count + own_.line];
    }

    /// A pass's own launch ends here.
    void total_chunk(std::span<const Fold> folds, const Chunks& chunks) const {
        const Items own = fold_in_steps(folds);
        for (std::size_t k = 0; k < folds.size(); ++k) {
            const AnyValue total = combined_over_parts(own[k], folds[k].op, sharing_, sharing_.parts);
            if_(own_.is_live & (own_.part == 0), [&] { place_of(folds[k], chunks, own_.piece) = total; });
        }
        return_();
    }

    AnyValue total_of_chunks(const Fold& fold, const Chunks& chunks) const {
        const std::int64_t readers = sharing_.readers;
        const Index first = own_.part & (readers - 1);
        const Combiner& op = fold.stage.op;
        AnyValue total = finished(fold, place_of(fold, chunks, first));
        for (const Index piece : range(first + readers, chunks.count * std::int64_t{sharing_.phases}, readers))
            total = op(total, finished(fold, place_of(fold, chunks, piece)));
        return combined_over_parts(total, op, sharing_, sharing_.readers);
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

    /// A total that is not known yet is zero.
    std::vector<Operand> with_inputs(const Stage& stage, std::vector<Operand> arguments,
                                     FunctionRef<AnyValue(std::size_t)> element_of_stream) const {
        const auto total = [&](std::size_t k) {
            return k < totals_.size() ? totals_[k] : AnyValue(*kernel_.stages[k].total_type);
        };
        for (const auto& [source, number] : stage.inputs)
            std::ranges::copy((source == Stage::Source::total ? total(number) : element_of_stream(number)).leaves(),
                              std::back_inserter(arguments));
        return arguments;
    }

    /// Without a node, its result.
    static AnyValue part_of(const Stage& stage, std::optional<NodeId> node, std::span<const Operand> arguments) {
        if (!node) return AnyValue::result_of(stage.element, arguments, *stage.type);
        return {*stage.type, {Formula(stage.element).compute(*node, arguments)}};
    }

    /// `kept` is the term's place.
    AnyValue with_kept_terms(const Stage& stage, std::span<const Operand> arguments, const RepeatedTerms& terms,
                             AnyValue kept) const {
        if (&stage == &kernel_.stages.back()) {
            const Formula formula(stage.element);
            return {*stage.type,
                    {formula.compute(formula.result(), arguments,
                                     std::array{Formula::Known{terms.node, kept.leaves().front()}})}};
        }
        AnyValue term = part_of(stage, {}, arguments);
        if (&stage == &kernel_.stages[terms.stage]) kept = term;
        return term;
    }

    Items items_of(const Stage& stage, std::span<const Pack> packs, std::optional<NodeId> node = {}) const {
        Items items;
        for (const Pack& pack : packs) {
            // These stay in the cache, so they are not held.
            std::vector<Items> for_all_lines(kernel_.streams.size());
            for (const auto& [source, number] : stage.inputs)
                if (source == Stage::Source::for_all_lines)
                    for_all_lines[number] = kernel_.streams[number].load_pack(pack.along, sharing_.pack);
            for (std::int64_t k = 0; k < sharing_.pack; ++k) {
                const auto element = [&](std::size_t stream) {
                    const Items& common = for_all_lines[stream];
                    return (common.empty() ? pack.elements[stream] : common)[static_cast<std::size_t>(k)];
                };
                const std::vector place{Access::operand(pack.index + k), Access::operand(own_.outer),
                                        Access::operand(pack.along + k), Access::operand(own_.across)};
                const std::vector<Operand> arguments = with_inputs(stage, place, element);
                items.push_back(kept_ && kernel_.kept
                                    ? with_kept_terms(stage, arguments, kernel_.kept->terms, (*kept_)[pack.along + k])
                                    : part_of(stage, node, arguments));
            }
        }
        return items;
    }

    AnyValue total_of(const Fold& fold, std::span<const Pack> packs) const {
        const std::optional<CentredSum>& centred = fold.member.centred;
        return centred ? centred->summary_of(items_of(fold.stage, packs, centred->value_node))
                       : combine_all(items_of(fold.stage, packs), fold.op);
    }

    // It has no branch round a functor, so that the compiler can share what two stages both compute.
    Items fold_held(std::span<const Fold> folds, std::span<const Pack> held) const {
        Items totals;
        for (const Fold& fold : folds) {
            const AnyValue last = total_of(fold, held.last(1));
            AnyValue& total =
                totals.emplace_back(held.size() == 1 ? last : total_of(fold, held.first(held.size() - 1)));
            if (held.size() > 1) if_(has_last_row(), [&] { total = fold.op(total, last); });
        }
        return totals;
    }

    Items fold_in_steps(std::span<const Fold> folds) const {
        std::vector<LongTotal> all;
        all.reserve(folds.size());
        for (const Fold& fold : folds) {
            Combiner op = fold.op;
            if (fold.stage.operator_rounds) op.summation = Summation::in_nested_blocks;
            all.emplace_back(op);
        }
        in_steps({&folds.front().stage, folds.size()}, own_.begin, [&](std::span<const Pack> packs) {
            for (std::size_t k = 0; k < folds.size(); ++k) all[k].append(total_of(folds[k], packs));
        });
        Items totals;
        for (LongTotal& each : all) totals.push_back(std::move(each).total().value);
        return totals;
    }

    void in_steps(std::span<const Stage> stages, const Index& begin,
                  FunctionRef<void(std::span<const Pack>)> take) const {
        const std::int64_t step = sharing_.step();
        const Index whole = begin + (own_.end - begin) / step * step;
        for (const Index forwards : range(begin, whole, step)) {
            const Index first =
                sharing_.turns_round && passes_done_ % 2 == 1 ? Index(begin + whole - step - forwards) : forwards;
            const std::vector<Pack> packs = load_rows(first, sharing_.rows, stages, sharing_.rows);
            if (sharing_.prefetches != Sharing::Prefetches::no) prefetch_next_line(packs, first);
            take(packs);
        }
        for (const Index first : range(whole, own_.end, sharing_.row() * sharing_.short_rows))
            if_(has_row(first, 0), [&] {
                const std::vector<Pack> packs = load_rows(first, sharing_.short_rows, stages, 1);
                take({&packs.front(), 1});
                for (unsigned row = 1; row < sharing_.short_rows; ++row)
                    if_(has_row(first, row), [&] { take({&packs[row], 1}); });
            });
    }

    // The memory would else be idle while the stages read their line from the cache.
    void prefetch_next_line(std::span<const Pack> packs, const Index& first) const {
        const auto last = static_cast<std::int64_t>(kernel_.passes.size());
        const bool is_spread = sharing_.prefetches == Sharing::Prefetches::in_all_passes;
        if (is_spread ? passes_done_ > 1 && passes_done_ < last : passes_done_ != 1) return;
        Index distance = select(own_.line + 1 < kernel_.line_count, kernel_.length, 0);
        if (is_spread) {
            // The last pass takes the second half, and the first two a quarter each.
            const int halvings = passes_done_ == last || last == 1 ? 1 : 2;
            distance +=
                (first >> halvings) - first + (passes_done_ == 0 ? Index(0) : Index(kernel_.length >> halvings));
            packs = packs.first(divide_up(packs.size(), std::size_t{1} << halvings));
        }
        for (const auto& [source, number] : kernel_.stages.front().inputs)
            if (source == Stage::Source::own_element)
                for (const Pack& pack : packs) kernel_.streams[number].prefetch(pack.index + distance);
    }

    // A streaming store needs an aligned row, so a short one comes first.
    void write_in_steps(const Stage& stage) const {
        const bool is_streaming = kernel_.writer.is_streaming;
        const Index begin = is_streaming ? Index(-own_.first & (sharing_.row() - 1)) : own_.begin;
        if (is_streaming) if_(own_.start < begin, [&] { write(stage, load_rows(0, 1, {&stage, 1}, 1), false); });
        in_steps({&stage, 1}, begin,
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
        kernel_.writer.write(own_.line, part_of(stage, {}, with_inputs(stage, {Access::operand(own_.line)}, load)));
    }

    const LinesKernel& kernel_;
    const Sharing& sharing_;
    Own own_;
    std::optional<AnyPointer> kept_;
    Items totals_;
    std::int64_t passes_done_ = 0;
};

void LinesKernel::operator()() const { Walk(*this).run(); }

std::optional<LinesKernel::Chunks> make_chunks(const SharedLines& shared, std::size_t line_count, FusedCall& fused) {
    if (shared.groups_for_a_line() == 1) return {};
    std::vector<AnyPointer> totals;
    for (const LinePass& pass : shared.passes)
        for (const LinePass::Member& member : pass.members) {
            const Layout& type = member.carried_type(fused.stages());
            totals.push_back(FusedCall::pointer_to(
                allocate_scratch(fused.device(), shared.groups_for_a_line() * line_count, type.size), type));
        }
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
    const auto& [sharing, blocks, chunks, passes, kept] = *shared;
    fused.rereads_elements();
    if (sharing.resident_groups != 0) record::ask_for_resident_groups(sharing.resident_groups);
    const bool may_stream =
        lines.inner == 1 && sharing.lines_in_group() == 1 && chunks == 1 && call.size != lines.count();
    const LinesKernel kernel{.stages = fused.stages(),
                             .passes = passes,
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
                             .chunks = make_chunks(*shared, lines.count(), fused),
                             .kept = kept};
    try {
        for (std::size_t pass = 0; kernel.chunks && pass < passes.size();) {
            fused.launch(blocks * chunks, sharing.group_size, kernel);
            fused.set(kernel.chunks->pass, ++pass);
        }
        fused.launch(kernel.writes_each_line_once ? blocks : blocks * chunks, sharing.group_size, kernel);
    } catch (const ElementsHaveEffects&) {
        throw give_up();
    }
}

}  // namespace kiln::detail
