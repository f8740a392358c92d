// Reductions and scans along an axis. Each line is cut into chunks, and the chunks' totals are a shorter line.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/cores/stored_call.hpp"
#include "runtime/algorithm/group/team_scan.hpp"

namespace kiln::detail {
namespace {

/// The operator alone, for the steps on the chunks' totals.
class OnTotals final : public Accumulation {
public:
    explicit OnTotals(const Accumulation& whole)
        : Accumulation(whole.type, whole.is_marked_commutative), whole_(whole) {}

    Routine define_operator() const override { return whole_.define_operator(); }
    std::optional<Routine> define_initial() const override { return {}; }
    std::optional<Routine> define_conversion() const override { return {}; }

private:
    const Accumulation& whole_;
};

/// A team takes a chunk of a long contiguous line. Otherwise each lane takes a chunk of a line of its own.
struct Chunks {
    Chunks(const Lines& lines, const Layout& type, const Policy::Axis& policy) {
        constexpr std::size_t shortest_for_a_team = 64, for_a_lane = 32;
        by_teams = lines.inner == 1 && lines.length >= shortest_for_a_team;
        const std::size_t usual = std::max(std::bit_floor(policy.sizes.run_bytes / type.size), shortest_for_a_team);
        const bool is_few = lines.outer * divide_up(lines.length, usual) < policy.enough_teams;
        length = !by_teams ? for_a_lane : is_few ? std::min(usual, policy.short_chunk) : usual;
        in_line = std::max(divide_up(lines.length, length), std::size_t{1});
    }

    bool by_teams;
    std::size_t length, in_line;
};

struct AxisKernel {
    /// One chunk: `count` elements from `first` on. `number` counts all chunks, with a line's `inner` apart.
    struct Chunk {
        Index number, first, count;
        Value<bool> starts_line;
    };

    void operator()() const {
        const Team team(tiling);
        const Index number = by_teams ? team.global_id(group_id()) : global_id();
        if_(number < chunk_count, [&] {
            const Chunk chunk = find(number);
            if (by_teams) run_team(team, chunk);
            else run_lane(chunk);
        });
    }

    // Divisions are slow on a CPU's lanes, so those by 1 are left out.
    Chunk find(const Index& number) const {
        const Index across = is_last_axis ? number : number / inner;
        const Index outer = is_chunked ? across / chunks_in_line : across;
        const Index start = is_chunked ? (across - outer * chunks_in_line) * chunk_length : Index(0);
        Index first = outer * length + start;
        if (!is_last_axis) first = first * inner + (number - across * inner);
        return {number, is_last_axis ? first : compute<std::int64_t>(Op::likely_consecutive, {}, first),
                min(chunk_length, length - start), start == 0};
    }

    Total before(const Chunk& chunk) const {
        Total total = traced.initial();
        if (earlier_chunks) if_(!chunk.starts_line, [&] { total.append(earlier_chunks->load(chunk.number - inner)); });
        return total;
    }

    void run_team(const Team& team, const Chunk& chunk) const {
        const Index end = chunk.first + chunk.count;
        if (scan) {
            TeamScan(team, traced.op, *scan, writer).scan_run(traced.reader(), chunk.first, end, before(chunk));
            return;
        }
        Total total = traced.initial();
        total.append(team.fold(traced.reader(), traced.op, chunk.first, end));
        if_(team.lane == 0, [&] { writer.write(chunk.number, total.value); });
    }

    void run_lane(const Chunk& chunk) const {
        Total total = before(chunk);
        const auto take = [&](const Index& j, std::int64_t count) {
            std::vector<Index> places;
            places.reserve(static_cast<std::size_t>(count));
            for (std::int64_t k = 0; k < count; ++k) places.push_back(chunk.first + (j + k) * inner);
            const Items items = traced.reader()(places, 1);
            for (std::size_t k = 0; k < items.size(); ++k) {
                if (scan == ScanKind::exclusive) writer.write(places[k], total.value);
                total.append(items[k]);
                if (scan == ScanKind::inclusive) writer.write(places[k], total.value);
            }
        };
        // The loop's own bounds are the same in all lanes, which keeps their addresses consecutive.
        const std::int64_t batch = std::min(tiling.rows, 8U);
        for (const Index j : range(0, min(chunk_length, length), batch))
            if_(j + batch <= chunk.count, [&] { take(j, batch); }).else_([&] {
                for (const Index rest : range(j, j + batch)) if_(rest < chunk.count, [&] { take(rest, 1); });
            });
        if (!scan) writer.write(chunk.number, total.value);
    }

    const TracedCall& traced;
    Tiling tiling;
    std::optional<ScanKind> scan;
    bool by_teams, is_last_axis, is_chunked;
    Writer writer;
    /// For a scan: the total through each chunk.
    std::optional<Columns> earlier_chunks;
    Index length, inner, chunk_length, chunks_in_line, chunk_count;
};

void launch_chunks(const AlgorithmCall& call, const Accumulation& accumulation, const Lines& lines,
                   const Chunks& chunks, std::optional<ScanKind> scan, const Destination* earlier_chunks,
                   const Destination& out, bool is_read_again = false) {
    // A reduction's output has another size, so none of its elements is written in step.
    FusedCall fused(scan ? "scan along an axis" : "reduce along an axis", call,
                    {scan ? Writes::in_step_after_rereading : Writes::anywhere, {&out}, &accumulation});
    if (is_read_again) fused.rereads_elements();
    const Tiling tiling =
        fused.tiling_for(fused.policy().axis.sizes, {.run_alignment = chunks.by_teams ? lines.length : 1,
                                                     .writes_packs = scan.has_value(),
                                                     .meeting = chunks.by_teams ? Meeting::shuffles : Meeting::never});
    if (chunks.by_teams) fused.set_run_length(tiling, chunks.length, RunLength::grows_with_input);
    const std::size_t count = lines.outer * chunks.in_line * lines.inner;
    fused.launch(divide_up(count, chunks.by_teams ? tiling.teams() : tiling.group_size), tiling.group_size,
                 AxisKernel{.traced = fused.traced(),
                            .tiling = tiling,
                            .scan = scan,
                            .by_teams = chunks.by_teams,
                            .is_last_axis = lines.inner == 1,
                            .is_chunked = chunks.in_line > 1,
                            .writer = fused.writer_of(out),
                            .earlier_chunks = earlier_chunks != nullptr
                                                  ? std::optional(FusedCall::columns_of(*earlier_chunks))
                                                  : std::nullopt,
                            .length = as_index(lines.length),
                            .inner = as_index(lines.inner),
                            .chunk_length = as_index(chunks.length),
                            .chunks_in_line = as_index(chunks.in_line),
                            .chunk_count = as_index(count)});
}

}  // namespace

void core::along_lines(const AlgorithmCall& call, const Accumulation& accumulation, const Lines& lines,
                       std::optional<ScanKind> scan, const Destination& out) {
    const Chunks chunks(lines, call.type, policy_for(out.device()).axis);
    if (chunks.in_line == 1) {
        launch_chunks(call, accumulation, lines, chunks, scan, nullptr, out);
        return;
    }
    const Shape shorter{lines.outer, chunks.in_line, lines.inner};
    const Destination totals(allocate_scratch(out.device(), lines.outer * chunks.in_line * lines.inner, call.type.size),
                             call.type);
    const OnTotals on_totals(accumulation);
    const StoredCall call_on_totals(totals, call.signature, call.plan, call.where);
    if (!scan) {
        launch_chunks(call, on_totals, lines, chunks, {}, nullptr, totals);
        // As a call of its own, so that smaller groups for it do not repeat the expression's stores.
        run_axis_reduce(call_on_totals, accumulation, shorter, Axis{1}, out);
        return;
    }
    const auto without_stores = [&](const Cursor& cursor) { call.element(cursor.with(Cursor::Stores::skipped)); };
    launch_chunks({call.signature, call.size, call.type, without_stores, call.plan, call.where}, on_totals, lines,
                  chunks, {}, nullptr, totals, true);
    run_axis_scan(call_on_totals, on_totals, shorter, Axis{1}, ScanKind::inclusive, totals);
    launch_chunks(call, accumulation, lines, chunks, scan, &totals, out);
}

}  // namespace kiln::detail
