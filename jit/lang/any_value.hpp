// `Value` and `Pointer` with their element type known only at run time. Code written with these is compiled once, into
// the library, and serves every type.
#pragma once

#include <kiln/lang/pointer.hpp>

#include <vector>

namespace kiln::detail {

inline bool is_one_number(const Layout& type) {
    return type.leaves.size() == 1 && type.size == size_of(type.leaves[0].type);
}

/// Whether neighbouring elements can move in one access: each is 2^k numbers of one type, without gaps.
bool is_packable(const Layout& type);

const Layout& layout_of_number(Type type);
/// How an element is held and stored: a 16-bit floating value as its bits.
constexpr Type held_type(Type element) { return is_small_float(element) ? Type::u16 : element; }
inline const Layout& layout_of_element(Type element) { return layout_of_number(held_type(element)); }

class AnyValue {
public:
    /// A variable that starts as zero.
    explicit AnyValue(const Layout& type);
    /// Takes over registers, or stands for the element that they point at.
    AnyValue(const Layout& type, std::vector<Operand> leaves) : type_(&type), leaves_(std::move(leaves)) {}
    AnyValue(const AnyValue& other);
    /// Unlike a `Value`, it moves without recording, so that a std::vector can hold it.
    AnyValue(AnyValue&&) noexcept = default;
    ~AnyValue() = default;

    /// A number, converted to a type of one leaf.
    template <ScalarType T>
    AnyValue(const Layout& type, const Value<T>& number)
        : AnyValue(type, {{record::copy(Access::operand(number), type.leaves[0].type), type.leaves[0].type}}) {}

    AnyValue& operator=(const AnyValue& other);

    static AnyValue result_of(Routine routine, std::span<const Operand> arguments, const Layout& type);

    const Layout& type() const { return *type_; }
    std::span<const Operand> leaves() const { return leaves_; }
    /// The leaves from `first` on, not copied.
    AnyValue part(std::size_t first, const Layout& type) const;

    /// One leaf, converted.
    template <ScalarType T>
    Value<T> as(std::size_t leaf = 0) const {
        return Access::adopt<Value<T>>(record::copy(leaves_[leaf], type_of<T>));
    }

    AnyValue shuffled_from(const Value<int>& lane) const;

    /// Of one leaf.
    Value<std::uint64_t> to_bits(std::size_t leaf = 0) const;
    /// The value cut into pieces of 32 bits.
    static std::size_t piece_count(const Layout& type);
    std::vector<Value<std::uint32_t>> to_pieces() const;
    static AnyValue from_pieces(std::span<const Value<std::uint32_t>> pieces, const Layout& type);

private:
    const Layout* type_;
    std::vector<Operand> leaves_;
};

class AnyPointer {
public:
    AnyPointer(Operand pointer, const Layout& element) : pointer_(pointer), element_(&element) {}

    static AnyPointer shared(std::size_t count, const Layout& element);

    /// The same memory, as elements of another type.
    AnyPointer as_array_of(const Layout& element) const { return {pointer_, element}; }

    template <AddrSpace Space, ScalarType T>
    Pointer<Space, T> as_pointer() const {
        return Access::adopt<Pointer<Space, T>>(pointer_.ref());
    }

    Operand start() const { return pointer_; }
    const Layout& element_type() const { return *element_; }
    /// The element itself, which can be assigned to.
    AnyValue operator[](Subscript index) const;
    AnyValue load(Subscript index) const;
    void prefetch(Subscript index) const;
    /// `count` is 1 unless the elements are packable.
    std::vector<AnyValue> load_pack(Subscript index, unsigned count) const;
    void store_pack(Subscript index, std::span<const AnyValue> pack, bool streaming) const;
    Operand moved_by(Subscript index) const;

private:
    Operand pointer_;
    const Layout* element_;
};

/// An operator that rounds gets many terms in blocks, since their total would drift in one row.
enum class Summation : std::uint8_t { in_a_row, in_blocks, in_nested_blocks };

/// An associative operator that has been traced as a function.
struct Combiner {
    AnyValue operator()(const AnyValue& left, const AnyValue& right) const;
    const Layout& type() const { return *layout; }
    bool needs_blocks() const { return summation != Summation::in_a_row; }

    Routine routine;
    const Layout* layout = nullptr;
    bool commutes = false;
    Summation summation = Summation::in_a_row;
};

}  // namespace kiln::detail
