#include "jit/evaluator/arithmetic.hpp"

#include <kiln/lang/half.hpp>

#include <cmath>
#include <limits>
#include <stdexcept>

namespace kiln::detail {
namespace {

using Bits = std::uint64_t;

template <class F>
Bits with_value(Type type, Bits bits, const F& f) {
    switch (type) {
    case Type::boolean: return f(bits != 0);
    case Type::i8: return f(from_bits<std::int8_t>(bits));
    case Type::u8: return f(from_bits<std::uint8_t>(bits));
    case Type::i16: return f(from_bits<std::int16_t>(bits));
    case Type::u16: return f(from_bits<std::uint16_t>(bits));
    case Type::i32: return f(from_bits<std::int32_t>(bits));
    case Type::u32: return f(from_bits<std::uint32_t>(bits));
    case Type::i64: return f(from_bits<std::int64_t>(bits));
    case Type::f32: return f(from_bits<float>(bits));
    case Type::f64: return f(from_bits<double>(bits));
    default: return f(bits);
    }
}

template <class To, class From>
To converted(From x) {
    if constexpr (std::floating_point<From> && is_integer(type_of<To>)) {
        using Limits = std::numeric_limits<To>;
        if (std::isnan(x)) return 0;
        if (x >= std::ldexp(From{1}, Limits::digits)) return Limits::max();
        if (x < static_cast<From>(Limits::min())) return Limits::min();
    }
    return static_cast<To>(x);
}

[[noreturn]] void unknown(Op op) { throw std::logic_error(std::string("kiln: cannot evaluate ") + name_of(op)); }

Bits on_bools(Op op, bool a, bool b) {
    switch (op) {
    case Op::bit_and: return to_bits(a && b);
    case Op::bit_or: return to_bits(a || b);
    case Op::bit_not: return to_bits(!a);
    default: unknown(op);
    }
}

// Sums and products are taken in 64 unsigned bits, where they wrap.
template <std::integral T>
Bits on_integers(Op op, T a, T b) {
    const auto narrow = [](auto wide) { return to_bits(static_cast<T>(wide)); };
    const Bits x = to_bits(a), y = to_bits(b), count = y % (8 * sizeof(T));
    const auto pattern = static_cast<std::make_unsigned_t<T>>(a);
    const bool by_minus_one = std::is_signed_v<T> && b == static_cast<T>(-1);
    switch (op) {
    case Op::add: return narrow(x + y);
    case Op::subtract: return narrow(x - y);
    case Op::multiply: return narrow(x * y);
    case Op::negate: return narrow(0 - x);
    case Op::divide: return by_minus_one ? narrow(0 - x) : narrow(a / b);
    case Op::modulo: return by_minus_one ? 0 : narrow(a % b);
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::bit_not: return narrow(~x);
    case Op::shift_left: return narrow(x << count);
    case Op::shift_right: return narrow(a >> count);
    case Op::min: return b < a ? y : x;
    case Op::max: return a < b ? y : x;
    case Op::abs: return a > 0 ? x : narrow(0 - x);
    case Op::popcount: return narrow(std::popcount(pattern));
    case Op::countl_zero: return narrow(std::countl_zero(pattern));
    case Op::countr_zero: return narrow(std::countr_zero(pattern));
    default: unknown(op);
    }
}

template <std::floating_point T>
T on_reals(Op op, T a, T b, T c) {
    switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::negate: return -a;
    case Op::min: return std::isnan(a) || b < a ? b : a;
    case Op::max: return std::isnan(a) || a < b ? b : a;
    case Op::abs: return std::fabs(a);
    case Op::fma:
        return std::fma(a, b, c);
        // Rounded from `long double`, these are better than any route's. The C library's own are not always.
#define KILN_X(name, operands)                                                                                         \
    case Op::name: return static_cast<T>(std::name(static_cast<long double>(a)));
        KILN_UNARY_LIBRARY_MATH(KILN_X)
#undef KILN_X
#define KILN_X(name, operands)                                                                                         \
    case Op::name: return std::name(a);
        KILN_UNARY_NATIVE_MATH(KILN_X)
#undef KILN_X
#define KILN_X(name, operands)                                                                                         \
    case Op::name: return static_cast<T>(std::name(static_cast<long double>(a), static_cast<long double>(b)));
        KILN_BINARY_MATH(KILN_X)
#undef KILN_X
    default: unknown(op);
    }
}

template <class Small>
Bits converted_small(Type from, Bits bits) {
    return from == Type::f32 ? Small(from_bits<float>(bits)).bits
                             : to_bits<float>(std::bit_cast<Small>(static_cast<std::uint16_t>(bits)));
}

}  // namespace

Bits apply_to_bits(Op op, Type from, Type to, Bits a, Bits b, Bits c) {
    if (op == Op::copy || op == Op::bit_cast || op == Op::likely_consecutive) return a;
    if (op == Op::select) return a != 0 ? b : c;
    if (from == Type::f16 || to == Type::f16) return converted_small<half>(from, a);
    if (from == Type::bf16 || to == Type::bf16) return converted_small<bfloat16>(from, a);
    return with_value(from, a, [&]<class T>(T x) -> Bits {
        if (op == Op::convert) return with_value(to, 0, [&]<class To>(To) { return to_bits(converted<To>(x)); });
        if constexpr (std::same_as<T, bool>) {
            return on_bools(op, x, b != 0);
        } else {
            const T y = from_bits<T>(b);
            switch (op) {
            case Op::equal: return to_bits(x == y);
            case Op::not_equal: return to_bits(x != y);
            case Op::less: return to_bits(x < y);
            case Op::less_equal: return to_bits(x <= y);
            default: break;
            }
            if constexpr (std::integral<T>) return on_integers(op, x, y);
            else return to_bits(on_reals(op, x, y, from_bits<T>(c)));
        }
    });
}

}  // namespace kiln::detail
