// A reduction as part of an expression.
#pragma once

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

void run_line_totals(const LineTotals& totals, const Destination& out, const Plan& plan);

template <StorableType Result, ArrayExpression Source, class Init, class Op>
class LineTotalsOf final : public LineTotals {
public:
    LineTotalsOf(Source source, Axis along, Init init, Op op, Location line)
        : LineTotals(source.shape(), along, layout_of<Result>, source.home(), type_signature<LineTotalsOf>(), line),
          source_(std::move(source)), init_(std::move(init)), op_(std::move(op)) {}

    void with_call(const Plan& plan, FunctionRef<void(const AlgorithmCall&, const Accumulation&)> use) const override {
        const auto how = accumulation<Working<Result>, Result>(init_, op_);
        use(how.call(source_, plan, where), how);
    }

private:
    bool has_operands_of(const LineTotals& other) const override {
        const auto& twin = static_cast<const LineTotalsOf&>(other);
        bool has_same_start = std::same_as<Init, NoInitial>;
        if constexpr (ScalarType<Init>) has_same_start = to_bits(init_) == to_bits(twin.init_);
        return is_built_in<Op> && has_same_start && source_.repeats(twin.source_);
    }

    Source source_;
    Init init_;
    Op op_;
};

/// `Totals` is part of the type that a kernel is cached and checked by.
template <StorableType T, class Totals>
class Reduced : public ExpressionBase<Reduced<T, Totals>, T> {
public:
    static constexpr bool is_shaped = true;

    explicit Reduced(std::shared_ptr<const LineTotals> totals) : totals_(std::move(totals)) {}

    const LineTotals* own_totals() const { return totals_.get(); }
    bool repeats(const Reduced& other) const { return totals_->repeats(*other.totals_); }
    Extent extent() const { return totals_->lines.count(); }
    Shape own_shape() const { return with_axis_replaced(totals_->shape, totals_->axis, 1); }
    std::optional<Device> home() const { return totals_->home; }
    Value<T> at(const Cursor& cursor) const {
        return build<Value<T>>([&](std::span<Operand> out) { cursor.read(*totals_, out); });
    }

private:
    std::shared_ptr<const LineTotals> totals_;
};

template <StorableType Result, ArrayLike X, class Init, class Op>
auto reduced(const X& x, KeepAxis kept, Init init, Op op, Location where) {
    using Totals = LineTotalsOf<Result, AsExpression<X>, Init, Op>;
    return at_line(where, [&] {
        return Reduced<Result, Totals>(
            std::make_shared<Totals>(detail::as_expression(x), kept.axis, std::move(init), std::move(op), where));
    });
}

}  // namespace kiln::detail
