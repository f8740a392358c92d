#include "runtime/algorithm/cores/matmul/multipliers.hpp"

#include "jit/lang/matrix.hpp"

#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

using Kind = MatrixInstruction::Kind;

/// A power of two.
Value<int> quotient(const Value<int>& number, unsigned divisor) { return number >> std::countr_zero(divisor); }
Value<int> remainder(const Value<int>& number, unsigned divisor) { return number & static_cast<int>(divisor - 1); }

/// A work-item's rows are spread evenly over the block, in packs where the tile allows that. So are its columns.
template <class T>
class ByWorkItems final : public Multiplier<T> {
public:
    explicit ByWorkItems(const typename Multiplier<T>::Setting& setting) : Multiplier<T>(setting) {
        // A subgroup covers 4 x 8 of them if it can, whose loads from shared memory each fit one transaction.
        const GpuTiles& tiles = setting.tiles;
        const unsigned wide = std::min(tiles.across, std::max(8U, 32 / tiles.down)), high = 32 / wide;
        const Value<int>&own = this->unit_, subgroup = own >> 5;
        a_ = {&setting.a, static_cast<int>(tiles.down), this->rows_,
              remainder(quotient(own, wide), high) + quotient(subgroup, tiles.across / wide) * static_cast<int>(high)};
        b_ = {&setting.b, static_cast<int>(tiles.across), this->columns_,
              remainder(own, wide) + remainder(subgroup, tiles.across / wide) * static_cast<int>(wide)};
        this->first_row = a_.own * a_.run();
        this->first_column = b_.own * b_.run();
    }

    void add(const Value<int>& a_tile, const Value<int>& b_tile) override {
        const Value<int> a = first_of(a_, a_tile), b = first_of(b_, b_tile);
        // Packs along the depth are taken for a few rows at a time, which spares registers.
        const bool is_along = a_.layout->runs_along_depth;
        const int terms = is_along || b_.layout->runs_along_depth ? pack : 1, rows = is_along ? 2 : a_.count;
        for (int k = 0; k < this->depth_; k += terms) {
            const Numbers<T> right = numbers_at(b_, b, 0, b_.count, k, terms);
            for (int top = 0; top < a_.count; top += rows) {
                const Numbers<T> left = numbers_at(a_, a, top, rows, k, terms);
                for (int j = 0; j < terms; ++j)
                    for (int row = 0; row < rows; ++row)
                        for (int step = 0; step < b_.count; ++step) {
                            // Back and forth, so that each multiplication shares a factor with the one before.
                            const int column = row % 2 == 0 ? step : b_.count - 1 - step;
                            this->totals.begin()[(top + row) * b_.count + column] +=
                                left.begin()[j * rows + row] * right.begin()[j * b_.count + column];
                        }
            }
        }
    }

    void for_each_run(typename Multiplier<T>::RunVisitor visit) const override {
        std::span rest(this->totals);
        const auto length = static_cast<std::size_t>(b_.run());
        for (int row = 0; row < a_.count; ++row)
            for (int column = 0; column < b_.count; column += b_.run(), rest = rest.subspan(length))
                visit(a_.distance_to(row), b_.distance_to(column), rest.first(length));
    }

private:
    static constexpr int pack = 16 / sizeof(T);

    struct Lines {
        int run() const { return layout->runs_along_depth ? 1 : std::min(pack, count); }
        int distance_to(int line) const { return line / run() * run() * sharers + line % run(); }

        const TileLayout* layout = nullptr;
        int sharers = 0, count = 0;
        Value<int> own;
    };

    Value<int> first_of(const Lines& lines, const Value<int>& tile) const {
        return tile + lines.layout->template place_of<Value<int>>(lines.own * lines.run(), this->slice * this->depth_);
    }

    /// For each of the terms from k on, those of so many lines from `top` on.
    Numbers<T> numbers_at(const Lines& lines, const Value<int>& first, int top, int count, int k, int terms) const {
        const bool is_along = lines.layout->runs_along_depth;
        const int run = lines.run(), length = is_along ? terms : run;
        Numbers<T> numbers(static_cast<std::size_t>(count * terms));
        for (int j = 0; j < terms; j += is_along ? terms : 1)
            for (int line = 0; line < count; line += run) {
                const Items loaded = this->setting_.shared.load_pack(
                    lines.layout->moved(first, lines.distance_to(top + line), k + j), static_cast<unsigned>(length));
                for (int n = 0; n < length; ++n)
                    numbers.begin()[j * count + line + n * (is_along ? count : 1)] = loaded.begin()[n].as<T>();
            }
        return numbers;
    }

    Lines a_, b_;
};

/// The totals are blocks of 16 x 8, row by row.
template <class T>
class InBlocks : public Multiplier<T> {
public:
    void for_each_run(typename Multiplier<T>::RunVisitor visit) const override {
        std::span rest(this->totals);
        for (int y = 0; y < this->rows_; y += row_distance_)
            for (int x = 0; x < this->columns_; x += 8)
                for (int half = 0; half < 16; half += 8, rest = rest.subspan(2)) visit(y + half, x, rest.first(2));
    }

protected:
    InBlocks(const typename Multiplier<T>::Setting& setting, int row_distance)
        : Multiplier<T>(setting), top_(quotient(this->unit_, setting.tiles.across) * this->rows_),
          left_(remainder(this->unit_, setting.tiles.across) * this->columns_), row_distance_(row_distance) {
        this->first_row = top_ + (lane_id() >> 2);
        this->first_column = left_ + (lane_id() & 3) * 2;
    }

    std::vector<Operand> total_registers() const {
        std::vector<Operand> all;
        all.reserve(this->totals.size());
        for (const Value<T>& total : this->totals) all.push_back(Access::operand(total));
        return all;
    }

    Value<int> top_, left_;
    int row_distance_;
};

template <class T>
class BySubgroups final : public InBlocks<T> {
public:
    explicit BySubgroups(const typename Multiplier<T>::Setting& setting) : InBlocks<T>(setting, 16) {}

    void add(const Value<int>& a_tile, const Value<int>& b_tile) override {
        const auto& setting = this->setting_;
        const Value<int> first_k = this->slice * this->depth_;
        const BlockLoader a(setting.shared, setting.a, a_tile, this->top_, first_k, false),
            b(setting.shared, setting.b, b_tile, this->left_, first_k, true);
        for (int k = 0; k < this->depth_; k += depth_of_block(setting.type)) {
            std::vector<Block> rows, columns;
            for (int line = 0; line < this->rows_; line += 16) rows.push_back(a.load(line, k));
            for (int line = 0; line < this->columns_; line += 16) columns.push_back(b.load(line, k));
            multiply_blocks(setting.type, rows, columns, this->total_registers());
        }
    }
};

class BySquads final : public InBlocks<float> {
public:
    // The shuffle shows the assembler that a subgroup's lanes agree on the address.
    explicit BySquads(const Setting& setting)
        : InBlocks(setting, 64), uniform_top_(subgroup_shuffle(top_, 0)), uniform_left_(subgroup_shuffle(left_, 0)) {
        first_row += (subgroup_id() & 3) * 16;
    }

    void add(const Value<int>& a_tile, const Value<int>& b_tile) override {
        const auto flags =
            static_cast<std::uint8_t>((setting_.a.runs_along_depth ? 0 : MatrixInstruction::first_is_transposed) |
                                      (setting_.b.runs_along_depth ? 0 : MatrixInstruction::second_is_transposed));
        const auto band_of = [&](const Value<int>& tile, const Value<int>& line) {
            return setting_.shared.moved_by(tile + line * static_cast<int>(band_width));
        };
        const auto count = static_cast<std::size_t>(columns_ / 2);
        const std::vector<Operand> all = total_registers();
        std::span rest(all);
        for (int row = 0; row < rows_; row += 64, rest = rest.subspan(count))
            update_totals({.kind = Kind::start_product, .type = setting_.type, .amount = 1, .flags = flags},
                          {band_of(a_tile, uniform_top_ + row), band_of(b_tile, uniform_left_)}, rest.first(count));
    }

    void await(unsigned pending) override {
        update_totals(
            {.kind = Kind::await_products, .amount = static_cast<std::uint8_t>(static_cast<int>(pending) * rows_ / 64)},
            {}, total_registers());
    }

private:
    Value<int> uniform_top_, uniform_left_;
};

}  // namespace

template <std::floating_point T>
Multiplier<T>::Multiplier(const Setting& setting)
    : setting_(setting), rows_(static_cast<int>(setting.tiles.rows / setting.tiles.down)),
      columns_(static_cast<int>(setting.tiles.columns / setting.tiles.across)),
      depth_(static_cast<int>(setting.tiles.depth / setting.tiles.slices)) {
    const GpuTiles& tiles = setting.tiles;
    const unsigned in_slice = tiles.group_size() / tiles.slices;
    totals.resize(tiles.rows * tiles.columns / in_slice);
    const Value<int> own = cast<int>(local_id());
    if (tiles.slices > 1) slice = quotient(own, in_slice);
    unit_ = quotient(remainder(own, in_slice), in_slice / (tiles.down * tiles.across));
}

template <std::floating_point T>
std::unique_ptr<Multiplier<T>> Multiplier<T>::make(const TileStages& stages) {
    const Setting setting{stages.tiles, stages.product.a.type, stages.a_layout, stages.b_layout, stages.shared};
    if constexpr (std::same_as<T, float>)
        if (setting.tiles.unit == GpuTiles::Unit::squad) return std::make_unique<BySquads>(setting);
    if (setting.tiles.unit == GpuTiles::Unit::subgroup) return std::make_unique<BySubgroups<T>>(setting);
    return std::make_unique<ByWorkItems<T>>(setting);
}

template class Multiplier<float>;
template class Multiplier<double>;

}  // namespace kiln::detail
