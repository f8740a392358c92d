#include "jit/targets/host/simd_lowering.hpp"

#include "jit/lower/outlining.hpp"
#include "jit/targets/host/host.hpp"
#include "jit/targets/host/vector_math.hpp"

#include <llvm/IR/Module.h>

namespace kiln::detail {
namespace {

using llvm::Value;

llvm::AtomicOrdering ordering_of(Order order) {
    switch (order) {
    case Order::relaxed: return llvm::AtomicOrdering::Monotonic;
    case Order::acquire: return llvm::AtomicOrdering::Acquire;
    case Order::release: return llvm::AtomicOrdering::Release;
    default: return llvm::AtomicOrdering::AcquireRelease;
    }
}

class SimdLowering final : public TargetLowering {
public:
    SimdLowering(llvm::Function& function, Emitter& emit, const KernelSource& kernel)
        : function_(function), emit_(emit), kernel_(kernel) {}

    bool cuts_long_kernels() const override { return true; }
    Value* argument(std::size_t index) override {
        const Type type = kernel_.tree.arguments[index];
        const std::size_t place = HostKernel::first_argument_word + index;
        if (is_buffer(type)) return word(place, emit_.type_of(type));
        Value* bits = word(place, emit_.getInt64Ty());
        return is_pointer(type) ? emit_.advance(function_.getArg(shared_memory), bits, 1) : emit_.from_word(bits, type);
    }

    Value* position(Position which, unsigned dimension) override {
        Value* group_id = function_.getArg(group_x + dimension);
        const unsigned range_size = dimension == 0 ? emit_.lanes() : 1;
        Value* group_size = emit_.getInt64(kernel_.group.is_grid() ? kernel_.group.size[dimension] : range_size);
        switch (which) {
        case Position::global_id: {
            Value* first = emit_.CreateMul(group_id, group_size);
            if (!kernel_.group.is_grid()) return first;
            Value* local = local_id(dimension);
            return emit_.CreateAdd(local->getType()->isVectorTy() ? emit_.splat(first) : first, local);
        }
        case Position::global_size: return word(dimension, emit_.getInt64Ty());
        case Position::local_id: return local_id(dimension);
        case Position::group_id: return group_id;
        case Position::group_size: return group_size;
        case Position::group_count: return emit_.CreateUDiv(word(dimension, emit_.getInt64Ty()), group_size);
        case Position::lane_id: return emit_.getInt32(0);
        case Position::subgroup_id: return function_.getArg(subgroup);
        default: return emit_.getInt32(emit_.lanes());
        }
    }

    Value* shared_array(unsigned number) override {
        return emit_.advance(function_.getArg(shared_memory),
                             emit_.getInt64(kernel_.needs.shared_arrays[number].offset), 1);
    }

    Value* library_math(Op op, llvm::ArrayRef<Value*> operands) override {
        return emit_vector_math(emit_, op, kernel_.options.math, operands);
    }

    Value* atomic(const Node& node, Value* pointer, Value* value, Value* expected) override {
        // LLVM 15's own loop for Arm never learns that its store has failed, and so loses terms.
        if (is_floating(node.type) && host_cpu().is_arm) return add_by_exchanging(emit_, *this, node, pointer, value);
        return native_atomic(emit_, node, ordering_of(node.order), pointer, value, expected);
    }

    void fence(Order order, Scope /*scope*/) override { emit_.CreateFence(ordering_of(order)); }

    void barrier() override {
        if (kernel_.group.subgroups(emit_.lanes()) > 1) emit_.call_external(barrier_marker, emit_.getVoidTy(), {});
    }

    Value* shuffle(Value* value, Value* lane) override {
        lane = emit_.CreateAnd(lane, emit_.lanes() - 1);
        if (!lane->getType()->isVectorTy()) return emit_.CreateExtractElement(value, lane);
        if (llvm::isa<llvm::Constant>(lane)) return emit_.CreateShuffleVector(value, value, lane);
        Value* result = value;
        for (std::uint64_t k = 0; k < emit_.lanes(); ++k)
            result = emit_.CreateInsertElement(
                result, emit_.CreateExtractElement(value, emit_.CreateExtractElement(lane, k)), k);
        return result;
    }

    Value* ballot(Value* condition) override {
        return emit_.CreateZExt(emit_.mask_bits(condition), emit_.getInt64Ty());
    }

private:
    Value* word(std::size_t index, llvm::Type* type) {
        llvm::LoadInst* load = emit_.CreateLoad(
            type, emit_.advance(function_.getArg(words), emit_.getInt64(index), sizeof(std::uint64_t)));
        load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(emit_.getContext(), {}));
        return load;
    }

    Value* local_id(unsigned dimension) {
        Value* flat = emit_.CreateMul(function_.getArg(subgroup), emit_.getInt32(emit_.lanes()));
        if (!subgroups_follow_rows(kernel_.group, emit_.lanes()))
            flat = emit_.CreateAdd(emit_.splat(flat), emit_.ramp(emit_.getInt32Ty(), 1));
        const auto size = [&](unsigned d) { return llvm::ConstantInt::get(flat->getType(), kernel_.group.size[d]); };
        for (unsigned d = 0; d < dimension; ++d) flat = emit_.CreateUDiv(flat, size(d));
        return emit_.CreateZExt(emit_.CreateURem(flat, size(dimension)),
                                Emitter::shaped_like(emit_.getInt64Ty(), flat));
    }

    llvm::Function& function_;
    Emitter& emit_;
    const KernelSource& kernel_;
};

}  // namespace

llvm::Function& lower_subgroup(llvm::Module& module, const KernelSource& kernel, const Divergence& divergence,
                               unsigned lanes, Occupancy occupancy) {
    llvm::IRBuilder<> types(module.getContext());
    llvm::Type *pointer = types.getPtrTy(), *i64 = types.getInt64Ty(), *i32 = types.getInt32Ty();
    auto* type = llvm::FunctionType::get(i32, {pointer, pointer, pointer, i64, i64, i64, i32, i32, i32}, false);
    llvm::Function& function = *llvm::Function::Create(type, llvm::Function::ExternalLinkage, "subgroup", module);

    Emitter emit(function, lanes, Emitter::Spaces::flat);
    Value* mask = occupancy == Occupancy::all_lanes
                      ? emit.splat(emit.getTrue())
                      : emit.CreateICmpSLT(emit.ramp(i32, 1), emit.splat(function.getArg(live_lanes)));
    SimdLowering target(function, emit, kernel);
    const std::vector<Piece> pieces = lower(kernel, divergence, emit, target, mask);
    emit.CreateRet(emit.getInt32(0));
    outline(function, pieces);
    return function;
}

}  // namespace kiln::detail
