#pragma once

#include <kiln/lang/value.hpp>

#include <array>
#include <utility>

namespace kiln {

enum class AddrSpace : std::uint8_t { Global, Shared, Constant, Private };

/// A `Scalar`, perhaps const.
template <class T>
concept Element = Scalar<std::remove_const_t<T>>;

namespace detail {

constexpr Type pointer_type(AddrSpace space) {
    switch (space) {
    case AddrSpace::Global: return Type::global_pointer;
    case AddrSpace::Shared: return Type::shared_pointer;
    case AddrSpace::Constant: return Type::constant_pointer;
    default: return Type::private_pointer;
    }
}

/// Any integer, with its line.
struct Subscript {
    template <Integer T>
    Subscript(const T& index, Location line = here()) : operand(operand_as<std::int64_t>(index)), where(line) {}

    Operand operand;
    Location where;
};

}  // namespace detail

/// A pointer inside a kernel. Like a `Value` it is a variable: copies are independent, and it can be assigned.
template <AddrSpace Space, Element T>
class Pointer {
    using In = detail::Located<const Pointer>;

public:
    using value_type = std::remove_const_t<T>;
    static constexpr AddrSpace space = Space;
    static constexpr bool is_writable = !std::is_const_v<T> && Space != AddrSpace::Constant;
    using reference = std::conditional_t<is_writable, Value<value_type>&, const Value<value_type>&>;

    Pointer(const Pointer& other, detail::Location where = detail::here())
        : ref_(detail::record::copy(other.operand(), tree_type, where)) {}

    template <std::same_as<value_type> Writable>
        requires std::is_const_v<T>
    Pointer(const Pointer<Space, Writable>& other, detail::Location where = detail::here())
        : ref_(detail::record::copy(detail::Access::operand(other), tree_type, where)) {}

    ~Pointer() = default;

    Pointer& operator=(Pointer other) {
        detail::record::assign(operand(), other.operand());
        return *this;
    }

    /// The element itself: `auto t = p[i]` copies it, and `auto& t = p[i]` refers to it.
    reference operator[](detail::Subscript index) const {
        return *detail::Access::adopt_in_arena<Value<value_type>>(moved_by(index));
    }

    friend reference operator*(In p) { return p.value[{constant_index(0, p.where), p.where}]; }

    friend Pointer operator+(const Pointer& p, detail::Subscript count) {
        return {detail::Access{}, p.moved_by(count)};
    }
    friend Pointer operator+(detail::Subscript count, const Pointer& p) { return p + count; }

    friend Pointer operator-(const Pointer& p, detail::Subscript count) {
        using namespace detail;
        count.operand = {record::compute(Op::negate, Type::i64, count.where, count.operand), Type::i64};
        return p + count;
    }

    Pointer& operator+=(detail::Subscript count) { return *this = *this + count; }
    Pointer& operator-=(detail::Subscript count) { return *this = *this - count; }
    Pointer& operator++() { return *this += {constant_index(1, {}), {}}; }
    Pointer& operator--() { return *this -= {constant_index(1, {}), {}}; }

private:
    friend detail::Access;
    static constexpr detail::Type tree_type = detail::pointer_type(Space);

    Pointer(detail::Access, detail::Ref ref) : ref_(ref) {}

    detail::Operand operand() const { return {ref_, tree_type}; }

    detail::Ref moved_by(const detail::Subscript& count) const {
        return detail::record::offset(operand(), count.operand, sizeof(T), count.where);
    }

    static Index constant_index(std::uint64_t value, detail::Location where) {
        return detail::Access::adopt<Index>(detail::record::constant(detail::Type::i64, value, where));
    }

    detail::Ref ref_;
};

template <Element T>
using GlobalPointer = Pointer<AddrSpace::Global, T>;
template <Element T>
using SharedPointer = Pointer<AddrSpace::Shared, T>;
template <Element T>
using ConstantPointer = Pointer<AddrSpace::Constant, T>;
template <Element T>
using PrivatePointer = Pointer<AddrSpace::Private, T>;

namespace detail {

template <class T>
inline constexpr bool is_pointer_proxy = false;
template <AddrSpace Space, class T>
inline constexpr bool is_pointer_proxy<Pointer<Space, T>> = true;

}  // namespace detail

/// What a kernel or a `Function` can take: a `Value` or a `Pointer`.
template <class T>
concept Traced = TracedNumber<T> || detail::is_pointer_proxy<std::remove_cvref_t<T>>;

/// `count` elements that the group shares. They start undefined.
template <Scalar T>
SharedPointer<T> shared(std::size_t count, detail::Location where = detail::here()) {
    return detail::Access::adopt<SharedPointer<T>>(detail::record::shared_array(count, sizeof(T), where));
}

/// `count` elements of this work-item's own. They start undefined.
template <Scalar T>
PrivatePointer<T> private_array(std::size_t count, detail::Location where = detail::here()) {
    return detail::Access::adopt<PrivatePointer<T>>(detail::record::private_array(count, sizeof(T), where));
}

/// `N` elements that a device can move in one access.
template <std::size_t N, class T>
concept PackOf = std::has_single_bit(N) && N * sizeof(T) <= 16;

/// `p[0]` to `p[N - 1]` in one access. `p` must be a multiple of `N` elements from the start of its buffer or array.
template <std::size_t N, AddrSpace Space, Element T>
    requires PackOf<N, T>
auto load_pack(const Pointer<Space, T>& p, detail::Location where = detail::here()) {
    using namespace detail;
    using Item = Value<std::remove_const_t<T>>;
    const Ref first = record::load_pack(Access::operand(p), Access::type<Item>, N, where);
    return [&]<NodeId... K>(std::integer_sequence<NodeId, K...>) {
        return std::array<Item, N>{Access::adopt<Item>({first.node + K, first.trace})...};
    }(std::make_integer_sequence<NodeId, N>{});
}

/// The store that matches `load_pack`.
template <AddrSpace Space, Scalar T, std::size_t N>
    requires PackOf<N, T> && (Space != AddrSpace::Constant)
void store_pack(const Pointer<Space, T>& p, const std::array<Value<T>, N>& values,
                detail::Location where = detail::here()) {
    std::array<detail::Operand, N> operands;
    for (std::size_t k = 0; k < N; ++k) operands[k] = detail::Access::operand(values[k]);
    detail::record::store_pack(detail::Access::operand(p), operands, false, where);
}

}  // namespace kiln
