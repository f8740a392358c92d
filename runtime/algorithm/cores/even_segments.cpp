// Sums of segments of which none is long: a few neighbouring lanes share each, in one launch.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"

#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

struct EvenSegmentsKernel {
    void operator()() const {
        constexpr std::int64_t loads = 4;
        const Index segment = global_id() >> std::countr_zero(lanes), lane = global_id() & (lanes - 1);
        const AnyValue bounds = AnyValue::result_of(traced.helper, operands_of(Index(min(segment, segments - 1))),
                                                    layout_of<std::array<std::int64_t, 2>>);
        const Index end = bounds.as<std::int64_t>(1);
        AnyValue total = traced.initial().value;
        for (const Index first : range(bounds.as<std::int64_t>(0) + lane, end, loads * lanes)) {
            std::array<Index, loads> places;
            for (std::int64_t k = 0; k < loads; ++k) places.begin()[k] = min(first + k * lanes, end - 1);
            const Items terms = traced.reader()(places, 1);
            for (std::int64_t k = 0; k < loads; ++k)
                if_(first + k * lanes < end, [&] { total = traced.op(total, terms.begin()[k]); });
        }
        for (unsigned distance = 1; distance < lanes; distance *= 2)
            total = traced.op(total, total.shuffled_from(lane_id() ^ static_cast<int>(distance)));
        if_((lane == 0) & (segment < segments), [&] { out.write(segment, total); });
    }

    const TracedCall& traced;
    unsigned lanes;
    Writer out;
    Index segments;
};

}  // namespace

bool core::sum_even_segments(const AlgorithmCall& call, const Accumulation& accumulation,
                             FunctionRef<Routine()> define_bounds, std::size_t longest, const Destination& out) {
    const Capabilities& device = backend_of(out.device()).capabilities_for_algorithms();
    const std::size_t share = policy_for(out.device()).segments.even_share;
    if (share == 0 || call.size == 0) return false;
    const auto lanes = static_cast<unsigned>(
        std::min<std::size_t>(std::bit_ceil(divide_up(call.size / out.size(), share)), device.subgroup_size));
    if (longest > std::size_t{lanes} * longest_chain) return false;
    FusedCall fused("matmul", call, {Writes::anywhere, {&out}, &accumulation, define_bounds});
    fused.rereads_elements();
    const auto group = static_cast<unsigned>(std::min<std::size_t>(256, device.max_group_size));
    fused.launch(divide_up(out.size() * lanes, group), group,
                 EvenSegmentsKernel{fused.traced(), lanes, fused.writer_of(out), as_index(out.size())});
    return true;
}

}  // namespace kiln::detail
