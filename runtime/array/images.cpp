#include "jit/lang/hints.hpp"
#include "runtime/array/streams.hpp"

#include <kiln/array/images.hpp>
#include <kiln/lang/control.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln::detail {
namespace {

std::int64_t as_signed(std::size_t number) { return static_cast<std::int64_t>(number); }

constexpr std::size_t most_unrolled = 128;

/// A place on an axis as one within it. One that `is_near` lies at most the axis's length beyond it.
Index within_axis(const Index& place, std::size_t length, Boundary rule, bool is_near = false) {
    if (rule == Boundary::clamp) return clamp(place, 0, as_index(length) - 1);
    const Index period = as_index(rule == Boundary::wrap ? length : 2 * length);
    Index wrapped = select(place < 0, place + period, select(place < period, place, place - period));
    if (!is_near)
        if_(cast<std::uint64_t>(wrapped) >= cast<std::uint64_t>(period),
            [&] { wrapped = (place % period + period) % period; });
    return rule == Boundary::wrap ? wrapped : min(wrapped, period - 1 - wrapped);
}

/// The axis that strips would run along. The weights must extend along no other but the next.
std::optional<std::size_t> axis_of_strips(const Shape& shape, const Shape& weights) {
    constexpr std::size_t shortest_row = 32, fewest_elements = 1 << 14;
    if (weights.size() > most_unrolled || shape.size() < fewest_elements) return {};
    for (std::size_t axis = 0; axis + 1 < shape.rank(); ++axis)
        if (weights[axis] * weights[axis + 1] == weights.size() && Lines::of(shape, axis).inner >= shortest_row &&
            shape[axis] >= shortest_row)
            return axis;
    return {};
}

/// Goes over the weights, axis by axis.
class Taps {
public:
    Taps(const Neighbourhood& places, const Cursor& cursor, std::optional<Boundary> rule,
         Neighbourhood::Visitor add_term)
        : places_(places), rule_(rule), add_term_(add_term),
          steps_(Strides::contiguous(places.shape, places.shape.size())) {
        cursor.tell_of_view(steps_);
        const std::span<const Operand> coordinates = cursor.coordinates(places.shape);
        for (const Operand& each : coordinates) own_.emplace_back(record::copy(each, Type::i64), Type::i64);
    }

    void add_all(const Cursor& cursor) {
        Index origin = cursor.index();
        Value<bool> is_inside = are_surely_inside();
        const Shape &shape = places_.shape, &weights = places_.weights;
        const std::optional<std::size_t> axis = axis_of_strips(shape, weights);
        const Strips* const strips = axis ? cursor.ask_for({Lines::of(shape, *axis), weights[*axis] / 2,
                                                            weights[*axis + 1] / 2 * Lines::of(shape, *axis + 1).inner})
                                          : nullptr;
        if (axis && strips != nullptr) {
            const Index down = Access::adopt<Index>(record::copy(strips->place[1], Type::i64));
            origin = Access::adopt<Index>(record::copy(strips->place[0], Type::i64));
            is_inside |= down >= 0;
            strip_.emplace(*axis, max(down, 0));
        }
        if_(is_inside, [&] { inside(origin, 0); }).else_([&] { anywhere(0, 0, true); });
    }

private:
    /// A CPU answers for all its lanes at once.
    Value<bool> are_surely_inside() const {
        Value<bool> are = true;
        for (std::size_t axis = 0; axis < own_.size(); ++axis) {
            const std::size_t length = places_.shape[axis], taps = places_.weights[axis];
            if (taps > 1)
                are &= is_surely_inside<std::int64_t>(own(axis) + as_argument(first_distance(axis)),
                                                      as_index(length - std::min(length, taps - 1)));
        }
        return are;
    }

    /// A few weights are unrolled, so that the neighbours' distances along a row are constants.
    void inside(const Index& element, const Index& weight, std::size_t axis = 0) const {
        if (axis == own_.size()) return add_term_(element, weight, nullptr);
        const std::size_t taps = places_.weights[axis];
        const bool unrolls = places_.weights.size() <= most_unrolled;
        const Index step = axis + 1 == own_.size() ? Index(1) : as_argument(steps_.steps[axis]),
                    count = unrolls ? Index(as_signed(taps)) : as_index(taps),
                    first = unrolls ? Index(first_distance(axis)) : as_argument(first_distance(axis));
        const Index start = strip_ && strip_->first == axis ? Index(first + strip_->second) : first;
        const auto take = [&](const Index& k) {
            inside(element + (start + k) * step, weight_for(weight, count, k), axis + 1);
        };
        if (unrolls)
            for (std::size_t k = 0; k < taps; ++k) take(as_signed(k));
        else
            for (const Index k : range(count)) take(k);
    }

    void anywhere(const Index& element, const Index& weight, const Value<bool>& is_inside, std::size_t axis = 0) const {
        if (axis == own_.size()) return add_term_(element, weight, rule_ ? nullptr : &is_inside);
        const std::size_t taps = places_.weights[axis], length = places_.shape[axis];
        const Index count = as_index(taps), first = own(axis) + as_argument(first_distance(axis)),
                    step = as_argument(steps_.steps[axis]);
        const auto take = [&](const Index& k) {
            const Index place = within_axis(first + k, length, rule_.value_or(Boundary::clamp), taps <= length);
            anywhere(element + place * step, weight_for(weight, count, k), is_inside & (place == first + k), axis + 1);
        };
        // A row's loads are in flight together. A GPU's whole group waits for its lanes at the edge.
        constexpr std::size_t longest_unrolled = 16;
        if (axis + 1 == own_.size() && taps <= longest_unrolled && places_.weights.size() <= most_unrolled)
            for (std::size_t k = 0; k < taps; ++k) take(as_signed(k));
        else
            for (const Index k : range(count)) take(k);
    }

    Index own(std::size_t axis) const { return Access::adopt<Index>(own_[axis].ref()); }

    std::int64_t first_distance(std::size_t axis) const {
        const std::int64_t taps = as_signed(places_.weights[axis]);
        return places_.is_flipped ? taps / 2 - (taps - 1) : -(taps / 2);
    }

    Index weight_for(const Index& outer, const Index& count, const Index& k) const {
        return outer * count + (places_.is_flipped ? Index(count - 1 - k) : k);
    }

    const Neighbourhood& places_;
    std::optional<Boundary> rule_;
    Neighbourhood::Visitor add_term_;
    Strides steps_;
    std::vector<Operand> own_;
    /// The axis, and how far the element lies along it from the origin.
    std::optional<std::pair<std::size_t, Index>> strip_;
};

template <class T>
Between between(const Value<T>& position, std::size_t length, Filter filter, std::optional<Boundary> rule) {
    const ConstantLiterals constants;
    // A NaN goes to the lower end.
    constexpr T farthest = 0x1p61;
    const Value<T> near = clamp(position, -farthest, farthest), whole = floor(near), share = near - whole;
    const Index first =
        filter == Filter::nearest ? Index(cast<std::int64_t>(whole) + (share >= T{0.5})) : cast<std::int64_t>(whole);
    const Boundary used = rule.value_or(Boundary::clamp);
    const Index lower = within_axis(first, length, used),
                upper = filter == Filter::nearest ? lower : within_axis(first + 1, length, used);
    return {{lower, upper}, {lower == first, upper == first + 1}, Access::operand(share)};
}

}  // namespace

Neighbourhood::Neighbourhood(const Shape& whole, const Shape& of_weights, bool flips)
    : shape(whole), weights(of_weights), is_flipped(flips) {
    if (weights.rank() != shape.rank() || weights.size() == 0)
        throw SizeError(fmt::format(
            "kiln::{}: the weights have the shape {}. They need as many axes as the array of shape {}, and an element.",
            flips ? "convolve" : "correlate", to_string(weights), to_string(shape)));
}

PerAxis Neighbourhood::radii() const {
    PerAxis all;
    for (; all.rank < weights.rank(); ++all.rank) all.distances[all.rank] = as_signed(weights[all.rank] / 2);
    return all;
}

// The visitor runs the user's code, whose numbers may change from call to call.
void Neighbourhood::visit(const Cursor& cursor, std::optional<Boundary> rule, Visitor add_term) const {
    const bool were_constant = record::is_own_code();
    const auto add_users_term = [&](const Index& element, const Index& weight, const Value<bool>* is_inside) {
        const ConstantLiterals restored_afterwards;
        record::set_literals_constant(were_constant);
        add_term(element, weight, is_inside);
    };
    const ConstantLiterals constants;
    Taps(*this, cursor, rule, add_users_term).add_all(cursor);
}

Between Between::of(Operand position, std::size_t length, Filter filter, std::optional<Boundary> rule) {
    const Ref own = record::copy(position, position.type);
    if (position.type == Type::f64) return between(Access::adopt<Value<double>>(own), length, filter, rule);
    return between(Access::adopt<Value<float>>(own), length, filter, rule);
}

void expect_image(const Shape& shape, std::size_t coordinates, Location where) {
    if (shape.rank() != coordinates || shape.size() == 0)
        record::refuse(fmt::format("sample got a position of {} coordinates, and an image of shape {}. That needs as "
                                   "many axes, and an element.",
                                   coordinates, to_string(shape))
                           .c_str(),
                       where);
}

}  // namespace kiln::detail
