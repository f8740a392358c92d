// A reduction along an axis, as an expression that has nothing else in it.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/policy/policy.hpp"
#include "runtime/array/line_totals.hpp"

namespace kiln::detail {
namespace {

/// It borrows the call and the accumulation.
class TotalsOfCall final : public LineTotals {
public:
    TotalsOfCall(const AlgorithmCall& call, const Accumulation& accumulation, const Shape& whole, Axis along,
                 const Destination& out)
        : LineTotals(whole, along, *out.type, out.device(), call.signature, call.where), call_(call),
          accumulation_(accumulation) {}

    void with_call(const Plan& /*plan*/,
                   FunctionRef<void(const AlgorithmCall&, const Accumulation&)> use) const override {
        use(call_, accumulation_);
    }

private:
    bool has_operands_of(const LineTotals& /*other*/) const override { return false; }

    const AlgorithmCall& call_;
    const Accumulation& accumulation_;
};

}  // namespace

bool core::reduce_lines(const AlgorithmCall& call, const Accumulation& accumulation, const Shape& shape, Axis axis,
                        const Destination& out) {
    const Lines lines = Lines::of(shape, axis.in(shape));
    if (!policy_for(out.device()).map_lines.is_for_gpu || lines.length < 2 || call.plan.group_size != 0 ||
        call.plan.items_per_work_item != 0)
        return false;
    const auto totals = std::make_shared<TotalsOfCall>(call, accumulation, shape, axis, out);
    const auto element = [&](const Cursor& cursor) {
        std::vector<Operand> leaves(out.type->leaves.size());
        cursor.read(*totals, leaves);
        cursor.yield(leaves);
    };
    try {
        map_lines("reduce along an axis",
                  {call.signature, out.size(), *out.type, element, call.plan, call.where, {}, {}, totals.get()}, out);
    } catch (const NeedsTotals& need) {
        if (need.totals != totals) throw;
        return false;
    }
    return true;
}

}  // namespace kiln::detail
