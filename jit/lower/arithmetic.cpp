#include "jit/lower/arithmetic.hpp"

#include <cmath>

namespace kiln::detail {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

Value* integer_like(Value* model, std::int64_t value) { return llvm::ConstantInt::getSigned(model->getType(), value); }

// LLVM's saturating conversions are unknown to the SPIR-V translator, and become a loop over the lanes on x86.
Value* saturate_to_integer(Emitter& emit, Value* x, Type to, llvm::Type* result) {
    const unsigned width = 8 * size_of(to);
    const bool has_sign = is_signed(to);
    const double limit = std::ldexp(1.0, static_cast<int>(has_sign ? width - 1 : width));
    const auto real = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
    Value* lowest = real(has_sign ? -limit : 0.0);
    Value* in_range = emit.CreateAnd(emit.CreateFCmpOGE(x, lowest), emit.CreateFCmpOLT(x, real(limit)));
    Value* safe = emit.CreateSelect(in_range, x, emit.CreateSelect(emit.CreateFCmpOLT(x, lowest), lowest, real(0.0)));
    Value* converted = has_sign ? emit.CreateFPToSI(safe, result) : emit.CreateFPToUI(safe, result);
    const llvm::APInt highest = has_sign ? llvm::APInt::getSignedMaxValue(width) : llvm::APInt::getMaxValue(width);
    return emit.CreateSelect(emit.CreateFCmpOGE(x, real(limit)), llvm::ConstantInt::get(result, highest), converted);
}

Value* convert(Emitter& emit, Value* x, Type from, Type to) {
    llvm::Type* result = Emitter::shaped_like(emit.type_of(to), x);
    Value* zero = llvm::Constant::getNullValue(x->getType());
    if (to == Type::boolean) return is_floating(from) ? emit.CreateFCmpUNE(x, zero) : emit.CreateICmpNE(x, zero);
    if (is_floating(from))
        return is_floating(to) ? emit.CreateFPCast(x, result) : saturate_to_integer(emit, x, to, result);
    if (!is_floating(to)) return emit.CreateIntCast(x, result, is_signed(from));
    return is_signed(from) ? emit.CreateSIToFP(x, result) : emit.CreateUIToFP(x, result);
}

Value* divide(Emitter& emit, Op op, bool has_sign, Value* a, Value* b) {
    Value *zero = integer_like(a, 0), *one = integer_like(a, 1);
    Value* by_zero = emit.CreateICmpEQ(b, zero);
    if (!has_sign) {
        Value* safe = emit.CreateSelect(by_zero, one, b);
        return op == Op::modulo ? emit.CreateURem(a, safe) : emit.CreateSelect(by_zero, zero, emit.CreateUDiv(a, safe));
    }
    // Dividing the lowest value by -1 traps too. For both 0 and -1 the quotient is the product, and the remainder 0.
    Value* traps = emit.CreateOr(by_zero, emit.CreateICmpEQ(b, integer_like(a, -1)));
    Value* safe = emit.CreateSelect(traps, one, b);
    if (op == Op::modulo) return emit.CreateSRem(a, safe);
    return emit.CreateSelect(traps, emit.CreateAnd(emit.CreateNeg(a), b), emit.CreateSDiv(a, safe));
}

Value* on_integers(Emitter& emit, Op op, Type type, Value* a, Value* b) {
    const bool has_sign = is_signed(type);
    const auto less = [&](Value* x, Value* y) {
        return has_sign ? emit.CreateICmpSLT(x, y) : emit.CreateICmpULT(x, y);
    };
    const auto count = [&] { return emit.CreateAnd(b, 8 * size_of(type) - 1); };
    switch (op) {
    case Op::add: return emit.CreateAdd(a, b);
    case Op::subtract: return emit.CreateSub(a, b);
    case Op::multiply: return emit.CreateMul(a, b);
    case Op::negate: return emit.CreateNeg(a);
    case Op::divide:
    case Op::modulo: return divide(emit, op, has_sign, a, b);
    case Op::bit_and: return emit.CreateAnd(a, b);
    case Op::bit_or: return emit.CreateOr(a, b);
    case Op::bit_xor: return emit.CreateXor(a, b);
    case Op::bit_not: return emit.CreateNot(a);
    case Op::shift_left: return emit.CreateShl(a, count());
    case Op::shift_right: return has_sign ? emit.CreateAShr(a, count()) : emit.CreateLShr(a, count());
    case Op::min: return emit.CreateSelect(less(b, a), b, a);
    case Op::max: return emit.CreateSelect(less(a, b), b, a);
    case Op::abs: return emit.CreateSelect(less(a, integer_like(a, 0)), emit.CreateNeg(a), a);
    case Op::popcount: return emit.CreateUnaryIntrinsic(Intrinsic::ctpop, a);
    case Op::countl_zero: return emit.CreateBinaryIntrinsic(Intrinsic::ctlz, a, emit.getFalse());
    case Op::countr_zero: return emit.CreateBinaryIntrinsic(Intrinsic::cttz, a, emit.getFalse());
    case Op::equal: return emit.CreateICmpEQ(a, b);
    case Op::not_equal: return emit.CreateICmpNE(a, b);
    case Op::less: return less(a, b);
    case Op::less_equal: return has_sign ? emit.CreateICmpSLE(a, b) : emit.CreateICmpULE(a, b);
    default: llvm_unreachable("not an operation on integers");
    }
}

Value* on_reals(Emitter& emit, Op op, llvm::ArrayRef<Value*> operands) {
    Value *a = operands.front(), *b = operands.back();
    const auto intrinsic = [&](Intrinsic::ID id) { return emit.CreateIntrinsic(id, {a->getType()}, operands); };
    // Hardware minima disagree about -0 and 0, so the choice is spelled out.
    const auto right_if = [&](Value* wins) {
        return emit.CreateSelect(emit.CreateOr(wins, emit.CreateFCmpUNE(a, a)), b, a);
    };
    switch (op) {
    case Op::add: return emit.CreateFAdd(a, b);
    case Op::subtract: return emit.CreateFSub(a, b);
    case Op::multiply: return emit.CreateFMul(a, b);
    case Op::divide: return emit.CreateFDiv(a, b);
    case Op::negate: return emit.CreateFNeg(a);
    case Op::min: return right_if(emit.CreateFCmpOLT(b, a));
    case Op::max: return right_if(emit.CreateFCmpOLT(a, b));
    case Op::equal: return emit.CreateFCmpOEQ(a, b);
    case Op::not_equal: return emit.CreateFCmpUNE(a, b);
    case Op::less: return emit.CreateFCmpOLT(a, b);
    case Op::less_equal: return emit.CreateFCmpOLE(a, b);
    case Op::abs: return intrinsic(Intrinsic::fabs);
    case Op::fma: return intrinsic(Intrinsic::fma);
#define KILN_X(name, count)                                                                                            \
    case Op::name: return intrinsic(Intrinsic::name);
        KILN_UNARY_NATIVE_MATH(KILN_X)
        KILN_BINARY_NATIVE_MATH(KILN_X)
#undef KILN_X
    default: llvm_unreachable("not an operation on floating values");
    }
}

}  // namespace

Value* emit_arithmetic(Emitter& emit, TargetLowering& target, const Node& node, Type from,
                       llvm::ArrayRef<Value*> operands) {
    Value* a = operands.front();
    switch (node.op) {
    case Op::convert:
        if (is_small_float(from) || is_small_float(node.type)) return target.convert_small_float(a, from, node.type);
        if (Value* native = is_floating(from) ? target.saturated(a, node.type) : nullptr) return native;
        return convert(emit, a, from, node.type);
    case Op::bit_cast: return emit.CreateBitCast(a, Emitter::shaped_like(emit.type_of(node.type), a));
    case Op::select:
        if (Value* quick = node.has(SelectHint::lower_quantile) ? target.lower_quantile(operands[1]) : nullptr)
            return quick;
        return emit.CreateSelect(a, operands[1], operands[2]);
    default: break;
    }
    if (is_library_math(node.op)) return target.library_math(node.op, operands);
    if ((node.op == Op::min || node.op == Op::max) && is_floating(node.type))
        if (Value* quicker = target.extreme(node.op, operands[0], operands[1])) return quicker;
    return is_floating(from) ? on_reals(emit, node.op, operands) : on_integers(emit, node.op, from, a, operands.back());
}

}  // namespace kiln::detail
