#include "jit/ptx/ptx.hpp"

#include "jit/lower/opencl_target.hpp"
#include "jit/lower/pipeline.hpp"

#include <fmt/core.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>
#include <numbers>

// libclc's math is part of the library, because a machine with only NVIDIA's driver has none.
asm(".pushsection .rodata\n"
    ".balign 16\n"
    "kiln_libclc_begin:\n"
    ".incbin \"" KILN_LIBCLC_BITCODE "\"\n"
    "kiln_libclc_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char kiln_libclc_begin, kiln_libclc_end;

namespace kiln::detail {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr const char* triple = "nvptx64-nvidia-nvcl";
constexpr unsigned whole_warp = 0xffffffff;

const char* scope_name(Scope scope) { return scope == Scope::device ? "gpu" : "cta"; }

class PtxTarget final : public OpenClTarget {
public:
    using OpenClTarget::OpenClTarget;

    Value* library_math(Op op, llvm::ArrayRef<Value*> operands) override {
        const bool may_approximate = emit().getFastMathFlags().approxFunc() && operands.front()->getType()->isFloatTy();
        Value* approximation = may_approximate ? approximate(op, operands.front()) : nullptr;
        return approximation != nullptr ? approximation : call_opencl_math(op, operands);
    }

    // LLVM's NVPTX aborts on an ordered load, and silently drops the order of any other atomic. So every access is
    // relaxed, and its order comes from fences around it.
    Value* atomic(const Node& node, Value* pointer, Value* value, Value* expected) override {
        if (node.order == Order::release || node.order == Order::acquire_release) fence(node.order, node.scope);
        Value* old = node.op == Op::atomic_load || node.op == Op::atomic_store
                         ? relaxed_access(node, pointer, value)
                         : native_atomic(emit(), node, llvm::AtomicOrdering::Monotonic, pointer, value, expected);
        if (node.order == Order::acquire || node.order == Order::acquire_release) fence(node.order, node.scope);
        return old;
    }

    void fence(Order /*order*/, Scope scope) override {
        assembly(fmt::format("fence.acq_rel.{};", scope_name(scope)), "", emit().getVoidTy(), {});
    }

    void barrier() override { emit().CreateIntrinsic(Intrinsic::nvvm_barrier0, {}, {}); }

    Value* shuffle(Value* value, Value* lane) override {
        Emitter& e = emit();
        const auto shuffle_word = [&](Value* bits) {
            return e.CreateIntrinsic(
                Intrinsic::nvvm_shfl_sync_idx_i32, {},
                {e.getInt32(whole_warp), e.CreateZExtOrTrunc(bits, e.getInt32Ty()), lane, e.getInt32(warp_size - 1)});
        };
        llvm::Type* integer = e.getIntNTy(value->getType()->getScalarSizeInBits());
        Value* bits = e.CreateBitCast(value, integer);
        Value* result = e.CreateZExtOrTrunc(shuffle_word(bits), integer);
        if (integer->isIntegerTy(64))
            result = e.CreateOr(result, e.CreateShl(e.CreateZExt(shuffle_word(e.CreateLShr(bits, 32)), integer), 32));
        return e.CreateBitCast(result, value->getType());
    }

    Value* ballot(Value* condition) override {
        Value* bits =
            emit().CreateIntrinsic(Intrinsic::nvvm_vote_ballot_sync, {}, {emit().getInt32(whole_warp), condition});
        return emit().CreateZExt(bits, emit().getInt64Ty());
    }

private:
    /// Null unless the hardware has an instruction for the function.
    Value* approximate(Op op, Value* x) {
        const auto apply = [&](Intrinsic::ID id, Value* operand) { return emit().CreateIntrinsic(id, {}, operand); };
        const auto times = [&](Value* a, double b) {
            return emit().CreateFMul(a, llvm::ConstantFP::get(a->getType(), b));
        };
        switch (op) {
        case Op::sin: return apply(Intrinsic::nvvm_sin_approx_f, x);
        case Op::cos: return apply(Intrinsic::nvvm_cos_approx_f, x);
        case Op::exp2: return apply(Intrinsic::nvvm_ex2_approx_f, x);
        case Op::log2: return apply(Intrinsic::nvvm_lg2_approx_f, x);
        case Op::exp: return apply(Intrinsic::nvvm_ex2_approx_f, times(x, std::numbers::log2e));
        case Op::log: return times(apply(Intrinsic::nvvm_lg2_approx_f, x), std::numbers::ln2);
        default: return nullptr;
        }
    }

    Value* hardware_id(HardwareId which, unsigned dimension) override {
        using namespace llvm::Intrinsic;
        constexpr std::array<std::array<ID, 3>, 3> registers{{
            {nvvm_read_ptx_sreg_tid_x, nvvm_read_ptx_sreg_tid_y, nvvm_read_ptx_sreg_tid_z},
            {nvvm_read_ptx_sreg_ctaid_x, nvvm_read_ptx_sreg_ctaid_y, nvvm_read_ptx_sreg_ctaid_z},
            {nvvm_read_ptx_sreg_ntid_x, nvvm_read_ptx_sreg_ntid_y, nvvm_read_ptx_sreg_ntid_z},
        }};
        Value* id = emit().CreateIntrinsic(registers[static_cast<std::size_t>(which)][dimension], {}, {});
        return emit().CreateZExt(id, emit().getInt64Ty());
    }

    Value* relaxed_access(const Node& node, Value* pointer, Value* value) {
        const bool is_shared = pointer->getType() == emit().type_of(Type::shared_pointer);
        const std::string form = fmt::format("relaxed.{}.{}.b{}", scope_name(node.scope),
                                             is_shared ? "shared" : "global", 8 * size_of(node.type));
        const char kind = size_of(node.type) == 8 ? 'l' : 'r';
        if (value == nullptr)
            return assembly(fmt::format("ld.{} $0, [$1];", form), fmt::format("={},l,", kind),
                            emit().type_of(node.type), pointer);
        return assembly(fmt::format("st.{} [$0], $1;", form), fmt::format("l,{},", kind), emit().getVoidTy(),
                        {pointer, value});
    }

    Value* assembly(const std::string& text, const std::string& constraints, llvm::Type* result,
                    llvm::ArrayRef<Value*> operands) {
        llvm::SmallVector<llvm::Type*, 2> types;
        for (const Value* operand : operands) types.push_back(operand->getType());
        auto* type = llvm::FunctionType::get(result, types, false);
        return emit().CreateCall(llvm::InlineAsm::get(type, text, constraints + "~{memory}", true), operands);
    }
};

std::unique_ptr<llvm::TargetMachine> make_machine(unsigned compute_capability) {
    static std::once_flag registered;
    std::call_once(registered, [] {
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeNVPTXTarget();
        LLVMInitializeNVPTXTargetMC();
        LLVMInitializeNVPTXAsmPrinter();
    });
    std::string problem;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
    if (target == nullptr) throw_build_error("finding LLVM's NVPTX target", problem);
    // The driver compiles PTX for any later card, and nothing here needs more than Ampere's.
    const char* processor = compute_capability >= 80 ? "sm_80" : "sm_70";
    return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(triple, processor, "+ptx75", {}, {}));
}

void declare_as_kernel(llvm::Function& function, const KernelSource& kernel) {
    llvm::LLVMContext& context = function.getContext();
    const auto annotate = [&](const char* key, unsigned value) {
        auto* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value);
        function.getParent()
            ->getOrInsertNamedMetadata("nvvm.annotations")
            ->addOperand(
                llvm::MDNode::get(context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, key),
                                            llvm::ValueAsMetadata::get(number)}));
    };
    annotate("kernel", 1);
    // With the group's size known, the driver keeps the kernel's registers within what the group can have.
    if (kernel.group.is_grid()) {
        annotate("reqntidx", kernel.group.size[0]);
        annotate("reqntidy", kernel.group.size[1]);
        annotate("reqntidz", kernel.group.size[2]);
    }
    for (llvm::Argument& parameter : function.args())
        if (parameter.getType()->isPointerTy())
            parameter.addAttr(llvm::Attribute::getWithAlignment(context, llvm::Align(array_alignment)));
}

void link_math(llvm::Module& module, const llvm::Function& kernel) {
    if (llvm::none_of(module, [](const llvm::Function& f) { return f.isDeclaration() && !f.isIntrinsic(); })) return;
    const llvm::StringRef bitcode(&kiln_libclc_begin, static_cast<std::size_t>(&kiln_libclc_end - &kiln_libclc_begin));
    auto library =
        value_or_throw(llvm::getLazyBitcodeModule({bitcode, "libclc"}, module.getContext()), "reading libclc");
    library->setTargetTriple(module.getTargetTriple());
    library->setDataLayout(module.getDataLayout());
    if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded))
        throw_build_error("linking libclc", "its bitcode does not fit this LLVM");
    for (llvm::GlobalObject& object : module.global_objects())
        if (!object.isDeclaration() && &object != &kernel) object.setLinkage(llvm::GlobalValue::InternalLinkage);
    for (llvm::Function& function : module) {
        if (function.isDeclaration() || &function == &kernel) continue;
        function.removeFnAttr("target-cpu");
        function.removeFnAttr("target-features");
        function.removeFnAttr(llvm::Attribute::NoInline);
    }
}

}  // namespace

std::string compile_to_ptx(KernelSource kernel, const OpenClAbi& abi, unsigned compute_capability) {
    const Dump dump("ptx");
    kernel.tree = flatten(kernel.tree);
    const auto machine = make_machine(compute_capability);
    llvm::LLVMContext context;
    use_opaque_pointers(context, true);
    llvm::Module module(kernel.name, context);
    module.setTargetTriple(triple);
    module.setDataLayout(machine->createDataLayout());

    llvm::Function& function = PtxTarget(module, kernel, abi, warp_size).lower_kernel();
    declare_as_kernel(function, kernel);
    verify(module);
    write_ir(dump, ".ll", module);
    link_math(module, function);
    optimize(module, *machine);
    write_ir(dump, ".optimized.ll", module);
    std::string ptx = generate_code(module, *machine, Output::assembly);
    dump.write(".ptx", ptx);
    return ptx;
}

}  // namespace kiln::detail
