#include "jit/lower/pipeline.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

namespace kiln::detail {
namespace {

/// Strength reduction can leave a product of single bits, on which LLVM's NVPTX aborts.
class BitProductsAsAnd final : public llvm::FunctionPass {
public:
    BitProductsAsAnd() : FunctionPass(identity) {}

    bool runOnFunction(llvm::Function& function) override {
        bool changed = false;
        for (llvm::Instruction& product : llvm::make_early_inc_range(llvm::instructions(function))) {
            if (product.getOpcode() != llvm::Instruction::Mul || !product.getType()->isIntegerTy(1)) continue;
            llvm::ReplaceInstWithInst(&product,
                                      llvm::BinaryOperator::CreateAnd(product.getOperand(0), product.getOperand(1)));
            changed = true;
        }
        return changed;
    }

    static inline char identity = 0;
};

class CodeGenerationPasses final : public llvm::legacy::PassManager {
public:
    void add(llvm::Pass* pass) override {
        const bool reduces_strength = pass->getPassName() == "Loop Strength Reduction";
        PassManager::add(pass);
        if (reduces_strength) PassManager::add(new BitProductsAsAnd);
    }
};

}  // namespace

void throw_build_error(std::string_view step, std::string_view cause) {
    throw BuildError(fmt::format("{} failed: {}", step, cause));
}

void verify(const llvm::Module& module) {
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module, &stream)) throw_build_error("lowering (a fault in kiln)", problems);
}

void promote_variables(llvm::Function& function) {
    llvm::removeUnreachableBlocks(function);
    std::vector<llvm::AllocaInst*> variables;
    for (llvm::Instruction& instruction : function.getEntryBlock())
        if (auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction))
            if (llvm::isAllocaPromotable(variable)) variables.push_back(variable);
    llvm::DominatorTree dominators(function);
    llvm::PromoteMemToReg(variables, dominators);
}

void optimize(llvm::Module& module, llvm::TargetMachine& machine) {
    llvm::PipelineTuningOptions tuning;
    tuning.LoopVectorization = tuning.LoopInterleaving = tuning.SLPVectorization = false;
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graph;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder passes(&machine, tuning);
    passes.registerModuleAnalyses(modules);
    passes.registerCGSCCAnalyses(call_graph);
    passes.registerFunctionAnalyses(functions);
    passes.registerLoopAnalyses(loops);
    passes.crossRegisterProxies(loops, functions, call_graph, modules);
    passes.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);
}

std::string generate_code(llvm::Module& module, llvm::TargetMachine& machine, Output output) {
#if LLVM_VERSION_MAJOR < 18
    const auto kind = output == Output::object ? llvm::CGFT_ObjectFile : llvm::CGFT_AssemblyFile;
#else
    const auto kind =
        output == Output::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
#endif
    llvm::SmallString<0> code;
    llvm::raw_svector_ostream stream(code);
    CodeGenerationPasses passes;
    if (machine.addPassesToEmitFile(passes, stream, nullptr, kind))
        throw_build_error("code generation", "this LLVM cannot emit code for the target");
    passes.run(module);
    return std::string(code);
}

void write_ir(const Dump& dump, std::string_view suffix, const llvm::Module& module) {
    if (!dump.is_on()) return;
    std::string text;
    llvm::raw_string_ostream(text) << module;
    dump.write(suffix, text);
}

void use_opaque_pointers([[maybe_unused]] llvm::LLVMContext& context, [[maybe_unused]] bool opaque) {
#if LLVM_VERSION_MAJOR < 17
    context.setOpaquePointers(opaque);
#endif
}

}  // namespace kiln::detail
