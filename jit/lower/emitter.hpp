#pragma once

#include "jit/lower/variation.hpp"

#include <llvm/IR/IRBuilder.h>

namespace kiln::detail {

/// A register's value in all lanes. Which members are set follows from its variation.
struct LaneValues {
    Variation variation;
    llvm::Value* first = nullptr;      ///< Lane 0's value. Unless varying.
    llvm::Value* all = nullptr;        ///< A vector. If varying or likely linear.
    llvm::Value* is_linear = nullptr;  ///< An i1. If likely linear.

    static LaneValues of(Variation variation, llvm::Value* value) {
        return variation.is_varying() ? LaneValues{variation, nullptr, value} : LaneValues{variation, value};
    }
};

/// An IRBuilder for one function, which knows kiln's types, lanes and structured control flow.
///
/// Pointee types always come from the tree, so the same calls give typed pointers for the SPIR-V translator and opaque
/// ones elsewhere.
class Emitter : public llvm::IRBuilder<> {
public:
    /// A device has an address space for global and for shared memory; the host has one for everything.
    enum class Spaces : std::uint8_t { opencl, flat };

    Emitter(llvm::Function& function, unsigned lanes, Spaces spaces);

    unsigned lanes() const { return lanes_; }
    llvm::Module& module() const { return *function_.getParent(); }

    static unsigned opencl_space(Type pointer);
    llvm::Type* type_of(Type type);
    /// As `type_of`, but a `bool` is a byte.
    llvm::Type* stored_type_of(Type type);
    llvm::Type* vector_of(llvm::Type* element) const;
    /// `element`, as a vector if `model` is one.
    static llvm::Type* shaped_like(llvm::Type* element, llvm::Value* model);

    /// The number of this type in the low bits of an i64.
    llvm::Value* from_word(llvm::Value* word, Type type);
    llvm::Value* pointer_to(llvm::Type* pointee, llvm::Value* pointer);
    llvm::Value* advance(llvm::Value* pointer, llvm::Value* index, std::uint64_t element_size);

    /// `0, stride, 2 * stride`...
    llvm::Constant* ramp(llvm::Type* integer, std::int64_t stride) const;
    llvm::Value* splat(llvm::Value* scalar) { return CreateVectorSplat(lanes_, scalar); }
    llvm::Value* vector(const LaneValues& value);
    llvm::Value* mask_bits(llvm::Value* mask) { return CreateBitCast(mask, getIntNTy(lanes_)); }
    llvm::Value* any(llvm::Value* mask) { return CreateIsNotNull(mask_bits(mask)); }
    llvm::Value* all(llvm::Value* mask) { return CreateIsNull(CreateNot(mask_bits(mask))); }

    llvm::AllocaInst* variable(llvm::Type* type);
    llvm::Value* read(llvm::AllocaInst* variable) { return CreateLoad(variable->getAllocatedType(), variable); }

    llvm::BasicBlock* new_block(const char* name);
    /// Ends the current block with a jump to `next`, and goes on there.
    void fall_into(llvm::BasicBlock* next);
    /// Whatever follows is unreachable.
    void jump(llvm::BasicBlock* target);
    void jump_unless(llvm::Value* condition, llvm::BasicBlock* target);
    void when(llvm::Value* condition, FunctionRef<void()> body);
    /// Both sides return a value of one type, or both null.
    llvm::Value* either(llvm::Value* condition, FunctionRef<llvm::Value*()> yes, FunctionRef<llvm::Value*()> no);
    /// The same, but the code of `no` is kept out of the way, and spills what it needs.
    llvm::Value* usually(llvm::Value* condition, FunctionRef<llvm::Value*()> yes, FunctionRef<llvm::Value*()> no);
    /// Counts from `begin` up to `end`, unsigned.
    void repeat(llvm::Value* begin, llvm::Value* end, FunctionRef<void(llvm::Value*)> body);

    llvm::CallInst* call_external(const std::string& name, llvm::Type* result, llvm::ArrayRef<llvm::Value*> arguments);
    /// Calls a function of scalars that is never inlined. The module's first call of it emits its body.
    using SharedBody = FunctionRef<llvm::Value*(Emitter&, llvm::ArrayRef<llvm::Value*> parameters)>;
    llvm::CallInst* call_shared(const std::string& name, llvm::Type* result, llvm::ArrayRef<llvm::Value*> arguments,
                                SharedBody body);

private:
    llvm::Function& function_;
    unsigned lanes_;
    Spaces spaces_;
};

}  // namespace kiln::detail
