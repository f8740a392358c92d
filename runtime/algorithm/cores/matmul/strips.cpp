// A CPU's matrix product. A group is one subgroup, and its shared memory is what stays in the caches.
#include "runtime/algorithm/cores/matmul/kernels.hpp"
#include "runtime/algorithm/group/squares.hpp"

#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

using Method = CpuStrips::Method;

template <class T>
class CpuBlock {
public:
    CpuBlock(const StripsKernel& whole, const Index& number)
        : kernel(whole), product(kernel.product), strips(kernel.strips), part(product.part(number)), lane(local_id()),
          lanes(static_cast<int>(strips.lanes)), rows(min(product.rows - part.top, product.block_rows)),
          columns(min(product.columns - part.left, product.block_columns)) {}

    /// In the block's own lines.
    Value<T> of_a(const Index& row, const Index& k) const {
        return product.a.number<T>(product.a.elements.load(part.a_start + product.a.distance_to(part.top + row, k)));
    }
    Value<T> of_b(const Index& column, const Index& k) const {
        return product.b.number<T>(
            product.b.elements.load(part.b_start + product.b.distance_to(part.left + column, k)));
    }

    /// It may lie beyond the factor.
    void prefetch_b(const Index& column, const Index& k) const {
        product.b.elements.prefetch(part.b_start + product.b.distance_to(part.left + column, k));
    }

    void write(const Index& row, const Index& column, const Value<T>& total) const {
        const ProductOutput& output = kernel.output;
        Items item;
        item.push_back(as_any(total));
        if (kernel.is_for_vector)
            output.write(part.split, part.batch * product.columns + part.left + column, item.front());
        else if (strips.is_turned)
            output.write(part.split, std::array<Index, 1>{part.batch * product.columns + part.left + column},
                         part.top + row, item);
        else
            output.write(part.split, std::array<Index, 1>{part.batch * product.rows + part.top + row},
                         part.left + column, item);
    }

    const StripsKernel& kernel;
    const TracedProduct& product;
    const CpuStrips& strips;
    const ProductPart part;
    const Index lane;
    const int lanes;
    const Index rows, columns;
};

template <class T>
class ByStrips : CpuBlock<T> {
    using CpuBlock<T>::product, CpuBlock<T>::strips, CpuBlock<T>::part, CpuBlock<T>::lane, CpuBlock<T>::lanes,
        CpuBlock<T>::rows, CpuBlock<T>::columns;

public:
    ByStrips(const StripsKernel& whole, const Index& number)
        : CpuBlock<T>(whole, number), height_(static_cast<int>(strips.rows)),
          width_(static_cast<int>(strips.vectors) * lanes),
          depth_(static_cast<int>(CpuStrips::staged_depth(strips.lanes))), is_staged_(strips.method == Method::staged),
          chunk_(is_staged_ ? Index(depth_) : whole.chunk_depth), is_split_(whole.output.is_split),
          skips_sums_(whole.is_plain && !strips.is_turned
                          ? Value<bool>(!is_split_ & (product.depth > 0) & (product.depth <= chunk_))
                          : Value<bool>(false)),
          most_rows_(static_cast<int>(round_up(strips.most_rows, strips.lanes)) + lanes),
          pitch_(round_up(min(product.block_columns, product.columns), width_)),
          area_(static_cast<std::size_t>(strips.most_rows) * strips.most_columns),
          sums_(shared<T>(product.is_long ? 2 * area_ : area_) + lane),
          a_(shared<T>(is_staged_ ? static_cast<std::size_t>(most_rows_ * (depth_ + lanes)) : 1)),
          b_(shared<T>(is_staged_ ? static_cast<std::size_t>(depth_ * width_) : 1) + lane) {}

    void run() const {
        if (product.is_long) for_each_sum([&](const Index& place) { sums_[area_ + place] = 0; });
        if_(part.begin == part.end, [&] { for_each_sum([&](const Index& place) { sums_[place] = 0; }); });
        for (const Index first : range(part.begin, part.end, chunk_)) {
            const Index count = min(part.end - first, chunk_);
            if (is_staged_) stage_a(first, count);
            for (const Index x : range(0, columns, width_)) add_strips(x, first, count);
            constexpr std::int64_t steps_between_carries = 64;
            if (product.is_long)
                if_(((first - part.begin) & (steps_between_carries * chunk_ - 1)) == 0,
                    [&] { for_each_sum([&](const Index& place) { carry<T>(sums_[area_ + place], sums_[place]); }); });
        }
        // The test is repeated here, so that it leaves the loops.
        if_(is_split_, [&] { write_sums(); }).else_([&] { if_(!skips_sums_, [&] { write_sums(); }); });
    }

private:
    static Index round_up(const Index& number, int step) { return (number + (step - 1)) / step * step; }
    static unsigned round_up(unsigned number, unsigned step) { return detail::round_up(number, step); }

    /// Of the second factor. Prefetches would slow the reading of a smaller one by a fifth.
    Value<bool> is_beyond_cache() const {
        return product.depth * product.columns > static_cast<int>((4U << 20) / sizeof(T));
    }

    Value<T> sum_at(const Index& y, const Index& x) const {
        if (product.is_long) return sums_[y * pitch_ + x] + sums_[area_ + y * pitch_ + x];
        return sums_[y * pitch_ + x];
    }

    void write_sums() const {
        const auto row_by_row = [&] {
            const Index whole = columns & -lanes;
            for (const Index y : range(rows)) {
                for (const Index x : range(0, whole, lanes)) this->write(y, x + lane, sum_at(y, x));
                if_(whole + lane < columns, [&] { this->write(y, whole + lane, sum_at(y, whole)); });
            }
        };
        if (!strips.is_turned) row_by_row();
        else if_(rows < CpuStrips::fewest_turned_in_squares, row_by_row).else_([&] { write_turned_squares(); });
    }

    void write_turned_squares() const {
        const SharedPointer<T> turned = shared<T>(std::size_t{strips.lanes} * strips.lanes) + lane;
        for (const Index x : range(0, columns, lanes))
            for (const Index y : range(0, rows, lanes)) {
                Numbers<T> square(strips.lanes);
                if_(x + lane < columns, [&] {
                    for (int j = 0; j < lanes; ++j) square.begin()[j] = sum_at(min(y + j, rows - 1), x);
                });
                transpose_square(square);
                for (int j = 0; j < lanes; ++j) turned[j * lanes] = square.begin()[j];
                if_(y + lane < rows, [&] {
                    for (const Index j : range(min(columns - x, lanes)))
                        this->write(y + lane, x + j, turned[j * lanes]);
                });
            }
    }

    void for_each_sum(const auto& visit) const {
        for (const Index y : range(rows))
            for (const Index x : range(0, columns, lanes)) visit(y * pitch_ + x);
    }

    /// The copy lies as the factor does. Its pitch is no multiple of a page.
    Index place_in_a(const Index& row, const Index& k) const {
        return product.a.runs_along_depth ? row * (depth_ + lanes) + k : k * most_rows_ + row;
    }

    // The rows beyond the last are filled too: what lay there might be subnormal, and slow.
    void stage_a(const Index& first, const Index& count) const {
        const auto copy = [&](const Index& row, const Index& k) {
            Value<T> element;
            if_((row < rows) & (k < count), [&] { element = this->of_a(row, first + k); });
            a_[place_in_a(row, k)] = element;
        };
        const Index all_rows = round_up(rows, height_);
        barrier();
        if (product.a.runs_along_depth) {
            for (const Index row : range(all_rows))
                for (const Index k : range(0, count, lanes)) copy(row, k + lane);
        } else {
            for (const Index k : range(count))
                for (const Index row : range(0, all_rows, lanes)) copy(row + lane, k);
        }
        barrier();
    }

    Numbers<T> row_of_b(const Index& x, int width, const Index& k, bool may_end) const {
        Numbers<T> row(static_cast<std::size_t>(width / lanes));
        for (int v = 0; v < width / lanes; ++v) {
            const Index column = x + v * lanes + lane;
            if_(may_end ? Value<bool>(column < columns) : Value<bool>(true),
                [&] { row.begin()[v] = this->of_b(column, k); });
        }
        return row;
    }

    void stage_b(const Index& x, const Index& first, const Index& count, bool may_end) const {
        if (!product.b.runs_along_depth || lanes == 1) {
            for (const Index k : range(count)) {
                const Numbers<T> row = row_of_b(x, width_, first + k, may_end);
                for (int v = 0; v < width_ / lanes; ++v) b_[k * width_ + v * lanes] = row.begin()[v];
            }
            return;
        }
        for (const Index across : range(0, width_, lanes))
            for (const Index k : range(0, count, lanes)) {
                Numbers<T> square(strips.lanes);
                if_(k + lane < count, [&] {
                    for (int j = 0; j < lanes; ++j)
                        square.begin()[j] = this->of_b(min(x + across + j, columns - 1), first + k + lane);
                });
                transpose_square(square);
                for (int j = 0; j < lanes; ++j) b_[(k + j) * width_ + across] = square.begin()[j];
            }
    }

    // The last columns are taken in strips of half the width.
    void add_strips(const Index& x, const Index& first, const Index& count) const {
        const int half = std::max(width_ / 2, lanes);
        const Value<bool> is_whole = x + width_ <= columns;
        if (!is_staged_) {
            const auto add = [&](const Index& left, int width, bool may_end) {
                add_column_of_strips(left, width, first, count, [&](const Index& /*y*/, const Index& k) {
                    if (strips.is_thin())
                        if_(is_beyond_cache(), [&] {
                            for (int v = 0; v < width; v += lanes) this->prefetch_b(left + v, first + chunk_ + k);
                        });
                    return row_of_b(left, width, first + k, may_end);
                });
            };
            if_(is_whole, [&] { add(x, width_, false); }).else_([&] {
                for (const Index left : range(x, columns, half)) add(left, half, true);
            });
            return;
        }
        if (product.b.runs_along_depth) stage_b(x, first, count, true);
        else if_(is_whole, [&] { stage_b(x, first, count, false); }).else_([&] { stage_b(x, first, count, true); });
        const auto add = [&](int width) {
            add_column_of_strips(x, width, first, count, [&](const Index& y, const Index& k) {
                // Each of the first strips fetches one vector's width of the next columns.
                if (!product.b.runs_along_depth)
                    this->prefetch_b(x + width_ + min(y / height_ * lanes, width_), first + k);
                Numbers<T> row;
                for (int v = 0; v < width; v += lanes) row.push_back(b_[k * width_ + v]);
                return row;
            });
        };
        if (half == width_) add(width_);
        else if_(x + half < columns, [&] { add(width_); }).else_([&] { add(half); });
    }

    using RowReader = FunctionRef<Numbers<T>(const Index& y, const Index& k)>;

    // The last rows are taken in lower strips.
    void add_column_of_strips(const Index& x, int width, const Index& first, const Index& count,
                              RowReader row_at) const {
        const auto low = static_cast<int>(strips.low_rows());
        const Index high_rows = (rows + (low - 1)) / height_ * height_;
        for (const Index y : range(0, high_rows, height_)) add_strip(y, height_, x, width, first, count, row_at);
        if (low < height_)
            for (const Index y : range(high_rows, rows, low)) add_strip(y, low, x, width, first, count, row_at);
    }

    void add_strip(const Index& y, int height, const Index& x, int width, const Index& first, const Index& count,
                   RowReader row_at) const {
        Numbers<T> totals(static_cast<std::size_t>(height * width / lanes));
        for (const Index k : range(count)) {
            const Numbers<T> row = row_at(y, k);
            auto total = totals.begin();
            for (int r = 0; r < height; ++r) {
                const Value<T> left =
                    is_staged_ ? Value<T>(a_[place_in_a(y + r, k)]) : this->of_a(min(y + r, rows - 1), first + k);
                for (const Value<T>& right : row) *total++ += left * right;
            }
        }
        const auto for_each = [&](const auto& update) {
            auto total = totals.begin();
            for (int r = 0; r < height; ++r)
                for (int v = 0; v < width; v += lanes) update(sums_[(y + r) * pitch_ + x + v], *total++);
        };
        const auto add_to_sums = [&] {
            if_(first == part.begin, [&] { for_each([](auto& sum, const auto& total) { sum = total; }); }).else_([&] {
                for_each([](auto& sum, const auto& total) { sum += total; });
            });
        };
        if (!this->kernel.is_plain || strips.is_turned) add_to_sums();
        else if_(skips_sums_, [&] { store_strip(y, height, x, totals); }).else_(add_to_sums);
    }

    void store_strip(const Index& y, int height, const Index& x, const Numbers<T>& totals) const {
        const int vectors = static_cast<int>(totals.size()) / height;
        const AnyPointer& out = this->kernel.output.out.columns().front();
        const Index first = (part.batch * product.rows + part.top + y) * product.columns + part.left + x;
        for (int r = 0; r < height; ++r)
            if_(y + r < rows, [&] {
                for (int v = 0; v < vectors; ++v)
                    if_(cast<int>(lane) < cast<int>(columns - x) - v * lanes, [&] {
                        out[first + r * product.columns + v * lanes + lane] = as_any(totals.begin()[r * vectors + v]);
                    });
            });
    }

    int height_, width_, depth_;
    bool is_staged_;
    Index chunk_;
    const Value<bool>& is_split_;
    /// The totals go from the registers to the output.
    Value<bool> skips_sums_;
    int most_rows_;
    Index pitch_;
    std::size_t area_;
    SharedPointer<T> sums_, a_, b_;
};

template <class T>
class ByDots : CpuBlock<T> {
    using CpuBlock<T>::product, CpuBlock<T>::strips, CpuBlock<T>::part, CpuBlock<T>::lane, CpuBlock<T>::lanes,
        CpuBlock<T>::rows, CpuBlock<T>::columns;

public:
    using CpuBlock<T>::CpuBlock;

    // The thinner factor's lines stay in the cache.
    void run() const {
        if (!product.a.runs_along_depth)
            stage(rows, [&](const Index& line, const Index& k) { return this->of_a(line, k); });
        if (!product.b.runs_along_depth)
            stage(columns, [&](const Index& line, const Index& k) { return this->of_b(line, k); });
        const std::int64_t height = strips.rows, width = strips.vectors;
        const Value<bool> is_tall = rows > columns;
        for (const Index outer : range(0, max(rows, columns), select(is_tall, height, width)))
            for (const Index inner : range(0, min(rows, columns), select(is_tall, width, height)))
                multiply(select(is_tall, outer, inner), select(is_tall, inner, outer));
    }

private:
    Index staged_place(const Index& line, const Index& k) const {
        return line * (part.end - part.begin) + (k - part.begin);
    }

    void stage(const Index& lines, const auto& element_at) const {
        barrier();
        for (const Index line : range(lines))
            for (const Index k : range(part.begin, part.end, lanes))
                if_(k + lane < part.end, [&] { staged_[staged_place(line, k + lane)] = element_at(line, k + lane); });
        barrier();
    }

    Value<T> left_at(const Index& row, const Index& k) const {
        return product.a.runs_along_depth ? this->of_a(row, k) : Value<T>(staged_[staged_place(row, k)]);
    }

    Value<T> right_at(const Index& column, const Index& k) const {
        return product.b.runs_along_depth ? this->of_b(column, k) : Value<T>(staged_[staged_place(column, k)]);
    }

    void multiply(const Index& y, const Index& x) const {
        Numbers<T> totals(strips.rows * strips.vectors), carried(product.is_long ? totals.size() : 0);
        const auto add = [&](const Index& k) {
            Numbers<T> row;
            for (unsigned c = 0; c < strips.vectors; ++c) row.push_back(right_at(min(x + c, columns - 1), k));
            auto total = totals.begin();
            for (unsigned r = 0; r < strips.rows; ++r) {
                const Value<T> left = left_at(min(y + r, rows - 1), k);
                for (const Value<T>& right : row) *total++ += left * right;
            }
        };
        const Index whole = part.end - ((part.end - part.begin) & (lanes - 1));
        for (const Index k : range(part.begin, whole, lanes)) {
            add(k + lane);
            if (product.is_long)
                if_((k & (64 * lanes - 1)) == 0, [&] {
                    for (std::size_t j = 0; j < totals.size(); ++j) carry(carried[j], totals[j]);
                });
        }
        if_(whole + lane < part.end, [&] { add(whole + lane); });
        for (std::size_t j = 0; j < carried.size(); ++j) totals[j] += carried[j];
        write_sums(totals, y, x);
    }

    // Each step halves the vectors and their terms, until lane k has the sum of vector k.
    void write_sums(Numbers<T>& totals, const Index& y, const Index& x) const {
        for (int distance = 1; distance < lanes; distance *= 2) {
            const Value<bool> is_upper = (lane_id() & distance) != 0;
            Numbers<T> halved;
            for (std::size_t k = 0; k < totals.size(); k += 2) {
                const Value<T>&low = totals[k], &high = totals[std::min(k + 1, totals.size() - 1)];
                halved.push_back(select(is_upper, high, low) +
                                 subgroup_shuffle(select(is_upper, low, high), lane_id() ^ distance));
            }
            totals.swap(halved);
        }
        const auto width = static_cast<int>(strips.vectors);
        for (int r = 0; r < static_cast<int>(strips.rows); ++r) {
            const Index own = lane - r * width % lanes;
            if_(y + r < rows, [&] {
                if_((own >= 0) & (own < min(columns - x, width)),
                    [&] { this->write(y + r, x + own, totals.begin()[r * width / lanes]); });
            });
        }
    }

    /// The factor that does not run along the depth, if there is one.
    SharedPointer<T> staged_ =
        shared<T>(product.a.runs_along_depth && product.b.runs_along_depth ? 1 : CpuStrips::most_staged_for_dots);
};

template <class T>
void multiply(const StripsKernel& kernel) {
    for (const Index number : range(group_id(), kernel.product.part_count, group_count())) {
        if (kernel.strips.method == Method::dots) ByDots<T>(kernel, number).run();
        else ByStrips<T>(kernel, number).run();
    }
}

}  // namespace

void StripsKernel::operator()() const {
    if (product.a.type == Type::f64) multiply<double>(*this);
    else multiply<float>(*this);
}

}  // namespace kiln::detail
