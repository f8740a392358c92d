// Copies of boxes. Their bytes count as unwritten until some work-item has awaited their signal.
#include "jit/tree/boxes.hpp"
#include "jit/evaluator/work_item.hpp"

#include <cstring>

namespace kiln::detail {

LocalMemory::Signal& WorkItem::signal_at(NodeId pointer) {
    const auto found = shared_memory_.signals.find(locate_piece(pointer, registers_[pointer], 8, false).address);
    if (found == shared_memory_.signals.end()) fault("misused signal", "uses one that was never made");
    return found->second;
}

void WorkItem::use_signal(const MatrixInstruction& instruction) {
    using Kind = MatrixInstruction::Kind;
    const NodeId pointer = next_ - instruction.operands;
    if (instruction.kind == Kind::make_signal) {
        const Place place = locate_piece(pointer, registers_[pointer], 8, true);
        store(place, Type::u64, 0);
        shared_memory_.signals[place.address] = {.needed_arrivals = instruction.amount};
        return;
    }
    LocalMemory::Signal& signal = signal_at(pointer);
    if (instruction.kind == Kind::expect_bytes) {
        if (++signal.arrivals > signal.needed_arrivals) fault("misused signal", "arrives before the last is awaited");
        signal.missing_bytes += registers_[pointer + 1];
    } else if (signal.parity == registers_[pointer + 1]) {
        if (signal.arrivals != signal.needed_arrivals || signal.missing_bytes != 0)
            fault("misused signal", "waits for copies that have not been started");
        for (std::uint8_t* written : signal.pieces) std::memset(written, 1, 16);
        signal = {.needed_arrivals = signal.needed_arrivals, .parity = signal.parity ^ 1};
    }
}

void WorkItem::start_box_copy() {
    const auto node = [&](BoxOperand operand) {
        return next_ - static_cast<NodeId>(BoxOperand::count) + static_cast<NodeId>(operand);
    };
    const auto narrow = [&](BoxOperand operand) -> std::int64_t {
        return from_bits<std::int32_t>(registers_[node(operand)]);
    };
    const CheckedPointer to(registers_[node(BoxOperand::to)]), from(registers_[node(BoxOperand::elements)]);
    if (to.offset() % band_alignment != 0) fault("misaligned access", "copies a box to a band that is not aligned");
    LocalMemory::Signal& signal = signal_at(node(BoxOperand::signal));
    const std::int64_t start = narrow(BoxOperand::start);
    for (std::int64_t line = 0; line < narrow(BoxOperand::box_height); ++line)
        for (std::int64_t piece = 0; piece < 8; ++piece) {
            const std::int64_t x = narrow(BoxOperand::x) + 8 * piece, y = narrow(BoxOperand::y) + line;
            const auto place_in_band = static_cast<std::uint64_t>(line * 8 + (piece ^ line % 8));
            const Place place = locate_piece(node(BoxOperand::to), to.moved(place_in_band, 16).bits(), 16, true);
            std::memset(place.address, 0, 16);
            std::memset(place.written, 0, 16);
            signal.pieces.push_back(place.written);
            signal.missing_bytes -= 16;
            if (start < 0 || x < 0 || y < 0 || x >= narrow(BoxOperand::width) || y >= narrow(BoxOperand::height))
                continue;
            const auto element = static_cast<std::uint64_t>(8 * start + y * narrow(BoxOperand::row_step) + x);
            std::memcpy(place.address,
                        locate_piece(node(BoxOperand::elements), from.moved(element, 2).bits(), 16, false).address, 16);
        }
}

}  // namespace kiln::detail
