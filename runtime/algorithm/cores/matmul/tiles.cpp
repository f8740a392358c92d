// A GPU's group multiplies one pair of tiles while the next ones arrive. Its totals leave through shared memory, so
// that whole rows are stored together, and the user's functor is inlined only a few times.
#include "jit/lang/matrix.hpp"
#include "runtime/algorithm/cores/matmul/kernels.hpp"
#include "runtime/algorithm/cores/matmul/multipliers.hpp"

#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

using Kind = MatrixInstruction::Kind;
using Unit = GpuTiles::Unit;

template <class T>
class BlockProduct {
public:
    explicit BlockProduct(const TilesKernel& kernel)
        : kernel_(kernel), product_(kernel.product), tiles_(kernel.tiles), type_(product_.a.type),
          part_(product_.part(group_id())), stages_(tiles_, product_), multiplier_(Multiplier<T>::make(stages_)) {
        if (tiles_.copies_boxes) boxes_.emplace(stages_);
    }

    void run() {
        // An offset that is 0 only at run time keeps these out of the registers.
        if (product_.is_long) carried_ = private_array<T>(multiplier_->totals.size()) + (product_.depth >> 63);
        start_first_tiles();
        if (!tiles_.persists) {
            if (tiles_.copies_in_background) if_(!kernel_.output.is_split, [&] { prefetch_functors_inputs(); });
            multiply();
            write_block(part_, 0);
            if (kernel_.last_group) kernel_.last_group->finish(product_, part_, kernel_.output);
            return;
        }
        for (const Index number : range(group_id(), product_.part_count, group_count())) {
            multiply();
            const ProductPart done = part_;
            barrier();
            if_(number + group_count() < product_.part_count, [&] {
                part_ = product_.part(number + group_count());
                start_first_tiles();
            });
            write_block(done, stages_ahead());
        }
    }

private:
    /// A core's only group keeps a product on its way across the barrier, whose stage cannot be filled yet.
    unsigned pending_products() const { return tiles_.is_alone_on_its_core() ? 1 : 0; }
    unsigned stages_ahead() const { return tiles_.stages - 1 - pending_products(); }

    /// For one result in each cache line of `float`s.
    void prefetch_functors_inputs() const {
        const std::int64_t apart = std::min(tiles_.columns, 32U), in_a_row = tiles_.columns / apart;
        for (const Index own : range(local_id(), in_a_row * tiles_.rows, tiles_.group_size())) {
            const Index row = part_.top + own / in_a_row, column = part_.left + own % in_a_row * apart;
            if_((row < product_.rows) & (column < product_.columns),
                [&] { kernel_.output.prefetch_inputs(part_.batch * product_.rows + row, column); });
        }
    }

    void start_first_tiles() {
        if (boxes_) {
            boxes_->aim(part_);
            for (unsigned stage = 0; stage < stages_ahead(); ++stage) boxes_->copy_next(static_cast<int>(stage));
            return;
        }
        stages_.aim(part_);
        if (!tiles_.copies_in_background) return stages_.load_next();
        for (unsigned stage = 0; stage < stages_ahead(); ++stage)
            stages_.copy_next(static_cast<int>(stage) * stages_.room);
    }

    void multiply() {
        Numbers<T>& totals = multiplier_->totals;
        for (std::size_t k = 0; k < totals.size(); ++k) {
            totals[k] = 0;
            if (product_.is_long) carried_[k] = 0;
        }
        if (boxes_) multiply_behind_boxes(*boxes_);
        else if (tiles_.copies_in_background) multiply_behind_copies();
        else multiply_behind_loads();
        for (std::size_t k = 0; product_.is_long && k < totals.size(); ++k) totals[k] += carried_[k];
        if (tiles_.unit != Unit::work_item) return;
        // Totals that are stored in packs would get registers in the same banks as the factors that they meet, which
        // costs a tenth of the speed.
        const Value<T> one = cast<T>(min(product_.splits.value, 1));
        for (Value<T>& total : totals) total *= one;
    }

    void for_each_step(FunctionRef<void()> step) {
        // In each total's own terms. The matrix instructions add 16 at a time.
        const unsigned terms_between_carries = tiles_.unit == Unit::work_item ? 256 : 1024;
        const std::int64_t depth = tiles_.depth, interval = std::int64_t{terms_between_carries} * tiles_.slices;
        for (const Index done : range(0, part_.end - part_.begin, depth)) {
            step();
            if (product_.is_long)
                if_(((done + depth) & (interval - 1)) == 0, [&] {
                    multiplier_->await(0);
                    for (std::size_t k = 0; k < multiplier_->totals.size(); ++k)
                        carry<T>(carried_[k], multiplier_->totals[k]);
                });
        }
    }

    void multiply_behind_copies() {
        const bool by_squads = tiles_.unit == Unit::squad;
        Value<int> filled = static_cast<int>(stages_ahead()) * stages_.room, used;
        for_each_step([&] {
            record_matrix({.kind = Kind::await_copies,
                           .amount = static_cast<std::uint8_t>(stages_ahead() - 1),
                           .flags = static_cast<std::uint8_t>(by_squads ? MatrixInstruction::for_squads : 0)});
            barrier();
            if (!by_squads) stages_.copy_next(filled);
            multiplier_->add(used, used + stages_.a_room);
            if (by_squads) stages_.copy_next(filled);
            multiplier_->await(pending_products());
            stages_.go_round(filled);
            stages_.go_round(used);
        });
        multiplier_->await(0);
        record_matrix({Kind::await_copies});
    }

    void multiply_behind_boxes(BoxStager& boxes) {
        const auto last = static_cast<int>(tiles_.stages) - 1;
        // The last block's totals have left through these stages.
        if (tiles_.persists) {
            record_matrix({.kind = Kind::await_copies, .flags = MatrixInstruction::for_squads});
            barrier();
        }
        for (auto stage = static_cast<int>(stages_ahead()); stage < last; ++stage) boxes.copy_next(stage);
        barrier();
        Value<int> free = last, used;
        for_each_step([&] {
            boxes.await(used);
            multiplier_->add(used * stages_.room, used * stages_.room + stages_.a_room);
            multiplier_->await(1);
            barrier();
            boxes.copy_next(free);
            free = used;
            used = select(used == last, 0, used + 1);
        });
        multiplier_->await(0);
    }

    void multiply_behind_loads() {
        Value<int> stage;
        for_each_step([&] {
            stages_.store_loaded(stage);
            // Behind the barrier, the assembler would put these off.
            stages_.load_next();
            barrier();
            multiplier_->add(stage, stage + stages_.a_room);
            stages_.go_round(stage);
        });
    }

    /// The block leaves in slabs of so many rows, with a copy of each for each slice.
    struct Slab {
        const ProductPart& part;
        AnyPointer totals;
        int rows, pitch;
    };

    /// It leaves the first stages alone.
    void write_block(const ProductPart& part, unsigned busy_stages) const {
        Slab slab{part, stages_.memory_from(busy_stages, layout_of<T>), static_cast<int>(tiles_.rows),
                  static_cast<int>(tiles_.columns) + 8};
        while (static_cast<std::size_t>(slab.rows * slab.pitch) * tiles_.slices * sizeof(T) >
               tiles_.stage_bytes(type_) * (tiles_.stages - busy_stages))
            slab.rows /= 2;
        const Index rows = min(product_.rows - part.top, std::int64_t{tiles_.rows});
        const auto write_slab = [&](const Index& first) {
            barrier();
            fill(slab, cast<int>(first));
            barrier();
            const Index count = min(rows - first, std::int64_t{slab.rows});
            const ProductOutput& output = kernel_.output;
            if (output.pack == 1) write_rows(slab, first, count, 1);
            else
                if_(output.takes_packs, [&] { write_rows(slab, first, count, output.pack); }).else_([&] {
                    write_rows(slab, first, count, 1);
                });
        };
        if (slab.rows == static_cast<int>(tiles_.rows)) write_slab(0);
        else
            for (const Index first : range(0, rows, slab.rows)) write_slab(first);
    }

    void fill(const Slab& slab, const Value<int>& first) const {
        const int in_slab = slab.rows - 1;
        const Value<int>& own_row = multiplier_->first_row;
        const Index own =
            (multiplier_->slice * slab.rows + (own_row & in_slab)) * slab.pitch + multiplier_->first_column;
        for (int top = 0; top < static_cast<int>(tiles_.rows); top += slab.rows)
            if_((own_row & ~in_slab) + top == first, [&] {
                multiplier_->for_each_run([&](int row, int column, std::span<const Value<T>> run) {
                    if ((row & ~in_slab) != top) return;
                    Items items;
                    for (const Value<T>& total : run) items.push_back(as_any(total));
                    slab.totals.store_pack(own + ((row & in_slab) * slab.pitch + column), items, false);
                });
            });
    }

    void write_rows(const Slab& slab, const Index& first, const Index& count, unsigned pack) const {
        const unsigned neighbours = std::min(tiles_.columns / pack, tiles_.group_size());
        const std::int64_t apart = tiles_.group_size() / neighbours,
                           together = std::clamp<std::int64_t>(slab.rows / apart, 1,
                                                               std::clamp(kernel_.finished_together / pack, 1U, 8U));
        const Index top = slab.part.batch * product_.rows + slab.part.top + first;
        // With this 0, no address is worked out before the loops, where it would take the totals' registers.
        const Index own = local_id() + (top >> 63);
        const auto write = [&](const Index& y, const Index& x, std::int64_t row_count) {
            std::vector<Index> rows;
            Items totals;
            for (std::int64_t k = 0; k < row_count; ++k) {
                rows.push_back(top + y + k * apart);
                Numbers<T> sums(pack);
                for (std::int64_t slice = 0; slice < tiles_.slices; ++slice) {
                    const Items loaded =
                        slab.totals.load_pack((y + (slice * slab.rows + k * apart)) * slab.pitch + x, pack);
                    for (unsigned j = 0; j < pack; ++j)
                        sums[j] = slice == 0 ? loaded[j].as<T>() : Value<T>(sums[j] + loaded[j].as<T>());
                }
                for (const Value<T>& sum : sums) totals.push_back(as_any(sum));
            }
            kernel_.output.write(slab.part.split, rows, slab.part.left + x, totals);
        };
        const Index width = min(product_.columns - slab.part.left, std::int64_t{tiles_.columns});
        for (const Index x : range((own & (neighbours - 1)) * pack, width, neighbours * pack)) {
            Index y = own >> std::countr_zero(neighbours);
            if (together > 1)
                while_([&] { return y + (together - 1) * apart < count; },
                       [&] {
                           write(y, x, together);
                           y += together * apart;
                       });
            for (const Index rest : range(y, count, apart)) write(rest, x, 1);
        }
    }

    const TilesKernel& kernel_;
    const TracedProduct& product_;
    const GpuTiles& tiles_;
    Type type_;
    ProductPart part_;
    TileStages stages_;
    std::optional<BoxStager> boxes_;
    std::unique_ptr<Multiplier<T>> multiplier_;
    PrivatePointer<T> carried_;
};

}  // namespace

void TilesKernel::operator()() const {
    record::ask_for_resident_groups(tiles.resident_groups);
    if (product.a.type == Type::f64) BlockProduct<double>(*this).run();
    else BlockProduct<float>(*this).run();
}

}  // namespace kiln::detail
