#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace kiln {

/// `bool`, an integer of 8 to 64 bits, `float` or `double`.
template <class T>
concept ScalarType =
    std::is_arithmetic_v<T> && sizeof(T) <= 8 && std::same_as<T, std::remove_cv_t<T>> && !std::same_as<T, long double>;

namespace detail {

/// The type of a register. Pointers carry no element type: each access names its own. Bundles hash these numbers, so a
/// new one goes at the end.
enum class Type : std::uint8_t {
    none,
    boolean,
    i8,
    u8,
    i16,
    u16,
    i32,
    u32,
    i64,
    u64,
    f32,
    f64,
    global_pointer,
    shared_pointer,
    private_pointer,
    generic_pointer,
    /// `half` and `bfloat16`. They convert to and from `f32`, and their bits are a `u16`.
    f16,
    bf16,
};

constexpr bool is_pointer(Type type) { return type >= Type::global_pointer && type <= Type::generic_pointer; }
constexpr bool is_small_float(Type type) { return type == Type::f16 || type == Type::bf16; }
constexpr bool is_buffer(Type type) { return type == Type::global_pointer; }
constexpr bool is_floating(Type type) { return type == Type::f32 || type == Type::f64; }
constexpr bool is_integer(Type type) { return type >= Type::i8 && type <= Type::u64; }
constexpr bool is_signed(Type type) {
    return type == Type::i8 || type == Type::i16 || type == Type::i32 || type == Type::i64;
}

constexpr unsigned size_of(Type type) {
    switch (type) {
    case Type::none: return 0;
    case Type::boolean:
    case Type::i8:
    case Type::u8: return 1;
    case Type::i16:
    case Type::u16:
    case Type::f16:
    case Type::bf16: return 2;
    case Type::i32:
    case Type::u32:
    case Type::f32: return 4;
    default: return 8;
    }
}

constexpr Type integer_type(std::size_t bytes, bool has_sign) {
    switch (bytes) {
    case 1: return has_sign ? Type::i8 : Type::u8;
    case 2: return has_sign ? Type::i16 : Type::u16;
    case 4: return has_sign ? Type::i32 : Type::u32;
    default: return has_sign ? Type::i64 : Type::u64;
    }
}

constexpr Type unsigned_like(Type type) { return integer_type(size_of(type), false); }

/// C++'s usual arithmetic conversions. They follow the order of `Type`.
constexpr Type common_type(Type a, Type b) {
    const Type larger = a < b ? b : a;
    return larger < Type::i32 ? Type::i32 : larger;
}

template <ScalarType T>
inline constexpr Type type_of = std::same_as<T, bool>     ? Type::boolean
                                : std::same_as<T, float>  ? Type::f32
                                : std::same_as<T, double> ? Type::f64
                                                          : integer_type(sizeof(T), std::is_signed_v<T>);

template <std::size_t Bytes>
using Unsigned = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t, std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;

/// Numbers travel as their bits, zero-extended, so that no value is ever printed or rounded on its way.
template <ScalarType T>
constexpr std::uint64_t to_bits(T value) {
    return std::bit_cast<Unsigned<sizeof(T)>>(value);
}

template <ScalarType T>
constexpr T from_bits(std::uint64_t bits) {
    return std::bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(bits));
}

/// One number within a type. A struct is held as a register for each of its leaves.
struct Leaf {
    Type type = Type::none;
    std::uint32_t offset = 0;
    /// So many leaves from this one on are aligned to move in one access.
    std::uint32_t pack = 1;
};

struct Layout {
    std::span<const Leaf> leaves;
    std::size_t size;
};

template <class...>
inline constexpr bool never = false;

/// `T`, in a template that has the `Parameter`. A compiler then instantiates what uses it only with that template, and
/// not in each file that includes it.
template <class T, class Parameter>
using Deferred = std::conditional_t<never<Parameter>, Parameter, T>;

}  // namespace detail
}  // namespace kiln
