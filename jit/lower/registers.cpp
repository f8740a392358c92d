#include "jit/lower/registers.hpp"

#include "jit/lower/arithmetic.hpp"
#include "jit/lower/memory.hpp"

#include <algorithm>

namespace kiln::detail {

using llvm::Value;

Registers::Registers(const Tree& tree, const Divergence& divergence, Emitter& emit, TargetLowering& target)
    : tree_(tree), divergence_(divergence), emit_(emit), target_(target), values_(tree.size()), variables_(tree.size()),
      is_stencil_(std::ranges::any_of(tree.nodes, [](const Node& node) { return node.has(SelectHint::shift); })) {}

void Registers::lower(NodeId id, Value* mask) {
    const Node& node = tree_[id];
    switch (node.op) {
    case Op::result: break;
    case Op::set: set(id, mask); break;
    case Op::fence:
        if (node.order == Order::relaxed) target_.issue_loads();
        else target_.fence(node.order, node.scope);
        break;
    case Op::pause: target_.pause(node.data); break;
    case Op::barrier: target_.barrier(); break;
    case Op::matrix: {
        const MatrixInstruction instruction = MatrixInstruction::of(node);
        std::vector<Value*> operands;
        for (NodeId passed = id - instruction.operands; passed < id; ++passed) operands.push_back(read(passed).first);
        for (Value* result : target_.matrix(instruction, operands)) define(++id, {{}, result});
        break;
    }
    default:
        if (node.op >= Op::load && node.op <= Op::atomic_compare_exchange) access_memory(id, mask);
        else define(id, evaluate(id, mask));
    }
}

LaneValues Registers::read(NodeId id) {
    return variables_[id] != nullptr ? LaneValues::of(divergence_.variation(id), emit_.read(variables_[id]))
                                     : values_[id];
}

void Registers::define(NodeId id, const LaneValues& value) {
    if (divergence_.is_variable(id)) {
        Value* initial = stored_form(id, value);
        variables_[id] = emit_.variable(initial->getType());
        emit_.CreateStore(initial, variables_[id]);
    } else {
        const Variation variation = divergence_.variation(id);
        values_[id] = variation.is_varying() ? LaneValues::of(variation, emit_.vector(value)) : value;
    }
}

Value* Registers::stored_form(NodeId id, const LaneValues& value) {
    return divergence_.variation(id).is_varying() ? emit_.vector(value) : value.first;
}

void Registers::set(NodeId id, Value* mask) {
    const Node& node = tree_[id];
    Value* value = stored_form(node.a, read(node.b));
    if (divergence_.is_masked(id)) value = emit_.CreateSelect(mask, value, emit_.read(variables_[node.a]));
    emit_.CreateStore(value, variables_[node.a]);
}

void Registers::access_memory(NodeId id, Value* mask) {
    const Node& node = tree_[id];
    const unsigned count = node.op == Op::load_pack || node.op == Op::store_pack ? static_cast<unsigned>(node.data) : 1;
    const auto access = [&](Type element) {
        return MemoryAccess(emit_, read(node.a), tree_[node.a].type, element, count, mask);
    };
    const auto spread = [](Value* value) {
        return LaneValues::of({value->getType()->isVectorTy() ? Variation::Kind::varying : Variation::Kind::uniform},
                              value);
    };
    if (node.has(LoadHint::prefetch)) {
        if (emit_.lanes() > 1) access(node.type).prefetch(0);
        else target_.prefetch(read(node.a).first);
    } else if (Value* streamed =
                   node.has(LoadHint::streaming) ? target_.streaming_load(read(node.a).first, node.type) : nullptr) {
        define(id, {{}, streamed});
    } else if (node.op == Op::load || node.op == Op::load_pack) {
        NodeId result = node.op == Op::load ? id : id + 1;
        // The CPU's own prefetcher falls behind on a stencil's several rows.
        const bool prefetches = is_stencil_ && divergence_.variation(node.a).is_likely_linear();
        for (Value* value : access(node.type).load(prefetches)) define(result++, spread(value));
    } else if (node.op == Op::store || node.op == Op::store_pack) {
        const NodeId first = node.op == Op::store ? node.b : id - count;
        llvm::SmallVector<LaneValues, 4> values;
        for (NodeId source = first; source < first + count; ++source) values.push_back(read(source));
        access(tree_[first].type).store(values, node.is_streaming());
    } else {
        const LaneValues value = read(node.b), expected = read(node.c);
        define(id, spread(access(node.type).atomic(target_, node, divergence_.result_variation(id), value, expected)));
    }
}

LaneValues Registers::evaluate(NodeId id, Value* mask) {
    const Node& node = tree_[id];
    const Variation variation = divergence_.result_variation(id);
    switch (node.op) {
    case Op::constant: return {{}, emit_.from_word(emit_.getInt64(node.data), node.type)};
    case Op::argument: return {{}, target_.argument(node.data)};
    case Op::position: return LaneValues::of(variation, target_.position(static_cast<Position>(node.data), node.a));
    case Op::shared_array: return {{}, target_.shared_array(node.a)};
    case Op::private_array: return {{}, private_array(node)};
    case Op::copy:
    case Op::pass: return read(node.a);
    case Op::likely_consecutive: {
        const LaneValues index = read(node.a);
        if (!index.variation.is_varying())
            return node.has(ConsecutiveHint::any_lane) ? LaneValues{{}, index.first} : index;
        Value* first = emit_.CreateExtractElement(index.all, std::uint64_t{0});
        if (node.has(ConsecutiveHint::any_lane)) return {{}, first};
        Value* counted = emit_.CreateAdd(emit_.splat(first), emit_.ramp(first->getType(), variation.stride));
        return {variation, first, index.all, emit_.all(emit_.CreateICmpEQ(index.all, counted))};
    }
    case Op::shuffle: {
        const LaneValues value = read(node.a), lane = read(node.b);
        if (emit_.lanes() == 1) return {{}, target_.shuffle(value.first, lane.first)};
        if (value.variation.is_uniform()) return value;
        Value* source = lane.variation.is_uniform() ? lane.first : emit_.vector(lane);
        return LaneValues::of(variation, target_.shuffle(emit_.vector(value), source));
    }
    case Op::ballot: {
        const LaneValues condition = read(node.a);
        return {{},
                target_.ballot(emit_.lanes() == 1 ? condition.first : emit_.CreateAnd(emit_.vector(condition), mask))};
    }
    case Op::match: return LaneValues::of(variation, match(node, mask));
    default: return compute(id);
    }
}

Value* Registers::match(const Node& node, Value* mask) {
    const bool is_simd = emit_.lanes() > 1;
    Value* value = is_simd ? emit_.vector(read(node.a)) : read(node.a).first;
    const auto ballot = [&](Value* condition) {
        return is_simd ? emit_.splat(target_.ballot(condition)) : target_.ballot(condition);
    };
    Value* peers = ballot(is_simd ? mask : emit_.getTrue());
    for (unsigned bit = 0; bit < node.data; ++bit) {
        Value* agreeing = target_.agreeing_lanes(value, bit);
        if (agreeing == nullptr) {
            Value* is_set = emit_.CreateIsNotNull(emit_.CreateAnd(value, std::uint64_t{1} << bit));
            Value* votes = ballot(is_set);
            agreeing = emit_.CreateSelect(is_set, votes, emit_.CreateNot(votes));
        }
        peers = emit_.CreateAnd(peers, agreeing);
    }
    return peers;
}

// All calls of a function share its arrays, so the limit on private memory holds after inlining too.
Value* Registers::private_array(const Node& node) {
    llvm::AllocaInst*& array = private_arrays_[node.a];
    if (array == nullptr) {
        array = emit_.variable(llvm::ArrayType::get(emit_.getInt8Ty(), node.data * emit_.lanes()));
        array->setAlignment(llvm::Align(array_alignment));
    }
    return emit_.pointer_to(emit_.getInt8Ty(), array);
}

// A linear result follows from the operands' first lanes, by the same operation.
LaneValues Registers::compute(NodeId id) {
    const Node& node = tree_[id];
    llvm::SmallVector<LaneValues, 3> operands;
    for (unsigned k = 0; k < operand_count(node.op); ++k) operands.push_back(read(node.operands()[k]));

    LaneValues result{divergence_.result_variation(id)};
    if (node.is_shortcut() && emit_.lanes() == 1) return operands[2];
    if (node.is_shortcut() && result.variation.is_likely_linear()) {
        Value* holds = operands[0].variation.is_uniform() ? operands[0].first : emit_.all(emit_.vector(operands[0]));
        return {result.variation, operands[1].first, emit_.vector(operands[2]),
                operands[1].is_linear != nullptr ? emit_.CreateAnd(operands[1].is_linear, holds) : holds};
    }
    if (node.has(LessHint::quick_test)) return {{}, are_surely_below(operands[0], operands[1])};
    if (node.has(SelectHint::follows_quick_test) && result.variation.is_likely_linear()) {
        // Only the slow way should need the second operand's own vector, so that LLVM can move its arithmetic there.
        Value* counted = emit_.vector({{Variation::Kind::linear, result.variation.stride}, operands[1].first});
        return {result.variation, operands[1].first,
                emit_.CreateSelect(operands[0].first, counted, emit_.vector(operands[2])), operands[0].first};
    }
    if (!result.variation.is_varying()) {
        llvm::SmallVector<Value*, 3> firsts;
        for (const LaneValues& operand : operands) firsts.push_back(operand.first);
        result.first = apply(node, firsts);
    }
    if (result.variation.is_varying() || result.variation.is_likely_linear()) {
        llvm::SmallVector<Value*, 3> vectors;
        for (const LaneValues& operand : operands) vectors.push_back(emit_.vector(operand));
        // From a scalar base, a gather can use narrow indices.
        if (node.op == Op::offset && operands[0].variation.is_uniform()) vectors[0] = operands[0].first;
        result.all = apply(node, vectors);
    }
    if (result.variation.is_likely_linear()) {
        const bool widens = node.op == Op::convert && size_of(node.type) > size_of(tree_[node.a].type);
        result.is_linear = emit_.getTrue();
        if (result.variation.stride != 0 && widens) result.is_linear = does_not_wrap(operands[0], tree_[node.a].type);
        if (result.variation.stride != 0 && (node.op == Op::min || node.op == Op::max))
            result.is_linear = stays_left(node, operands[0], operands[1]);
        for (const LaneValues& operand : operands)
            if (operand.is_linear != nullptr) result.is_linear = emit_.CreateAnd(operand.is_linear, result.is_linear);
    }
    return result;
}

Value* Registers::apply(const Node& node, llvm::ArrayRef<Value*> operands) {
    const unsigned interleaving = tree_[node.a].type == Type::private_pointer ? emit_.lanes() : 1;
    if (node.op == Op::offset) return emit_.advance(operands[0], operands[1], node.data * interleaving);
    if (node.op == Op::member) return emit_.advance(operands[0], emit_.getInt64(node.data * interleaving), 1);
    if (node.op == Op::address) {
        Value* bits = emit_.CreatePtrToInt(operands[0], Emitter::shaped_like(emit_.getInt64Ty(), operands[0]));
        return emit_.CreateLShr(bits, static_cast<std::uint64_t>(std::countr_zero(interleaving)));
    }
    return emit_arithmetic(emit_, target_, node, tree_[node.operands()[operands.size() - 1]].type, operands);
}

Value* Registers::are_surely_below(const LaneValues& index, const LaneValues& length) {
    const std::int64_t stride = index.variation.stride;
    if (index.variation.is_varying() || !length.variation.is_uniform() || stride < 0 || stride > 1)
        return emit_.getFalse();
    Value* limit = length.first;
    if (stride != 0)
        limit = emit_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, limit,
                                            llvm::ConstantInt::get(limit->getType(), emit_.lanes() - 1));
    Value* are_below = emit_.CreateICmpULT(index.first, limit);
    return index.is_linear != nullptr ? emit_.CreateAnd(index.is_linear, are_below) : are_below;
}

Value* Registers::stays_left(const Node& node, const LaneValues& left, const LaneValues& right) {
    const unsigned lane = node.op == Op::min ? emit_.lanes() - 1 : 0;
    Value* nearest = emit_.CreateAdd(left.first, llvm::ConstantInt::get(left.first->getType(), lane));
    Value* stays = emit_.CreateICmpEQ(apply(node, {nearest, right.first}), nearest);
    return emit_.CreateAnd(does_not_wrap(left, node.type), stays);
}

Value* Registers::does_not_wrap(const LaneValues& narrow, Type type) {
    const std::int64_t span = narrow.variation.stride * (emit_.lanes() - 1);
    Value* last = emit_.CreateAdd(narrow.first, llvm::ConstantInt::getSigned(narrow.first->getType(), span));
    Value *low = span > 0 ? narrow.first : last, *high = span > 0 ? last : narrow.first;
    return is_signed(type) ? emit_.CreateICmpSLT(low, high) : emit_.CreateICmpULT(low, high);
}

}  // namespace kiln::detail
