#include "jit/targets/spirv/spirv.hpp"

#include "jit/lower/pipeline.hpp"
#include "jit/targets/opencl_lowering.hpp"
#include "jit/targets/spirv/translatable.hpp"

#include <LLVMSPIRVLib/LLVMSPIRVLib.h>
#include <fmt/core.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include <mutex>
#include <sstream>

namespace kiln::detail {
namespace {

using llvm::Value;

// The numbers that the SPIR-V specification gives to scopes and memory semantics.
constexpr unsigned device_scope = 1, workgroup_scope = 2;
constexpr unsigned acquire_bit = 0x2, release_bit = 0x4, acquire_release_bit = 0x8, sequential_bit = 0x10;
constexpr unsigned shared_and_global_memory = 0x100 | 0x200;

unsigned scope_code(Scope scope) { return scope == Scope::device ? device_scope : workgroup_scope; }

unsigned semantics_code(Order order) {
    switch (order) {
    case Order::relaxed: return 0;
    case Order::acquire: return acquire_bit | shared_and_global_memory;
    case Order::release: return release_bit | shared_and_global_memory;
    default: return acquire_release_bit | shared_and_global_memory;
    }
}

const char* instruction_name(const Node& node) {
    switch (node.op) {
    case Op::atomic_load: return "AtomicLoad";
    case Op::atomic_store: return "AtomicStore";
    case Op::atomic_exchange: return "AtomicExchange";
    case Op::atomic_add: return "AtomicIAdd";
    case Op::atomic_min: return is_signed(node.type) ? "AtomicSMin" : "AtomicUMin";
    case Op::atomic_max: return is_signed(node.type) ? "AtomicSMax" : "AtomicUMax";
    case Op::atomic_and: return "AtomicAnd";
    case Op::atomic_or: return "AtomicOr";
    case Op::atomic_xor: return "AtomicXor";
    default: return "AtomicCompareExchange";
    }
}

llvm::CallInst* with_spir_convention(llvm::CallInst* call) {
    call->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    call->getCalledFunction()->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    return call;
}

class SpirvLowering final : public OpenClLowering {
public:
    using OpenClLowering::emit;

    SpirvLowering(llvm::Module& module, const KernelSource& kernel, const OpenClAbi& abi, const Target& target)
        : OpenClLowering(module, kernel, abi, target.subgroup_size), is_cpu_(target.features.is_cpu),
          lanes_(target.subgroup_size), memory_(target.features.memory) {}

    // Intel's CPU runtime gets shuffles wrong in a function that it does not inline.
    bool cuts_long_kernels() const override { return is_cpu_ && lanes_ == 1; }

    Value* position(Position which, unsigned dimension) override {
        if (lanes_ > 1 && which == Position::lane_id)
            return ask_at_start("_Z22get_sub_group_local_idv", emit().getInt32Ty(), {});
        if (lanes_ > 1 && which == Position::subgroup_id)
            return ask_at_start("_Z16get_sub_group_idv", emit().getInt32Ty(), {});
        return OpenClLowering::position(which, dimension);
    }

    Value* library_math(Op op, llvm::ArrayRef<Value*> operands) override {
        return with_spir_convention(call_opencl_math(emit(), name_of(op), operands));
    }

    Value* atomic(const Node& node, Value* pointer, Value* value, Value* expected) override {
        // Core SPIR-V has no floating atomics.
        if (is_floating(node.type)) return add_by_exchanging(emit(), *this, node, pointer, value);
        if (node.order != Order::relaxed && !memory_.has_ordered_atomics)
            return between_fences(*this, node,
                                  [&](const Node& relaxed) { return atomic(relaxed, pointer, value, expected); });
        const Scope scope = memory_.is_opencl_1 ? Scope::device : node.scope;
        llvm::SmallVector<Value*, 6> operands{pointer, emit().getInt32(scope_code(scope)),
                                              emit().getInt32(semantics_code(node.order))};
        if (expected != nullptr) {
            const bool acquires = node.order == Order::acquire || node.order == Order::acquire_release;
            operands.push_back(emit().getInt32(semantics_code(acquires ? Order::acquire : Order::relaxed)));
        }
        if (value != nullptr) operands.push_back(value);
        if (expected != nullptr) operands.push_back(expected);
        llvm::Type* type = emit().type_of(node.type);
        return instruction(instruction_name(node), node.op == Op::atomic_store ? emit().getVoidTy() : type, operands,
                           type);
    }

    // Only a CPU is asked for a fence across a device that reports none, and there a group's fence is one.
    void fence(Order order, Scope scope) override {
        instruction(
            "MemoryBarrier", emit().getVoidTy(),
            {emit().getInt32(scope_code(memory_.has_device_fences ? scope : Scope::group)), fence_semantics(order)});
    }

    void barrier() override {
        Value* group = emit().getInt32(workgroup_scope);
        instruction("ControlBarrier", emit().getVoidTy(), {group, group, fence_semantics(Order::acquire_release)})
            ->setConvergent();
    }

    Value* shuffle(Value* value, Value* lane) override {
        Emitter& e = emit();
        llvm::Type* integer = e.getIntNTy(value->getType()->getScalarSizeInBits());
        const bool is_wide = integer->isIntegerTy(64);
        Value* bits = e.CreateZExt(e.CreateBitCast(value, integer), is_wide ? integer : e.getInt32Ty());
        Value* found = exchange(is_wide ? "_Z17sub_group_shufflemj" : "_Z17sub_group_shufflejj", bits->getType(),
                                {bits, e.CreateAnd(lane, lanes_ - 1)});
        return e.CreateBitCast(e.CreateTrunc(found, integer), value->getType());
    }

    Value* ballot(Value* condition) override {
        Emitter& e = emit();
        Value* words = exchange("_Z16sub_group_balloti", llvm::FixedVectorType::get(e.getInt32Ty(), 4),
                                e.CreateZExt(condition, e.getInt32Ty()));
        const auto word = [&](unsigned k) {
            return e.CreateZExt(e.CreateExtractElement(words, e.getInt32(k)), e.getInt64Ty());
        };
        Value* low = word(0);
        return lanes_ <= 32 ? low : e.CreateOr(low, e.CreateShl(word(1), 32));
    }

private:
    Value* hardware_id(HardwareId which, unsigned dimension) override {
        constexpr std::array names{"_Z12get_local_idj", "_Z12get_group_idj", "_Z14get_local_sizej"};
        return ask_at_start(names[static_cast<std::size_t>(which)], emit().getInt64Ty(), emit().getInt32(dimension));
    }

    // PoCL 6 cannot link a kernel whose pieces ask for their place themselves.
    Value* ask_at_start(const char* name, llvm::Type* result, llvm::ArrayRef<Value*> operands) {
        Value*& answer = answers_[{name, operands.empty() ? nullptr : operands.front()}];
        if (answer != nullptr) return answer;
        const llvm::IRBuilderBase::InsertPointGuard come_back(emit());
        move_to_start();
        return answer = with_spir_convention(emit().call_external(name, result, operands));
    }

    Value* exchange(const char* name, llvm::Type* result, llvm::ArrayRef<Value*> operands) {
        llvm::CallInst* call = with_spir_convention(emit().call_external(name, result, operands));
        call->setConvergent();
        return call;
    }

    Value* fence_semantics(Order order) {
        return emit().getInt32(memory_.is_opencl_1 ? sequential_bit | shared_and_global_memory : semantics_code(order));
    }

    /// The translator turns a call of `__spirv_Name`, mangled as in C++, into the instruction `OpName`.
    llvm::CallInst* instruction(std::string_view name, llvm::Type* result, llvm::ArrayRef<Value*> operands,
                                llvm::Type* pointee = nullptr) {
        const auto letter = [](const llvm::Type* integer) { return integer->isIntegerTy(64) ? "l" : "i"; };
        const std::string plain = fmt::format("__spirv_{}", name);
        std::string mangled = fmt::format("_Z{}{}", plain.size(), plain);
        for (const Value* operand : operands) {
            const llvm::Type* type = operand->getType();
            mangled += type->isPointerTy() ? fmt::format("PU3AS{}{}", type->getPointerAddressSpace(), letter(pointee))
                                           : letter(type);
        }
        return with_spir_convention(emit().call_external(mangled, result, operands));
    }

    bool is_cpu_;
    unsigned lanes_;
    MemoryModel memory_;
    llvm::DenseMap<std::pair<llvm::StringRef, Value*>, Value*> answers_;
};

void declare_as_kernel(llvm::Function& function, const GroupShape& group, unsigned lanes) {
    llvm::LLVMContext& context = function.getContext();
    const auto numbers = [&](std::initializer_list<unsigned> values) {
        llvm::SmallVector<llvm::Metadata*, 3> nodes;
        for (const unsigned value : values)
            nodes.push_back(
                llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value)));
        return llvm::MDNode::get(context, nodes);
    };
    function.setCallingConv(llvm::CallingConv::SPIR_KERNEL);
    function.getParent()->getOrInsertNamedMetadata("opencl.ocl.version")->addOperand(numbers({1, 2}));
    if (group.is_grid())
        function.setMetadata("reqd_work_group_size", numbers({group.size[0], group.size[1], group.size[2]}));
    if (lanes > 1) function.setMetadata("intel_reqd_sub_group_size", numbers({lanes}));
}

// A double has more than twice a float's digits, so rounding twice gives the same as rounding once.
void divide_in_double(llvm::Function& function) {
    for (llvm::Instruction& narrow : llvm::make_early_inc_range(llvm::instructions(function))) {
        const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&narrow);
        const bool is_root = call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::sqrt;
        if (!narrow.getType()->isFloatTy() || !(is_root || narrow.getOpcode() == llvm::Instruction::FDiv)) continue;
        llvm::IRBuilder<> emit(&narrow);
        const auto operand = [&](unsigned k) { return emit.CreateFPExt(narrow.getOperand(k), emit.getDoubleTy()); };
        Value* first = operand(0);
        Value* wide =
            is_root ? emit.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, first) : emit.CreateFDiv(first, operand(1));
        narrow.replaceAllUsesWith(emit.CreateFPTrunc(wide, narrow.getType()));
        narrow.eraseFromParent();
    }
}

// SPIR-V 1.0 cannot say that an operation may fuse or approximate, so OpenCL's functions for that are called.
void use_relaxed_builtins(llvm::Function& function, Emitter& emit) {
    using namespace llvm::PatternMatch;
    for (llvm::Instruction& exact : llvm::make_early_inc_range(llvm::instructions(function))) {
        if (!llvm::isa<llvm::FPMathOperator>(exact) || !exact.hasAllowContract()) continue;
        emit.SetInsertPoint(&exact);
        Value *a = nullptr, *b = nullptr, *c = nullptr;
        const auto product = m_OneUse(m_FMul(m_Value(a), m_Value(b)));
        llvm::CallInst* relaxed = nullptr;
        if (match(&exact, m_c_FAdd(product, m_Value(c)))) relaxed = call_opencl_math(emit, "mad", {a, b, c});
        else if (exact.hasApproxFunc() &&
                 match(&exact, m_FDiv(m_FPOne(), m_Intrinsic<llvm::Intrinsic::sqrt>(m_Value(a)))))
            relaxed = call_opencl_math(emit, exact.getType()->isFloatTy() ? "native_rsqrt" : "rsqrt", a);
        else continue;
        exact.replaceAllUsesWith(with_spir_convention(relaxed));
        llvm::RecursivelyDeleteTriviallyDeadInstructions(&exact);
    }
}

void put_dominators_first(llvm::Function& function) {
    llvm::BasicBlock* previous = nullptr;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
        if (previous != nullptr) block->moveAfter(previous);
        previous = block;
    }
}

std::string translate(llvm::Module& module, Math math, SPIRV::VersionNumber version) {
    SPIRV::TranslatorOpts options(version);
    options.setFPContractMode(math == Math::strict ? SPIRV::FPContractMode::Off : SPIRV::FPContractMode::Fast);
    std::ostringstream binary;
    std::string problem;
    static std::mutex translator_has_global_state;
    const std::scoped_lock lock(translator_has_global_state);
    if (!llvm::writeSpirv(&module, options, binary, problem)) throw_build_error("translation to SPIR-V", problem);
    return std::move(binary).str();
}

}  // namespace

bool has_spirv_route() { return true; }

// The driver optimises. LLVM's own passes would only make IR that the translator refuses.
std::string compile_to_spirv(KernelSource kernel, const Target& target) {
    const OpenClAbi abi(kernel, target.convention);
    const Dump dump("spirv");
    kernel.tree = tree_for_opencl(std::move(kernel.tree), kernel.group, target);
    llvm::LLVMContext context;
    use_opaque_pointers(context, false);
    llvm::Module module(kernel.name, context);
    module.setTargetTriple(TargetTriple("spir64-unknown-unknown"));
    module.setDataLayout("e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024");

    SpirvLowering lowering(module, kernel, abi, target);
    llvm::Function& whole = lowering.lower_kernel();
    declare_as_kernel(whole, launched_group(kernel.group, target), target.subgroup_size);
    verify(module);
    for (llvm::Function& function : module) {
        if (function.isDeclaration()) continue;
        if (&function != &whole) function.setCallingConv(llvm::CallingConv::SPIR_FUNC);
        for (llvm::User* call : function.users()) with_spir_convention(llvm::cast<llvm::CallInst>(call));
        if (target.features.divides_in_double(kernel.options.math)) divide_in_double(function);
        drop_lifetime_marks(function);
        promote_variables(function);
        put_dominators_first(function);
        use_relaxed_builtins(function, lowering.emit());
    }
    write_ir(dump, ".ll", module);
    check_translatable(module);
    std::string binary =
        translate(module, kernel.options.math,
                  target.has_opencl_subgroups() ? SPIRV::VersionNumber::SPIRV_1_3 : SPIRV::VersionNumber::SPIRV_1_0);
    dump.write(".spv", binary);
    return binary;
}

}  // namespace kiln::detail
