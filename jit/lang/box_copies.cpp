#include "jit/lang/box_copies.hpp"

#include "jit/tree/boxes.hpp"
#include "jit/tree/builder.hpp"

#include <kiln/lang/control.hpp>

#include <algorithm>

namespace kiln::detail {
namespace {

using Kind = MatrixInstruction::Kind;
constexpr int band = band_width;

std::uint8_t number_of_matrix(std::span<const Operand> description) {
    const Tree& tree = Builder::current().tree;
    std::vector<NodeId> nodes;
    for (const Operand& each : description) nodes.push_back(each.ref().node);
    const std::vector<BoxedMatrix> known = boxed_matrices(tree);
    return static_cast<std::uint8_t>(std::ranges::find(known, BoxedMatrix::of(tree, nodes)) - known.begin());
}

}  // namespace

StageSignals::StageSignals(const AnyPointer& words, unsigned stages, unsigned tiles, const Value<bool>& is_leader)
    : words_(words) {
    if_(is_leader, [&] {
        for (unsigned stage = 0; stage < stages; ++stage)
            record_matrix({.kind = Kind::make_signal, .amount = static_cast<std::uint8_t>(tiles)},
                          std::array{words_.moved_by(stage)});
        record_matrix({.kind = Kind::await_copies, .flags = MatrixInstruction::for_squads});
    });
}

bool StageSignals::can_fill(const TileLayout& layout) {
    return layout.width() % band == 0 && layout.height() % 8 == 0 && layout.height() <= static_cast<int>(highest_box);
}

void StageSignals::expect(const Value<int>& stage, int bytes) const {
    record_matrix({Kind::expect_bytes}, std::array{words_.moved_by(stage), Access::operand(Value<int>(bytes))});
}

void StageSignals::copy(const Value<int>& stage, const AnyPointer& tile, const TileLayout& layout,
                        const BoxSource& source, const Index& start, const Value<int>& x, const Value<int>& y) const {
    expect(stage, 2 * layout.room());
    const std::array description{
        source.elements, Access::operand(source.width), Access::operand(source.height),
        Access::operand(source.row_step),
        Operand(record::constant(Type::i32, static_cast<unsigned>(layout.height())), Type::i32)};
    const std::uint8_t number = number_of_matrix(description);
    for (int left = 0; left < layout.width(); left += band) {
        std::vector operands{tile.moved_by(left * layout.height()), words_.moved_by(stage), Access::operand(x + left),
                             Access::operand(y), Access::operand(cast<int>(start >> 3))};
        operands.insert(operands.end(), description.begin(), description.end());
        record_matrix({.kind = Kind::start_box_copy, .amount = number}, operands);
    }
}

void StageSignals::await(const Value<int>& stage) {
    record_matrix({Kind::await_signal}, std::array{words_.moved_by(stage), Access::operand(parities_ >> stage & 1)});
    parities_ ^= 1 << stage;
}

}  // namespace kiln::detail
