// Arrays with several axes. A view moves nothing: it only changes which element is asked for.
#pragma once

#include <kiln/array/views.hpp>
#include <kiln/array/zip.hpp>

namespace kiln {
namespace detail {

template <class X>
inline constexpr bool is_elements = false;
template <class T>
inline constexpr bool is_elements<Elements<T>> = true;

/// An expression that outlives this, which is quicker to copy.
template <ArrayExpression X>
class Referred : public ExpressionBase<Referred<X>, ElementOf<X>> {
public:
    static constexpr std::size_t built_in_operands = X::built_in_operands;

    Referred(const X& x, std::size_t size) : x_(&x), size_(size) {}

    Argument* list_operands(Argument* next, ViewNumbers& numbers) const { return x_->list_operands(next, numbers); }
    const LineTotals* own_totals() const { return x_->own_totals(); }
    Extent extent() const { return size_; }
    std::optional<Device> home() const { return x_->home(); }
    auto at(const Cursor& cursor) const { return x_->at(cursor); }

private:
    const X* x_;
    std::size_t size_;
};

/// An array with a shape, whose elements are those of another. A `ShapedSpan` is a view of a buffer or a span.
template <ArrayExpression Source, bool IsWritable>
class View : public ExpressionBase<View<Source, IsWritable>, ElementOf<Source>> {
    using T = ElementOf<Source>;

    struct Assignment {
        template <class Other>
        static constexpr bool takes = ArrayOperand<Other> && !std::same_as<Other, View>;

        template <class Other>
        static void assign(const View& out, const Other& source) {
            out.copy_from(source);
        }
    };

public:
    static constexpr bool is_shaped = true, is_writable = IsWritable;
    static constexpr std::size_t built_in_operands = Source::built_in_operands;

    View(Source source, const Strides& strides) : source_(std::move(source)), strides_(strides) {}
    View(const View&) = default;
    View(View&&) noexcept = default;
    ~View() = default;

    // NOLINTBEGIN(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment): these copy elements
    const View& operator=(const View&) const& {
        static_assert(never<T>, "kiln: view = view could mean copy or re-point; write assign(a, b) or swap(a, b)");
        return *this;
    }

    const View& operator=(const View& source) const&& { return copy_from(source); }

    /// Writes the elements of an array, with broadcasting, to a view of a buffer or span.
    const View& operator=(RightSide<const View, Assignment> source) const& {
        source.assign_to(*this);
        return *this;
    }
    // NOLINTEND(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment)

    friend void swap(View& a, View& b) noexcept
        requires is_elements<Source>
    {
        swap(a.source_, b.source_);
        std::swap(a.strides_, b.strides_);
    }

    /// Inside a kernel: `image(y, x)`. In a view of a buffer it is the element itself.
    template <KernelInteger... Others>
    decltype(auto) operator()(Subscript first, const Others&... others) const {
        const Index index =
            source_index(strides_, std::array{first.operand, operand_as<std::int64_t>(others)...}, first.where);
        if constexpr (is_elements<Source>)
            return detail::element_in<std::conditional_t<IsWritable, T, const T>>(source_.memory_range(),
                                                                                  {index, first.where});
        else return source_.at(Cursor(index));
    }

    Argument* list_operands(Argument* next, ViewNumbers& numbers) const {
        numbers.add(strides_);
        return source_.list_operands(next, numbers);
    }

    Extent extent() const { return strides_.shape.size(); }
    Shape own_shape() const { return strides_.shape; }
    std::optional<Device> home() const { return source_.home(); }

    auto at(const Cursor& cursor) const {
        if (!strides_.is_contiguous()) return source_.at(Cursor(source_index(strides_, cursor)));
        if (strides_.shape.size() == strides_.source_size) return source_.at(cursor);
        return detail::later_at(source_, static_cast<std::size_t>(strides_.offset), cursor);
    }

    const LineTotals* own_totals() const { return strides_.is_contiguous() ? source_.own_totals() : nullptr; }
    bool repeats(const View& other) const { return strides_ == other.strides_ && source_.repeats(other.source_); }
    const Source& source() const { return source_; }
    const Strides& strides() const { return strides_; }

    template <bool StaysWritable>
    auto with(const Strides& strides) const {
        return View<Source, StaysWritable>(source_, strides);
    }

    Destination destination() const { return {source_.memory_range(), layout_of<T>, strides_}; }

    template <ArrayExpression X>
    void write_from(const X& x, const Plan& plan, Location where) const {
        const Shape& shape = strides_.shape;
        const Shape own = x.shape();
        const bool is_in_order = X::is_shaped ? own == shape : own.size() == shape.size();
        const View<Referred<X>, false> fitted({x, own.size()},
                                              is_in_order ? Strides::contiguous(shape, own.size())
                                                          : Strides::contiguous(own, own.size()).broadcast_to(shape));
        if (strides_.is_contiguous()) {
            write_elements<T>(fitted, destination(), plan, where);
        } else {
            strides_.expect_distinct_elements();
            const View<Iota<std::int64_t>, false> places(Iota<std::int64_t>(strides_.source_size), strides_);
            run_scatter(call_on<Tuple<std::int64_t, T>>(kiln::zip(places, fitted), plan, where), whole());
        }
    }

private:
    Destination whole() const { return {source_.memory_range(), layout_of<T>}; }

    template <ArrayOperand Other>
    const View& copy_from(const Other& source) const {
        static_assert(IsWritable, "kiln: only a view of a buffer or span that is not const can be written");
        if constexpr (IsWritable) kiln::assign(*this, source, {}, {});
        return *this;
    }

    Source source_;
    Strides strides_;
};

template <class X>
inline constexpr bool is_view = false;
template <class Source, bool IsWritable>
inline constexpr bool is_view<View<Source, IsWritable>> = true;

template <ArrayLike X>
auto as_view(X&& x, [[maybe_unused]] Location where) {
    if constexpr (is_view<std::remove_cvref_t<X>>) {
        return x;
    } else if constexpr (BufferOrSpan<X>) {
        return View<AsExpression<X>, WritableArray<X>>(AsExpression<X>(taken_at(Storage::of(x), where)),
                                                       Strides::contiguous(x.size(), x.size()));
    } else {
        return View<AsExpression<X>, false>(x, Strides::contiguous(x.shape(), x.size()));
    }
}

/// With the strides that `change` makes of those that it has.
template <bool StaysWritable = true, ArrayLike X, class Change>
auto view_of(X&& x, Location where, const Change& change) {
    return at_line(where, [&] {
        const auto view = detail::as_view(x, where);
        return view.template with<StaysWritable&& decltype(view)::is_writable>(change(view.strides()));
    });
}

/// `Outside` is a `Boundary`, or the value beyond the edge.
template <ArrayExpression Source, class Outside>
class Shifted : public ExpressionBase<Shifted<Source, Outside>, ElementOf<Source>> {
public:
    static constexpr bool is_shaped = Source::is_shaped;
    static constexpr std::size_t built_in_operands = Source::built_in_operands != 0 && ScalarType<ElementOf<Source>>
                                                         ? Source::built_in_operands + !std::same_as<Outside, Boundary>
                                                         : 0;

    Shifted(const Source& source, const Shift& shift, const Outside& outside)
        : source_(source), shift_(shift), outside_(outside) {
        shift_.expect_fit(own_shape());
    }

    Argument* list_operands(Argument* next, ViewNumbers& numbers) const {
        numbers.add(static_cast<std::int64_t>(shift_.rank));
        for (const std::int64_t distance : shift_.each()) numbers.add(distance);
        if constexpr (std::same_as<Outside, Boundary>) numbers.add(static_cast<std::int64_t>(outside_));
        else (next++)->bits = to_bits(kiln::cast<ElementOf<Source>>(outside_));
        return source_.list_operands(next, numbers);
    }

    Extent extent() const { return source_.extent(); }
    Shape own_shape() const { return source_.shape(); }
    std::optional<Device> home() const { return source_.home(); }

    auto at(const Cursor& cursor) const {
        const auto element = [&](Boundary rule, Value<bool>* is_inside) {
            const Shape shape = own_shape();
            return source_.at(cursor.near(shifted_index(shape, shift_, rule, cursor, is_inside), shape, shift_,
                                          rule == Boundary::wrap));
        };
        if constexpr (std::same_as<Outside, Boundary>) {
            return element(outside_, nullptr);
        } else {
            Value<bool> is_inside = true;
            const auto nearest = element(Boundary::clamp, &is_inside);
            record::keep_loads_unguarded();
            return kiln::select(is_inside, nearest, as_argument(kiln::cast<ElementOf<Source>>(outside_)));
        }
    }

private:
    Source source_;
    Shift shift_;
    Outside outside_;
};

}  // namespace detail

/// An array with a shape, which can be assigned to: what `reshape`, `sliced` and `transposed` make of a buffer or a
/// span. It keeps their memory alive.
template <KernelElement T>
using ShapedSpan = detail::View<detail::Elements<std::remove_const_t<T>>, !std::is_const_v<T>>;

/// The caller's memory with these axes, as the other `borrow` has it. `first` is the element whose indices are all 0.
/// The strides count elements, and may be negative.
template <KernelElement T>
ShapedSpan<T> borrow(T* first, const Shape& shape, const detail::PerAxis& strides, Device device = default_device()) {
    const auto places = detail::Strides::spanning(shape, strides.each());
    return {detail::as_expression(kiln::borrow(std::span(first - places.offset, places.source_size), device)), places};
}

/// The same elements in the same order, with these axes. One length may be -1, and is then what the others leave.
template <ArrayLike X>
auto reshape(X&& x, const detail::NewShape& shape, detail::Location where = detail::here()) {
    return detail::view_of(x, where, [&](const auto& old) { return old.reshaped(shape.with_size(old.shape.size())); });
}

/// A part of each axis, from the first on: a `Slice`, or an index, which takes the axis away.
template <ArrayLike X, std::convertible_to<detail::Cut>... Cuts>
auto sliced(X&& x, detail::Cut first = Slice{}, const Cuts&... others) {
    return detail::view_of(x, first.where, [&](const auto& old) {
        return old.sliced(std::array<detail::Cut, 1 + sizeof...(Cuts)>{first, others...});
    });
}

/// The axes reversed, or in the given order.
template <ArrayLike X>
auto transposed(X&& x, std::initializer_list<std::size_t> axes = {}, detail::Location where = detail::here()) {
    return detail::view_of(x, where, [&](const auto& old) { return old.permuted(axes); });
}

/// `x`, repeated along the axes that it lacks or that have length 1.
template <ArrayLike X>
auto broadcast_to(const X& x, const Shape& shape, detail::Location where = detail::here()) {
    return detail::view_of<false>(x, where, [&](const auto& old) { return old.broadcast_to(shape); });
}

/// Element `(y, x)` of `shifted(a, {dy, dx}, outside)` is `a(y + dy, x + dx)`. `outside` is a `Boundary` or a value.
template <ArrayLike X, StorableType Outside>
auto shifted(const X& x, const detail::Shift& shift, const Outside& outside, detail::Location where = detail::here()) {
    return detail::at_line(where, [&] {
        return detail::Shifted<detail::AsExpression<X>, Outside>(detail::seen_as_expression(x), shift, outside);
    });
}

}  // namespace kiln
