#pragma once

#include <kiln/lang/composite.hpp>

#include <array>
#include <utility>

namespace kiln {

/// The kind of memory that a `Pointer` points into.
enum class AddrSpace : std::uint8_t {
    Global,    ///< A buffer.
    Shared,    ///< Memory that a group shares.
    Constant,  ///< A buffer that the kernel only reads.
    Private,   ///< A work-item's own memory.
    Generic,   ///< Any of these.
};

/// A `StorableType`, perhaps const.
template <class T>
concept KernelElement = StorableType<std::remove_const_t<T>>;

namespace detail {

// A constant buffer is read as a global one, which spares it OpenCL's limits on their number and size.
constexpr Type pointer_type(AddrSpace space) {
    switch (space) {
    case AddrSpace::Shared: return Type::shared_pointer;
    case AddrSpace::Private: return Type::private_pointer;
    case AddrSpace::Generic: return Type::generic_pointer;
    default: return Type::global_pointer;
    }
}

/// Any integer, with its line.
struct Subscript {
    template <KernelInteger T>
    Subscript(const T& index, Location line = here()) : operand(operand_as<std::int64_t>(index)), where(line) {}

    Operand operand;
    Location where;
};

}  // namespace detail

/// A pointer inside a kernel. Like a `Value` it is a variable: copies are independent, and it can be assigned.
template <AddrSpace Space, KernelElement T>
class Pointer {
    using In = detail::Located<const Pointer>;

public:
    /// The type of the elements, without `const`.
    using value_type = std::remove_const_t<T>;
    /// The kind of memory that it points into.
    static constexpr AddrSpace space = Space;
    /// Whether a kernel may store through it.
    static constexpr bool is_writable = !std::is_const_v<T> && Space != AddrSpace::Constant;
    /// @internal
    static constexpr std::array leaves{detail::Leaf{detail::pointer_type(Space)}};
    /// What indexing gives.
    using reference = std::conditional_t<is_writable, Value<value_type>&, const Value<value_type>&>;

    Pointer(const Pointer& other, detail::Location where = detail::here())
        : ref_(detail::record::copy(other.operand(), tree_type, where)) {}

    /// Null.
    Pointer(detail::Location where = detail::here()) : ref_(detail::record::constant(tree_type, 0, where)) {}

    /// Adds const, or makes any pointer generic.
    template <AddrSpace OtherSpace, class U>
        requires(OtherSpace == Space || Space == AddrSpace::Generic) && std::same_as<const U, const T> &&
                (!is_writable || Pointer<OtherSpace, U>::is_writable)
    Pointer(const Pointer<OtherSpace, U>& other, detail::Location where = detail::here())
        : ref_(detail::record::copy(detail::Access::operand(other), tree_type, where)) {}

    ~Pointer() = default;

    /// Points it at another element.
    Pointer& operator=(Pointer other) {
        detail::record::assign(operand(), other.operand());
        return *this;
    }

    /// The element itself: `auto t = p[i]` copies it, and `auto& t = p[i]` refers to it.
    reference operator[](detail::Subscript index) const {
        using namespace detail;
        const Operand element{moved_by(index), tree_type};
        return build_in_arena<Value<value_type>>(
            [&](std::span<Operand> out) { record::leaves_at(element, layout_of<value_type>, out); });
    }

    /// For the members of a struct: `p->mass`.
    auto* operator->() const { return &**this; }
    /// The same as `p[0]`.
    friend reference operator*(In p) { return p.value[{constant_index(0, p.where), p.where}]; }

    /// So many elements further on.
    friend Pointer operator+(const Pointer& p, detail::Subscript count) {
        return {detail::Access{}, p.moved_by(count)};
    }
    friend Pointer operator+(detail::Subscript count, const Pointer& p) { return p + count; }

    /// So many elements back.
    friend Pointer operator-(const Pointer& p, detail::Subscript count) {
        using namespace detail;
        count.operand = {record::compute(Op::negate, Type::i64, count.where, count.operand), Type::i64};
        return p + count;
    }

    /// Moves it on by so many elements.
    Pointer& operator+=(detail::Subscript count) { return *this = *this + count; }
    /// Moves it back by so many elements.
    Pointer& operator-=(detail::Subscript count) { return *this = *this - count; }
    /// Moves it to the next element.
    Pointer& operator++() { return *this += {constant_index(1, {}), {}}; }
    /// Moves it to the element before.
    Pointer& operator--() { return *this -= {constant_index(1, {}), {}}; }

    Pointer operator++(int) { return std::exchange(*this, *this + detail::Subscript{constant_index(1, {}), {}}); }
    Pointer operator--(int) { return std::exchange(*this, *this - detail::Subscript{constant_index(1, {}), {}}); }

protected:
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

/// Into a buffer. It is a kernel's parameter, or comes from `buffer.pointer()`.
template <KernelElement T>
using GlobalPointer = Pointer<AddrSpace::Global, T>;
/// Into memory that a group shares. It comes from `shared`, or is a parameter that is given a `shared_size`.
template <KernelElement T>
using SharedPointer = Pointer<AddrSpace::Shared, T>;
/// Into a buffer that the kernel only reads.
template <KernelElement T>
using ConstantPointer = Pointer<AddrSpace::Constant, T>;
/// Into a work-item's own memory, from `private_array`.
template <KernelElement T>
using PrivatePointer = Pointer<AddrSpace::Private, T>;

/// Into any kind of memory. kiln finds its space while it compiles, or else carries a tag. It needs no generic space on
/// the device.
template <KernelElement T>
using GenericPointer = Pointer<AddrSpace::Generic, T>;

/// A `GlobalPointer` that knows how many elements it points at.
template <KernelElement T>
class GlobalSpan : public GlobalPointer<T> {
public:
    /// @internal
    static constexpr std::array leaves{detail::Leaf{detail::Type::global_pointer}, detail::Leaf{detail::Type::i64}};

    GlobalSpan(const GlobalPointer<T>& first, const Index& count) : GlobalPointer<T>(first), size_(count) {}

    template <std::same_as<std::remove_const_t<T>> Writable>
        requires std::is_const_v<T>
    GlobalSpan(const GlobalSpan<Writable>& other) : GlobalSpan(other.data(), other.size()) {}

    /// The number of elements.
    Index size() const { return size_; }
    /// A pointer to the first element.
    GlobalPointer<T> data() const { return *this; }
    /// `count` elements, from `offset` on.
    GlobalSpan slice(const Index& offset, const Index& count) const { return {data() + offset, count}; }

private:
    friend detail::Access;

    GlobalSpan(detail::Access, const detail::Operand*& next)
        : GlobalPointer<T>(detail::Access{}, (next++)->ref()), size_(detail::Access::take<Index>(next)) {}

    // Moving the start alone would leave the size wrong.
    using GlobalPointer<T>::operator+=, GlobalPointer<T>::operator-=, GlobalPointer<T>::operator++,
        GlobalPointer<T>::operator--;

    Index size_;
};

namespace detail {

/// The same space, or any with the generic one.
template <AddrSpace Space, AddrSpace Other>
concept Comparable = Space == Other || Space == AddrSpace::Generic || Other == AddrSpace::Generic;

/// As an operand of an operator whose other operand is of the space `Other`.
template <AddrSpace Other, AddrSpace Space, class T>
Index address_for(const Pointer<Space, T>& p) {
    const Pointer<Space == Other ? Space : AddrSpace::Generic, const T> common(p, {});
    return Access::adopt<Index>(record::address(Access::operand(common), {}));
}

template <class T>
inline constexpr bool is_pointer_proxy = false;
template <AddrSpace Space, class T>
inline constexpr bool is_pointer_proxy<Pointer<Space, T>> = true;
template <class T>
inline constexpr bool is_pointer_proxy<GlobalSpan<T>> = true;

}  // namespace detail

// As in C++, only pointers into one array have an order or a distance.
#define KILN_X(symbol)                                                                                                 \
    template <AddrSpace A, class T, AddrSpace B, class U>                                                              \
        requires detail::Comparable<A, B> && std::same_as<const T, const U>                                            \
    Value<bool> operator symbol(const Pointer<A, T>& a, const Pointer<B, U>& b) {                                      \
        return detail::address_for<B>(a) symbol detail::address_for<A>(b);                                             \
    }
// clang-format off
KILN_X(==) KILN_X(!=) KILN_X(<) KILN_X(<=) KILN_X(>) KILN_X(>=)
#undef KILN_X

template <AddrSpace A, class T, AddrSpace B, class U>
    requires detail::Comparable<A, B> && std::same_as<const T, const U>
Index operator-(const Pointer<A, T>& a, const Pointer<B, U>& b) {
    const detail::ConstantLiterals constants;
    return (detail::address_for<B>(a) - detail::address_for<A>(b)) / std::int64_t{sizeof(T)};
}
// clang-format on

/// A `GenericPointer` if the two are of different spaces.
template <AddrSpace A, class T, AddrSpace B, class U>
    requires std::same_as<const T, const U>
auto select(detail::AnyNumber condition, const Pointer<A, T>& a, const Pointer<B, U>& b) {
    constexpr bool is_writable = Pointer<A, T>::is_writable && Pointer<B, U>::is_writable;
    Pointer<A == B ? A : AddrSpace::Generic, std::conditional_t<is_writable, T, const T>> chosen(b, condition.where);
    detail::record::begin_if(condition.operand, condition.where);
    chosen = a;
    detail::record::end_if();
    return chosen;
}

/// What a kernel or a `Function` can take: a `Value` or a `Pointer`.
template <class T>
concept TracedType = TracedData<T> || detail::is_pointer_proxy<std::remove_cvref_t<T>>;

/// `count` elements that the group shares. They start undefined.
template <StorableType T>
SharedPointer<T> shared(std::size_t count, detail::Location where = detail::here()) {
    return detail::Access::adopt<SharedPointer<T>>(detail::record::shared_array(count, sizeof(T), where));
}

/// `count` elements of this work-item's own. They start undefined.
template <StorableType T>
PrivatePointer<T> private_array(std::size_t count, detail::Location where = detail::here()) {
    return detail::Access::adopt<PrivatePointer<T>>(detail::record::private_array(count, sizeof(T), where));
}

/// `N` elements that a device can move in one access.
template <std::size_t N, class T>
concept PackOf = ScalarType<std::remove_const_t<T>> && std::has_single_bit(N) && N * sizeof(T) <= 16;

/// `p[0]` to `p[N - 1]` in one access. `p` must be a multiple of `N` elements from the start of its buffer or array.
template <std::size_t N, AddrSpace Space, KernelElement T>
    requires PackOf<N, T>
auto load_pack(const Pointer<Space, T>& p, detail::Location where = detail::here()) {
    using namespace detail;
    using Item = Value<std::remove_const_t<T>>;
    const Ref first = record::load_pack(Access::operand(p), type_of<Plain<Item>>, N, where);
    return [&]<NodeId... K>(std::integer_sequence<NodeId, K...>) {
        return std::array<Item, N>{Access::adopt<Item>({first.node + K, first.trace})...};
    }(std::make_integer_sequence<NodeId, N>{});
}

/// The store that matches `load_pack`.
template <AddrSpace Space, ScalarType T, std::size_t N>
    requires PackOf<N, T> && (Space != AddrSpace::Constant)
void store_pack(const Pointer<Space, T>& p, const std::array<Value<T>, N>& values,
                detail::Location where = detail::here()) {
    std::array<detail::Operand, N> operands;
    for (std::size_t k = 0; k < N; ++k) operands[k] = detail::Access::operand(values[k]);
    detail::record::store_pack(detail::Access::operand(p), operands, false, where);
}

}  // namespace kiln
