// The steps that follow lowering on more than one route.
#pragma once

#include "jit/dump.hpp"
#include "jit/lower/llvm_versions.hpp"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

namespace kiln::detail {

/// Throws a `BuildError` for a module that LLVM would abort on.
void verify(const llvm::Module& module);
/// Turns variables into SSA values, and drops unreachable blocks.
void promote_variables(llvm::Function& function);
void drop_lifetime_marks(llvm::Function& function);
/// LLVM's usual passes without its vectorisers: lanes and packs are explicit already.
void optimize(llvm::Module& module, llvm::TargetMachine& machine);
enum class Output : std::uint8_t { assembly, object };
std::string
generate_code(llvm::Module& module, llvm::TargetMachine& machine, Output output,
              std::unique_ptr<llvm::legacy::PassManager> passes = std::make_unique<llvm::legacy::PassManager>());
void write_ir(const Dump& dump, std::string_view suffix, const llvm::Module& module);

[[noreturn]] void throw_build_error(std::string_view step, std::string_view cause);

template <class T>
T value_or_throw(llvm::Expected<T> expected, std::string_view step) {
    if (!expected) throw_build_error(step, llvm::toString(expected.takeError()));
    return std::move(*expected);
}

}  // namespace kiln::detail
