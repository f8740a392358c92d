#include "jit/lower/memory.hpp"

#include <llvm/Analysis/VectorUtils.h>

namespace kiln::detail {

using llvm::Value;

MemoryAccess::MemoryAccess(Emitter& emit, LaneValues pointer, Type pointer_type, Type element, unsigned count,
                           Value* mask)
    : emit_(emit), pointer_(pointer), is_interleaved_(pointer_type == Type::private_pointer && emit.lanes() > 1),
      is_bool_(element == Type::boolean), element_(emit.stored_type_of(element)), size_(size_of(element)),
      count_(count), mask_(mask) {}

MemoryAccess::Values MemoryAccess::load(bool prefetches) {
    Values values;
    if (is_interleaved_) values = load_private();
    else values = pointer_.variation.is_uniform() ? load_shared_by_lanes() : load_by_lane(prefetches);
    if (is_bool_)
        for (Value*& value : values) value = emit_.CreateIsNotNull(value);
    return values;
}

void MemoryAccess::store(llvm::ArrayRef<LaneValues> values, bool streaming) {
    const bool is_shared_by_lanes = !is_interleaved_ && pointer_.variation.is_uniform() &&
                                    llvm::all_of(values, [](const LaneValues& v) { return v.variation.is_uniform(); });
    Values stored;
    for (const LaneValues& value : values) {
        Value* item = is_shared_by_lanes ? value.first : emit_.vector(value);
        stored.push_back(is_bool_ ? emit_.CreateZExt(item, Emitter::shaped_like(element_, item)) : item);
    }
    if (is_shared_by_lanes) store_shared_by_lanes(stored);
    else if (is_interleaved_) store_private(stored);
    else store_by_lane(stored, streaming);
}

// A pack is one access only on a device: the host gains nothing, and may have borrowed memory of any alignment.
MemoryAccess::Values MemoryAccess::load_shared_by_lanes() {
    Values values;
    if (count_ == 1 || emit_.lanes() > 1) {
        for (unsigned k = 0; k < count_; ++k) {
            Value* address = k == 0 ? pointer_.first : emit_.advance(pointer_.first, emit_.getInt64(k), size_.value());
            values.push_back(emit_.CreateAlignedLoad(element_, emit_.pointer_to(element_, address), size_));
        }
        return values;
    }
    llvm::Type* type = llvm::FixedVectorType::get(element_, count_);
    Value* pack =
        emit_.CreateAlignedLoad(type, emit_.pointer_to(type, pointer_.first), llvm::Align(size_.value() * count_));
    for (unsigned k = 0; k < count_; ++k) values.push_back(emit_.CreateExtractElement(pack, emit_.getInt32(k)));
    return values;
}

void MemoryAccess::store_shared_by_lanes(const Values& values) {
    Value* pack = values.front();
    if (count_ > 1) {
        pack = llvm::UndefValue::get(llvm::FixedVectorType::get(element_, count_));
        for (unsigned k = 0; k < count_; ++k) pack = emit_.CreateInsertElement(pack, values[k], emit_.getInt32(k));
    }
    const llvm::Align alignment(size_.value() * (emit_.lanes() > 1 ? 1 : count_));
    emit_.CreateAlignedStore(pack, emit_.pointer_to(pack->getType(), pointer_.first), alignment);
}

// An index that is right for one lane is right for all, so these need no mask, and LLVM can keep the array in
// registers.
MemoryAccess::Values MemoryAccess::load_private() {
    Values values;
    for (unsigned k = 0; k < count_; ++k)
        values.push_back(pointer_.variation.is_uniform()
                             ? emit_.CreateAlignedLoad(emit_.vector_of(element_), private_row(k), size_)
                             : gather(k));
    return values;
}

void MemoryAccess::store_private(const Values& values) {
    for (unsigned k = 0; k < count_; ++k) {
        if (pointer_.variation.is_uniform()) {
            Value* old = emit_.CreateAlignedLoad(values[k]->getType(), private_row(k), size_);
            emit_.CreateAlignedStore(emit_.CreateSelect(mask_, values[k], old), private_row(k), size_);
        } else {
            scatter(values[k], k);
        }
    }
}

MemoryAccess::Values MemoryAccess::load_by_lane(bool prefetches) {
    llvm::Type* row_type = llvm::FixedVectorType::get(element_, count_ * emit_.lanes());
    const auto load_row = [&] {
        Value* address = emit_.pointer_to(row_type, start_of_row());
        constexpr unsigned page_bytes = 4096;
        if (prefetches) prefetch(page_bytes);
        const auto whole = [&] { return emit_.CreateAlignedLoad(row_type, address, size_); };
        const auto masked = [&] {
            return emit_.CreateMaskedLoad(row_type, address, size_, row_mask(), llvm::Constant::getNullValue(row_type));
        };
        // Before AVX-512, x86 has no masked load of narrow elements, and LLVM spells one out lane by lane.
        return size_.value() < 4 ? emit_.either(emit_.all(mask_), whole, masked) : masked();
    };
    Value* row = emit_.usually(is_one_row(), load_row, [&] {
        Values columns;
        for (unsigned k = 0; k < count_; ++k) columns.push_back(gather(k));
        return interleave(columns);
    });
    if (count_ == 1) return {in_order_of_row(row)};
    Values values;
    for (unsigned k = 0; k < count_; ++k)
        values.push_back(
            in_order_of_row(emit_.CreateShuffleVector(row, llvm::createStrideMask(k, count_, emit_.lanes()))));
    return values;
}

// A prefetch cannot fault, so the address may lie beyond the array.
void MemoryAccess::prefetch(unsigned distance) {
    if (pointer_.first == nullptr) return;
    constexpr unsigned for_reading = 0, into_second_level = 2, of_data = 1;
    Value* ahead = emit_.CreateGEP(emit_.getInt8Ty(), pointer_.first, emit_.getInt64(distance));
    emit_.CreateIntrinsic(
        llvm::Intrinsic::prefetch, {ahead->getType()},
        {ahead, emit_.getInt32(for_reading), emit_.getInt32(into_second_level), emit_.getInt32(of_data)});
}

void MemoryAccess::store_by_lane(const Values& values, bool streaming) {
    const auto store_row = [&] {
        Value* row = interleave(values);
        // A masked store costs tens of cycles on AMD's cores.
        return emit_.either(
            emit_.all(mask_),
            [&]() -> Value* {
                store_whole_row(row, streaming && !runs_backward());
                return nullptr;
            },
            [&]() -> Value* {
                emit_.CreateMaskedStore(row, emit_.pointer_to(row->getType(), start_of_row()), size_, row_mask());
                return nullptr;
            });
    };
    emit_.usually(is_one_row(), store_row, [&]() -> Value* {
        for (unsigned k = 0; k < count_; ++k) scatter(values[k], k);
        return nullptr;
    });
}

// Whoever asks for a streaming store has made sure that the row is aligned to its size.
void MemoryAccess::store_whole_row(Value* row, bool streaming) {
    const llvm::Align alignment(size_.value() * (streaming ? count_ * emit_.lanes() : 1));
    llvm::StoreInst* store = emit_.CreateAlignedStore(row, emit_.pointer_to(row->getType(), start_of_row()), alignment);
    if (streaming)
        store->setMetadata(llvm::LLVMContext::MD_nontemporal,
                           llvm::MDNode::get(emit_.getContext(), llvm::ConstantAsMetadata::get(emit_.getInt32(1))));
}

Value* MemoryAccess::atomic(TargetLowering& target, const Node& node, Variation variation, const LaneValues& value,
                            const LaneValues& expected) {
    // All but an addition only move a floating value's bits.
    Node on_bits = node;
    if (node.op != Op::atomic_add) on_bits.type = integer_type(size_.value(), is_signed(node.type));
    llvm::Type* type = emit_.type_of(on_bits.type);
    const auto once = [&](FunctionRef<Value*(const LaneValues&)> pick) {
        const unsigned operands = operand_count(node.op);
        Value* old = target.atomic(on_bits, emit_.pointer_to(type, pick(pointer_)),
                                   operands > 1 ? emit_.CreateBitCast(pick(value), type) : nullptr,
                                   operands > 2 ? pick(expected) : nullptr);
        return node.op == Op::atomic_store ? llvm::Constant::getNullValue(element_)
                                           : emit_.CreateBitCast(old, element_);
    };
    if (variation.is_uniform()) return once([](const LaneValues& operand) { return operand.first; });

    if (node.has(AtomicHint::merges)) return add_merged(target, node, value);

    llvm::AllocaInst* olds = emit_.variable(emit_.vector_of(element_));
    llvm::AllocaInst* pending = emit_.variable(emit_.getIntNTy(emit_.lanes()));
    emit_.CreateStore(llvm::Constant::getNullValue(olds->getAllocatedType()), olds);
    emit_.CreateStore(emit_.mask_bits(mask_), pending);
    llvm::BasicBlock* next_lane = emit_.new_block("atomic");
    emit_.fall_into(next_lane);
    Value* bits = emit_.read(pending);
    Value* lane = emit_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, emit_.getTrue());
    Value* old =
        once([&](const LaneValues& operand) { return emit_.CreateExtractElement(emit_.vector(operand), lane); });
    emit_.CreateStore(emit_.CreateInsertElement(emit_.read(olds), old, lane), olds);
    Value* rest = emit_.CreateAnd(bits, emit_.CreateSub(bits, llvm::ConstantInt::get(bits->getType(), 1)));
    emit_.CreateStore(rest, pending);
    emit_.jump_unless(emit_.CreateIsNull(rest), next_lane);
    return emit_.read(olds);
}

// Each turn takes all the lanes that have the first remaining one's address.
Value* MemoryAccess::add_merged(TargetLowering& target, const Node& node, const LaneValues& value) {
    Value *places = emit_.vector(pointer_), *terms = emit_.vector(value);
    llvm::AllocaInst* pending = emit_.variable(mask_->getType());
    emit_.CreateStore(mask_, pending);
    llvm::BasicBlock* next_place = emit_.new_block("merged");
    emit_.fall_into(next_place);
    Value* left = emit_.read(pending);
    Value* first = emit_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, emit_.mask_bits(left), emit_.getTrue());
    Value* place = pointer_.variation.is_uniform() ? pointer_.first : emit_.CreateExtractElement(places, first);
    Value* alike = emit_.CreateAnd(left, emit_.CreateICmpEQ(places, emit_.splat(place)));
    llvm::CallInst* total =
        emit_.CreateFAddReduce(llvm::ConstantFP::getNegativeZero(element_),
                               emit_.CreateSelect(alike, terms, llvm::Constant::getNullValue(terms->getType())));
    total->setHasAllowReassoc(true);
    target.atomic(node, emit_.pointer_to(element_, place), total, nullptr);
    left = emit_.CreateXor(left, alike);
    emit_.CreateStore(left, pending);
    emit_.jump_unless(emit_.CreateNot(emit_.any(left)), next_place);
    return terms;
}

Value* MemoryAccess::is_one_row() {
    if (pointer_.variation.stride != bytes_of_a_lane() && !runs_backward()) return emit_.getFalse();
    return pointer_.variation.is_likely_linear() ? pointer_.is_linear : emit_.getTrue();
}

Value* MemoryAccess::start_of_row() {
    if (!runs_backward()) return pointer_.first;
    return emit_.advance(pointer_.first, emit_.getInt64(1 - std::uint64_t{emit_.lanes()}), size_.value() * count_);
}

Value* MemoryAccess::in_order_of_row(Value* lanes) {
    return runs_backward() ? emit_.CreateVectorReverse(lanes) : lanes;
}

Value* MemoryAccess::addresses(unsigned k) {
    Value* step = emit_.splat(emit_.getInt64(is_interleaved_ ? k * emit_.lanes() : k));
    if (is_interleaved_) step = emit_.CreateAdd(step, emit_.ramp(emit_.getInt64Ty(), 1));
    Value* first = emit_.vector(pointer_);
    return emit_.pointer_to(element_, k == 0 && !is_interleaved_ ? first : emit_.advance(first, step, size_.value()));
}

Value* MemoryAccess::private_row(unsigned k) {
    Value* row = emit_.advance(pointer_.first, emit_.getInt64(std::uint64_t{k} * emit_.lanes()), size_.value());
    return emit_.pointer_to(emit_.vector_of(element_), row);
}

Value* MemoryAccess::gather(unsigned k) {
    llvm::Type* type = emit_.vector_of(element_);
    return cold_if_fallback(
        emit_.CreateMaskedGather(type, addresses(k), size_, mask_, llvm::Constant::getNullValue(type)));
}

void MemoryAccess::scatter(Value* values, unsigned k) {
    cold_if_fallback(emit_.CreateMaskedScatter(values, addresses(k), size_, mask_));
}

Value* MemoryAccess::cold_if_fallback(llvm::CallInst* access) {
    if (!llvm::isa<llvm::Constant>(is_one_row())) access->addFnAttr(llvm::Attribute::Cold);
    return access;
}

Value* MemoryAccess::row_mask() {
    Value* mask = in_order_of_row(mask_);
    return count_ == 1 ? mask : emit_.CreateShuffleVector(mask, llvm::createReplicatedMask(count_, emit_.lanes()));
}

Value* MemoryAccess::interleave(Values columns) {
    for (Value*& column : columns) column = in_order_of_row(column);
    if (count_ == 1) return columns.front();
    return emit_.CreateShuffleVector(llvm::concatenateVectors(emit_, columns),
                                     llvm::createInterleaveMask(emit_.lanes(), count_));
}

Value* native_atomic(Emitter& emit, const Node& node, llvm::AtomicOrdering ordering, Value* pointer, Value* value,
                     Value* expected) {
    using Change = llvm::AtomicRMWInst;
    const llvm::Align alignment(size_of(node.type));
    const auto change = [&](Change::BinOp how) {
        return emit.CreateAtomicRMW(how, pointer, value, alignment, ordering);
    };
    switch (node.op) {
    case Op::atomic_load: {
        llvm::LoadInst* load = emit.CreateAlignedLoad(emit.type_of(node.type), pointer, alignment);
        load->setAtomic(ordering);
        return load;
    }
    case Op::atomic_store: emit.CreateAlignedStore(value, pointer, alignment)->setAtomic(ordering); return nullptr;
    case Op::atomic_exchange: return change(Change::Xchg);
    case Op::atomic_add: return change(is_floating(node.type) ? Change::FAdd : Change::Add);
    case Op::atomic_min: return change(is_signed(node.type) ? Change::Min : Change::UMin);
    case Op::atomic_max: return change(is_signed(node.type) ? Change::Max : Change::UMax);
    case Op::atomic_and: return change(Change::And);
    case Op::atomic_or: return change(Change::Or);
    case Op::atomic_xor: return change(Change::Xor);
    default: {
        const auto on_failure = llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(ordering);
        return emit.CreateExtractValue(
            emit.CreateAtomicCmpXchg(pointer, expected, value, alignment, ordering, on_failure), 0);
    }
    }
}

Value* add_by_exchanging(Emitter& emit, TargetLowering& target, Node node, Value* pointer, Value* value) {
    node.op = Op::atomic_compare_exchange;
    node.type = integer_type(size_of(node.type), false);
    llvm::Type* bits = emit.type_of(node.type);
    pointer = emit.pointer_to(bits, pointer);
    llvm::AllocaInst* guess = emit.variable(bits);
    emit.CreateStore(llvm::ConstantInt::get(bits, 0), guess);
    llvm::BasicBlock* retry = emit.new_block("retry");
    emit.fall_into(retry);
    Value* expected = emit.read(guess);
    Value* old = emit.CreateBitCast(expected, value->getType());
    Value* found = target.atomic(node, pointer, emit.CreateBitCast(emit.CreateFAdd(old, value), bits), expected);
    emit.CreateStore(found, guess);
    emit.jump_unless(emit.CreateICmpEQ(found, expected), retry);
    return old;
}

Value* between_fences(TargetLowering& target, const Node& node, FunctionRef<Value*(const Node&)> access) {
    Node relaxed = node;
    relaxed.order = Order::relaxed;
    if (node.order == Order::release || node.order == Order::acquire_release) target.fence(node.order, node.scope);
    Value* old = access(relaxed);
    if (node.order == Order::acquire || node.order == Order::acquire_release) target.fence(node.order, node.scope);
    return old;
}

}  // namespace kiln::detail
