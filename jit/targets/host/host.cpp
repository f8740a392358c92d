#include "jit/targets/host/host.hpp"

#include "jit/environment.hpp"
#include "jit/lower/pipeline.hpp"
#include "jit/passes/passes.hpp"
#include "jit/targets/host/group_loop.hpp"
#include "jit/targets/host/near_gathers.hpp"
#include "jit/targets/host/resumable.hpp"
#include "jit/targets/host/simd_lowering.hpp"
#include "jit/targets/host/slow_paths.hpp"
#include "jit/targets/host/wide_masks.hpp"

#include <kiln/tree/error.hpp>

#include <dlfcn.h>
#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/TargetSelect.h>
#include <sleef.h>

#include <atomic>

namespace kiln::detail {
namespace {

constexpr const char* entry_point = "kiln_kernel";

/// LLVM also switches off whatever depends on them.
std::vector<const char*> features_switched_off(const llvm::Triple& triple) {
    const std::string_view widest = variable("KILN_SIMD");
    if (widest.empty() || widest == "avx512" || !triple.isX86()) return {};
    if (widest == "avx2") return {"avx512f"};
    if (widest == "sse") return {"avx512f", "avx2", "avx"};
    throw Error(fmt::format("kiln: KILN_SIMD is \"{}\"; it takes avx512, avx2 or sse.", widest));
}

/// LLVM may not know a new CPU by name, so this holds its list of features too.
const llvm::orc::JITTargetMachineBuilder& host_description() {
    static const auto* const description = [] {
        llvm::InitializeNativeTarget();
        llvm::InitializeNativeTargetAsmPrinter();
        auto found = value_or_throw(llvm::orc::JITTargetMachineBuilder::detectHost(), "describing this CPU");
        for (const char* feature : features_switched_off(found.getTargetTriple()))
            found.getFeatures().AddFeature(feature, false);
        return new llvm::orc::JITTargetMachineBuilder(std::move(found));
    }();
    return *description;
}

/// Never destroyed: a static LLJIT aborts in its destructor, and a global's destructor may still run a kernel.
llvm::orc::LLJIT& jit() {
    static llvm::orc::LLJIT* const instance = [] {
        using Symbols = llvm::orc::DynamicLibrarySearchGenerator;
        auto created = value_or_throw(llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(host_description()).create(),
                                      "starting the JIT");
        // SLEEF is opened by its path: when kiln comes in through dlopen, the process's own symbols lack it.
        Dl_info sleef{};
        dladdr(reinterpret_cast<const void*>(&Sleef_sinf_u10), &sleef);
        const char prefix = created->getDataLayout().getGlobalPrefix();
        llvm::orc::JITDylib& library = created->getMainJITDylib();
        library.addGenerator(value_or_throw(Symbols::Load(sleef.dli_fname, prefix), "opening SLEEF"));
        library.addGenerator(value_or_throw(Symbols::GetForCurrentProcess(prefix), "opening the C library"));
        // A failure also reaches the caller of `lookup`, so nothing need be printed.
        created->getExecutionSession().setErrorReporter(llvm::consumeError);
        return created.release();
    }();
    return *instance;
}

// Without these, LLVM splits 512-bit vectors in two, even in calls to SLEEF.
void use_whole_registers(llvm::Module& module) {
    for (llvm::Function& function : module) {
        if (function.isDeclaration()) continue;
        function.addFnAttr("prefer-vector-width", "512");
        function.addFnAttr("min-legal-vector-width", "512");
        function.setDoesNotThrow();
    }
}

SubgroupFunctions lower_subgroups(llvm::Module& module, const KernelSource& kernel, unsigned lanes) {
    const Divergence divergence(kernel.tree, kernel.group, lanes);
    const auto lower_for = [&](Occupancy occupancy) {
        return &lower_subgroup(module, kernel, divergence, lanes, occupancy);
    };
    const bool is_always_whole = kernel.group.is_grid() && kernel.group.work_items() % lanes == 0;
    llvm::Function* general = lower_for(is_always_whole ? Occupancy::all_lanes : Occupancy::live_lanes);
    // A second copy without masks speeds up a short kernel. A long one would only take twice as long to compile.
    constexpr NodeId longest_copied_tree = 2000;
    const bool copies = !kernel.group.is_grid() && kernel.tree.size() <= longest_copied_tree;
    return {copies ? lower_for(Occupancy::all_lanes) : general, general};
}

}  // namespace

const HostCpu& host_cpu() {
    static const auto* const cpu = [] {
        const auto& features = host_description().getFeatures().getFeatures();
        unsigned lanes = 4;
        const auto has = [&](const std::string& name) {
            return llvm::is_contained(features, "+" + name) && !llvm::is_contained(features, "-" + name);
        };
        if (has("avx2")) lanes = 8;
        if (has("avx512f")) lanes = 16;
        std::vector<std::string> sorted = features;
        llvm::sort(sorted);
        return new HostCpu{host_description().getCPU(), llvm::join(sorted, ","), lanes,
                           host_description().getTargetTriple().isAArch64()};
    }();
    return *cpu;
}

unsigned lanes_for(const KernelSource& kernel, unsigned lanes) {
    if (kernel.group.work_items() == 1 && !uses_subgroups(kernel.tree)) return 1;
    const bool is_wide = kernel.group.is_grid() ? kernel.needs.wide_subgroups : gains_from_wide_subgroups(kernel.tree);
    return is_wide ? 2 * lanes : lanes;
}

Code compile_for_host(KernelSource kernel, unsigned lanes) {
    const Dump dump("host");
    kernel.tree =
        rename_straight_assignments(take_turns_at_locks(flatten(std::move(kernel.tree)), Position::lane_id, lanes));
    // A machine of its own lets several threads compile at once.
    const auto machine = value_or_throw(llvm::orc::JITTargetMachineBuilder(host_description()).createTargetMachine(),
                                        "describing this CPU");
    llvm::LLVMContext context;
    use_opaque_pointers(context, true);
    llvm::Module module(kernel.name, context);
    module.setTargetTriple(TargetTriple(machine->getTargetTriple().str()));
    module.setDataLayout(machine->createDataLayout());

    SubgroupFunctions functions = lower_subgroups(module, kernel, lanes);
    use_whole_registers(module);
    verify(module);
    write_ir(dump, ".ll", module);
    if (module.getFunction(barrier_marker) != nullptr) {
        optimize(module, *machine);
        functions.frame_bytes = make_resumable(*functions.partial);
    }
    add_group_loop(module, entry_point, kernel, lanes, functions);
    use_whole_registers(module);
    verify(module);
    optimize(module, *machine);
    for (llvm::Function& function : module) {
        if (function.isDeclaration()) continue;
        sink_into_slow_paths(function);
        select_by_branches(function);
        // Narrower registers have neither gathers nor masked loads.
        if (host_cpu().lanes >= 8) load_near_gathers(function, 32 * host_cpu().lanes);
        if (!host_cpu().has_mask_registers()) widen_masks(function);
    }
    verify(module);
    write_ir(dump, ".optimized.ll", module);

    std::string object = generate_code(module, *machine, Output::object);
    dump.write(".o", object);
    return {.bytes = std::move(object), .frame_bytes = functions.frame_bytes * kernel.group.subgroups(lanes)};
}

// Every kernel has the same entry point, so each gets a library of its own.
HostKernel load_on_host(const Code& code) {
    static std::atomic<std::uint64_t> kernels;
    llvm::orc::JITDylib& library = jit().getExecutionSession().createBareJITDylib(fmt::format("kernel {}", ++kernels));
    const std::shared_ptr<llvm::orc::JITDylib> owner(&library, [](llvm::orc::JITDylib* unused) {
        llvm::consumeError(jit().getExecutionSession().removeJITDylib(*unused));
    });
    library.addToLinkOrder(jit().getMainJITDylib());
    if (llvm::Error error = jit().addObjectFile(library, llvm::MemoryBuffer::getMemBufferCopy(code.bytes)))
        throw_build_error("loading the kernel", llvm::toString(std::move(error)));
    return {value_or_throw(jit().lookup(library, entry_point), "linking the kernel").toPtr<decltype(HostKernel::run)>(),
            code.frame_bytes, owner};
}

}  // namespace kiln::detail
