#include "jit/targets/ptx/libclc.hpp"

#include "jit/lower/pipeline.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Linker/Linker.h>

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

/// libclc indexes tables with such conversions, and NVIDIA's instruction turns a `double` NaN into the lowest integer.
void convert_nans_to_zero(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (!llvm::isa<llvm::FPToSIInst>(instruction) || !instruction.getOperand(0)->getType()->isDoubleTy()) continue;
        llvm::IRBuilder<> emit(&instruction);
        llvm::Value* number = instruction.getOperand(0);
        llvm::Value* zero = llvm::ConstantFP::get(number->getType(), 0);
        instruction.setOperand(0, emit.CreateSelect(emit.CreateFCmpORD(number, number), number, zero));
    }
}

}  // namespace

void link_libclc(llvm::Module& module, const llvm::Function& kernel) {
    if (llvm::none_of(module, [](const llvm::Function& f) { return f.isDeclaration() && !f.isIntrinsic(); })) return;
    const llvm::StringRef bitcode(&kiln_libclc_begin, static_cast<std::size_t>(&kiln_libclc_end - &kiln_libclc_begin));
    auto library =
        value_or_throw(llvm::getLazyBitcodeModule({bitcode, "libclc"}, module.getContext()), "reading libclc");
    library->setTargetTriple(module.getTargetTriple());
    library->setDataLayout(module.getDataLayout());
    // It is declared as bytes, and read 16 at a time.
    if (llvm::GlobalVariable* digits_of_pi = library->getNamedGlobal("PIBITS_TBL"))
        digits_of_pi->setAlignment(llvm::Align(16));
    for (llvm::Function& function : *library) function.removeFnAttr(llvm::Attribute::NoInline);
    if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded))
        throw_build_error("linking libclc", "its bitcode does not fit this LLVM");
    for (llvm::GlobalObject& object : module.global_objects())
        if (!object.isDeclaration() && &object != &kernel) object.setLinkage(llvm::GlobalValue::InternalLinkage);
    for (llvm::Function& function : module) {
        if (function.isDeclaration() || &function == &kernel) continue;
        function.removeFnAttr("target-cpu");
        function.removeFnAttr("target-features");
        convert_nans_to_zero(function);
    }
}

std::string with_tables_in_global_memory(std::string ptx) {
    boost::replace_all(ptx, ".const", ".global");
    return ptx;
}

}  // namespace kiln::detail
