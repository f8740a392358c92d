#include "jit/targets/ptx/ptx.hpp"

#include "jit/lower/pipeline.hpp"
#include "jit/passes/passes.hpp"
#include "jit/targets/opencl_lowering.hpp"
#include "jit/targets/ptx/approximations.hpp"
#include "jit/targets/ptx/for_cuda.hpp"
#include "jit/targets/ptx/late_passes.hpp"
#include "jit/targets/ptx/libclc.hpp"
#include "jit/targets/ptx/math.hpp"
#include "jit/targets/ptx/matrix.hpp"
#include "jit/tree/boxes.hpp"

#include <fmt/core.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>

namespace kiln::detail {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr const char* triple = "nvptx64-nvidia-nvcl";
constexpr unsigned whole_warp = 0xffffffff;

const char* scope_name(Scope scope) { return scope == Scope::device ? "gpu" : "cta"; }

class PtxLowering final : public OpenClLowering {
public:
    PtxLowering(llvm::Module& module, const KernelSource& kernel, const OpenClAbi& abi, unsigned architecture)
        : OpenClLowering(module, kernel, abi, warp_size), needs_(kernel.needs), architecture_(architecture),
          shares_math_(has_too_much_math_to_inline(kernel.tree)), is_strict_(kernel.options.math == Math::strict) {}

    bool cuts_long_kernels() const override { return false; }

    Value* shared_array(unsigned number) override {
        if (dynamic_shared_bytes(needs_) == 0) return OpenClLowering::shared_array(number);
        llvm::GlobalVariable* all = emit().module().getGlobalVariable(dynamic_shared_name);
        if (all == nullptr) {
            all = new llvm::GlobalVariable(emit().module(), llvm::ArrayType::get(emit().getInt8Ty(), 0), false,
                                           llvm::GlobalValue::ExternalLinkage, nullptr, dynamic_shared_name, nullptr,
                                           llvm::GlobalValue::NotThreadLocal,
                                           Emitter::opencl_space(Type::shared_pointer));
            all->setAlignment(llvm::Align(needs_.squads ? band_alignment : array_alignment));
        }
        return emit().advance(all, emit().getInt64(needs_.shared_arrays[number].offset), 1);
    }

    Value* library_math(Op op, llvm::ArrayRef<Value*> operands) override {
        return emit_ptx_math(emit(), op, operands, shares_math_);
    }

    // LLVM's NVPTX aborts on an ordered load, and silently drops the order of any other atomic. So every access is
    // relaxed, and its order comes from fences around it.
    Value* atomic(const Node& node, Value* pointer, Value* value, Value* expected) override {
        if (node.has(AtomicHint::merges)) return add_merged(node, pointer, value);
        return between_fences(*this, node, [&](const Node& relaxed) {
            if (node.op == Op::atomic_load || node.op == Op::atomic_store) return relaxed_access(node, pointer, value);
            // The instruction takes subnormal `float`s as zero.
            if (node.type == Type::f32 && is_strict_) return add_by_exchanging(emit(), *this, relaxed, pointer, value);
            return native_atomic(emit(), node, llvm::AtomicOrdering::Monotonic, pointer, value, expected);
        });
    }

    void fence(Order /*order*/, Scope scope) override {
        assembly(fmt::format("fence.acq_rel.{};", scope_name(scope)), "", emit().getVoidTy(), {});
    }

    // To save registers the assembler moves each load down to its use, and so has one in flight. It moves none past
    // this.
    void issue_loads() override {
        assembly("{ .reg .b32 lanes; activemask.b32 lanes; bar.warp.sync lanes; }", "", emit().getVoidTy(), {});
    }

    Value* streaming_load(Value* pointer, Type type) override {
        if (size_of(type) < 4) return nullptr;
        const bool is_wide = size_of(type) == 8;
        Value* bits = assembly(fmt::format("ld.global.cs.b{} $0, [$1];", 8 * size_of(type)),
                               is_wide ? "=l,l," : "=r,l,", emit().getIntNTy(8 * size_of(type)), pointer);
        return emit().CreateBitCast(bits, emit().type_of(type));
    }

    void prefetch(Value* pointer) override { assembly("prefetch.global.L2 [$0];", "l,", emit().getVoidTy(), pointer); }

    void pause(std::uint64_t nanoseconds) override {
        assembly(fmt::format("nanosleep.u32 {};", nanoseconds), "", emit().getVoidTy(), {});
    }

    // Its other conversions do not turn a NaN into 0. LLVM would fold the intrinsic into one that is undefined there.
    // Without `ftz`, the assembler may drop the conversion of what is either 0 or the least subnormal number.
    Value* saturated(Value* real, Type integer) override {
        if (!real->getType()->isFloatTy() || (integer != Type::i32 && integer != Type::u32)) return nullptr;
        return conversion(fmt::format("cvt.rzi.ftz.{}32.f32", is_signed(integer) ? 's' : 'u'), "=r,f", integer, real);
    }

    // One instruction instead of four, but of two zeros it need not give the left one.
    Value* extreme(Op op, Value* a, Value* b) override {
        if (!emit().getFastMathFlags().noSignedZeros()) return nullptr;
        return emit().CreateBinaryIntrinsic(op == Op::min ? Intrinsic::minnum : Intrinsic::maxnum, a, b);
    }

    Value* lower_quantile(Value* probability) override {
        return is_strict_ ? nullptr : emit_ptx_lower_quantile(emit(), probability);
    }

    Value* convert_small_float(Value* value, Type from, Type to) override {
        if (from == Type::f32)
            return conversion(to == Type::f16 ? "cvt.rn.f16.f32" : "cvt.rn.bf16.f32", "=h,f", to, value);
        if (from == Type::f16) return conversion("cvt.f32.f16", "=f,h", to, value);
        return emit().CreateBitCast(emit().CreateShl(emit().CreateZExt(value, emit().getInt32Ty()), 16),
                                    emit().getFloatTy());
    }

    std::vector<Value*> matrix(const MatrixInstruction& instruction, llvm::ArrayRef<Value*> operands) override {
        return emit_ptx_matrix(emit(), instruction, operands, architecture_);
    }

    void barrier() override { emit_nvptx_barrier(emit()); }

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

    // Left to itself, LLVM tests each bit twice.
    Value* agreeing_lanes(Value* value, unsigned bit) override {
        const std::string text = fmt::format("{{ .reg .pred p; .reg .b32 t; and.b32 t, $1, {}; setp.ne.u32 p, t, 0; "
                                             "vote.sync.ballot.b32 $0, p, {}; @!p not.b32 $0, $0; }}",
                                             1U << bit, whole_warp);
        auto* type = llvm::FunctionType::get(value->getType(), {value->getType()}, false);
        llvm::CallInst* votes = emit().CreateCall(llvm::InlineAsm::get(type, text, "=r,r", true), value);
        votes->setConvergent();
        return emit().CreateZExt(votes, emit().getInt64Ty());
    }

private:
    Value* hardware_id(HardwareId which, unsigned dimension) override {
        using namespace llvm::Intrinsic;
        constexpr std::array<std::array<ID, 3>, 3> registers{{
            {nvvm_read_ptx_sreg_tid_x, nvvm_read_ptx_sreg_tid_y, nvvm_read_ptx_sreg_tid_z},
            {nvvm_read_ptx_sreg_ctaid_x, nvvm_read_ptx_sreg_ctaid_y, nvvm_read_ptx_sreg_ctaid_z},
            {nvvm_read_ptx_sreg_ntid_x, nvvm_read_ptx_sreg_ntid_y, nvvm_read_ptx_sreg_ntid_z},
        }};
        Value* id = emit().CreateIntrinsic(registers[static_cast<std::size_t>(which)][dimension],
                                           llvm::ArrayRef<llvm::Type*>(), {});
        return emit().CreateZExt(id, emit().getInt64Ty());
    }

    Value* add_merged(Node node, Value* pointer, Value* value) {
        Emitter& e = emit();
        node.data = 0;
        Value* alike = assembly("{ .reg .b32 lanes; activemask.b32 lanes; match.all.sync.b64 $0, $1, lanes; }", "=r,l,",
                                e.getInt32Ty(), e.CreatePtrToInt(pointer, e.getInt64Ty()));
        llvm::cast<llvm::CallInst>(alike)->setConvergent();
        Value* are_alike = e.CreateICmpEQ(alike, e.getInt32(whole_warp));
        Value* lane = position(Position::lane_id, 0);
        const auto total = [&] {
            Value* sum = value;
            for (unsigned distance = 1; distance < warp_size; distance *= 2)
                sum = e.CreateFAdd(sum, shuffle(sum, e.CreateXor(lane, distance)));
            return sum;
        };
        Value* added = e.either(are_alike, total, [&] { return value; });
        e.when(e.CreateOr(e.CreateNot(are_alike), e.CreateIsNull(lane)),
               [&] { atomic(node, pointer, added, nullptr); });
        return value;
    }

    Value* conversion(const std::string& instruction, const char* constraints, Type result, Value* operand) {
        auto* type = llvm::FunctionType::get(emit().type_of(result), {operand->getType()}, false);
        llvm::CallInst* call =
            emit().CreateCall(llvm::InlineAsm::get(type, instruction + " $0, $1;", constraints, false), operand);
        call->setDoesNotAccessMemory();
        call->setDoesNotThrow();
        return call;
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

    const Needs& needs_;
    unsigned architecture_;
    bool shares_math_, is_strict_;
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
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(TargetTriple(triple), problem);
    if (target == nullptr) throw_build_error("finding LLVM's NVPTX target", problem);
    // Nothing here needs more than Ampere's instructions.
    const char* processor = compute_capability >= ampere ? "sm_80" : "sm_70";
    return std::unique_ptr<llvm::TargetMachine>(
        target->createTargetMachine(TargetTriple(triple), processor, "+ptx75", {}, {}));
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
    if (kernel.needs.resident_groups != 0) annotate("minctasm", kernel.needs.resident_groups);
    apply_nvvm_annotations(*function.getParent());
    for (llvm::Argument& parameter : function.args())
        if (parameter.getType()->isPointerTy())
            parameter.addAttr(llvm::Attribute::getWithAlignment(context, llvm::Align(array_alignment)));
}

}  // namespace

MatrixInstructions matrix_instructions_of(unsigned compute_capability) {
    if (compute_capability == hopper) return MatrixInstructions::by_squads;
    return compute_capability >= ampere ? MatrixInstructions::by_subgroups : MatrixInstructions::none;
}

std::string compile_to_ptx(KernelSource kernel, const Target& target) {
    const OpenClAbi abi(kernel, target.convention);
    const Dump dump("ptx");
    kernel.tree = flatten(std::move(kernel.tree), {.half = true, .bfloat16 = target.architecture >= ampere});
    const auto machine = make_machine(target.architecture);
    llvm::LLVMContext context;
    use_opaque_pointers(context, true);
    llvm::Module module(kernel.name, context);
    module.setTargetTriple(TargetTriple(triple));
    module.setDataLayout(machine->createDataLayout());

    llvm::Function& function = PtxLowering(module, kernel, abi, target.architecture).lower_kernel();
    declare_as_kernel(function, kernel);
    verify(module);
    write_ir(dump, ".ll", module);
    link_libclc(module, function);
    optimize(module, *machine);
    use_approximations(function);
    write_ir(dump, ".optimized.ll", module);
    std::string ptx = generate_code(module, *machine, Output::assembly, std::make_unique<PtxPasses>(function));
    ptx = with_target(with_tables_in_global_memory(std::move(ptx)), target.architecture);
    if (kernel.needs.squads)
        ptx = with_tensor_maps(for_hopper_alone(std::move(ptx)), boxed_matrices(kernel.tree).size());
    dump.write(".ptx", ptx);
    return ptx;
}

}  // namespace kiln::detail
