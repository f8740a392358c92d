#pragma once

#include <kiln/array/expression.hpp>
#include <kiln/lang/functor.hpp>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>

namespace kiln {
namespace detail {

inline void merge_extent(Extent& common, Extent next) {
    if (common && next && *common != *next) throw_size_mismatch("array expression", *common, *next);
    if (next) common = next;
}

/// The element of `x` that meets the cursor's when `x` is broadcast to `shape`.
template <ArrayExpression X>
auto broadcast_at(const X& x, const Shape& shape, const Cursor& cursor) {
    const Extent extent = x.extent();
    if (!extent || *extent == shape.size()) return x.at(cursor);
    const Strides strides = Strides::contiguous(x.shape(), *extent).broadcast_to(shape);
    return x.at(cursor.broadcast(source_index(strides, cursor), strides));
}

template <class F, ArrayExpression... Operands>
class Mapped : public ExpressionBase<Mapped<F, Operands...>, ResultOf<F, ElementOf<Operands>...>> {
public:
    static constexpr bool is_shaped = (Operands::is_shaped || ...);
    static constexpr std::size_t built_in_operands =
        is_built_in<F> && ((Operands::built_in_operands != 0) && ...) ? (Operands::built_in_operands + ...) : 0;

    template <class... Sources>
        requires(sizeof...(Sources) == sizeof...(Operands))
    Mapped(F f, Sources&&... operands) : f_(std::move(f)), operands_(std::forward<Sources>(operands)...) {}

    Argument* list_operands(Argument* next, ViewNumbers& numbers) const {
        boost::hana::unpack(operands_,
                            [&](const Operands&... each) { ((next = each.list_operands(next, numbers)), ...); });
        return next;
    }

    const LineTotals* own_totals() const {
        const LineTotals* first = nullptr;
        if constexpr (is_shaped)
            boost::hana::unpack(operands_,
                                [&](const Operands&... each) { ((first = first ? first : each.own_totals()), ...); });
        return first;
    }

    bool repeats(const Mapped& other) const {
        const auto repeats_each = [&](const Operands&... own) {
            return boost::hana::unpack(other.operands_,
                                       [&](const Operands&... theirs) { return (own.repeats(theirs) && ...); });
        };
        return is_built_in<F> && boost::hana::unpack(operands_, repeats_each);
    }

    Extent extent() const {
        if constexpr (is_shaped) return own_shape().size();
        Extent common;
        boost::hana::unpack(operands_, [&](const Operands&... each) { (merge_extent(common, each.extent()), ...); });
        return common;
    }

    Shape own_shape() const {
        Shape common;
        const auto include = [&](const Shape& shape) {
            if (common.rank() == 0) common = shape;
            else if (shape != common) common = broadcast(common, shape);
        };
        boost::hana::unpack(operands_, [&](const Operands&... each) { (include(each.shape()), ...); });
        return common;
    }

    std::optional<Device> home() const {
        std::optional<Device> first;
        boost::hana::unpack(operands_, [&](const Operands&... each) { ((first = first ? first : each.home()), ...); });
        return first;
    }

    auto at(const Cursor& cursor) const {
        return boost::hana::unpack(operands_, [&](const Operands&... each) {
            if constexpr (is_shaped) {
                const Shape common = own_shape();
                return detail::call(f_, detail::broadcast_at(each, common, cursor)...);
            } else {
                return detail::call(f_, each.at(cursor)...);
            }
        });
    }

private:
    F f_;
    boost::hana::basic_tuple<Operands...> operands_;
};

}  // namespace detail

/// Operands of which at least one is an array.
template <class... Operands>
concept ElementwiseOperands = (ArrayOperand<Operands> && ...) && (ArrayLike<Operands> || ...);

/// The array of `f(a[i], b[i], ...)`.
template <KernelFunctor F, class... Operands>
    requires ElementwiseOperands<Operands...>
auto map(F f, const Operands&... operands) {
    return detail::Mapped<F, detail::AsExpression<Operands>...>(std::move(f), detail::seen_as_expression(operands)...);
}

}  // namespace kiln
