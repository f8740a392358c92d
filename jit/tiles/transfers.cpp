// Between global memory and tiles. One that lies wholly inside its matrix, and is aligned, moves in packs with no test.
#include "jit/tiles/operations.hpp"

#include <kiln/lang/control.hpp>
#include <kiln/lang/math.hpp>

#include <numeric>

namespace kiln::detail {
namespace {

class Places {
public:
    Places(const TileWindow& window, Type type)
        : window_(window), instruction_(window.step.instruction), element_(layout_of_element(type)),
          steps_{step_along(0), step_along(1)},
          first_(number(TileInstruction::start) + origin(0) * steps_[0] + origin(1) * steps_[1]) {}

    /// Whether such packs along the dense axis are aligned, and each lies inside the matrix or outside it.
    Value<bool> takes_packs_of(int count) const {
        if (!instruction_.has(TileInstruction::takes_packs)) return false;
        return (origin(instruction_.axis) & (count - 1)) == 0;
    }

    Value<bool> is_inside() const {
        Value<bool> is = true;
        for (unsigned axis = 0; axis < 2; ++axis)
            is &= (origin(axis) >= 0) & (origin(axis) <= length(axis) - window_.step.sides[axis]);
        return is;
    }

    /// The part of the tile that is inside.
    class Part {
    public:
        explicit Part(const Places& places) {
            for (unsigned axis = 0; axis < 2; ++axis) {
                const std::int64_t side = places.window_.step.sides[axis];
                const Index from = clamp(places.origin(axis), -side, places.length(axis));
                begin_[axis] = cast<int>(max(-from, 0));
                count_[axis] = cast<unsigned>(min(places.length(axis) - from, side) - begin_[axis]);
            }
        }

        Value<bool> has(const Value<int>& y, const Value<int>& x) const {
            return (cast<unsigned>(y - begin_[0]) < count_[0]) & (cast<unsigned>(x - begin_[1]) < count_[1]);
        }

    private:
        std::array<Value<int>, 2> begin_;
        std::array<Value<unsigned>, 2> count_;
    };

    /// From the tile's first element.
    Index distance_to(const Value<int>& y, const Value<int>& x) const { return along(0, y) + along(1, x); }
    Index index_of(const Value<int>& y, const Value<int>& x) const { return first_ + distance_to(y, x); }
    AnyPointer elements() const { return {window_.operands[TileInstruction::pointer], element_}; }

    /// The tile starts at a whole pack.
    void copy_boxes(const StageSignals& signals, const Value<int>& stage, const SharedTile& image) const {
        const unsigned near = instruction_.axis, far = 1 - near;
        const auto side = [&](unsigned axis) {
            return number(axis == 0 ? TileInstruction::all_rows : TileInstruction::columns);
        };
        const auto from = [&](unsigned axis) {
            return cast<int>(clamp(origin(axis), -std::int64_t{window_.step.sides[axis]}, side(axis)));
        };
        signals.copy(stage, {image.elements.moved_by(image.start), element_}, image.layout,
                     {window_.operands[TileInstruction::pointer], side(near), side(far), steps_[far]},
                     select(length(0) == 0, -8, number(TileInstruction::start)), from(near), from(far));
    }

    AnyValue load(const Index& index) const {
        if (window_.function) return AnyValue::result_of(*window_.function, operands_of(index), element_);
        return elements().load(index);
    }

    void store(const Index& index, const AnyValue& element) const {
        const auto through = [&](Routine function) {
            return AnyValue::result_of(function, operands_of(index), layout_of<std::int64_t>).as<std::int64_t>();
        };
        elements()[window_.function ? through(*window_.function) : index] = element;
    }

private:
    Index number(unsigned operand) const { return Access::adopt<Index>(window_.operands[operand].ref()); }
    Index origin(unsigned axis) const { return number(TileInstruction::row + axis); }
    Index length(unsigned axis) const { return number(TileInstruction::rows + axis); }
    bool is_dense(unsigned axis) const {
        return instruction_.has(TileInstruction::is_dense) && instruction_.axis == axis;
    }
    Index step_along(unsigned axis) const {
        return is_dense(axis) ? Index(1) : number(TileInstruction::row_step + axis);
    }
    Index along(unsigned axis, const Value<int>& place) const {
        return is_dense(axis) ? Index(place) : Index(Index(place) * steps_[axis]);
    }

    const TileWindow& window_;
    TileInstruction instruction_;
    const Layout& element_;
    std::array<Index, 2> steps_;
    Index first_;
};

using PackVisitor = FunctionRef<void(const Counter& i, const Counter& j, const Index& index, int count)>;
using ElementVisitor = FunctionRef<void(const Counter& i, const Counter& j, const Places::Part& part)>;

void move_held(const TileGroup& group, const TileWindow& window, const Places& places, const HeldTile& tile,
               PackVisitor move_pack, ElementVisitor move_element) {
    const OwnShare &rows = tile.shares[0], &columns = tile.shares[1];
    const TileInstruction& instruction = window.step.instruction;
    const bool has_packs = instruction.has(TileInstruction::takes_packs) && instruction.axis == 1;
    const int pack =
        has_packs ? std::min(columns.run, static_cast<int>(TileInstruction::pack_bytes / size_of(tile.type))) : 1;
    const auto with_tests = [&] {
        const Places::Part part(places);
        group.for_each_element(tile, [&](const Counter& i, const Counter& j) { move_element(i, j, part); });
    };
    if (rows.is_padded || columns.is_padded || window.function) return with_tests();
    if_(pack > 1 ? Value<bool>(places.is_inside() & places.takes_packs_of(pack)) : places.is_inside(), [&] {
        group.repeat(rows.count, 1, [&](const Counter& i) {
            group.repeat(columns.count, pack, [&](const Counter& j) {
                move_pack(i, j, places.index_of(rows.place(i), columns.place(j)), pack);
            });
        });
    }).else_(with_tests);
}

void start_copy(const SharedTile& image, const Index& place, const Operand& from, const Value<bool>& is_there) {
    record_matrix({.kind = MatrixInstruction::Kind::start_copy, .amount = TileInstruction::pack_bytes},
                  std::array{image.elements.moved_by(place), from, Access::operand(is_there)});
}

}  // namespace

void load_held(const TileGroup& group, const TileWindow& window, const HeldTile& out) {
    const Places places(window, out.type);
    const auto load_pack = [&](const Counter& i, const Counter& j, const Index& index, int count) {
        int k = 0;
        for (const AnyValue& element : places.elements().load_pack(index, static_cast<unsigned>(count)))
            out.at(i, j + k++) = element;
    };
    move_held(group, window, places, out, load_pack, [&](const Counter& i, const Counter& j, const Places::Part& part) {
        const Value<int> y = out.shares[0].held_place(i), x = out.shares[1].held_place(j);
        AnyValue element(layout_of_element(out.type));
        if_(part.has(y, x), [&] { element = places.load(places.index_of(y, x)); });
        out.at(i, j) = element;
    });
}

void store_held(const TileGroup& group, const TileWindow& window, const HeldTile& tile) {
    const Places places(window, tile.type);
    const auto store_pack = [&](const Counter& i, const Counter& j, const Index& index, int count) {
        if (count == 1) return places.store(index, tile.at(i, j));
        std::vector<AnyValue> pack;
        pack.reserve(static_cast<std::size_t>(count));
        for (int k = 0; k < count; ++k) pack.push_back(tile.at(i, j + k));
        places.elements().store_pack(index, pack, false);
    };
    move_held(group, window, places, tile, store_pack,
              [&](const Counter& i, const Counter& j, const Places::Part& part) {
                  const Value<int> y = tile.shares[0].place(i), x = tile.shares[1].place(j);
                  if_(part.has(y, x), [&] { places.store(places.index_of(y, x), tile.at(i, j)); });
              });
}

// Up to eight neighbours take a row's next packs, which are one line of the cache.
void start_loading(const TileGroup& group, const TileWindow& window, const SharedTile& image,
                   const StageSignals* signals, const Value<int>& stage) {
    const Places places(window, window.step.type);
    const int pack = static_cast<int>(TileInstruction::pack_bytes / size_of(window.step.type)),
              height = image.layout.height(), packs = image.layout.width() / pack, neighbours = std::gcd(packs, 8),
              rows = group.plan.work_items / neighbours;
    const auto as_row_and_column = [&]<class Number>(const Number& far, const Number& near) {
        return image.layout.runs_along_depth ? std::array{far, near} : std::array{near, far};
    };
    const auto without_tests = [&] {
        const Value<int> own_row = group.own_number >> std::countr_zero(static_cast<unsigned>(neighbours));
        const auto [y, x] = as_row_and_column(own_row, Value<int>((group.own_number & (neighbours - 1)) * pack));
        const Value<int> place = image.place_of(y, x);
        const AnyPointer first(places.elements().moved_by(places.index_of(y, x)), image.elements.element_type());
        for (int far = 0; far < height; far += rows)
            if_(far + rows <= height ? Value<bool>(true) : own_row < height - far, [&] {
                for (int near = 0; near < packs * pack; near += neighbours * pack) {
                    const auto [down, right] = as_row_and_column(far, near);
                    start_copy(image, image.layout.moved(place, down, right),
                               first.moved_by(places.distance_to(down, right)), true);
                }
            });
    };
    const auto with_tests = [&] {
        const Places::Part part(places);
        for (const Index piece : range(group.own_number, height * packs, group.plan.work_items)) {
            const auto far = cast<int>(cast<unsigned>(piece) / static_cast<unsigned>(packs));
            const Value<int> near = (cast<int>(piece) - far * packs) * pack;
            const auto first = as_row_and_column(far, near);
            const Value<int> place = image.place_of(first[0], first[1]);
            if_(places.takes_packs_of(pack), [&] {
                start_copy(image, place, places.elements().moved_by(places.index_of(first[0], first[1])),
                           part.has(first[0], first[1]));
            }).else_([&] {
                std::vector<AnyValue> loaded;
                for (int k = 0; k < pack; ++k) {
                    const auto own = as_row_and_column(far, Value<int>(near + k));
                    AnyValue& element = loaded.emplace_back(image.elements.element_type());
                    if_(part.has(own[0], own[1]), [&] { element = places.load(places.index_of(own[0], own[1])); });
                }
                image.elements.store_pack(place, loaded, false);
            });
        }
    };
    if (signals != nullptr)
        if_(places.takes_packs_of(pack), [&] {
            if_(group.own_number == 0, [&] { places.copy_boxes(*signals, stage, image); });
        }).else_([&] {
            with_tests();
            if_(group.own_number == 0, [&] { signals->skip(stage); });
        });
    else if (!window.step.instruction.has(TileInstruction::takes_packs)) with_tests();
    else if_(places.is_inside() & places.takes_packs_of(pack), without_tests).else_(with_tests);
}

}  // namespace kiln::detail
