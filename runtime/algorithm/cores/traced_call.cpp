#include "runtime/algorithm/cores/traced_call.hpp"

#include "jit/tree/builder.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

// Every load comes before the first call, so that they are all in flight together, whatever the functor does.
Items read_items(const TracedCall& call, std::span<const Index> firsts, unsigned count, bool stores,
                 std::size_t streams_before = 0, std::span<const Operand> more = {}) {
    std::vector<Items> loaded;
    const NodeId first_load = record::size();
    for (const AnyPointer& stream : call.read) loaded.push_back(reader_of(stream)(firsts, count));
    for (Node& node : std::span(Builder::current().tree.nodes).subspan(first_load))
        if (call.spares_caches && node.op == Op::load) node.data = static_cast<std::uint64_t>(LoadHint::streaming);
    if (firsts.size() > 1 && call.loads_ahead) Builder::current().add({.op = Op::fence});
    std::vector<Leaf> result_leaves(call.type.leaves.begin(), call.type.leaves.end());
    for (const AnyPointer& stream : call.stored)
        std::ranges::copy(stream.element_type().leaves, std::back_inserter(result_leaves));
    const Layout results{result_leaves, 0}, stored_type{results.leaves.subspan(call.type.leaves.size()), 0};

    Items items;
    for (const Index& first : firsts) {
        Items pack;
        for (std::int64_t k = 0; k < count; ++k) {
            std::vector<Operand> arguments{Access::operand(first + k)};
            for (std::size_t stream = 0; stream <= loaded.size(); ++stream) {
                const std::size_t each = stream == streams_before ? more.size() / firsts.size() : 0;
                std::ranges::copy(more.subspan(items.size() * each, each), std::back_inserter(arguments));
                if (stream < loaded.size())
                    std::ranges::copy(loaded[stream][items.size()].leaves(), std::back_inserter(arguments));
            }
            items.push_back(
                pack.emplace_back(AnyValue::result_of(call.element, arguments, results)).part(0, call.type));
        }
        if (!stores) continue;
        Items stored;
        for (const AnyValue& all : pack) stored.push_back(all.part(call.type.leaves.size(), stored_type));
        Columns(stored_type, call.stored).store_pack(first, stored, false);
    }
    return items;
}

}  // namespace

Reader TracedCall::reader() const {
    return [this](std::span<const Index> firsts, unsigned count) { return read_items(*this, firsts, count, true); };
}

Items TracedCall::read_with(std::span<const Index> places, std::size_t streams_before,
                            std::span<const Operand> more) const {
    return read_items(*this, places, 1, true, streams_before, more);
}

AnyValue TracedCall::peek(const Index& index) const {
    return std::move(read_items(*this, {&index, 1}, 1, false).front());
}

Value<bool> TracedCall::holds(const AnyValue& a, const AnyValue& b) const {
    return Combiner{helper, &layout_of<bool>}(a, b).as<bool>();
}

Total TracedCall::initial() const {
    Total total(op);
    if (initial_value) {
        total.value = AnyValue::result_of(*initial_value, {}, op.type());
        total.exists = true;
    }
    return total;
}

}  // namespace kiln::detail
