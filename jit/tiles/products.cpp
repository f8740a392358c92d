#include "jit/tiles/operations.hpp"

#include <kiln/lang/control.hpp>

#include <algorithm>

namespace kiln::detail {
namespace {

using Kind = MatrixInstruction::Kind;
using Multiplier = TilePlan::Multiplier;

/// The terms that are multiplied now lie from `first_k` on.
struct Terms {
    /// For the matrix instructions, whose slabs are unrolled.
    int known_first_k() const { return first_k.known().value_or(0); }

    const SharedTile* tile;
    Counter first_k;
};

int largest_part_of(const Share& share, int limit) {
    int part = std::max(limit / share.run, 1) * share.run;
    while (share.count % part != 0) part -= share.run;
    return part;
}

class Multiplication {
public:
    Multiplication(TileGroup& group, const TileStep& step, const HeldTile& out, FunctionRef<void()> meanwhile)
        : group_(group), plan_(group.plan), step_(step), out_(out), multiplier_(plan_.multiplier_of(step)),
          type_(plan_.factor_type(step)), meanwhile_(meanwhile) {}

    void run(FunctionRef<SharedTile(const TileFactor&)> image_of) {
        const bool has_instructions = multiplier_ != Multiplier::work_items;
        std::array<std::optional<SharedTile>, 2> images;
        std::array<std::optional<HeldTile>, 2> held;
        std::vector<Staging> staged;
        for (std::size_t k = 0; k < 2; ++k) {
            const TileFactor& factor = step_.factors[k];
            if (plan_.has_image_of(step_, factor)) images[k].emplace(image_of(factor));
            else if (k == 0 && plan_.takes_first_from_registers(step_)) first_.emplace(group_.held(factor.tile));
            else staged.push_back(staging_for(held[k].emplace(group_.held(factor.tile)), k));
        }
        start();
        if (multiplier_ != Multiplier::squads) use_the_wait();
        group_.exchange(staged, plan_.depth_of(step_), plan_.depth_step(step_), has_instructions,
                        [&](const Counter& begin, const Counter& length, std::span<const SharedTile> slabs) {
                            const auto terms_of = [&](std::size_t k) -> Terms {
                                if (held[k]) return {k == 0 ? &slabs.front() : &slabs.back(), 0};
                                return {images[k] ? &*images[k] : nullptr, begin};
                            };
                            if (multiplier_ == Multiplier::work_items)
                                by_work_items({terms_of(0), terms_of(1)}, length);
                            else if (multiplier_ == Multiplier::subgroups)
                                by_subgroups(terms_of(0), terms_of(1), *length.known());
                            else by_squads(terms_of(0), terms_of(1), *length.known());
                        });
        if (has_instructions)
            in_order_of_blocks([&, next = totals_.begin()](int i, int j) mutable {
                out_.at(i, j) = AnyValue(layout_of_number(step_.type), {*next++});
            });
    }

private:
    Staging staging_for(const HeldTile& tile, std::size_t which) const {
        const unsigned axis = step_.factors[which].depth_axis;
        if (multiplier_ != Multiplier::work_items) return {tile, axis, type_, axis == 1, {}};
        // The lanes read neighbouring columns.
        const bool runs_along_depth = axis == 1 && which == 0;
        const int width = runs_along_depth ? 0 : step_.sides[which];
        return {tile, axis, type_, runs_along_depth, plan_.device.is_gpu ? 4 - width % 4 : 0};
    }

    void use_the_wait() {
        if (!std::exchange(has_waited_, true)) meanwhile_();
    }

    template <class Visit>
    void in_order_of_blocks(Visit visit) const {
        for (int top = 0; top < out_.shares[0].count; top += 2)
            for (int left = 0; left < out_.shares[1].count; left += 2)
                for (int k = 0; k < 4; ++k) visit(top + k / 2, left + k % 2);
    }

    void start() {
        std::optional<HeldTile> addend;
        if (!step_.operands.empty()) addend.emplace(group_.held(step_.operands.front()));
        const auto initial = [&](const Counter& i, const Counter& j) {
            return addend ? addend->at(i, j) : AnyValue(layout_of_number(step_.type));
        };
        starts_anew_ = !addend;
        if (multiplier_ == Multiplier::work_items)
            group_.for_each_element(out_, [&](const Counter& i, const Counter& j) { out_.at(i, j) = initial(i, j); });
        else
            in_order_of_blocks([&](int i, int j) {
                totals_.emplace_back(record::copy(initial(i, j).leaves().front(), step_.type), step_.type);
            });
    }

    /// For each of so many terms from k on, those of `count` lines from `first` on.
    static std::vector<Operand> load_numbers(const Terms& factor, const OwnShare& lines, const Counter& first,
                                             int count, const Value<int>& k, int terms) {
        const SharedTile& tile = *factor.tile;
        const bool is_along = tile.layout.runs_along_depth;
        const int pack = static_cast<int>(TileInstruction::pack_bytes / tile.elements.element_type().size);
        const int run = is_along || lines.stride != 1 || lines.is_padded ? 1 : std::min(lines.run, pack);
        const Value<int> first_k = factor.first_k.value() + k, own = tile.place_of(lines.held_place(first), first_k);
        const bool moves_by_bits = !lines.is_padded && std::has_single_bit(static_cast<unsigned>(lines.length));
        std::vector<Operand> numbers(static_cast<std::size_t>(count * terms));
        for (int term = 0; term < terms; term += is_along ? terms : 1)
            for (int line = 0; line < count; line += run) {
                auto next = numbers.begin() + (term * count + line);
                const auto loaded = tile.elements.load_pack(
                    moves_by_bits ? tile.layout.moved(own, lines.distance_to(line), term)
                                  : Index(tile.place_of(lines.held_place(first + line), first_k + term)),
                    static_cast<unsigned>(is_along ? terms : run));
                for (std::size_t n = 0; n < loaded.size(); ++n)
                    next[static_cast<std::ptrdiff_t>(n) * (is_along ? count : 1)] = loaded[n].leaves().front();
            }
        return numbers;
    }

    void by_work_items(const std::array<Terms, 2>& factors, const Counter& length) const {
        const int side = plan_.device.is_gpu ? 8 : 4, terms = plan_.depth_step(step_),
                  rows = largest_part_of(out_.shares[0], side), columns = largest_part_of(out_.shares[1], side);
        const auto compute = [&](Op op, Operand a, Operand b) {
            return Operand(record::compute(op, type_, {}, a, b), type_);
        };
        group_.repeat(out_.shares[0].count, rows, [&](const Counter& top) {
            group_.repeat(out_.shares[1].count, columns, [&](const Counter& left) {
                std::vector<Operand> totals;
                totals.reserve(static_cast<std::size_t>(rows) * static_cast<std::size_t>(columns));
                const auto place_of = [&](int n) { return out_.at(top + n / columns, left + n % columns); };
                for (int n = 0; n < rows * columns; ++n)
                    totals.emplace_back(record::copy(place_of(n).leaves().front(), type_), type_);
                for (const Index k : range(0, length.value(), terms)) {
                    const auto a = load_numbers(factors[0], out_.shares[0], top, rows, cast<int>(k), terms),
                               b = load_numbers(factors[1], out_.shares[1], left, columns, cast<int>(k), terms);
                    for (int term = 0; term < terms; ++term)
                        for (int n = 0; n < rows * columns; ++n) {
                            const Operand total = totals.begin()[n],
                                          product = compute(Op::multiply, a.begin()[term * rows + n / columns],
                                                            b.begin()[term * columns + n % columns]);
                            record::assign(total, compute(Op::add, total, product));
                        }
                }
                for (int n = 0; n < rows * columns; ++n)
                    record::assign(place_of(n).leaves().front(), totals.begin()[n]);
            });
        });
    }

    /// Of a first factor that is held: the block with this work-item's rows `top` and `top + 1`.
    static Block held_block(const HeldTile& first, int top, int k) {
        Block words;
        for (int word = 0; word < 4; ++word) {
            const auto number = [&](int place) {
                return first.at(top + word % 2, k / 4 + word / 2 * 2 + place).leaves().front();
            };
            words.push_back(record_matrix({Kind::make_word}, std::array{number(0), number(1)}, 1, Type::u32).front());
        }
        return words;
    }

    Value<int> first_line(unsigned axis) const { return group_.subgroup[axis] * out_.shares[axis].subgroup_distance; }

    void by_subgroups(const Terms& a, const Terms& b, int length) {
        const auto loader_for = [&](const SharedTile& tile, unsigned axis) {
            return BlockLoader(tile.elements, tile.layout, tile.start, first_line(axis), 0, axis == 1);
        };
        std::optional<BlockLoader> of_rows;
        if (!first_) of_rows.emplace(loader_for(*a.tile, 0));
        const BlockLoader of_columns = loader_for(*b.tile, 1);
        for (int k = 0; k < length; k += depth_of_block(type_)) {
            std::vector<Block> rows, columns;
            const int a_k = a.known_first_k() + k;
            for (int top = 0; top < out_.shares[0].count; top += 2)
                if (first_) rows.push_back(held_block(*first_, top, a_k));
                else if (of_rows) rows.push_back(of_rows->load(out_.shares[0].distance_to(top), a_k));
            for (int left = 0; left < out_.shares[1].subgroup_distance; left += 16)
                columns.push_back(of_columns.load(left, b.known_first_k() + k));
            multiply_blocks(type_, rows, columns, totals_);
        }
    }

    void by_squads(const Terms& a, const Terms& b, int length) {
        constexpr int band = band_width;
        const auto band_at = [&](const Terms& factor, const Value<int>& line, int k) {
            const TileLayout& layout = factor.tile->layout;
            return factor.tile->elements.moved_by(factor.tile->start +
                                                  line * (layout.runs_along_depth ? band : layout.depth) +
                                                  layout.place_of(0, factor.known_first_k() + k));
        };
        const auto flags =
            static_cast<std::uint8_t>((first_                            ? MatrixInstruction::first_is_in_registers
                                       : a.tile->layout.runs_along_depth ? 0
                                                                         : MatrixInstruction::first_is_transposed) |
                                      (b.tile->layout.runs_along_depth ? 0 : MatrixInstruction::second_is_transposed));
        // All operands come first: the assembler would wait for each product before it computed the next one's.
        std::vector<std::vector<Operand>> all;
        for (int k = 0; k < length; k += band)
            for (int top = 0; top < out_.shares[0].count; top += 2) {
                std::vector<Operand>& operands = all.emplace_back();
                if (!first_)
                    operands.push_back(band_at(a, (first_line(0) & -band) + out_.shares[0].distance_to(top), k));
                for (int block = 0; first_ && block < band; block += 16)
                    std::ranges::copy(held_block(*first_, top, a.known_first_k() + k + block),
                                      std::back_inserter(operands));
                operands.push_back(band_at(b, first_line(1), k));
            }
        const auto count = 2 * static_cast<std::size_t>(out_.shares[1].count);
        for (std::size_t n = 0; n < all.size(); ++n) {
            const bool is_first = starts_anew_ && n * count < totals_.size();
            update_totals({.kind = Kind::start_product,
                           .type = type_,
                           .amount = static_cast<std::uint8_t>(b.tile->layout.depth / band),
                           .flags = static_cast<std::uint8_t>(flags | (is_first ? MatrixInstruction::starts_anew : 0))},
                          all[n], std::span(totals_).subspan(n * count % totals_.size(), count));
        }
        starts_anew_ = false;
        use_the_wait();
        update_totals({Kind::await_products}, {}, totals_);
    }

    TileGroup& group_;
    const TilePlan& plan_;
    const TileStep& step_;
    const HeldTile& out_;
    Multiplier multiplier_;
    Type type_;
    FunctionRef<void()> meanwhile_;
    std::optional<HeldTile> first_;
    /// Of the matrix instructions.
    std::vector<Operand> totals_;
    bool starts_anew_ = false, has_waited_ = false;
};

}  // namespace

void multiply_into_held(TileGroup& group, const TileStep& product, FunctionRef<SharedTile(const TileFactor&)> image_of,
                        const HeldTile& out, FunctionRef<void()> meanwhile) {
    Multiplication(group, product, out, meanwhile).run(image_of);
}

}  // namespace kiln::detail
