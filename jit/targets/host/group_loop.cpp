#include "jit/targets/host/group_loop.hpp"

#include "jit/lower/emitter.hpp"
#include "jit/targets/host/host.hpp"

#include <llvm/IR/Module.h>

namespace kiln::detail {
namespace {

using llvm::Value;

class GroupLoop {
public:
    GroupLoop(llvm::Function& run, const KernelSource& kernel, unsigned lanes, const SubgroupFunctions& functions)
        : run_(run), kernel_(kernel), functions_(functions), emit_(run, lanes, Emitter::Spaces::flat) {}

    void emit() {
        if (!kernel_.group.is_grid()) cover_range();
        else if (functions_.frame_bytes == 0) for_each_group([&](Value* x) { run_subgroups_in_turn(x); });
        else for_each_group([&](Value* x) { resume_subgroups_until_done(x); });
        // Streaming stores are not ordered by the release that ends a task.
        if (kernel_.needs.streaming_stores) emit_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
        emit_.CreateRetVoid();
    }

private:
    enum Parameter : std::uint8_t { words, shared, frames, x_begin, x_end, y, z };

    void cover_range() {
        Value *lanes = emit_.getInt64(emit_.lanes()), *size = emit_.CreateLoad(emit_.getInt64Ty(), run_.getArg(words));
        const auto minimum = [&](Value* a, Value* b) {
            return emit_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, a, b);
        };
        const auto run_with = [&](llvm::Function* function, Value* x) {
            Value* live = minimum(emit_.CreateSub(size, emit_.CreateMul(x, lanes)), lanes);
            call(function, run_.getArg(frames), x, emit_.getInt32(0), emit_.CreateTrunc(live, emit_.getInt32Ty()),
                 emit_.getInt32(0));
        };
        Value* whole_end = run_.getArg(x_begin);
        if (functions_.whole != functions_.partial) {
            whole_end = minimum(run_.getArg(x_end), emit_.CreateUDiv(size, lanes));
            emit_.repeat(run_.getArg(x_begin), whole_end, [&](Value* x) { run_with(functions_.whole, x); });
        }
        emit_.repeat(whole_end, run_.getArg(x_end), [&](Value* x) { run_with(functions_.partial, x); });
    }

    void for_each_group(FunctionRef<void(Value*)> body) {
        emit_.repeat(run_.getArg(x_begin), run_.getArg(x_end), body);
    }

    void for_each_subgroup(FunctionRef<void(Value* subgroup, Value* frame)> body) {
        emit_.repeat(emit_.getInt32(0), emit_.getInt32(kernel_.group.subgroups(emit_.lanes())), [&](Value* subgroup) {
            Value* offset =
                emit_.CreateMul(emit_.CreateZExt(subgroup, emit_.getInt64Ty()), emit_.getInt64(functions_.frame_bytes));
            body(subgroup, emit_.advance(run_.getArg(frames), offset, 1));
        });
    }

    void run_subgroups_in_turn(Value* x) {
        for_each_subgroup([&](Value* subgroup, Value* frame) { step(frame, x, subgroup, emit_.getInt32(0)); });
    }

    // Each frame starts with where its subgroup resumes. One that has returned early is passed over.
    void resume_subgroups_until_done(Value* x) {
        llvm::AllocaInst* is_first_round = emit_.variable(emit_.getInt1Ty());
        llvm::AllocaInst* any_waits = emit_.variable(emit_.getInt1Ty());
        emit_.CreateStore(emit_.getTrue(), is_first_round);
        llvm::BasicBlock* round = emit_.new_block("round");
        emit_.fall_into(round);
        emit_.CreateStore(emit_.getFalse(), any_waits);
        for_each_subgroup([&](Value* subgroup, Value* frame) {
            Value* starts = emit_.read(is_first_round);
            Value* resume_at =
                emit_.CreateSelect(starts, emit_.getInt32(0), emit_.CreateLoad(emit_.getInt32Ty(), frame));
            emit_.when(emit_.CreateOr(starts, emit_.CreateIsNotNull(resume_at)), [&] {
                Value* next = step(frame, x, subgroup, resume_at);
                emit_.CreateStore(next, frame);
                Value* waits = emit_.CreateIsNotNull(next);
                emit_.CreateStore(emit_.CreateOr(emit_.read(any_waits), waits), any_waits);
            });
        });
        emit_.CreateStore(emit_.getFalse(), is_first_round);
        emit_.jump_unless(emit_.CreateNot(emit_.read(any_waits)), round);
    }

    Value* step(Value* frame, Value* x, Value* subgroup, Value* resume_at) {
        Value* first = emit_.CreateMul(subgroup, emit_.getInt32(emit_.lanes()));
        Value* live = emit_.CreateSub(emit_.getInt32(kernel_.group.work_items()), first);
        return call(functions_.partial, frame, x, subgroup, live, resume_at);
    }

    Value* call(llvm::Function* function, Value* frame, Value* x, Value* subgroup, Value* live, Value* resume_at) {
        return emit_.CreateCall(function, {run_.getArg(words), run_.getArg(shared), frame, x, run_.getArg(y),
                                           run_.getArg(z), subgroup, live, resume_at});
    }

    llvm::Function& run_;
    const KernelSource& kernel_;
    const SubgroupFunctions& functions_;
    Emitter emit_;
};

}  // namespace

void add_group_loop(llvm::Module& module, const std::string& name, const KernelSource& kernel, unsigned lanes,
                    const SubgroupFunctions& functions) {
    for (llvm::Function* function : {functions.whole, functions.partial}) {
        function->setLinkage(llvm::Function::InternalLinkage);
        function->addFnAttr(llvm::Attribute::AlwaysInline);
    }
    llvm::IRBuilder<> types(module.getContext());
    llvm::Type *pointer = types.getPtrTy(), *i64 = types.getInt64Ty();
    auto* type = llvm::FunctionType::get(types.getVoidTy(), {pointer, pointer, pointer, i64, i64, i64, i64}, false);
    llvm::Function& run = *llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
    // These let LLVM read the arguments once, before the loop, and keep a frame's values in registers.
    run.addDereferenceableParamAttr(0, (HostKernel::first_argument_word + kernel.tree.arguments.size()) *
                                           sizeof(std::uint64_t));
    run.addParamAttr(0, llvm::Attribute::getWithAlignment(module.getContext(), llvm::Align(sizeof(std::uint64_t))));
    for (const unsigned memory : {0U, 1U, 2U}) run.addParamAttr(memory, llvm::Attribute::NoAlias);
    GroupLoop(run, kernel, lanes, functions).emit();
}

}  // namespace kiln::detail
