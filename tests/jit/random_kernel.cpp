#include "random_kernel.hpp"

#include "jit/tree/builder.hpp"

#include <random>
#include <sstream>

namespace kiln::test {
namespace {

using namespace detail;
using Word = Value<std::uint64_t>;

constexpr int scratch_size = 4, deepest = 3;

/// Types are chosen at run time, so values are the operands that `Value` itself is built on.
class Generator {
public:
    Generator(const RandomKernel& kernel, const GlobalPointer<const std::uint64_t>& table,
              const GlobalPointer<std::uint64_t>& out, const GlobalPointer<unsigned>& counter)
        : random_(kernel.seed), budget_(kernel.statements), has_groups_(kernel.has_groups()), table_(table),
          out_(out + global_id() * RandomKernel::outputs_per_item), counter_(counter),
          scratch_(private_array<std::uint64_t>(scratch_size)), roaming_(scratch_),
          tile_(has_groups_ ? shared<std::uint64_t>(RandomKernel::group_size) : SharedPointer<std::uint64_t>()) {}

    void trace() {
        for (int k = 0; k < scratch_size; ++k) scratch_[k] = k;
        variables_ = {as(Access::operand(table_[0]), any_type()), as(Access::operand(global_id()), Type::i32),
                      as(Access::operand(table_[global_id()]), any_type()), Access::operand(global_id())};
        while (budget_ > 0) statement({.depth = deepest, .is_converged = has_groups_});
        for (int k = 0; k < 3; ++k) observe(variable());
        observe(Access::operand(scratch_[pick(scratch_size)]));
    }

private:
    struct Context {
        int depth;
        bool is_converged;  ///< The whole group is here, and will stay together.
        bool can_jump = false;
    };

    unsigned pick(std::size_t choices) { return static_cast<unsigned>(random_() % choices); }
    Op one_of(std::initializer_list<Op> ops) { return ops.begin()[pick(ops.size())]; }
    Type any_type() { return static_cast<Type>(1 + pick(static_cast<std::size_t>(Type::f64))); }
    Operand variable() { return variables_[pick(variables_.size())]; }

    static Operand as(Operand value, Type type) { return {record::copy(value, type), type}; }
    static Index index(Operand value) { return Access::adopt<Index>(record::copy(value, Type::i64)); }

    static Operand apply(Op op, Type type, Operand a, Operand b = {}, Operand c = {}) {
        return {record::compute(op, type, {}, a, b, c), is_comparison(op) ? Type::boolean : type};
    }

    /// Routes may differ in a NaN's sign and payload, so none is let through.
    static Operand without_nan(Operand value) {
        return apply(Op::select, value.type, apply(Op::equal, value.type, value, value), value, Operand(7));
    }

    static Word bits_of(Operand value) {
        const Type raw = integer_type(size_of(value.type), false);
        return Access::adopt<Word>(record::copy(
            is_floating(value.type) ? Operand(record::bit_cast(without_nan(value), raw), raw) : value, Type::u64));
    }

    void observe(Operand value) {
        Word& slot = out_[pick(RandomKernel::outputs_per_item)];
        slot = slot * 3U + bits_of(value);
    }

    Operand literal() {
        const int small = static_cast<int>(pick(9)) - 2;
        switch (pick(6)) {
        case 0: return as(Operand(static_cast<std::int64_t>(random_())), any_type());
        case 1: return as(Operand(small * 0.37), pick(2) == 0 ? Type::f32 : Type::f64);
        default: return as(Operand(small), any_type());
        }
    }

    Operand arithmetic(Operand a, Operand b) {
        const Type type = common_type(a.type, b.type);
        if (pick(2) == 0) return apply(one_of({Op::add, Op::add, Op::subtract, Op::multiply}), type, a, b);
        if (is_floating(type)) {
            switch (pick(4)) {
            case 0: return apply(Op::fma, type, a, b, variable());
            case 1: return apply(Op::copysign, type, a, without_nan(as(b, type)));
            case 2: return apply(one_of({Op::divide, Op::min, Op::max}), type, a, b);
            default:
                return apply(
                    one_of({Op::negate, Op::abs, Op::sqrt, Op::floor, Op::ceil, Op::trunc, Op::round, Op::rint}), type,
                    a);
            }
        }
        switch (pick(6)) {
        case 0: return apply(one_of({Op::divide, Op::modulo}), type, a, apply(Op::select, type, b, b, Operand(-1)));
        case 1: return apply(one_of({Op::negate, Op::bit_not, is_signed(type) ? Op::abs : Op::negate}), type, a);
        case 2:
            return apply(one_of({Op::popcount, Op::countl_zero, Op::countr_zero}), integer_type(size_of(a.type), false),
                         a);
        case 3: return apply(one_of({Op::min, Op::max}), a.type == Type::boolean ? type : a.type, a, b);
        default:
            return apply(one_of({Op::bit_and, Op::bit_or, Op::bit_xor, Op::shift_left, Op::shift_right}), type, a, b);
        }
    }

    Operand expression(int depth) {
        if (depth == 0) return pick(4) == 0 ? literal() : variable();
        const Operand a = expression(depth - 1),
                      b = expression(static_cast<int>(pick(static_cast<std::size_t>(depth))));
        const auto loaded = [&](const Word& word) { return as(Access::operand(word), any_type()); };
        switch (pick(14)) {
        case 0: return as(a, any_type());
        case 1: return loaded(table_[index(a) & (RandomKernel::table_size - 1)]);
        case 2: return loaded(table_[index(as(Access::operand(global_id() + pick(300)), Type::u8))]);
        case 3:
            return loaded(
                (pick(2) == 0 ? roaming_ : GenericPointer<std::uint64_t>(scratch_))[index(a) & (scratch_size - 1)]);
        case 4: return apply(Op::select, a.type, variable(), a, b);
        case 5: return comparison(a, b);
        case 6: {
            const Type real = pick(2) == 0 ? Type::f32 : Type::f64;
            return {record::bit_cast(as(Access::operand(bits_of(a)), integer_type(size_of(real), false)), real), real};
        }
        default: return arithmetic(a, b);
        }
    }

    Operand comparison(Operand a, Operand b) {
        return apply(one_of({Op::equal, Op::not_equal, Op::less, Op::less, Op::less_equal}),
                     common_type(a.type, b.type), a, b);
    }

    Value<bool> condition() {
        const Operand a = expression(1), b = expression(0);
        const Index number = index(a);
        switch (pick(5)) {
        case 0: return number >= 0 && number < 64 && (table_[number] & 2U) != 0;
        case 1: return (number & 3) == 0 || (assign_something(), index(b) > number);
        case 2: return ((number + global_id()) & (1 << pick(4))) == 0;
        default: return Access::adopt<Value<bool>>(comparison(a, b).ref());
        }
    }

    void assign_something() {
        const Operand value = expression(2);
        record::assign(variable(), value);
    }

    void block(Context context, std::optional<Operand> counter = {}) {
        const std::size_t visible = variables_.size();
        if (counter) variables_.push_back(*counter);
        for (unsigned count = 1 + pick(4); count > 0 && budget_ > 0; --count) statement(context);
        observe(variable());
        variables_.resize(visible);
    }

    void statement(Context context) {
        --budget_;
        const int depth = context.depth - 1;
        const Context branch{depth, false, context.can_jump}, loop{depth, false, true};
        switch (pick(context.depth > 0 ? 15 : 9)) {
        case 0: variables_.push_back(as(expression(2), any_type())); break;
        case 1: {
            const Word value = bits_of(variable());
            roaming_[pick(scratch_size)] = value;
            break;
        }
        case 2:
            roaming_ = pick(2) == 0 ? GenericPointer<std::uint64_t>(out_) : GenericPointer<std::uint64_t>(scratch_);
            break;
        case 3: jump(context); break;
        case 4:
            if (context.is_converged) exchange();
            else atomic_add(*counter_, bits_of(variable()));
            break;
        case 9: if_(condition(), [&] { block(branch); }); break;
        case 10:
            if_(condition(), [&] { block(branch); }).else_if(condition(), [&] { jump(branch); }).else_([&] {
                block(branch);
            });
            break;
        case 11:
            for (const Index j : range(index(expression(1)) & 3)) block(loop, Access::operand(j));
            break;
        case 12: {
            Value<int> fuel = 3;
            while_([&] { return fuel-- > 0 && condition(); }, [&] { block(loop); });
            break;
        }
        case 13:
            for (const Index j : range(2))
                block(context.is_converged ? Context{depth, true} : loop, Access::operand(j));
            break;
        case 14:
            if_((table_[pick(RandomKernel::table_size)] & 1U) != 0,
                [&] { block({depth, context.is_converged, context.can_jump}); });
            break;
        default: assign_something();
        }
    }

    void jump(Context context) {
        if (!context.can_jump && has_groups_) return;
        const unsigned kind = context.can_jump ? pick(has_groups_ ? 2 : 3) : 2;
        if_(condition(), [&] {
            if (kind == 0) break_();
            else if (kind == 1) continue_();
            else if_(condition(), [] { return_(); });
        });
    }

    void exchange() {
        tile_[local_id()] = bits_of(variable());
        barrier();
        const Word other = tile_[(index(expression(1)) & 0xffff) % group_size()];
        record::assign(variable(), Access::operand(other));
        barrier();
    }

    std::mt19937_64 random_;
    unsigned budget_;
    bool has_groups_;
    GlobalPointer<const std::uint64_t> table_;
    GlobalPointer<std::uint64_t> out_;
    GlobalPointer<unsigned> counter_;
    PrivatePointer<std::uint64_t> scratch_;
    GenericPointer<std::uint64_t> roaming_;
    SharedPointer<std::uint64_t> tile_;
    std::vector<Operand> variables_;
};

}  // namespace

void RandomKernel::operator()(GlobalPointer<const std::uint64_t> table, GlobalPointer<std::uint64_t> out,
                              GlobalPointer<unsigned> counter) const {
    // As constants, the literals of one seed are never taken for changed ones of another.
    const ConstantLiterals constants;
    Generator(*this, table, out, counter).trace();
}

std::vector<std::uint64_t> RandomKernel::run_on(Device device) const {
    // Long enough for any 8-bit index. Small numbers, of both signs, are as likely as large ones.
    std::vector<std::uint64_t> numbers(256);
    std::mt19937_64 random(seed);
    for (std::uint64_t& number : numbers) {
        const auto bits = static_cast<std::int64_t>(random());
        number = static_cast<std::uint64_t>(bits >> (random() % 64));
    }
    const Buffer<std::uint64_t> table(numbers, device);
    Buffer<std::uint64_t> out(group_size * groups * outputs_per_item, device);
    Buffer<unsigned> counter(1, device);
    const Kernel kernel(*this, {.math = Math::strict});
    if (has_groups()) launch(Grid{.groups = groups, .group = group_size}, kernel, table, out, counter);
    else launch(Range{group_size * groups}, kernel, table, out, counter);
    std::vector<std::uint64_t> results = out.to_vector();
    results.push_back(counter.get(0));
    return results;
}

std::string RandomKernel::tree_as_text() const {
    Trace trace(here());
    declare_parameters<GlobalPointer<const std::uint64_t>, GlobalPointer<std::uint64_t>, GlobalPointer<unsigned>>(
        trace, *this, {})();
    constexpr std::array type_names{"",    "bool", "i8",  "u8",  "i16",     "u16",     "i32",      "u32",
                                    "i64", "u64",  "f32", "f64", "global*", "shared*", "private*", "generic*"};
    std::ostringstream text;
    std::size_t depth = 0, id = 0;
    for (const Node& node : trace.builder().tree.nodes) {
        if (node.op == Op::end || node.op == Op::else_) --depth;
        text << std::string(2 * depth, ' ') << '%' << id++ << ' ' << name_of(node.op) << ' '
             << type_names.at(static_cast<std::size_t>(node.type));
        for (unsigned k = 0; k < operand_count(node.op); ++k) text << " %" << node.operands()[k];
        if (node.data != 0 || node.op == Op::constant) text << " 0x" << std::hex << node.data << std::dec;
        text << '\n';
        if (opens_block(node.op) || node.op == Op::else_) ++depth;
    }
    return text.str();
}

}  // namespace kiln::test
