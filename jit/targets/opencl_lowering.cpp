#include "jit/targets/opencl_lowering.hpp"

#include "jit/lower/llvm_versions.hpp"
#include "jit/lower/outlining.hpp"

#include <fmt/core.h>
#include <llvm/IR/Module.h>

namespace kiln::detail {
namespace {

using llvm::Value;

llvm::Function& declare_kernel(llvm::Module& module, const Tree& tree, const OpenClAbi& abi) {
    llvm::LLVMContext& context = module.getContext();
    const auto pointer = [&](Type type) {
        llvm::Type* pointee = llvm::Type::getInt8Ty(context);
        if (type == Type::shared_pointer) pointee = llvm::FixedVectorType::get(llvm::Type::getInt32Ty(context), 4);
        return pointer_type(pointee, Emitter::opencl_space(type));
    };
    std::vector<llvm::Type*> parameters;
    for (const Type type : tree.arguments)
        if (is_pointer(type)) parameters.push_back(pointer(type));
    llvm::Type* words = llvm::Type::getInt64Ty(context);
    if (abi.are_vectors) words = llvm::FixedVectorType::get(words, static_cast<unsigned>(abi.words_per_parameter));
    else if (abi.words_per_parameter > 1) words = llvm::ArrayType::get(words, abi.words_per_parameter);
    parameters.resize(abi.word_buffer_parameter(), words);
    if (abi.has_word_buffer()) parameters.push_back(pointer(Type::global_pointer));

    auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(context), parameters, false);
    auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, OpenClAbi::kernel_name, module);
    function->setConvergent();
    function->setDoesNotThrow();
    return *function;
}

}  // namespace

OpenClLowering::OpenClLowering(llvm::Module& module, const KernelSource& kernel, const OpenClAbi& abi,
                               unsigned subgroup_size)
    : kernel_(kernel), abi_(abi), subgroup_size_(subgroup_size), function_(declare_kernel(module, kernel.tree, abi)),
      emit_(function_, 1, Emitter::Spaces::opencl), shared_arrays_(kernel.needs.shared_arrays.size()) {}

llvm::Function& OpenClLowering::lower_kernel() {
    read_parameters();
    // A Range is rounded up to whole groups.
    Value* is_inside = emit_.getTrue();
    if (!kernel_.group.is_grid())
        for (unsigned d = 0; d < 3; ++d)
            is_inside = emit_.CreateAnd(emit_.CreateICmpULT(position(Position::global_id, d), word(d)), is_inside);
    std::vector<Piece> pieces;
    const auto body = [&] {
        pieces = lower(kernel_, Divergence(kernel_.tree, kernel_.group, 1), emit_, *this, nullptr);
    };
    emit_.when(is_inside, body);
    emit_.CreateRetVoid();
    outline(function_, pieces);
    return function_;
}

void OpenClLowering::read_parameters() {
    unsigned next_pointer = 0;
    std::size_t next_word = OpenClAbi::launch_words;
    for (const Type type : kernel_.tree.arguments) {
        if (type == Type::shared_pointer)
            arguments_.push_back(emit_.pointer_to(emit_.getInt8Ty(), function_.getArg(next_pointer++)));
        else if (is_buffer(type))
            arguments_.push_back(emit_.advance(function_.getArg(next_pointer++), word(next_word++), 1));
        else arguments_.push_back(emit_.from_word(word(next_word++), type));
    }
}

Value* OpenClLowering::word(std::size_t index) {
    const auto parameter = [&](std::size_t number) { return function_.getArg(static_cast<unsigned>(number)); };
    if (index < abi_.direct_words) {
        Value* words = parameter(abi_.pointers + index / abi_.words_per_parameter);
        const auto place = static_cast<unsigned>(index % abi_.words_per_parameter);
        if (abi_.words_per_parameter == 1) return words;
        return abi_.are_vectors ? emit_.CreateExtractElement(words, emit_.getInt32(place))
                                : emit_.CreateExtractValue(words, place);
    }
    Value* buffer = parameter(abi_.word_buffer_parameter());
    Value* address = emit_.advance(buffer, emit_.getInt64(index - abi_.direct_words), sizeof(std::uint64_t));
    return emit_.CreateLoad(emit_.getInt64Ty(), emit_.pointer_to(emit_.getInt64Ty(), address));
}

Value* OpenClLowering::position(Position which, unsigned dimension) {
    const auto group_id = [&] {
        return emit_.CreateAdd(word(OpenClAbi::first_group_word + dimension),
                               hardware_id(HardwareId::group_id, dimension));
    };
    switch (which) {
    case Position::global_id: {
        Value* first = group_id();
        first = emit_.CreateMul(first, group_size(dimension));
        return emit_.CreateAdd(first, local_id(dimension));
    }
    case Position::global_size: return word(dimension);
    case Position::local_id: return local_id(dimension);
    case Position::group_id: return group_id();
    case Position::group_size: return group_size(dimension);
    case Position::group_count: return emit_.CreateUDiv(word(dimension), group_size(dimension));
    case Position::lane_id:
        return subgroup_size_ == 1 ? emit_.getInt32(0)
                                   : emit_.CreateURem(flat_local_id(), emit_.getInt32(subgroup_size_));
    case Position::subgroup_id: return emit_.CreateUDiv(flat_local_id(), emit_.getInt32(subgroup_size_));
    default: return emit_.getInt32(subgroup_size_);
    }
}

Value* OpenClLowering::group_size(unsigned dimension) {
    const GroupShape& group = kernel_.group;
    return group.is_grid() ? emit_.getInt64(group.size[dimension]) : hardware_id(HardwareId::group_size, dimension);
}

Value* OpenClLowering::local_id(unsigned dimension) {
    return kernel_.group.size[dimension] == 1 ? emit_.getInt64(0) : hardware_id(HardwareId::local_id, dimension);
}

Value* OpenClLowering::flat_local_id() {
    Value* flat = local_id(2);
    for (const unsigned d : {1U, 0U}) {
        flat = emit_.CreateMul(flat, group_size(d));
        flat = emit_.CreateAdd(flat, local_id(d));
    }
    return emit_.CreateTrunc(flat, emit_.getInt32Ty());
}

Value* OpenClLowering::shared_array(unsigned number) {
    llvm::GlobalVariable*& array = shared_arrays_[number];
    if (array == nullptr) {
        llvm::Type* type = llvm::ArrayType::get(emit_.getInt8Ty(), kernel_.needs.shared_arrays[number].bytes);
        array = new llvm::GlobalVariable(
            emit_.module(), type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
            fmt::format("{}.shared{}", OpenClAbi::kernel_name, number), nullptr, llvm::GlobalValue::NotThreadLocal,
            Emitter::opencl_space(Type::shared_pointer));
        array->setAlignment(llvm::Align(array_alignment));
    }
    Value* start = emit_.pointer_to(emit_.getInt8Ty(), array);
    if (!cuts_long_kernels()) return start;
    // PoCL gives a group its own array only where the kernel itself names it. A piece gets an instruction passed in.
    const llvm::IRBuilderBase::InsertPointGuard come_back(emit_);
    move_to_start();
    return emit_.Insert(new llvm::BitCastInst(array, start->getType()));
}

void OpenClLowering::move_to_start() {
    llvm::BasicBlock& entry = function_.getEntryBlock();
    const auto is_variable = [](const llvm::Instruction& each) { return llvm::isa<llvm::AllocaInst>(each); };
    emit_.SetInsertPoint(&entry, llvm::find_if_not(entry, is_variable));
}

llvm::CallInst* call_opencl_math(Emitter& emit, std::string_view name, llvm::ArrayRef<Value*> operands) {
    llvm::Type* type = operands.front()->getType();
    const std::string parameters(operands.size(), type->isFloatTy() ? 'f' : 'd');
    return emit.call_external(fmt::format("_Z{}{}{}", name.size(), name, parameters), type, operands);
}

}  // namespace kiln::detail
