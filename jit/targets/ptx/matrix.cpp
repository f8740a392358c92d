// As inline assembly, since LLVM 15 knows few of these instructions.
#include "jit/targets/ptx/matrix.hpp"

#include "jit/targets/ptx/for_cuda.hpp"
#include "jit/tree/boxes.hpp"

#include <fmt/format.h>
#include <llvm/IR/InlineAsm.h>

#include <numeric>

namespace kiln::detail {
namespace {

using llvm::Value;
using Values = std::vector<Value*>;
using Kind = MatrixInstruction::Kind;

char constraint_for(const llvm::Type* type) {
    if (type->isFloatingPointTy()) return type->isFloatTy() ? 'f' : 'd';
    if (type->isIntegerTy(16)) return 'h';
    return type->isIntegerTy(1) ? 'b' : type->isIntegerTy(32) ? 'r' : 'l';
}

/// "{$0, $1}".
std::string list_of(std::size_t first, std::size_t count) {
    std::vector<std::size_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return fmt::format("{{${}}}", fmt::join(numbers, ", $"));
}

class MatrixEmitter {
public:
    MatrixEmitter(Emitter& emit, const MatrixInstruction& instruction, llvm::ArrayRef<Value*> operands)
        : emit_(emit), instruction_(instruction), operands_(operands),
          type_(instruction.type == Type::f16 ? "f16" : "bf16") {}

    Values start_copy() const {
        return assembly(fmt::format("cp.async.{}.shared.global [$0], [$1], {}, $2;",
                                    instruction_.amount == 16 ? "cg" : "ca", instruction_.amount),
                        {shared_address(0), operands_[1], emit_.CreateNot(operands_[2])});
    }

    Values close_copies() const { return assembly("cp.async.commit_group;"); }

    Values await_copies() const {
        return assembly(
            fmt::format("cp.async.wait_group {};{}", instruction_.amount,
                        instruction_.has(MatrixInstruction::for_squads) ? " fence.proxy.async.shared::cta;" : ""));
    }

    Values make_signal() const {
        return assembly(fmt::format("mbarrier.init.shared.b64 [$0], {};", instruction_.amount), {shared_address(0)});
    }

    Values expect_bytes() const {
        return assembly("mbarrier.arrive.expect_tx.shared.b64 _, [$0], $1;", {shared_address(0), operands_[1]});
    }

    Values start_box_copy() const {
        const auto number = [&](BoxOperand operand) { return operands_[static_cast<std::size_t>(operand)]; };
        return assembly(fmt::format("{{ .reg .b64 map; cvta.param.u64 map, {}+{}; "
                                    "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                                    "[$0], [map, {}], [$1]; }}",
                                    tensor_maps_name, instruction_.amount * tensor_map_bytes, list_of(2, 3)),
                        {shared_address(0), shared_address(1), number(BoxOperand::x), number(BoxOperand::y),
                         number(BoxOperand::start)});
    }

    Values await_signal() const {
        return assembly("{ .reg .pred fired; again: mbarrier.try_wait.parity.shared.b64 fired, [$0], $1; "
                        "@!fired bra again; }",
                        {shared_address(0), operands_[1]});
    }

    Values make_word() const { return assembly("mov.b32 $0, {$1, $2};", operands_, {}, {emit_.getInt32Ty()}); }

    Values load_block() const {
        return assembly(fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, [$4];",
                                    instruction_.has(MatrixInstruction::first_is_transposed) ? ".trans" : "",
                                    list_of(0, 4)),
                        {shared_address(0)}, {}, {4, emit_.getInt32Ty()});
    }

    Values multiply_blocks(unsigned compute_capability) const {
        const auto multiply = [](const std::string& form, const std::string& totals, const std::string& a,
                                 const std::string& b) {
            return fmt::format("mma.sync.aligned.{0} {1}, {2}, {3}, {1};", form, totals, a, b);
        };
        std::string text;
        if (instruction_.type == Type::f64 && compute_capability < hopper) {
            for (std::size_t word = 0; word < 4; ++word)
                text += multiply("m8n8k4.row.col.f64.f64.f64.f64", list_of(word % 2 * 2, 2), list_of(4 + word, 1),
                                 list_of(8 + word / 2, 1));
        } else {
            text = multiply(instruction_.type == Type::f64 ? "m16n8k8.row.col.f64.f64.f64.f64"
                                                           : fmt::format("m16n8k16.row.col.f32.{0}.{0}.f32", type_),
                            list_of(0, 4), list_of(4, 4), list_of(8, 2));
        }
        return assembly(text, operands_.take_front(6), operands_.drop_front(6));
    }

    Values start_product() const {
        const bool is_in_registers = instruction_.has(MatrixInstruction::first_is_in_registers),
                   is_first_transposed = instruction_.has(MatrixInstruction::first_is_transposed),
                   is_second_transposed = instruction_.has(MatrixInstruction::second_is_transposed),
                   starts_anew = instruction_.has(MatrixInstruction::starts_anew);
        const unsigned second = instruction_.operands_of_first();
        const std::size_t totals = instruction_.results, steps = band_width / 16;
        std::string text = "wgmma.fence.sync.aligned;\n";
        Values factors;
        for (std::size_t step = 0; step < steps; ++step) {
            const std::size_t first = totals + factors.size();
            if (is_in_registers) llvm::append_range(factors, operands_.slice(4 * step, 4));
            else factors.push_back(descriptor(0, is_first_transposed, step));
            factors.push_back(descriptor(second, is_second_transposed, step));
            text += fmt::format(
                "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, {3}, ${4}, {5:d}, 1, 1, {6}{7:d};\n",
                2 * totals, type_, list_of(0, totals), is_in_registers ? list_of(first, 4) : fmt::format("${}", first),
                totals + factors.size() - 1, step > 0 || !starts_anew,
                is_in_registers ? "" : fmt::format("{:d}, ", is_first_transposed), is_second_transposed);
        }
        return assembly(text + "wgmma.commit_group.sync.aligned;", factors, operands_.drop_front(second + 1),
                        std::vector(starts_anew ? totals : 0, emit_.getFloatTy()));
    }

    Values await_products() const {
        return assembly(fmt::format("wgmma.wait_group.sync.aligned {};", instruction_.amount), {}, operands_);
    }

private:
    Value* shared_address(unsigned operand) const {
        return emit_.CreatePtrToInt(operands_[operand], emit_.getInt32Ty());
    }

    // Its fields count pieces of 16 bytes: the start, the step to the next band, and that to the next eight lines.
    Value* descriptor(unsigned operand, bool is_transposed, std::size_t step) const {
        constexpr std::uint32_t line = band_width * 2 / 16, swizzles_whole_lines = 1U << 30;
        const std::uint64_t distance = step * (is_transposed ? 16 * line : 2);
        Value* start = emit_.CreateLShr(emit_.CreateAnd(shared_address(operand), 0x3ffff), 4);
        Value* low = emit_.CreateAdd(
            start, emit_.getInt32(static_cast<std::uint32_t>(distance) + (instruction_.amount * 64 * line << 16)));
        return emit_.CreateOr(emit_.CreateZExt(low, emit_.getInt64Ty()),
                              std::uint64_t{swizzles_whole_lines | 8 * line} << 32);
    }

    /// The results come first in the text's numbering: the `changed` values, or else new ones of these types.
    Values assembly(const std::string& text, llvm::ArrayRef<Value*> read = {}, llvm::ArrayRef<Value*> changed = {},
                    std::vector<llvm::Type*> results = {}) const {
        std::vector<llvm::Type*> types;
        for (const Value* each : changed) results.push_back(each->getType());
        std::string constraints;
        for (const llvm::Type* each : results) constraints += fmt::format("={},", constraint_for(each));
        for (const Value* each : read) constraints += fmt::format("{},", constraint_for(each->getType()));
        for (std::size_t k = 0; k < changed.size(); ++k) constraints += fmt::format("{},", k);
        Values arguments(read.begin(), read.end());
        arguments.insert(arguments.end(), changed.begin(), changed.end());
        for (const Value* each : arguments) types.push_back(each->getType());
        llvm::Type* result = results.empty() ? emit_.getVoidTy() : llvm::StructType::get(emit_.getContext(), results);
        llvm::CallInst* call = emit_.CreateCall(
            llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text, constraints + "~{memory}", true),
            arguments);
        call->setConvergent();
        Values made;
        for (unsigned k = 0; k < results.size(); ++k) made.push_back(emit_.CreateExtractValue(call, k));
        return made;
    }

    Emitter& emit_;
    const MatrixInstruction& instruction_;
    llvm::ArrayRef<Value*> operands_;
    const char* type_;
};

}  // namespace

Values emit_ptx_matrix(Emitter& emit, const MatrixInstruction& instruction, llvm::ArrayRef<Value*> operands,
                       unsigned compute_capability) {
    const MatrixEmitter emitter(emit, instruction, operands);
    switch (instruction.kind) {
    case Kind::start_copy: return emitter.start_copy();
    case Kind::close_copies: return emitter.close_copies();
    case Kind::await_copies: return emitter.await_copies();
    case Kind::make_signal: return emitter.make_signal();
    case Kind::expect_bytes: return emitter.expect_bytes();
    case Kind::start_box_copy: return emitter.start_box_copy();
    case Kind::await_signal: return emitter.await_signal();
    case Kind::make_word: return emitter.make_word();
    case Kind::load_block: return emitter.load_block();
    case Kind::multiply_blocks: return emitter.multiply_blocks(compute_capability);
    case Kind::start_product: return emitter.start_product();
    case Kind::await_products: break;
    }
    return emitter.await_products();
}

}  // namespace kiln::detail
