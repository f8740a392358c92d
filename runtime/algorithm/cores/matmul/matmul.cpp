// The factors are read where they lie. A product is one launch, and a second if it splits its sums.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/cores/matmul/factors.hpp"
#include "runtime/algorithm/cores/matmul/kernels.hpp"
#include "runtime/core/scratch.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// The neighbouring results that fit one store.
unsigned widest_pack_for(const Destination& out, const Layout& total) {
    std::size_t widest = total.size;
    for (const Column& column : out.columns)
        widest = std::max(widest, is_one_number(*column.type) ? column.type->size : 16);
    return static_cast<unsigned>(16 / widest);
}

bool takes_packs(const Destination& out, std::size_t columns, unsigned pack) {
    return columns % pack == 0 && std::ranges::all_of(out.columns, [&](const Column& column) {
               return is_aligned(column.elements, pack * column.type->size);
           });
}

class Multiplication {
public:
    Multiplication(const Product& product, const Factors& factors)
        : product_(product), factors_(factors), device_(product.out.device()),
          total_type_(product.type == Type::f64 ? layout_of<double> : layout_of<float>),
          pack_(widest_pack_for(product.out, total_type_)),
          takes_packs_(takes_packs(product.out, factors.columns, pack_)), plan_(make_plan()),
          splits_(plan_.splits_of(factors.depth)) {}

    void run() {
        if (const auto* strips = std::get_if<CpuStrips>(&plan_.method); strips != nullptr && strips->is_turned)
            std::swap(factors_.a, factors_.b);
        if (plan_.copies_factors) factors_.copy_for_tiles(device_, product_);
        if (auto* tiles = std::get_if<GpuTiles>(&plan_.method)) tiles->copies_boxes &= factors_.size().takes_boxes();
        if (splits_ > 1) partial_totals_ = allocate_scratch(device_, splits_ * product_.out.size(), total_type_.size);
        multiply();
        if (splits_ > 1 && !plan_.last_group_adds) add_partial_totals();
    }

private:
    bool is_total(const Layout& type) const {
        return type.size == total_type_.size && type.leaves.front().type == total_type_.leaves.front().type;
    }

    ProductPlan make_plan() const {
        ProductSize size = factors_.size();
        size.has_functor = !product_.is_built_in;
        const bool is_on_gpu = policy_for(device_).matmul == Policy::Matmul::tiles_in_shared_memory;
        return (is_on_gpu ? plan_product_for_gpu : plan_product_for_cpu)(size, backend_of(device_));
    }

    /// Hands `launch` the call with the user's functor traced, and where its results go.
    void with_functor(bool is_split, FunctionRef<void(FusedCall&, const ProductOutput&)> launch) const {
        const auto nothing = [](const Cursor& cursor) { cursor.yield({}); };
        const AlgorithmCall call{product_.signature, 0, total_type_, nothing, product_.plan, product_.where};
        FusedCall fused("matmul", call, {Writes::anywhere, {&product_.out}, nullptr, product_.define_finish});
        launch(fused, {.finish = fused.traced().helper,
                       .out = FusedCall::columns_of(product_.out),
                       .columns = as_index(factors_.columns),
                       .size = as_index(product_.out.size()),
                       .matrix_rows = factors_.has_batch_axes ? std::optional(as_index(factors_.rows)) : std::nullopt,
                       .partial_totals = FusedCall::pointer_to(partial_totals_, total_type_),
                       .is_split = as_argument(is_split),
                       .pack = pack_,
                       .takes_packs = as_argument(takes_packs_)});
    }

    std::optional<LastGroupAdds> last_group(const FusedCall& fused, bool is_possible) const {
        if (!is_possible || !fused.capabilities().groups_can_cooperate) return {};
        return LastGroupAdds{TaggedWords::allocate(device_, plan_.last_group_adds ? factors_.blocks_of(plan_) : 1),
                             as_argument(plan_.last_group_adds)};
    }

    void multiply() const {
        const std::size_t groups = std::min(factors_.blocks_of(plan_) * splits_, plan_.most_groups);
        with_functor(splits_ > 1, [&](FusedCall& fused, const ProductOutput& output) {
            const std::array<const MemoryRange*, 2> read{&factors_.a.elements, &factors_.b.elements};
            fused.reads_in_place(read);
            if (const auto* tiles = std::get_if<GpuTiles>(&plan_.method)) {
                constexpr std::size_t finished_bytes = 128;
                const auto together = static_cast<unsigned>(std::bit_floor(fused.most_items(finished_bytes, 0)));
                fused.launch(
                    groups, tiles->group_size(),
                    TilesKernel{factors_.traced(plan_), output, *tiles, last_group(fused, !tiles->persists), together});
            } else if (const auto* lines = std::get_if<GpuLines>(&plan_.method)) {
                fused.launch(groups, GpuLines::group_size,
                             LinesProductKernel{factors_.traced(plan_), output, last_group(fused, true),
                                                as_argument(std::countr_zero(lines->neighbours)), lines->takes_packs});
            } else if (std::holds_alternative<GpuShallow>(plan_.method)) {
                fused.launch(groups, GpuShallow::group_size, ShallowKernel{factors_.traced(plan_), output});
            } else {
                const auto& strips = std::get<CpuStrips>(plan_.method);
                fused.launch(groups, strips.lanes,
                             StripsKernel{factors_.traced(plan_), output, strips, as_index(plan_.chunk_depth),
                                          factors_.a.lines == 1, product_.is_built_in && is_total(*product_.out.type)});
            }
        });
    }

    void add_partial_totals() const {
        const auto* strips = std::get_if<CpuStrips>(&plan_.method);
        const unsigned parts = strips != nullptr ? 1 : 4,
                       neighbours = strips != nullptr ? strips->lanes : GpuLines::group_size / parts;
        with_functor(false, [&](FusedCall& fused, const ProductOutput& output) {
            fused.launch(divide_up(product_.out.size(), neighbours), neighbours * parts,
                         PartialTotalsKernel{as_index(splits_), output, neighbours, parts});
        });
    }

    const Product& product_;
    Factors factors_;
    Device device_;
    const Layout& total_type_;
    unsigned pack_;
    bool takes_packs_;
    ProductPlan plan_;
    std::size_t splits_;
    MemoryRange partial_totals_;
};

}  // namespace

void core::matmul(const Product& product) {
    const QueueScope queue(product.plan.queue);
    Factors factors(product);
    const auto copy_factors_if = [&](const auto& is_endangered) {
        const bool are_one = factors.a.elements == factors.b.elements;
        if (is_endangered(factors.a.elements)) factors.a.elements = scratch_copy_of(factors.a.elements);
        if (are_one) factors.b.elements = factors.a.elements;
        else if (is_endangered(factors.b.elements)) factors.b.elements = scratch_copy_of(factors.b.elements);
    };
    copy_factors_if([&](const MemoryRange& elements) {
        return std::ranges::any_of(product.out.columns,
                                   [&](const Column& out) { return overlap(out.elements, elements); });
    });
    try {
        Multiplication(product, factors).run();
    } catch (const ElementsHaveEffects&) {
        copy_factors_if([](const MemoryRange& /*elements*/) { return true; });
        Multiplication(product, factors).run();
    }
}

}  // namespace kiln::detail
