// Several arrays read or written in one pass.
#pragma once

#include <kiln/array/map.hpp>

namespace kiln {
namespace detail {

struct MakeTuple {
    template <KernelData... Ts>
    auto operator()(const Ts&... items) const {
        return detail::tuple_of(items...);
    }
};

template <>
inline constexpr bool is_built_in<MakeTuple> = true;

template <ArrayExpression... Arrays>
class Tied : public Mapped<MakeTuple, Arrays...> {
    using Element = Tuple<ElementOf<Arrays>...>;

public:
    static constexpr bool is_writable = true;

    template <ArrayLike... Outs>
    explicit Tied(PartsOnly, const Outs&... outs)
        : Mapped<MakeTuple, Arrays...>({}, as_expression(outs)...),
          destination_(layout_of<Element>, {detail::destination(outs)...}) {}
    Tied(const Tied&) = default;
    ~Tied() = default;

    // NOLINTBEGIN(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment): these copy elements
    const Tied& operator=(const Tied& source) const { return operator= <Tied>(source); }

    template <ArrayOperand Source>
    const Tied& operator=(const Source& source) const {
        kiln::assign(*this, source, {}, {});
        return *this;
    }

    template <ArrayOperand... Sources>
    const Tied& operator=(const std::tuple<Sources...>& sources) const {
        return *this = std::apply([](const auto&... each) { return kiln::map(MakeTuple{}, each...); }, sources);
    }
    // NOLINTEND(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment)

    const Destination& destination() const { return destination_; }

    template <ArrayExpression Source>
    void write_from(const Source& source, const Plan& plan, Location where) const {
        write_elements<Element>(source, destination_, plan, where);
    }

private:
    Destination destination_;
};

template <StorableType T, ArrayExpression Source>
class Stored : public ExpressionBase<Stored<T, Source>, T> {
public:
    static constexpr bool is_shaped = Source::is_shaped;

    Stored(Destination out, Source source) : out_(std::move(out)), source_(std::move(source)) {}

    Extent extent() const {
        out_.expect_size("store", source_.extent().value_or(out_.size()));
        return out_.size();
    }

    Shape own_shape() const { return source_.shape(); }
    std::optional<Device> home() const { return out_.device(); }

    Value<T> at(const Cursor& cursor) const {
        const Value<T> value(source_.at(cursor), {});
        cursor.store(out_, operands_of(value));
        return value;
    }

private:
    Destination out_;
    Source source_;
};

}  // namespace detail

/// The array of `Tuple{a[i], b[i], ...}`.
template <class... Operands>
    requires ElementwiseOperands<Operands...>
auto zip(const Operands&... operands) {
    return kiln::map(detail::MakeTuple{}, operands...);
}

/// A `zip` that can be written: `tie(u, v) = zip(u + v, u - v)` is one kernel.
inline constexpr auto tie = []<WritableArray... Outs>(Outs&&... outs) {
    return detail::Tied<detail::AsExpression<Outs>...>({}, outs...);
};

/// The elements of `source`, which are also written to `out` as they pass. The rest of the expression sees `out` as it
/// was before.
template <WritableArray Out, ArrayOperand Source>
auto store(Out&& out, const Source& source) {
    using namespace detail;
    return Stored<ElementOf<Out>, AsExpression<Source>>(destination(out), as_expression(source));
}

}  // namespace kiln
