#include "jit/lower/pipeline.hpp"

#include "jit/environment.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

namespace kiln::detail {
namespace {

/// Such a loop has enough work in each trip. Unrolled, it gets an order that spills its totals.
struct KeepWideLoopsRolled : llvm::PassInfoMixin<KeepWideLoopsRolled> {
    static llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
        constexpr int fewest_carried_vectors = 8;
        const auto is_vector = [](const llvm::PHINode& carried) { return carried.getType()->isVectorTy(); };
        for (llvm::Loop* loop : analyses.getResult<llvm::LoopAnalysis>(function).getLoopsInPreorder())
            if (llvm::count_if(loop->getHeader()->phis(), is_vector) >= fewest_carried_vectors)
                loop->setLoopAlreadyUnrolled();
        return llvm::PreservedAnalyses::all();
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

void drop_lifetime_marks(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function)))
        if (instruction.isLifetimeStartOrEnd()) instruction.eraseFromParent();
}

void optimize(llvm::Module& module, llvm::TargetMachine& machine) {
    if (variable("LD_PRELOAD").find("liboclgrind") != std::string_view::npos)
        throw Unsupported("kiln: under oclgrind only its own device can be used, since its LLVM takes the place of "
                          "kiln's. Set KILN_DEVICE=source.");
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
    passes.registerVectorizerStartEPCallback([](llvm::FunctionPassManager& late, llvm::OptimizationLevel /*level*/) {
        late.addPass(KeepWideLoopsRolled());
    });
    passes.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);
}

std::string generate_code(llvm::Module& module, llvm::TargetMachine& machine, Output output,
                          std::unique_ptr<llvm::legacy::PassManager> passes) {
    const auto kind = output == Output::object ? object_file : assembly_file;
    llvm::SmallString<0> code;
    llvm::raw_svector_ostream stream(code);
    if (machine.addPassesToEmitFile(*passes, stream, nullptr, kind))
        throw_build_error("code generation", "this LLVM cannot emit code for the target");
    passes->run(module);
    // They flush the stream as they die.
    passes.reset();
    return std::string(code);
}

void write_ir(const Dump& dump, std::string_view suffix, const llvm::Module& module) {
    if (!dump.is_on()) return;
    std::string text;
    llvm::raw_string_ostream(text) << module;
    dump.write(suffix, text);
}

}  // namespace kiln::detail
