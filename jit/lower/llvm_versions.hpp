// All that differs between the versions of LLVM that kiln is built with: 15, 19 and 22.
#pragma once

#include <llvm/IR/AutoUpgrade.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/CodeGen.h>

namespace kiln::detail {

/// Later versions have only opaque pointers, as their translators expect.
inline void use_opaque_pointers([[maybe_unused]] llvm::LLVMContext& context, [[maybe_unused]] bool opaque) {
#if LLVM_VERSION_MAJOR < 17
    context.setOpaquePointers(opaque);
#endif
}

inline llvm::PointerType* pointer_type(llvm::Type* pointee, unsigned space) {
#if LLVM_VERSION_MAJOR < 17
    return llvm::PointerType::get(pointee, space);
#else
    return llvm::PointerType::get(pointee->getContext(), space);
#endif
}

#if LLVM_VERSION_MAJOR < 18
inline constexpr auto object_file = llvm::CGFT_ObjectFile, assembly_file = llvm::CGFT_AssemblyFile;
#else
inline constexpr auto object_file = llvm::CodeGenFileType::ObjectFile,
                      assembly_file = llvm::CodeGenFileType::AssemblyFile;
#endif

/// As a module and the registry of targets take it.
#if LLVM_VERSION_MAJOR < 21
using TargetTriple = std::string;
#else
using TargetTriple = llvm::Triple;
#endif

inline void emit_nvptx_barrier(llvm::IRBuilder<>& emit) {
#if LLVM_VERSION_MAJOR < 21
    emit.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier0, llvm::ArrayRef<llvm::Type*>(), {});
#else
    emit.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all, {emit.getInt32(0)});
#endif
}

/// Of a `float`, within two units in the last place.
inline llvm::Value* emit_nvptx_exp2(llvm::IRBuilder<>& emit, llvm::Value* x, bool flushes_to_zero) {
    using namespace llvm::Intrinsic;
#if LLVM_VERSION_MAJOR < 22
    return emit.CreateIntrinsic(flushes_to_zero ? nvvm_ex2_approx_ftz_f : nvvm_ex2_approx_f,
                                llvm::ArrayRef<llvm::Type*>(), x);
#else
    return emit.CreateUnaryIntrinsic(flushes_to_zero ? nvvm_ex2_approx_ftz : nvvm_ex2_approx, x);
#endif
}

/// Later versions read a kernel's attributes instead.
inline void apply_nvvm_annotations([[maybe_unused]] llvm::Module& module) {
#if LLVM_VERSION_MAJOR >= 21
    llvm::UpgradeNVVMAnnotations(module);
#endif
}

}  // namespace kiln::detail
