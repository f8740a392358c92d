#include "jit/lower/emitter.hpp"

#include "jit/lower/llvm_versions.hpp"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

namespace kiln::detail {

Emitter::Emitter(llvm::Function& function, unsigned lanes, Spaces spaces)
    : IRBuilder(llvm::BasicBlock::Create(function.getContext(), "entry", &function)), function_(function),
      lanes_(lanes), spaces_(spaces) {}

llvm::Type* Emitter::type_of(Type type) {
    if (type == Type::boolean) return getInt1Ty();
    if (type == Type::f32) return getFloatTy();
    if (type == Type::f64) return getDoubleTy();
    if (is_integer(type) || is_small_float(type)) return getIntNTy(8 * size_of(type));
    return pointer_type(getInt8Ty(), spaces_ == Spaces::flat ? 0 : opencl_space(type));
}

unsigned Emitter::opencl_space(Type pointer) {
    constexpr unsigned private_space = 0, global_space = 1, shared_space = 3;
    if (is_buffer(pointer)) return global_space;
    return pointer == Type::shared_pointer ? shared_space : private_space;
}

llvm::Type* Emitter::stored_type_of(Type type) { return type_of(type == Type::boolean ? Type::u8 : type); }

llvm::Type* Emitter::vector_of(llvm::Type* element) const { return llvm::FixedVectorType::get(element, lanes_); }

llvm::Type* Emitter::shaped_like(llvm::Type* element, llvm::Value* model) {
    return model->getType()->getWithNewType(element);
}

llvm::Value* Emitter::from_word(llvm::Value* word, Type type) {
    if (type == Type::boolean) return CreateIsNotNull(word);
    if (is_pointer(type)) return CreateIntToPtr(word, type_of(type));
    return CreateBitCast(CreateTrunc(word, getIntNTy(8 * size_of(type))), type_of(type));
}

llvm::Value* Emitter::pointer_to(llvm::Type* pointee, llvm::Value* pointer) {
    const unsigned space = pointer->getType()->getPointerAddressSpace();
    return CreateBitCast(pointer, shaped_like(pointer_type(pointee, space), pointer));
}

// Never `inbounds`: on a SIMD target the address of a masked lane may lie anywhere.
llvm::Value* Emitter::advance(llvm::Value* pointer, llvm::Value* index, std::uint64_t element_size) {
    llvm::Type* element = llvm::ArrayType::get(getInt8Ty(), element_size);
    if (element_size <= 8 && std::has_single_bit(element_size)) element = getIntNTy(8 * unsigned(element_size));
    return pointer_to(getInt8Ty(), CreateGEP(element, pointer_to(element, pointer), index));
}

llvm::Constant* Emitter::ramp(llvm::Type* integer, std::int64_t stride) const {
    llvm::SmallVector<llvm::Constant*, 16> steps;
    for (std::uint64_t lane = 0; lane < lanes_; ++lane)
        steps.push_back(llvm::ConstantInt::get(integer, lane * static_cast<std::uint64_t>(stride), true));
    return llvm::ConstantVector::get(steps);
}

llvm::Value* Emitter::vector(const LaneValues& value) {
    if (value.all != nullptr) return value.all;
    if (value.variation.is_uniform()) return splat(value.first);
    llvm::Type* type = value.first->getType();
    if (type->isPointerTy()) return advance(value.first, ramp(getInt64Ty(), value.variation.stride), 1);
    return CreateAdd(splat(value.first), ramp(type, value.variation.stride));
}

llvm::AllocaInst* Emitter::variable(llvm::Type* type) {
    llvm::BasicBlock& entry = function_.getEntryBlock();
    return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

llvm::BasicBlock* Emitter::new_block(const char* name) { return llvm::BasicBlock::Create(Context, name, &function_); }

void Emitter::fall_into(llvm::BasicBlock* next) {
    CreateBr(next);
    SetInsertPoint(next);
}

void Emitter::jump(llvm::BasicBlock* target) {
    CreateBr(target);
    SetInsertPoint(new_block("unreachable"));
}

void Emitter::jump_unless(llvm::Value* condition, llvm::BasicBlock* target) {
    llvm::BasicBlock* next = new_block("next");
    CreateCondBr(condition, next, target);
    SetInsertPoint(next);
}

void Emitter::when(llvm::Value* condition, FunctionRef<void()> body) {
    llvm::BasicBlock* done = new_block("done");
    jump_unless(condition, done);
    body();
    fall_into(done);
}

llvm::Value* Emitter::either(llvm::Value* condition, FunctionRef<llvm::Value*()> yes, FunctionRef<llvm::Value*()> no) {
    if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) return known->isOne() ? yes() : no();
    llvm::BasicBlock *otherwise = new_block("otherwise"), *done = new_block("done");
    jump_unless(condition, otherwise);
    llvm::Value* first = yes();
    llvm::BasicBlock* first_end = GetInsertBlock();
    CreateBr(done);
    SetInsertPoint(otherwise);
    llvm::Value* second = no();
    llvm::BasicBlock* second_end = GetInsertBlock();
    fall_into(done);
    if (first == nullptr) return nullptr;
    llvm::PHINode* merged = CreatePHI(first->getType(), 2);
    merged->addIncoming(first, first_end);
    merged->addIncoming(second, second_end);
    return merged;
}

llvm::Value* Emitter::usually(llvm::Value* condition, FunctionRef<llvm::Value*()> yes, FunctionRef<llvm::Value*()> no) {
    llvm::BasicBlock* test = GetInsertBlock();
    llvm::Value* result = either(condition, yes, no);
    constexpr unsigned odds = 1000;
    if (!llvm::isa<llvm::ConstantInt>(condition))
        test->getTerminator()->setMetadata(llvm::LLVMContext::MD_prof,
                                           llvm::MDBuilder(getContext()).createBranchWeights(odds, 1));
    return result;
}

void Emitter::repeat(llvm::Value* begin, llvm::Value* end, FunctionRef<void(llvm::Value*)> body) {
    llvm::AllocaInst* counter = variable(begin->getType());
    CreateStore(begin, counter);
    llvm::BasicBlock* header = new_block("repeat");
    fall_into(header);
    llvm::Value* index = read(counter);
    when(CreateICmpULT(index, end), [&] {
        body(index);
        CreateStore(CreateAdd(index, llvm::ConstantInt::get(index->getType(), 1)), counter);
        jump(header);
    });
}

llvm::CallInst* Emitter::call_external(const std::string& name, llvm::Type* result,
                                       llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::SmallVector<llvm::Type*, 6> parameters;
    for (const llvm::Value* argument : arguments) parameters.push_back(argument->getType());
    llvm::FunctionCallee callee =
        module().getOrInsertFunction(name, llvm::FunctionType::get(result, parameters, false));
    llvm::cast<llvm::Function>(callee.getCallee())->setDoesNotThrow();
    return CreateCall(callee, arguments);
}

llvm::CallInst* Emitter::call_shared(const std::string& name, llvm::Type* result,
                                     llvm::ArrayRef<llvm::Value*> arguments, SharedBody body) {
    llvm::CallInst* call = call_external(name, result, arguments);
    if (llvm::Function& function = *call->getCalledFunction(); function.isDeclaration()) {
        function.setLinkage(llvm::Function::InternalLinkage);
        function.addFnAttr(llvm::Attribute::NoInline);
        Emitter inside(function, 1, spaces_);
        inside.CreateRet(body(inside, llvm::SmallVector<llvm::Value*, 2>(llvm::make_pointer_range(function.args()))));
    }
    return call;
}

}  // namespace kiln::detail
