// Matrix instructions. What a copy writes counts as unwritten until it is awaited, and a product's factors are read
// again then, so the checks cover all the time that either is on its way.
#include "jit/evaluator/arithmetic.hpp"
#include "jit/evaluator/work_item.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace kiln::detail {
namespace {

using Kind = MatrixInstruction::Kind;

double number_in(std::uint64_t word, unsigned place, Type type) {
    if (type == Type::f64) return std::bit_cast<double>(word);
    const std::uint64_t bits = apply_to_bits(Op::convert, type, Type::f32, word >> 16 * place & 0xffff, 0);
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}

std::uint64_t plus(std::uint64_t total, double term, Type factors) {
    if (factors == Type::f64) return to_bits(std::bit_cast<double>(total) + term);
    return to_bits(static_cast<float>(std::bit_cast<float>(static_cast<std::uint32_t>(total)) + term));
}

}  // namespace

WorkItem::Place WorkItem::locate_piece(NodeId pointer, std::uint64_t address, unsigned bytes, bool writes) {
    const Node access{.op = writes ? Op::store_pack : Op::load_pack, .type = Type::u8, .a = pointer};
    const std::uint64_t own = std::exchange(registers_[pointer], address);
    const Place place = locate(access, Type::u8, bytes);
    check_for_race(access, place, writes);
    if (!writes) load(access, place, Type::u8);
    registers_[pointer] = own;
    return place;
}

void WorkItem::work_alone(const MatrixInstruction& instruction) {
    if (instruction.kind == Kind::start_box_copy) return start_box_copy();
    if (instruction.kind >= Kind::make_signal && instruction.kind <= Kind::await_signal) return use_signal(instruction);
    const NodeId first = next_ - instruction.operands;
    if (instruction.kind == Kind::make_word) registers_[next_ + 1] = registers_[first] | registers_[first + 1] << 16;
    if (instruction.kind == Kind::close_copies) ++closed_batches_;
    if (instruction.kind == Kind::start_copy) {
        Copy& copy = copies_.emplace_back(Copy{closed_batches_, first, registers_[first], instruction.amount});
        std::memset(locate_piece(first, copy.to, copy.bytes, true).written, 0, copy.bytes);
        if (registers_[first + 2] != 0)
            std::memcpy(copy.data.data(), locate_piece(first + 1, registers_[first + 1], copy.bytes, false).address,
                        copy.bytes);
    }
    if (instruction.kind != Kind::await_copies) return;
    std::erase_if(copies_, [&](const Copy& copy) {
        if (copy.batch + instruction.amount >= closed_batches_) return false;
        const Place place = locate_piece(copy.pointer, copy.to, copy.bytes, true);
        std::memcpy(place.address, copy.data.data(), copy.bytes);
        std::memset(place.written, 1, copy.bytes);
        return true;
    });
}

void WorkItem::work_with(std::span<const WorkItem> lanes) {
    const MatrixInstruction instruction = MatrixInstruction::of(launch_.tree[next_]);
    if (instruction.kind == Kind::load_block) return load_block(instruction, lanes);
    if (instruction.kind == Kind::multiply_blocks) return multiply_blocks(instruction, lanes);
    if (instruction.kind == Kind::start_product) return multiply_bands(instruction, lanes);
    std::copy_n(&registers_[next_ - instruction.operands], instruction.results, &registers_[next_ + 1]);
    for (; products_.size() > instruction.amount; products_.erase(products_.begin()))
        for (const auto& [pointer, address] : products_.front()) locate_piece(pointer, address, 16, false);
}

void WorkItem::load_block(const MatrixInstruction& instruction, std::span<const WorkItem> lanes) {
    const unsigned g = agent.now.item % 32 / 4, t = agent.now.item % 4;
    for (unsigned word = 0; word < 4; ++word) {
        const auto number = [&](unsigned row, unsigned column) {
            if (instruction.has(MatrixInstruction::first_is_transposed)) std::swap(row, column);
            std::uint16_t bits = 0;
            std::memcpy(&bits,
                        locate_piece(next_ - 1, lanes[8 * word + row][next_ - 1], 16, false).address + 2UL * column, 2);
            return std::uint64_t{bits};
        };
        registers_[next_ + 1 + word] = number(g, 2 * t) | number(g, 2 * t + 1) << 16;
    }
}

void WorkItem::multiply_blocks(const MatrixInstruction& instruction, std::span<const WorkItem> lanes) {
    const NodeId a = next_ - instruction.operands, b = a + 4, totals = b + 2;
    const unsigned g = agent.now.item % 32 / 4, t = agent.now.item % 4, in_word = instruction.type == Type::f64 ? 1 : 2;
    for (unsigned k = 0; k < 4; ++k) {
        double sum = 0;
        for (unsigned word = 0; word < 8; ++word)
            for (unsigned place = 0; place < in_word; ++place)
                sum += number_in(lanes[4 * g + word % 4][a + k / 2 + word / 4 * 2], place, instruction.type) *
                       number_in(lanes[4 * (2 * t + k % 2) + word % 4][b + word / 4], place, instruction.type);
        registers_[next_ + 1 + k] = plus(registers_[totals + k], sum, instruction.type);
    }
}

void WorkItem::multiply_bands(const MatrixInstruction& instruction, std::span<const WorkItem> lanes) {
    const NodeId first = next_ - instruction.operands, second = first + instruction.operands_of_first();
    auto& pieces = products_.emplace_back();
    const auto line_of = [&](NodeId factor, unsigned outer) {
        const bool is_transposed = instruction.has(factor == first ? MatrixInstruction::first_is_transposed
                                                                   : MatrixInstruction::second_is_transposed);
        const CheckedPointer band(registers_[factor]);
        if (band.offset() % band_alignment != 0) fault("misaligned access", "multiplies a band that is not aligned");
        std::array<double, band_width> numbers{};
        const std::byte* piece = nullptr;
        for (unsigned k = 0; k < band_width; ++k) {
            const unsigned line = is_transposed ? outer / band_width * band_width * instruction.amount + k : outer,
                           place = is_transposed ? outer % band_width : k;
            const std::uint64_t address = band.moved(line * 8 + (place / 8 ^ line % 8), 16).bits();
            if (is_transposed || k % 8 == 0) piece = locate_piece(factor, address, 16, false).address;
            if (k == 0) pieces.emplace_back(factor, address);
            std::uint16_t bits = 0;
            std::memcpy(&bits, piece + place % 8 * 2UL, 2);
            numbers[k] = number_in(bits, 0, instruction.type);
        }
        return numbers;
    };
    const unsigned row = agent.now.item % squad_size / 32 * 16 + agent.now.item % 32 / 4, t = agent.now.item % 4;
    const auto row_of_first = [&](unsigned half) {
        if (!instruction.has(MatrixInstruction::first_is_in_registers)) return line_of(first, row + 8 * half);
        std::array<double, band_width> numbers{};
        for (unsigned k = 0; k < band_width; ++k)
            numbers[k] = number_in(lanes[row % 8 * 4 + k % 8 / 2][first + k / 8 * 2 + half], k % 2, instruction.type);
        return numbers;
    };
    const std::array rows{row_of_first(0), row_of_first(1)};
    for (unsigned column = 0; column < instruction.results / 2U; ++column) {
        const auto other = line_of(second, column / 2 * 8 + 2 * t + column % 2);
        for (unsigned half = 0; half < 2; ++half) {
            const NodeId total = column / 2 * 4 + 2 * half + column % 2;
            registers_[next_ + 1 + total] =
                plus(instruction.has(MatrixInstruction::starts_anew) ? 0 : registers_[second + 1 + total],
                     std::inner_product(other.begin(), other.end(), rows[half].begin(), 0.0), instruction.type);
        }
    }
}

}  // namespace kiln::detail
