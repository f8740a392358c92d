#include <kiln/lang/control.hpp>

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
    record::begin_repeating();
    open_body();
    is_open_ = true;
    return {this};
}

void CountedLoop::open_body() const {
    Operand goes_on = is_less(counter_, limit_);
    if (step_.type != Type::none) {
        const Operand zero = index(record::constant(Type::i64, 0));
        const Operand rises = combine(Op::bit_and, is_less(zero, step_), goes_on);
        const Operand has_negative_step = is_less(step_, zero);
        goes_on = combine(Op::bit_or, rises, combine(Op::bit_and, has_negative_step, is_less(limit_, counter_)));
    }
    record::begin_loop_body(goes_on);
}

Ref CountedLoop::copy_of_counter() const { return record::copy(counter_, Type::i64, where_); }

void CountedLoop::close() {
    record::end_loop_body();
    if (record::must_trace_again()) {
        open_body();
        return;
    }
    record::assign(counter_, index(record::compute(Op::add, Type::i64, where_, counter_, snapshot_or(step_, 1))));
    record::end_loop();
    is_open_ = false;
}

}  // namespace kiln::detail
