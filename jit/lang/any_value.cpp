#include "jit/lang/any_value.hpp"

#include "jit/tree/builder.hpp"

#include <algorithm>
#include <bit>

namespace kiln::detail {
namespace {

using Piece = Value<std::uint32_t>;
constexpr int piece_bits = 32;

}  // namespace

bool is_packable(const Layout& type) {
    std::size_t end = 0;
    for (const Leaf& leaf : type.leaves) {
        if (leaf.type != type.leaves.front().type || leaf.offset != end) return false;
        end += size_of(leaf.type);
    }
    return end == type.size && std::has_single_bit(end);
}

const Layout& layout_of_number(Type type) {
    static constexpr std::array layouts{&layout_of<bool>,          &layout_of<std::int8_t>,   &layout_of<std::uint8_t>,
                                        &layout_of<std::int16_t>,  &layout_of<std::uint16_t>, &layout_of<std::int32_t>,
                                        &layout_of<std::uint32_t>, &layout_of<std::int64_t>,  &layout_of<std::uint64_t>,
                                        &layout_of<float>,         &layout_of<double>};
    return *layouts.at(static_cast<std::size_t>(type) - static_cast<std::size_t>(Type::boolean));
}

AnyValue::AnyValue(const Layout& type) : type_(&type), leaves_(type.leaves.size()) {
    record::zero_leaves(type, leaves_);
}

AnyValue::AnyValue(const AnyValue& other) : type_(other.type_), leaves_(other.leaves_) {
    record::copy_leaves(*type_, leaves_);
}

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it is only recorded
AnyValue& AnyValue::operator=(const AnyValue& other) {
    record::assign_leaves(*type_, leaves_, other.leaves_);
    return *this;
}

AnyValue AnyValue::result_of(Routine routine, std::span<const Operand> arguments, const Layout& type) {
    std::vector<Operand> results(type.leaves.size());
    for (std::size_t k = 0; k < results.size(); ++k) results[k].type = type.leaves[k].type;
    record::call(routine, arguments, results);
    return {type, std::move(results)};
}

AnyValue AnyValue::part(std::size_t first, const Layout& type) const {
    const auto own = leaves().subspan(first, type.leaves.size());
    return {type, std::vector(own.begin(), own.end())};
}

AnyValue AnyValue::shuffled_from(const Value<int>& lane) const {
    std::vector<Operand> shuffled;
    for (const Operand& leaf : leaves_)
        shuffled.emplace_back(record::shuffle(leaf, Access::operand(lane), {}), leaf.type);
    return {*type_, std::move(shuffled)};
}

std::size_t AnyValue::piece_count(const Layout& type) {
    std::size_t count = 0;
    for (const Leaf& leaf : type.leaves) count += size_of(leaf.type) > sizeof(std::uint32_t) ? 2U : 1U;
    return count;
}

Value<std::uint64_t> AnyValue::to_bits(std::size_t leaf) const {
    const Operand number = leaves_[leaf];
    const Type raw = unsigned_like(number.type);
    const Operand bits = number.type == Type::boolean ? number : Operand(record::bit_cast(number, raw), raw);
    return Access::adopt<Value<std::uint64_t>>(record::copy(bits, Type::u64));
}

std::vector<Piece> AnyValue::to_pieces() const {
    std::vector<Piece> pieces;
    for (std::size_t k = 0; k < leaves_.size(); ++k) {
        const Value<std::uint64_t> wide = to_bits(k);
        pieces.emplace_back(wide);
        if (size_of(leaves_[k].type) > sizeof(std::uint32_t)) pieces.emplace_back(wide >> piece_bits);
    }
    return pieces;
}

AnyValue AnyValue::from_pieces(std::span<const Piece> pieces, const Layout& type) {
    std::vector<Operand> leaves;
    auto next = pieces.begin();
    for (const Leaf& leaf : type.leaves) {
        const Type raw = unsigned_like(leaf.type);
        Value<std::uint64_t> wide = *next++;
        if (raw == Type::u64) wide |= cast<std::uint64_t>(*next++) << piece_bits;
        const Operand bits(record::copy(Access::operand(wide), raw), raw);
        leaves.emplace_back(
            leaf.type == Type::boolean ? record::copy(bits, leaf.type) : record::bit_cast(bits, leaf.type), leaf.type);
    }
    return {type, std::move(leaves)};
}

AnyPointer AnyPointer::shared(std::size_t count, const Layout& element) {
    return {{record::shared_array(count, element.size, {}), Type::shared_pointer}, element};
}

AnyValue AnyPointer::operator[](Subscript index) const {
    std::vector<Operand> leaves(element_->leaves.size());
    record::leaves_at(moved_by(index), *element_, leaves);
    return {*element_, std::move(leaves)};
}

AnyValue AnyPointer::load(Subscript index) const {
    const AnyValue place = (*this)[index];
    return {place};  // NOLINT(performance-no-automatic-move): the copy is the load
}

void AnyPointer::prefetch(Subscript index) const {
    const Operand place = moved_by(index);
    Builder& builder = Builder::current();
    builder.add({.op = Op::load,
                 .type = Type::u8,
                 .a = builder.use(place.ref()),
                 .data = static_cast<std::uint64_t>(LoadHint::prefetch)});
}

std::vector<AnyValue> AnyPointer::load_pack(Subscript index, unsigned count) const {
    std::vector<AnyValue> pack;
    if (count == 1) {
        pack.push_back(load(index));
        return pack;
    }
    const Type type = element_->leaves[0].type;
    const auto leaf_count = static_cast<unsigned>(element_->leaves.size());
    Ref next = record::load_pack(moved_by(index), type, count * leaf_count, {});
    for (unsigned k = 0; k < count; ++k) {
        std::vector<Operand> leaves;
        for (; leaves.size() < leaf_count; ++next.node) leaves.emplace_back(next, type);
        pack.emplace_back(*element_, std::move(leaves));
    }
    return pack;
}

void AnyPointer::store_pack(Subscript index, std::span<const AnyValue> pack, bool streaming) const {
    // A struct alone may be aligned to less than its size.
    if (pack.size() == 1 && !is_one_number(*element_)) {
        (*this)[index] = pack.front();
        return;
    }
    std::vector<Operand> numbers;
    for (const AnyValue& value : pack) std::ranges::copy(value.leaves(), std::back_inserter(numbers));
    record::store_pack(moved_by(index), numbers, streaming, {});
}

Operand AnyPointer::moved_by(Subscript index) const {
    return {record::offset(pointer_, index.operand, element_->size, index.where), pointer_.type};
}

AnyValue Combiner::operator()(const AnyValue& left, const AnyValue& right) const {
    std::vector<Operand> both(left.leaves().begin(), left.leaves().end());
    both.insert(both.end(), right.leaves().begin(), right.leaves().end());
    return AnyValue::result_of(routine, both, type());
}

}  // namespace kiln::detail
