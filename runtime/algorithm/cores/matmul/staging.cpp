#include "runtime/algorithm/cores/matmul/staging.hpp"

#include "jit/lang/matrix.hpp"

#include <kiln/lang/group.hpp>

#include <algorithm>

namespace kiln::detail {
namespace {

Value<int> at_most(const Index& count, int limit) { return cast<int>(min(count, std::int64_t{limit})); }

/// A tile that is turned on its way has padded rows.
TileLayout layout_for(const GpuTiles& tiles, unsigned lines, const TracedFactor& factor) {
    const int count = static_cast<int>(lines), depth = static_cast<int>(tiles.depth);
    const bool runs_along_depth = factor.runs_along_depth && !tiles.lies_across;
    if (tiles.unit == GpuTiles::Unit::work_item && !runs_along_depth)
        return TileLayout::padded(count, depth, false, factor.runs_along_depth ? GpuTiles::padding : 0);
    return TileLayout::shuffled(count, depth, runs_along_depth, size_of(factor.type));
}

}  // namespace

Stager::Sweeps Stager::sweeps_for(const GpuTiles& tiles, const TileLayout& layout, const TracedFactor& factor) {
    const bool turns = layout.runs_along_depth != factor.runs_along_depth;
    const int bytes = static_cast<int>(factor.elements.element_type().size),
              group = static_cast<int>(tiles.group_size());
    const int width = factor.runs_along_depth ? layout.depth : layout.lines,
              height = layout.lines * layout.depth / width;
    const int pack =
        tiles.takes_packs && !(turns && tiles.copies_in_background) ? std::min(16 / bytes, width * height / group) : 1;
    // Where a tile is turned, eight neighbours along each of four rows reach all banks.
    const int neighbours = std::min({width / pack, group, turns ? std::max(8 / pack, 1) : group});
    const int rows = std::min(group / neighbours, height);
    return {pack, height / rows, rows, width / (group / rows * pack), group / rows * pack};
}

Stager::Stager(const GpuTiles& tiles, const TileLayout& layout, const TracedFactor& factor, const AnyPointer& shared)
    : factor_(factor), layout_(layout), shared_(shared), sweeps_(sweeps_for(tiles, layout, factor)) {
    const Value<int> own = cast<int>(local_id());
    const auto neighbours = static_cast<unsigned>(sweeps_.near_distance / sweeps_.pack);
    const Value<int> far = own >> std::countr_zero(neighbours),
                     near = (own & static_cast<int>(neighbours - 1)) * sweeps_.pack;
    own_line_ = factor.runs_along_depth ? far : near;
    own_k_ = factor.runs_along_depth ? near : far;
    own_place_ = layout.place_of(own_line_, own_k_);
    for (int piece = 0; !tiles.copies_in_background && piece < sweeps_.far_count * sweeps_.near_count; ++piece) {
        Items& pack = loaded_.emplace_back();
        for (int j = 0; j < sweeps_.pack; ++j) pack.emplace_back(factor_.elements.element_type());
    }
}

void Stager::aim(const Index& start, const Index& lines, const Index& depth) {
    lines_left_ = at_most(lines, layout_.lines) - own_line_;
    next_ = start + factor_.distance_to(own_line_, own_k_);
    depth_left_ = depth - own_k_;
}

void Stager::for_each_piece(FunctionRef<void(const Index&, const Value<bool>&, int, int)> visit) {
    const Value<int> depth_left = at_most(depth_left_, layout_.depth);
    const Value<int>&far_left = factor_.runs_along_depth ? lines_left_ : depth_left,
          &near_left = factor_.runs_along_depth ? depth_left : lines_left_;
    for (int i = 0; i < sweeps_.far_count; ++i)
        for (int j = 0; j < sweeps_.near_count; ++j) {
            const int far = i * sweeps_.far_distance, near = j * sweeps_.near_distance;
            visit(next_ + far * factor_.far_step() + near * factor_.near_step(), (far < far_left) & (near < near_left),
                  far, near);
        }
    next_ += factor_.distance_to(0, layout_.depth);
    depth_left_ -= layout_.depth;
}

void Stager::copy_next(const Value<int>& tile) {
    const auto bytes =
        static_cast<std::uint8_t>(factor_.elements.element_type().size * static_cast<unsigned>(sweeps_.pack));
    const Value<int> own = tile + own_place_;
    for_each_piece([&](const Index& index, const Value<bool>& is_there, int far, int near) {
        record_matrix({.kind = MatrixInstruction::Kind::start_copy, .amount = bytes},
                      std::array{shared_.moved_by(place_of(own, far, near)), factor_.elements.moved_by(index),
                                 Access::operand(is_there)});
    });
}

void Stager::load_next() {
    auto pack = loaded_.begin();
    for_each_piece([&](const Index& index, const Value<bool>& is_there, int /*far*/, int /*near*/) {
        for (AnyValue& element : *pack) element = AnyValue(element.type());
        if_(is_there, [&] {
            std::ranges::copy(factor_.elements.load_pack(index, static_cast<unsigned>(sweeps_.pack)), pack->begin());
        });
        ++pack;
    });
}

void Stager::store_loaded(const Value<int>& tile) const {
    const Layout& staged = shared_.element_type();
    const std::size_t together =
        layout_.runs_along_depth == factor_.runs_along_depth ? std::min(16 / staged.size, loaded_.front().size()) : 1;
    const Value<int> own = tile + own_place_;
    auto pack = loaded_.begin();
    for (int i = 0; i < sweeps_.far_count; ++i)
        for (int j = 0; j < sweeps_.near_count; ++j, ++pack) {
            Items converted;
            for (const AnyValue& element : *pack)
                converted.push_back(element.type().size == staged.size ? element
                                                                       : as_any(factor_.number<float>(element)));
            for (std::size_t k = 0; k < converted.size(); k += together)
                shared_.store_pack(
                    place_of(own, i * sweeps_.far_distance, j * sweeps_.near_distance + static_cast<int>(k)),
                    std::span(converted).subspan(k, together), false);
        }
}

TileStages::TileStages(const GpuTiles& sizes, const TracedProduct& traced)
    : tiles(sizes), product(traced), a_layout(layout_for(tiles, tiles.rows, product.a)),
      b_layout(layout_for(tiles, tiles.columns, product.b)), a_room(static_cast<int>(tiles.room_for(tiles.rows))),
      room(a_room + static_cast<int>(tiles.room_for(tiles.columns))),
      shared(AnyPointer::shared(static_cast<std::size_t>(room) * tiles.stages,
                                layout_of_element(tiles.staged_type(product.a.type)))),
      a_(tiles, a_layout, product.a, shared), b_(tiles, b_layout, product.b, shared) {}

void TileStages::aim(const ProductPart& part) {
    const Index depth = part.end - part.begin;
    a_.aim(part.a_start + product.a.distance_to(part.top, part.begin), product.rows - part.top, depth);
    b_.aim(part.b_start + product.b.distance_to(part.left, part.begin), product.columns - part.left, depth);
}

void TileStages::copy_next(const Value<int>& stage) {
    a_.copy_next(stage);
    b_.copy_next(stage + a_room);
    record_matrix({MatrixInstruction::Kind::close_copies});
}

void TileStages::load_next() {
    a_.load_next();
    b_.load_next();
}

void TileStages::store_loaded(const Value<int>& stage) const {
    a_.store_loaded(stage);
    b_.store_loaded(stage + a_room);
}

void TileStages::go_round(Value<int>& stage) const {
    stage = select(stage == static_cast<int>(tiles.stages - 1) * room, 0, stage + room);
}

AnyPointer TileStages::memory_from(unsigned stage_number, const Layout& element) const {
    return {shared.moved_by(static_cast<int>(stage_number) * room), element};
}

BoxStager::BoxStager(const TileStages& stages)
    : stages_(stages), signals_(AnyPointer::shared(stages.tiles.stages, layout_of<std::uint64_t>), stages.tiles.stages,
                                2, local_id() == 0) {}

void BoxStager::aim(const ProductPart& part) {
    a_start_ = part.a_start;
    b_start_ = part.b_start;
    top_ = cast<int>(part.top);
    left_ = cast<int>(part.left);
    next_ = cast<int>(part.begin);
    end_ = cast<int>(part.end);
}

void BoxStager::copy_next(const Value<int>& stage) {
    const TracedProduct& product = stages_.product;
    const auto copy = [&](const TracedFactor& factor, const TileLayout& layout, int place, const Index& lines,
                          const Index& start, const Value<int>& line) {
        const bool is_along = factor.runs_along_depth;
        signals_.copy(stage, {stages_.shared.moved_by(stage * stages_.room + place), stages_.shared.element_type()},
                      layout,
                      {factor.elements.start(), is_along ? product.depth : lines, is_along ? lines : product.depth,
                       factor.far_step()},
                      start, is_along ? next_ : line, is_along ? line : next_);
    };
    if_((local_id() == 0) & (next_ < end_), [&] {
        copy(product.a, stages_.a_layout, 0, product.rows, a_start_, top_);
        copy(product.b, stages_.b_layout, stages_.a_room, product.columns, b_start_, left_);
    });
    next_ += static_cast<int>(stages_.tiles.depth);
}

}  // namespace kiln::detail
