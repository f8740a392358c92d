// The first stage reads the array, the last one writes it, and between them the points lie in shared memory.
#include "runtime/algorithm/cores/fourier/pass.hpp"

#include "runtime/algorithm/cores/fourier/butterfly.hpp"
#include "runtime/algorithm/group/squares.hpp"

#include <kiln/lang/vec.hpp>

namespace kiln::detail {
namespace {

/// Of a number that is not negative.
Index quotient(const Index& number, std::int64_t divisor) {
    return divisor == 1 ? number
                        : cast<std::int64_t>(cast<std::uint64_t>(number) / static_cast<std::uint64_t>(divisor));
}

struct Stage {
    std::int64_t radix;
    /// The product of the earlier radices.
    std::int64_t earlier;
    /// In a column. Each one's inputs lie so far apart.
    std::int64_t butterflies;
    std::int64_t first_root;
    std::size_t number;
    bool is_last;
    /// Whether neighbouring work-items have neighbouring columns, rather than points.
    bool runs_across;
};

/// Its inputs start at the point `block * earlier + place`, and its results at `block * earlier * radix + place`.
struct Butterfly {
    Index column, block, place;
    Value<bool> exists;
};

/// Where one of a group's columns lies.
struct ArrayColumn {
    Index slab, first_input, first_result, earlier_point;
    Value<bool> exists;
};

template <class T>
class Pass {
    using Point = Complex<T>;
    using Points = TracedPoints<T>;

public:
    explicit Pass(const PassKernel<T>& kernel) : kernel_(kernel), shape_(kernel.shape), plan_(kernel.plan) {
        const auto slots = static_cast<std::size_t>(plan_.columns * std::max(plan_.pitch, shape_.length));
        const std::size_t arrays = std::min<std::size_t>(plan_.radices.size() - 1, plan_.holds_points ? 1 : 2);
        for (std::size_t k = 0; k < arrays; ++k)
            shared_.push_back(plan_.holds_points ? Columns(AnyPointer::shared(slots, layout_of<Vec<T, 2>>))
                                                 : Columns::shared(slots, layout_of<std::complex<T>>));
    }

    void run() const {
        // A group's neighbouring columns are too few to have needed ones only in their middle.
        const bool may_idle = skips_columns() && plan_.stays_in_run && 2 * plan_.columns <= kernel_.symmetric_length;
        if_(may_idle ? Value<bool>(locate(0).exists | locate(plan_.columns - 1).exists) : Value<bool>(true),
            [&] { run_stages(); });
    }

private:
    bool skips_columns() const { return kernel_.symmetric_length != 0 && shape_.earlier_length() > 1; }

    /// Of the first pass's result that this point comes from.
    Index first_frequency(const Index& point) const {
        return point - quotient(point, kernel_.symmetric_length) * kernel_.symmetric_length;
    }

    void run_stages() const {
        std::int64_t earlier = 1, first_root = 0;
        for (std::size_t k = 0; k < plan_.radices.size(); ++k) {
            const std::int64_t radix = plan_.radices[k];
            const bool is_last = k + 1 == plan_.radices.size();
            const Stage stage{radix,
                              earlier,
                              shape_.length / radix,
                              first_root,
                              k,
                              is_last,
                              k == 0 ? shape_.columns > 1 || is_last : shape_.spacing > 1};
            if (plan_.holds_points) all_at_once(stage);
            else in_loops(stage);
            if (!is_last) barrier();
            if (k > 0) first_root += (radix - 1) * earlier;
            earlier *= radix;
        }
    }

    void all_at_once(const Stage& stage) const {
        const auto columns = static_cast<unsigned>(plan_.columns), in_column = static_cast<unsigned>(stage.butterflies),
                   earlier = static_cast<unsigned>(stage.earlier), step = static_cast<unsigned>(plan_.work_items),
                   count = columns * in_column;
        std::vector<std::pair<Butterfly, Points>> held;
        for (unsigned first = 0; first < count; first += step) {
            const Value<unsigned> own = cast<unsigned>(local_id()) + first;
            const Value<unsigned> column = stage.runs_across ? own % columns : own / in_column,
                                  number = stage.runs_across ? own / columns : own % in_column;
            const Butterfly each{column, number / earlier, number % earlier,
                                 first + step <= count ? Value<bool>(true) : own < count};
            held.emplace_back(each, results_of(stage, each));
        }
        if (stage.number > 0 && !stage.is_last) barrier();
        for (const auto& [each, results] : held) write(stage, each, results);
    }

    void in_loops(const Stage& stage) const {
        const Index lane = local_id();
        const std::int64_t lanes = plan_.work_items, blocks = stage.butterflies / stage.earlier;
        const auto is_within = [&](const Index& number, std::int64_t count) {
            return count % lanes == 0 ? Value<bool>(true) : number < count;
        };
        const auto take = [&](const Butterfly& each) {
            if_(each.exists, [&] { write(stage, each, results_of(stage, each)); });
        };
        if (stage.runs_across) {
            for (const Index block : range(blocks))
                for (const Index place : range(stage.earlier))
                    if (plan_.pitch == 0) take({lane, block, place, true});
                    else write_turned(results_of(stage, {lane, block, 0, true}), block * stage.radix, plan_.pitch);
            return;
        }
        for (const Index column : range(plan_.columns))
            if (stage.number == 0) {
                for (const Index first : range(0, blocks, lanes))
                    write_turned(results_of(stage, {column, first + lane, 0, is_within(first + lane, blocks)}),
                                 column * plan_.pitch + first * stage.radix, stage.radix);
            } else {
                for (const Index block : range(blocks))
                    for (const Index first : range(0, stage.earlier, lanes))
                        take({column, block, first + lane, is_within(first + lane, stage.earlier)});
            }
    }

    /// The first stage's results are neighbours, so each lane's become a row. Those start at `first`, and lie `apart`.
    void write_turned(const Points& results, const Index& first, std::int64_t apart) const {
        const auto lanes = static_cast<std::size_t>(plan_.work_items);
        for (std::size_t done = 0; done < results.size(); done += lanes) {
            const std::size_t count = std::min(lanes, results.size() - done);
            std::vector<Value<T>> reals(lanes), imaginaries(lanes);
            for (std::size_t k = 0; k < count; ++k) {
                reals[k] = results[done + k].real();
                imaginaries[k] = results[done + k].imag();
            }
            transpose_square(reals);
            transpose_square(imaginaries);
            if_(count == lanes ? Value<bool>(true) : local_id() < static_cast<std::int64_t>(count), [&] {
                for (std::size_t k = 0; k < lanes; ++k)
                    shared_.front().store(first + local_id() +
                                              (static_cast<std::int64_t>(k) * apart + static_cast<std::int64_t>(done)),
                                          as_any({reals[k], imaginaries[k]}));
            });
        }
    }

    Points results_of(const Stage& stage, const Butterfly& own) const {
        Points inputs(static_cast<std::size_t>(stage.radix));
        const Index first = own.block * stage.earlier + own.place;
        if (stage.number == 0) {
            const ArrayColumn column = locate(own.column);
            if_(own.exists & column.exists, [&] {
                std::vector<Index> places;
                places.reserve(inputs.size());
                for (std::int64_t r = 0; r < stage.radix; ++r)
                    places.emplace_back(column.first_input + first * shape_.columns +
                                        r * stage.butterflies * shape_.columns);
                read(column.slab, places, inputs);
                if (shape_.earlier_length() > 1) turn_for_pass(stage, first, column.earlier_point, inputs);
            });
            return butterfly(inputs);
        }
        if_(own.exists, [&] {
            const Index slot = slot_of(own.column, first);
            for (std::int64_t r = 0; r < stage.radix; ++r) {
                const Point input =
                    as_point(shared_[(stage.number - 1) % shared_.size()].load(slot + slots_in(r * stage.butterflies)));
                inputs.begin()[r] = r == 0 ? input
                                           : input * as_point(kernel_.stage_roots.load(
                                                         own.place + (stage.first_root + (r - 1) * stage.earlier)));
            }
        });
        return butterfly(inputs);
    }

    void turn_for_pass(const Stage& stage, const Index& first, const Index& earlier_point, Points& inputs) const {
        const auto root = [&](const Index& row) {
            return as_point(kernel_.pass_roots.load(row * shape_.earlier_length() + earlier_point));
        };
        const Point common = root(first);
        inputs.front() *= common;
        for (std::int64_t r = 1; r < stage.radix; ++r) inputs.begin()[r] *= common * root(stage.butterflies + r);
    }

    void write(const Stage& stage, const Butterfly& own, const Points& results) const {
        const Index first = own.block * (stage.earlier * stage.radix) + own.place;
        if (stage.is_last) {
            const ArrayColumn column = locate(own.column);
            if_(own.exists & column.exists, [&] {
                for (std::int64_t r = 0; r < stage.radix; ++r) {
                    const Index point = first + r * stage.earlier;
                    const bool is_halved = kernel_.symmetric_length != 0 && !skips_columns();
                    if_(is_halved ? 2 * point <= shape_.length : Value<bool>(true), [&] {
                        store_or_mirror(
                            column, column.first_result + first * shape_.spacing + r * stage.earlier * shape_.spacing,
                            results.begin()[r]);
                    });
                }
            });
            return;
        }
        if_(own.exists, [&] {
            const Index slot = slot_of(own.column, first);
            for (std::int64_t r = 0; r < stage.radix; ++r)
                shared_[stage.number % shared_.size()].store(slot + slots_in(r * stage.earlier),
                                                             as_any(results.begin()[r]));
        });
    }

    Index slot_of(const Index& column, const Index& point) const {
        if (plan_.pitch == 0) return point * plan_.columns + column;
        if (plan_.padding_period == 0) return column * plan_.pitch + point;
        return column * plan_.pitch + point +
               Index(cast<unsigned>(point) / static_cast<unsigned>(plan_.padding_period));
    }

    /// From one of a butterfly's points to another.
    std::int64_t slots_in(std::int64_t points) const {
        if (plan_.pitch == 0) return points * plan_.columns;
        return plan_.padding_period == 0 ? points : points + points / plan_.padding_period;
    }

    ArrayColumn locate(const Index& in_group) const {
        const std::int64_t run = shape_.run(), groups_in_run = (run + plan_.columns - 1) / plan_.columns,
                           runs = shape_.columns / run;
        const Index overall = group_id() * plan_.columns + in_group;
        const Index own_run = plan_.stays_in_run ? quotient(group_id(), groups_in_run) : quotient(overall, run);
        const Index in_run =
            run == 1 ? Index(0) : Index(overall - own_run * (plan_.stays_in_run ? groups_in_run * plan_.columns : run));
        const Index slab = quotient(own_run, runs),
                    before = runs == 1 ? Index(0) : Index((own_run - slab * runs) * run);
        const Index earlier_point = quotient(in_run, shape_.inner);
        const Value<bool> exists = !plan_.stays_in_run        ? slab < kernel_.slabs
                                   : run % plan_.columns == 0 ? Value<bool>(true)
                                                              : in_run < run;
        return {slab, before + in_run, shape_.spacing == 1 ? in_run * shape_.length : before * shape_.length + in_run,
                earlier_point,
                skips_columns() ? Value<bool>(exists & (2 * first_frequency(earlier_point) <= kernel_.symmetric_length))
                                : exists};
    }

    bool is_whole(std::int64_t length) const { return length * shape_.inner == shape_.length * shape_.columns; }
    Value<bool> is_before(const Index& in_slab, std::int64_t length) const {
        return is_whole(length) ? Value<bool>(true) : in_slab < length * shape_.inner;
    }

    // The loads are in flight together, unless each needs a test.
    void read(const Index& slab, std::span<const Index> places, std::span<Point> out) const {
        const PassEnd& end = kernel_.from;
        const std::size_t together = is_whole(end.length) ? places.size() : 1;
        for (std::size_t k = 0; k < places.size(); k += together)
            if_(is_before(places[k], end.length),
                [&] { read_together(slab, places.subspan(k, together), out.subspan(k)); });
    }

    void read_together(const Index& slab, std::span<const Index> places, std::span<Point> out) const {
        const PassEnd& end = kernel_.from;
        const auto beyond_middle = [&](const Index& place) {
            return Index(2 * quotient(place, shape_.inner) - end.length);
        };
        std::vector<Index> indices;
        for (const Index& place : places)
            indices.emplace_back(slab * (end.stored_length() * shape_.inner) +
                                 (end.is_half ? Index(place - max(beyond_middle(place), 0) * shape_.inner) : place));
        const Items elements = kernel_.traced.reader()(indices, 1);
        for (std::size_t k = 0; k < places.size(); ++k) {
            const Index point = quotient(places[k], shape_.inner), beyond = beyond_middle(places[k]);
            Point input = as_point(elements[k]);
            if (end.is_half)
                input.imag(select((point == 0) | (beyond == 0), 0, select(beyond > 0, -input.imag(), input.imag())));
            out[k] = swapped_for(end, input);
            if (const std::optional<AnyPointer>& factors = kernel_.input_factors)
                out[k] *= as_point(factors->load(point));
        }
    }

    void store_or_mirror(const ArrayColumn& column, const Index& in_slab, const Point& result) const {
        const PassEnd& end = kernel_.to;
        if_(is_before(in_slab, end.stored_length()), [&] { store(column.slab, in_slab, result); }).else_([&] {
            if (!skips_columns() || !end.is_half) return;
            // The first and the middle frequency are their own mirror images.
            const Index frequency = first_frequency(column.earlier_point);
            if_((frequency != 0) & (2 * frequency != kernel_.symmetric_length), [&] {
                store(column.slab, in_slab - (2 * quotient(in_slab, shape_.inner) - end.length) * shape_.inner,
                      conj(result));
            });
        });
    }

    void store(const Index& slab, const Index& in_slab, Point result) const {
        const PassEnd& end = kernel_.to;
        if (const std::optional<AnyPointer>& factors = kernel_.result_factors)
            result *= conj(as_point(factors->load(quotient(in_slab, shape_.inner))));
        if (const std::optional<Value<T>>& scale = kernel_.scale) result *= *scale;
        const Point whole = swapped_for(end, result);
        const Index index = slab * (end.stored_length() * shape_.inner) + in_slab;
        kernel_.out.store(index, kernel_.finishes ? AnyValue::result_of(kernel_.traced.helper,
                                                                        operands_of(whole, index), kernel_.out.type())
                                                  : as_any(whole));
    }

    static Point swapped_for(const PassEnd& end, const Point& z) { return end.swaps ? Point(z.imag(), z.real()) : z; }
    static Point as_point(const AnyValue& pair) { return {pair.as<T>(0), pair.as<T>(1)}; }
    static AnyValue as_any(const Point& z) {
        return {layout_of<std::complex<T>>, {Access::operand(z.real()), Access::operand(z.imag())}};
    }

    const PassKernel<T>& kernel_;
    const PassShape& shape_;
    const PassPlan& plan_;
    std::vector<Columns> shared_;
};

}  // namespace

template <std::floating_point T>
void PassKernel<T>::operator()() const {
    Pass<T>(*this).run();
}

template struct PassKernel<float>;
template struct PassKernel<double>;

}  // namespace kiln::detail
