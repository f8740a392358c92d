#include <kiln/lang/control.hpp>
#include <kiln/lang/math.hpp>

namespace kiln::detail {
namespace {

Operand index(Ref ref) { return {ref, Type::i64}; }

Operand snapshot_or(Operand operand, std::uint64_t absent) {
    return index(operand.type == Type::none ? record::constant(Type::i64, absent) : record::copy(operand, Type::i64));
}

Operand is_less(Operand a, Operand b) { return {record::compute(Op::less, Type::i64, {}, a, b), Type::boolean}; }

Operand combine(Op op, Operand a, Operand b) { return {record::compute(op, Type::boolean, {}, a, b), Type::boolean}; }

}  // namespace

CountedLoop::CountedLoop(Operand first, Operand limit, Operand step, Location where)
    : first_(first), limit_(limit), step_(step), where_(where) {
    // The operands may be elements of memory or variables that change before the loop begins.
    for (Operand* operand : {&first_, &limit_, &step_})
        if (operand->type != Type::none) *operand = index(record::copy(*operand, Type::i64, where));
}

CountedLoop::~CountedLoop() {
    if (is_open_ && std::uncaught_exceptions() == exceptions_at_start_)
        record::refuse_later("a plain break or return left this range loop. Write break_() or return_().", where_);
}

CountedLoop::Iterator CountedLoop::begin() {
    record::begin_loop(where_);
    counter_ = snapshot_or(first_, 0);
    // A step of 1 stops at the limit, and kiln's own limits are far from the end of the type.
    if (step_.type != Type::none && !record::is_own_code()) {
        using Unsigned = Value<std::uint64_t>;
        const ConstantLiterals constants;
        const auto value = [](Operand number) { return Access::adopt<Index>(number.ref()); };
        const Unsigned ahead = value(limit_) - value(first_);
        has_trip_ = is_inside();
        distance_ = Access::operand(kiln::select(value(step_) < 0, -ahead, ahead));
        stride_ = Access::operand(Unsigned(kiln::abs(value(step_))));
    }
    record::begin_repeating();
    open_body();
    return {this};
}

Operand CountedLoop::is_inside() const {
    const Operand is_below = is_less(counter_, limit_);
    if (step_.type == Type::none) return is_below;
    const Operand zero = index(record::constant(Type::i64, 0));
    const Operand rises = combine(Op::bit_and, is_less(zero, step_), is_below);
    const Operand has_negative_step = is_less(step_, zero);
    return combine(Op::bit_or, rises, combine(Op::bit_and, has_negative_step, is_less(limit_, counter_)));
}

void CountedLoop::open_body() {
    record::begin_loop_body(has_trip_.type != Type::none ? has_trip_ : is_inside());
    is_open_ = true;
    if (!record::begin_body(where_)) close();
}

Ref CountedLoop::copy_of_counter() const { return record::copy(counter_, Type::i64, where_); }

void CountedLoop::close() {
    record::end_body();
    record::end_loop_body();
    if (record::must_trace_again()) {
        open_body();
        return;
    }
    advance();
    record::end_loop();
    is_open_ = false;
}

void CountedLoop::advance() {
    if (distance_.type != Type::none) {
        record::assign(has_trip_, {record::compute(Op::less, Type::u64, where_, stride_, distance_), Type::boolean});
        record::assign(distance_, {record::compute(Op::subtract, Type::u64, where_, distance_, stride_), Type::u64});
    }
    record::assign(counter_, index(record::compute(Op::add, Type::i64, where_, counter_, snapshot_or(step_, 1))));
}

}  // namespace kiln::detail
