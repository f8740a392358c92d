#include "jit/targets/host/vector_math.hpp"

#include "jit/lower/formulas.hpp"
#include "jit/targets/host/host.hpp"

#include <fmt/core.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace kiln::detail {
namespace {

using llvm::Value;
using Values = llvm::SmallVector<Value*, 2>;

bool is_float(const Value* value) { return value->getType()->getScalarType()->isFloatTy(); }

/// SLEEF names each function by its error bound, in tenths of a unit in the last place.
const char* accuracy_of(Op op, Math math) {
    switch (op) {
    case Op::fmod:
    case Op::remainder: return "";
    case Op::hypot: return "_u05";
    case Op::erfc: return "_u15";
    // OpenCL allows these four units or more.
    case Op::sin:
    case Op::cos:
    case Op::tan:
    case Op::asin:
    case Op::acos:
    case Op::atan:
    case Op::atan2:
    case Op::tanh: return math == Math::strict ? "_u10" : "_u35";
    case Op::log:
    case Op::log2:
    case Op::exp2:
    case Op::cbrt: return math == Math::fast ? "_u35" : "_u10";
    default: return "_u10";
    }
}

Value* call_pure(Emitter& emit, const std::string& name, const Values& operands) {
    llvm::CallInst* call = emit.call_external(name, operands.front()->getType(), operands);
    call->getCalledFunction()->setDoesNotAccessMemory();
    call->getCalledFunction()->setWillReturn();
    return call;
}

Value* call_sleef(Emitter& emit, Op op, Math math, const Values& vectors) {
    const unsigned lanes = llvm::cast<llvm::FixedVectorType>(vectors.front()->getType())->getNumElements();
    const unsigned width = std::min(lanes, host_cpu().lanes / (is_float(vectors.front()) ? 1 : 2));
    const std::string name =
        fmt::format("Sleef_{}{}{}{}", name_of(op), is_float(vectors.front()) ? 'f' : 'd', width, accuracy_of(op, math));
    llvm::SmallVector<Value*, 4> results;
    for (unsigned first = 0; first < lanes; first += width) {
        Values parts;
        for (Value* vector : vectors)
            parts.push_back(emit.CreateShuffleVector(vector, llvm::createSequentialMask(first, width, 0)));
        results.push_back(call_pure(emit, name, parts));
    }
    return results.size() == 1 ? results.front() : llvm::concatenateVectors(emit, results);
}

constexpr unsigned avx512_lanes = 16;

Real scaled_with_avx512(Real factor, Real power) {
    Emitter& emit = *factor.emit;
    constexpr unsigned current_rounding = 4;
    Values results;
    for (unsigned first = 0; first < emit.lanes(); first += avx512_lanes) {
        const auto part = [&](Real x) {
            return emit.CreateShuffleVector(x.value, llvm::createSequentialMask(first, avx512_lanes, 0));
        };
        Value* own = part(factor);
        results.push_back(
            emit.CreateIntrinsic(llvm::Intrinsic::x86_avx512_mask_scalef_ps_512, llvm::ArrayRef<llvm::Type*>(),
                                 {own, part(power), own, emit.getInt16(UINT16_MAX), emit.getInt32(current_rounding)}));
    }
    return factor.with(results.size() == 1 ? results.front() : llvm::concatenateVectors(emit, results));
}

/// The lanes beyond the range in which SLEEF's function is right, or null if it has no such range.
Value* beyond_sleefs_range(Emitter& emit, Op op, const Values& vectors) {
    const auto magnitude = [&](Value* x) { return emit.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x); };
    const auto limit = [&](double for_float, double for_double) {
        return llvm::ConstantFP::get(vectors.front()->getType(), is_float(vectors.front()) ? for_float : for_double);
    };
    const auto above = [&](Value* bound) { return emit.CreateFCmpOGT(magnitude(vectors.front()), bound); };
    switch (op) {
    case Op::sinh:
    case Op::cosh: return above(limit(88, 709));
    case Op::asinh:
    case Op::acosh: return above(limit(1e19, 1e154));
    case Op::log1p: return above(limit(1e37, 1e307));
    case Op::lgamma: return above(limit(1e36, 1e305));
    case Op::fmod:
    case Op::remainder:
        return emit.CreateOr(above(emit.CreateFMul(magnitude(vectors.back()), limit(1e30, 1e290))),
                             above(limit(1e37, 1e307)));
    default: return nullptr;
    }
}

Value* with_lanes_from_c_library(Emitter& emit, Op op, const Values& vectors, Value* results, Value* chosen) {
    const std::string name = fmt::format("{}{}", name_of(op), is_float(results) ? "f" : "");
    const unsigned lanes = llvm::cast<llvm::FixedVectorType>(results->getType())->getNumElements();
    Value* from_library = results;
    for (std::uint64_t lane = 0; lane < lanes; ++lane) {
        Values scalars;
        for (Value* vector : vectors) scalars.push_back(emit.CreateExtractElement(vector, lane));
        from_library =
            emit.CreateInsertElement(from_library, emit.call_external(name, scalars.front()->getType(), scalars), lane);
    }
    return emit.CreateSelect(chosen, from_library, results);
}

}  // namespace

// A uniform operand goes through the vector function too, so that a result never depends on what varies.
Value* emit_vector_math(Emitter& emit, Op op, Math math, llvm::ArrayRef<Value*> operands) {
    // A call would spill every register.
    if ((op == Op::exp || op == Op::log) && is_float(operands.front()) && math != Math::strict &&
        host_cpu().has_fused_multiplication()) {
        const llvm::IRBuilderBase::FastMathFlagGuard restore_flags(emit);
        emit.clearFastMathFlags();
        const Real x{&emit, operands.front()};
        const bool can_scale =
            x.value->getType()->isVectorTy() && emit.lanes() >= avx512_lanes && host_cpu().has_mask_registers();
        return (op == Op::exp ? exp_in_line(x, can_scale ? scaled_with_avx512 : nullptr) : log_in_line(x)).value;
    }
    const bool is_uniform = !operands.front()->getType()->isVectorTy();
    const unsigned widest = host_cpu().lanes / (is_float(operands.front()) ? 1 : 2);
    const unsigned one_register = emit.lanes() == 1 ? widest : std::min(emit.lanes(), widest);
    Values vectors;
    for (Value* operand : operands)
        vectors.push_back(is_uniform ? emit.CreateVectorSplat(one_register, operand) : operand);

    Value* results = call_sleef(emit, op, math, vectors);
    if (Value* beyond = beyond_sleefs_range(emit, op, vectors))
        results = emit.either(
            emit.CreateOrReduce(beyond), [&] { return with_lanes_from_c_library(emit, op, vectors, results, beyond); },
            [&] { return results; });
    return is_uniform ? emit.CreateExtractElement(results, std::uint64_t{0}) : results;
}

}  // namespace kiln::detail
