// A long system is cut into pieces, each of which ends in a *separator*. Every other unknown of a piece is first found
// in terms of the separators on its two sides. These then make a much shorter tridiagonal system of their own.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"

#include <kiln/algorithm/tridiagonal.hpp>
#include <kiln/lang/debug.hpp>
#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

constexpr int gpu_group = 256, rows_per_work_item = 4, gpu_piece = gpu_group * rows_per_work_item;
/// No power of two, which would put all the lanes' pieces in one set of the cache.
constexpr int cpu_piece = 1040;

/// `lower * before + x + upper * after = right`, where `before` and `after` are two other unknowns.
template <class T>
struct Row {
    Value<T> lower, upper, right;
};

/// How much larger than its row's coefficients a term may be that elimination takes from a diagonal. That costs a third
/// of the digits. Where a matrix is diagonally dominant or positive definite, no term is larger at all.
template <class T>
constexpr T most_growth = T{1 << (std::numeric_limits<T>::digits / 3)};

void check_pivots(const Value<bool>& are_sound, Location where) {
    check(are_sound,
          {"solve_tridiagonal met a pivot that is zero, far too small or no number. The matrix is singular, or "
           "needs its rows exchanged",
           where});
}

struct Piece {
    Index first, length;
    Value<bool> starts_system, ends_system;
};

template <class T>
struct PiecesKernel {
    void operator()() const {
        if (longest == gpu_piece) by_cyclic_reduction();
        else by_elimination();
    }

    /// Parallel cyclic reduction: each step doubles the distance to the two unknowns that a row involves.
    void by_cyclic_reduction() const {
        const Value<int> span = cast<int>(min(length, longest)), pieces_in_group = longest / span;
        std::array<Value<int>, rows_per_work_item> slots, places, lengths;
        std::array<Index, rows_per_work_item> indices;
        std::array<Row<T>, rows_per_work_item> rows;
        Value<bool> is_sound = true;
        for (std::size_t k = 0; k < rows.size(); ++k) {
            slots[k] = cast<int>(local_id()) + static_cast<int>(k) * gpu_group;
            const Value<int> in_group = is_split ? Value<int>() : slots[k] / span;
            const Piece piece = piece_at(group_id() * pieces_in_group + in_group);
            places[k] = slots[k] - in_group * span;
            lengths[k] = select(in_group < pieces_in_group, cast<int>(piece.length), 0);
            indices[k] = piece.first + places[k];
            if_(places[k] < lengths[k], [&] {
                const auto [row, diagonal] = read(piece, places[k]);
                rows[k] = divided(row, diagonal, is_sound);
            });
        }

        const auto lower = shared<T>(gpu_piece), upper = shared<T>(gpu_piece), right = shared<T>(gpu_piece);
        Value<int> stride = 1;
        while_([&] { return stride < span; },
               [&] {
                   for (std::size_t k = 0; k < rows.size(); ++k) {
                       lower[slots[k]] = rows[k].lower;
                       upper[slots[k]] = rows[k].upper;
                       right[slots[k]] = rows[k].right;
                   }
                   barrier();
                   for (std::size_t k = 0; k < rows.size(); ++k) {
                       const Value<int> interior = min(lengths[k], is_split ? longest - 1 : longest);
                       Row<T>& row = rows[k];
                       Value<T> pivot = 1;
                       const auto eliminate = [&](Value<T>& factor, const Value<int>& other, const auto& away,
                                                  const auto& back) {
                           pivot -= factor * back[other];
                           row.right -= factor * right[other];
                           factor *= -away[other];
                       };
                       if_((places[k] >= stride) & (places[k] < interior),
                           [&] { eliminate(row.lower, slots[k] - stride, lower, upper); });
                       if_(places[k] + stride < interior,
                           [&] { eliminate(row.upper, slots[k] + stride, upper, lower); });
                       is_sound &= abs(pivot) <= most_growth<T>;
                       row = divided(row, pivot, is_sound);
                   }
                   barrier();
                   stride *= 2;
               });
        for (std::size_t k = 0; k < rows.size(); ++k) if_(places[k] < lengths[k], [&] { write(indices[k], rows[k]); });
        report(is_sound);
    }

    /// The Thomas algorithm, with a piece for each work-item.
    void by_elimination() const {
        const Piece piece = piece_at(global_id());
        const Index span = min(length, longest);
        const auto lower = private_array<T>(cpu_piece), upper = private_array<T>(cpu_piece),
                   right = private_array<T>(cpu_piece);
        Value<bool> is_sound = true;
        // These say that the unknown beyond the piece is its neighbour.
        const Row<T> at_start{-1, 0, 0}, at_end{0, -1, 0};

        Row<T> last = at_start;
        for (const Index i : range(span))
            if_(i < piece.length, [&] {
                if (is_split) if_(i == longest - 1, [&] { last = at_start; });
                const auto [row, diagonal] = read(piece, i);
                const Value<T> taken = row.lower * last.upper;
                is_sound &= abs(taken) <= most_growth<T> * (abs(row.lower) + abs(diagonal) + abs(row.upper));
                last = divided({flushed(-row.lower * last.lower), row.upper, row.right - row.lower * last.right},
                               diagonal - taken, is_sound);
                if (is_split) lower[i] = last.lower;
                upper[i] = last.upper;
                right[i] = last.right;
            });
        last = at_end;
        for (const Index i : range(span - 1, -1, -1))
            if_(i < piece.length, [&] {
                const Value<T> factor = upper[i];
                if (is_split) last.lower = lower[i] - factor * last.lower;
                last.upper = flushed(-factor * last.upper);
                last.right = right[i] - factor * last.right;
                write(piece.first + i, last);
                if (is_split) if_(i == longest - 1, [&] { last = at_end; });
            });
        report(is_sound);
    }

    /// One that does not exist has no length.
    Piece piece_at(const Index& number) const {
        if (!is_split) return {number * length, select(number < systems, length, 0), true, true};
        const Index in_system = (length + longest - 1) / longest;
        const Index system = number / in_system, start = (number - system * in_system) * longest;
        return {system * length + start, select(system < systems, min(length - start, longest), 0), start == 0,
                start + longest >= length};
    }

    /// With its diagonal apart, and without the two coefficients that lie outside the matrix.
    std::pair<Row<T>, Value<T>> read(const Piece& piece, const Index& place) const {
        const AnyValue equation = traced.reader()(std::array{piece.first + place}, 1).front();
        return {{select(piece.starts_system & (place == 0), 0, equation.as<T>(0)),
                 select(piece.ends_system & (place == piece.length - 1), 0, equation.as<T>(2)), equation.as<T>(3)},
                equation.as<T>(1)};
    }

    void write(const Index& index, const Row<T>& row) const {
        const auto leaves = operands_of(row.lower, row.upper, row.right);
        out.store(index, {out.type(), {leaves.begin() + (is_split ? 0 : 2), leaves.end()}});
    }

    static Row<T> divided(const Row<T>& row, const Value<T>& pivot, Value<bool>& is_sound) {
        const Value<T> inverse = 1 / pivot;
        is_sound &= isfinite(inverse);
        return {row.lower * inverse, row.upper * inverse, row.right * inverse};
    }

    /// A separator's influence fades along the piece, and a CPU is a hundred times slower on subnormal numbers.
    static Value<T> flushed(const Value<T>& x) { return select(abs(x) < std::numeric_limits<T>::min(), 0, x); }

    void report(const Value<bool>& is_sound) const { record::call(traced.helper, operands_of(is_sound), {}); }

    const TracedCall& traced;
    int longest;
    bool is_split;
    Columns out;
    Index length, systems;
};

/// `out` gets the unknowns, or else a `Row` for each, in terms of the separators.
template <class T>
void solve_pieces(const AlgorithmCall& call, std::size_t length, int longest, const Destination& out) {
    const auto define_report = [&] {
        return record::define([&] {
            check_pivots(from_operands<Value<bool>>(function_parameters<bool>().data()), call.where);
            record::yield({});
        });
    };
    FusedCall fused("solve_tridiagonal", call, {Writes::in_step, {&out}, nullptr, define_report});
    const std::size_t systems = call.size / length, piece = static_cast<std::size_t>(longest);
    const std::size_t pieces = systems * divide_up(length, piece);
    const PiecesKernel<T> kernel{.traced = fused.traced(),
                                 .longest = longest,
                                 .is_split = length > piece,
                                 .out = FusedCall::columns_of(out),
                                 .length = as_index(length),
                                 .systems = as_index(systems)};
    const unsigned lanes = fused.capabilities().subgroup_size;
    if (longest == gpu_piece) fused.launch(divide_up(pieces, piece / std::min(length, piece)), gpu_group, kernel);
    else fused.launch(divide_up(pieces, lanes), lanes, kernel);
}

}  // namespace

template <std::floating_point T>
void core::solve_tridiagonal(const AlgorithmCall& call, std::size_t length, const Destination& out) {
    const Device device = out.device();
    const bool reduces_cyclically = policy_for(device).tridiagonal == Policy::Tridiagonal::cyclic_reduction &&
                                    backend_of(device).capabilities_for_algorithms().max_group_size >= gpu_group;
    const int longest = reduces_cyclically ? gpu_piece : cpu_piece;
    if (length <= static_cast<std::size_t>(longest)) {
        solve_pieces<T>(call, length, longest, out);
        return;
    }
    const Span<T> lower = scratch<T>(call.size, device), upper = scratch<T>(call.size, device),
                  right = scratch<T>(call.size, device);
    solve_pieces<T>(call, length, longest, destination(tie(lower, upper, right)));

    const Plan plan{.options = call.plan.options, .queue = call.plan.queue};
    const std::size_t in_system = length / static_cast<std::size_t>(longest);
    const Span<T> separators = scratch<T>(call.size / length * in_system, device);
    const auto equation_of_separator = [&](const Index& number) {
        const ConstantLiterals constants;
        const Index place = (number % as_index(in_system) + 1) * longest - 1,
                    i = number / as_index(in_system) * as_index(length) + place;
        Row<T> next;
        if_(place + 1 < as_index(length), [&] { next = {lower[i + 1], upper[i + 1], right[i + 1]}; });
        const Value<T> taken = lower[i] * upper[i - 1] + upper[i] * next.lower;
        check_pivots(abs(taken) <= most_growth<T> * (abs(lower[i]) + 1 + abs(upper[i])), call.where);
        return tuple_of(-lower[i] * lower[i - 1], 1 - taken, -upper[i] * next.upper,
                        right[i] - lower[i] * right[i - 1] - upper[i] * next.right);
    };
    run_tridiagonal<T>(
        call_on<Equation<T>>(kiln::map(equation_of_separator, iota<std::int64_t>(separators.size())), plan, call.where),
        in_system, destination(separators));

    const auto unknown = [&](const Index& system, const Index& place, const Value<T>& to_before,
                             const Value<T>& to_after, Value<T> x) {
        const ConstantLiterals constants;
        const Index piece = place / longest, own = system * as_index(in_system) + piece;
        if_(piece > 0, [&] { x -= to_before * separators[own - 1]; });
        if_(piece < as_index(in_system),
            [&] { x = select(place == (piece + 1) * longest - 1, separators[own], x - to_after * separators[own]); });
        return x;
    };
    const Shape shape{call.size / length, length};
    write_elements<T>(kiln::map(unknown, reshape(iota<std::int64_t>(shape[0]), {shape[0], 1}),
                                iota<std::int64_t>(length), reshape(lower, shape), reshape(upper, shape),
                                reshape(right, shape)),
                      out, plan, call.where);
}

template void core::solve_tridiagonal<float>(const AlgorithmCall&, std::size_t, const Destination&);
template void core::solve_tridiagonal<double>(const AlgorithmCall&, std::size_t, const Destination&);

}  // namespace kiln::detail
