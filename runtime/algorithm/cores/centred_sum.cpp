#include "runtime/algorithm/cores/centred_sum.hpp"

#include <kiln/lang/math.hpp>

#include <bit>

namespace kiln::detail {
namespace {

// A summary's centre stays finite, so that its sum is infinite or NaN only where the plain one would be.
template <class T>
Value<T> finite(const Value<T>& centre) {
    return min(max(centre, std::numeric_limits<T>::lowest()), std::numeric_limits<T>::max());
}

template <class T>
using Numbers = std::vector<Value<T>>;

template <class T>
Value<T> in_pairs(std::span<const Value<T>> values, const auto& op) {
    const std::size_t half = values.size() / 2;
    if (half == 0) return values.front();
    const Value<T> left = in_pairs(values.first(half), op);
    return op(left, in_pairs(values.subspan(half), op));
}

template <class T>
Value<T> sum_of(std::span<const Value<T>> values, const auto& term) {
    Numbers<T> terms;
    terms.reserve(values.size());
    for (const Value<T>& value : values) terms.emplace_back(term(value));
    return in_pairs<T>(terms, std::plus<>{});
}

/// The centre is near the mean. The distances' sum makes up for its rounding, so a large mean costs no digits.
template <class T>
struct Squares {
    using Number = T;
    using Summary = Vec<T, 4>;

    static Squares of(std::span<const Value<T>> values) {
        const auto some = values.first(std::bit_floor(values.size()));
        const Value<T> centre = finite(sum_of(some, [&](const Value<T>& v) { return v * (1 / T(some.size())); }));
        return {T(values.size()), centre, sum_of(values, [&](const Value<T>& v) { return v - centre; }),
                sum_of(values, [&](const Value<T>& v) { return (v - centre) * (v - centre); })};
    }

    static Squares from(const AnyValue& all) { return {all.as<T>(0), all.as<T>(1), all.as<T>(2), all.as<T>(3)}; }
    std::vector<Operand> leaves() const {
        return {Access::operand(count), Access::operand(centre), Access::operand(distances), Access::operand(squares)};
    }

    Squares about(const Value<T>& other) const {
        const Value<T> step = centre - other, moved = distances + count * step;
        return {count, other, moved, squares + select(isinf(squares), other - other, step * (distances + moved))};
    }

    Squares merged_with(const Squares& other) const {
        const Value<T> both = count + other.count,
                       middle = finite<T>(centre + (other.centre - centre) * (other.count / both));
        const Squares left = about(middle), right = other.about(middle);
        return {both, middle, left.distances + right.distances, left.squares + right.squares};
    }

    // Rounding could leave a sum of zeros just below 0.
    Value<T> total_about(const Value<T>& other) const { return abs(about(other).squares); }

    Value<T> count, centre, distances, squares;
};

/// The centre is the largest value.
template <class T>
struct Exponentials {
    using Number = T;
    using Summary = Vec<T, 2>;

    static Exponentials of(std::span<const Value<T>> values) {
        const Value<T> centre = finite(in_pairs(values, [](const auto& a, const auto& b) { return max(a, b); }));
        return {centre, sum_of(values, [&](const Value<T>& v) { return exp(v - centre); })};
    }

    static Exponentials from(const AnyValue& all) { return {all.as<T>(0), all.as<T>(1)}; }
    std::vector<Operand> leaves() const { return {Access::operand(centre), Access::operand(sum)}; }

    Exponentials merged_with(const Exponentials& other) const {
        const Value<bool> rises = centre < other.centre;
        const Value<T> lower = select(rises, sum, other.sum) * exp(-abs(centre - other.centre));
        return {max(centre, other.centre), select(rises, other.sum, sum) + lower};
    }

    Value<T> total_about(const Value<T>& other) const { return sum * exp(centre - other); }

    Value<T> centre, sum;
};

template <class Use>
decltype(auto) with_kind(const CentredSum& sum, const Use& use) {
    if (sum.of == CentredSum::Of::squares)
        return sum.type == Type::f32 ? use(std::type_identity<Squares<float>>{})
                                     : use(std::type_identity<Squares<double>>{});
    return sum.type == Type::f32 ? use(std::type_identity<Exponentials<float>>{})
                                 : use(std::type_identity<Exponentials<double>>{});
}

}  // namespace

const Layout& CentredSum::summary_type() const {
    return *with_kind(*this, []<class Kind>(std::type_identity<Kind>) { return &layout_of<typename Kind::Summary>; });
}

AnyValue CentredSum::summary_of(const Items& values) const {
    return with_kind(*this, [&]<class Kind>(std::type_identity<Kind>) {
        Numbers<typename Kind::Number> numbers;
        numbers.reserve(values.size());
        for (const AnyValue& value : values) numbers.push_back(value.as<typename Kind::Number>());
        return AnyValue(summary_type(), Kind::of(numbers).leaves());
    });
}

Combiner CentredSum::define_merge() const {
    const auto parameter = [&] {
        std::vector<Operand> leaves(summary_type().leaves.size());
        record::function_parameters(summary_type(), leaves);
        return AnyValue(summary_type(), std::move(leaves));
    };
    const Routine merge = record::define([&] {
        const AnyValue left = parameter(), right = parameter();
        with_kind(*this, [&]<class Kind>(std::type_identity<Kind>) {
            record::yield(Kind::from(left).merged_with(Kind::from(right)).leaves());
        });
    });
    return {merge, &summary_type(), true};
}

AnyValue CentredSum::total_about(const AnyValue& centre, const AnyValue& summary) const {
    return with_kind(*this, [&]<class Kind>(std::type_identity<Kind>) {
        return AnyValue(centre.type(), Kind::from(summary).total_about(centre.as<typename Kind::Number>()));
    });
}

}  // namespace kiln::detail
