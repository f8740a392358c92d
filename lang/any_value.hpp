// `Value` and `Pointer` with their element type known only at run time. Code written with these is compiled once, into
// the library, and serves every type.
#pragma once

#include <kiln/lang/pointer.hpp>

#include <vector>

namespace kiln::detail {

class AnyValue {
public:
    /// A variable that starts as zero.
    explicit AnyValue(Type type) : operand_(record::constant(type, 0), type) {}
    /// Takes over a register, or stands for the element that it points at.
    AnyValue(Ref ref, Type type) : operand_(ref, type) {}
    AnyValue(const AnyValue& other) : operand_(record::copy(other.operand_, other.type()), other.type()) {}
    /// Unlike a `Value`, it moves without recording, so that a std::vector can hold it.
    AnyValue(AnyValue&&) noexcept = default;
    ~AnyValue() = default;

    static AnyValue copy_of(Operand operand) { return {record::copy(operand, operand.type), operand.type}; }

    AnyValue& operator=(const AnyValue& other) {  // NOLINT(bugprone-unhandled-self-assignment): it is only recorded
        record::assign(operand_, other.operand_);
        return *this;
    }

    Type type() const { return operand_.type; }
    Operand operand() const { return operand_; }
    AnyValue converted_to(Type to) const { return {record::copy(operand_, to), to}; }

    AnyValue shuffled_from(const Value<int>& lane) const {
        return {record::shuffle(operand_, Access::operand(lane), {}), type()};
    }

    Value<std::uint64_t> to_bits() const {
        const Type raw = unsigned_type(type());
        const Operand bits = type() == Type::boolean ? operand_ : Operand(record::bit_cast(operand_, raw), raw);
        return Access::adopt<Value<std::uint64_t>>(record::copy(bits, Type::u64));
    }

    static AnyValue from_bits(const Value<std::uint64_t>& bits, Type type) {
        const Operand raw(record::copy(Access::operand(bits), unsigned_type(type)), unsigned_type(type));
        return {type == Type::boolean ? record::copy(raw, type) : record::bit_cast(raw, type), type};
    }

private:
    static Type unsigned_type(Type type) { return integer_type(size_of(type), false); }

    Operand operand_;
};

class AnyPointer {
public:
    AnyPointer(Ref ref, Type pointer_type, Type element_type) : pointer_(ref, pointer_type), element_(element_type) {}

    static AnyPointer shared(std::size_t count, Type element_type) {
        return {record::shared_array(count, size_of(element_type), {}), Type::shared_pointer, element_type};
    }

    /// The element itself, which can be assigned to.
    AnyValue operator[](Subscript index) const { return {moved_by(index).ref(), element_}; }

    AnyValue load(Subscript index) const { return AnyValue::copy_of({moved_by(index).ref(), element_}); }

    std::vector<AnyValue> load_pack(Subscript index, unsigned count) const {
        const Ref first = record::load_pack(moved_by(index), element_, count, {});
        std::vector<AnyValue> pack;
        for (unsigned k = 0; k < count; ++k) pack.emplace_back(Ref{first.node + k, first.trace}, element_);
        return pack;
    }

    void store_pack(Subscript index, std::span<const AnyValue> pack, bool streaming) const {
        std::vector<Operand> operands;
        for (const AnyValue& value : pack) operands.push_back(value.converted_to(element_).operand());
        record::store_pack(moved_by(index), operands, streaming, {});
    }

private:
    Operand moved_by(Subscript index) const {
        return {record::offset(pointer_, index.operand, size_of(element_), index.where), pointer_.type};
    }

    Operand pointer_;
    Type element_;
};

/// An associative operator that has been traced as a function.
struct Combiner {
    AnyValue operator()(const AnyValue& left, const AnyValue& right) const {
        return {record::call(routine, std::array{left.operand(), right.operand()}), routine.result};
    }

    Type type() const { return routine.result; }

    Routine routine;
    bool commutes = false;
};

}  // namespace kiln::detail
