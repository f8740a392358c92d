// Reading an array around an element, or between its elements.
#pragma once

#include <kiln/array/shaped.hpp>
#include <kiln/lang/working.hpp>

namespace kiln {

/// What `sample` gives for a position between the elements.
enum class Filter : std::uint8_t {
    nearest,  ///< The element that is closest.
    linear,   ///< The elements around it, weighted by how close they are.
};

namespace detail {

struct Neighbourhood {
    /// Throws a `LaunchError` unless the two have as many axes.
    Neighbourhood(const Shape& whole, const Shape& of_weights, bool flips);

    /// `is_inside` is null where that is sure, or the rule gives each place an element.
    using Visitor = FunctionRef<void(const Index& element, const Index& weight, const Value<bool>* is_inside)>;
    /// Without a rule, what lies outside has the index of an element too.
    void visit(const Cursor& cursor, std::optional<Boundary> rule, Visitor add_term) const;

    PerAxis radii() const;

    Shape shape, weights;
    bool is_flipped;
};

template <class Outside>
std::optional<Boundary> rule_of(const Outside& outside) {
    if constexpr (std::same_as<Outside, Boundary>) return outside;
    else return {};
}

/// The element, or else the value beyond the edge.
template <StorableType T, class Outside>
Value<T> inside_or(const Value<T>& element, const Value<bool>* is_inside, const Outside& outside) {
    if constexpr (!std::same_as<Outside, Boundary>)
        if (is_inside != nullptr) {
            record::keep_loads_unguarded();
            return kiln::select(*is_inside, element, as_argument(kiln::cast<T>(outside)));
        }
    return element;
}

template <ArrayExpression Source, ArrayExpression Weights, class Outside>
class Correlated : public ExpressionBase<Correlated<Source, Weights, Outside>,
                                         ResultOf<std::multiplies<>, ElementOf<Source>, ElementOf<Weights>>> {
    using T = ResultOf<std::multiplies<>, ElementOf<Source>, ElementOf<Weights>>;

public:
    static constexpr bool is_shaped = Source::is_shaped;

    Correlated(const Source& source, const Weights& weights, const Outside& outside, bool flips)
        : source_(source), weights_(weights), outside_(outside), places_(source_.shape(), weights_.shape(), flips) {}

    Extent extent() const { return places_.shape.size(); }
    Shape own_shape() const { return places_.shape; }
    std::optional<Device> home() const { return source_.home() ? source_.home() : weights_.home(); }

    Value<T> at(const Cursor& cursor) const {
        Value<Working<T>> total;
        places_.visit(
            cursor, rule_of(outside_), [&](const Index& element, const Index& weight, const Value<bool>* is_inside) {
                const Value<Working<T>> own(source_.at(cursor.near(element, places_.shape, places_.radii(),
                                                                   rule_of(outside_) == Boundary::wrap)),
                                            {});
                total =
                    Value<Working<T>>(total + inside_or(own, is_inside, outside_) * weights_.at(Cursor(weight)), {});
            });
        return Value<T>(total, {});
    }

private:
    Source source_;
    Weights weights_;
    Outside outside_;
    Neighbourhood places_;
};

/// The type that holds each of an image's elements, and what lies between them.
template <StorableType T>
using Interpolated =
    ResultOf<std::multiplies<>, T, std::conditional_t<std::integral<T> && sizeof(T) >= 4, double, float>>;

/// The elements of an axis that a position lies between.
struct Between {
    /// `position` is floating.
    static Between of(Operand position, std::size_t length, Filter filter, std::optional<Boundary> rule);

    std::array<Index, 2> places;
    std::array<Value<bool>, 2> are_inside;
    /// Of the second.
    Operand share;
};

void expect_image(const Shape& shape, std::size_t coordinates, Location where);

}  // namespace detail

#define KILN_X(name, flips)                                                                                            \
    template <ArrayLike X, ArrayLike Weights, StorableType Outside>                                                    \
    auto name(const X& x, const Weights& weights, const Outside& outside, detail::Location where = detail::here()) {   \
        using namespace detail;                                                                                        \
        return at_line(where, [&] {                                                                                    \
            return Correlated<AsExpression<X>, AsExpression<Weights>, Outside>(                                        \
                seen_as_expression(x), seen_as_expression(weights), outside, flips);                                   \
        });                                                                                                            \
    }
/// Element i is the sum of `weights[j] * x[i + j - n / 2]`, along each axis. `outside` is a `Boundary` or a value.
KILN_X(correlate, false)
/// As `correlate`, with `x[i - j + n / 2]`.
KILN_X(convolve, true)
#undef KILN_X

/// Inside a kernel: the image at a position, which is a number or a `Vec`. Element `(y, x)` lies at `float2{x, y}`.
template <ArrayLike X, KernelData Position, StorableType Outside>
    requires KernelFloating<Position> || AnyVec<Position>
auto sample(const X& image, const Position& position, Filter filter, const Outside& outside,
            detail::Location where = detail::here()) {
    using namespace detail;
    using T = Interpolated<ElementOf<X>>;
    using Share = std::conditional_t<leaves_of<T>.front().type == Type::f64, double, float>;
    static_assert(is_floating(leaves_of<Position>.front().type), "kiln: a position is floating, as in float2{x, y}");
    constexpr std::size_t rank = leaf_count<Position>;
    const auto read = [&](const auto& view) {
        const Shape shape = view.shape();
        expect_image(shape, rank, where);
        const auto coordinates = operands_of(position);
        const auto axes = [&]<std::size_t... K>(std::index_sequence<K...>) {
            return std::array{Between::of(coordinates[rank - 1 - K], shape[K], filter, rule_of(outside))...};
        }(std::make_index_sequence<rank>{});
        const auto along = [&](const auto& self, const Value<bool>& is_inside, const auto&... places) -> Value<T> {
            if constexpr (sizeof...(places) == rank) {
                return inside_or(Value<T>(view(places...), {}), &is_inside, outside);
            } else {
                const Between& axis = axes[sizeof...(places)];
                const auto at = [&](std::size_t k) {
                    return self(self, is_inside & axis.are_inside[k], places..., axis.places[k]);
                };
                const Value<T> first = at(0);
                if (filter == Filter::nearest) return first;
                const auto share = Access::adopt<Value<Share>>(record::copy(axis.share, type_of<Share>));
                return first * (1 - share) + at(1) * share;
            }
        };
        return along(along, true);
    };
    if constexpr (is_view<X>) return read(image);
    else return read(as_view(image, where));
}

}  // namespace kiln
