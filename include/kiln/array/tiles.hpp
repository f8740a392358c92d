// Between arrays and a group's tiles.
#pragma once

#include <kiln/array/shaped.hpp>
#include <kiln/lang/tile.hpp>

namespace kiln {
namespace detail {

/// Where a tile lies in a view.
struct TilePlace {
    const Strides& strides;
    /// Of the view's source, unless that is an expression.
    const MemoryRange* elements;
    std::span<const Operand> indices;
    Location where;
};

/// `define_reader` gives a function from an index of the view's source to its element.
Ref record_tile_load(Type type, tile::Sides sides, const TilePlace& place, FunctionRef<Routine()> define_reader);
void record_tile_store(Operand tile, const TilePlace& place);

}  // namespace detail

/// The tile whose first element is `array(row, column)`. What lies outside the array is zero. Of an array with more
/// axes, the indices before those two choose a matrix.
template <std::size_t Rows, std::size_t Columns, ArrayLike X, KernelInteger... Others>
    requires TileElement<detail::ElementOf<X>> && (Rows != traced_side && Columns != traced_side)
Tile<detail::ElementOf<X>, Rows, Columns> load_tile(const X& array, detail::Subscript first, const Others&... others) {
    using namespace detail;
    using T = ElementOf<X>;
    const auto load_from = [&]<class Source, bool IsWritable>(const View<Source, IsWritable>& view) {
        const MemoryRange* elements = nullptr;
        if constexpr (is_elements<Source>) elements = &view.source().memory_range();
        const auto element = [&](const Index& index) { return view.source().at(Cursor(index)); };
        return record_tile_load(
            number_type<T>(), {Rows, Columns},
            {view.strides(), elements, std::array{first.operand, operand_as<std::int64_t>(others)...}, first.where},
            [&] { return define_functor<T, std::int64_t>(element); });
    };
    if constexpr (is_view<X>) return Access::adopt<Tile<T, Rows, Columns>>(load_from(array));
    else return Access::adopt<Tile<T, Rows, Columns>>(load_from(as_view(array, first.where)));
}

/// `store_tile(view, row, column, tile)`, with indices as for `load_tile`. What lies outside the view is not stored.
template <TileElement T, class... Others>
    requires(sizeof...(Others) >= 2)
void store_tile(const detail::View<detail::Elements<T>, true>& view, detail::Subscript first, const Others&... others) {
    using namespace detail;
    const std::tuple<const Others&...> all(others...);
    using Last = std::remove_cvref_t<std::tuple_element_t<sizeof...(Others) - 1, decltype(all)>>;
    static_assert(AnyTile<Last>, "kiln: store_tile takes a view, its indices, and last of all the tile");
    const Operand converted = tile_as<T>(std::get<sizeof...(Others) - 1>(all), first.where);
    const auto indices = [&]<std::size_t... K>(std::index_sequence<K...>) {
        return std::array{first.operand, operand_as<std::int64_t>(std::get<K>(all))...};
    }(std::make_index_sequence<sizeof...(Others) - 1>{});
    record_tile_store(converted, {view.strides(), &view.source().memory_range(), indices, first.where});
}

}  // namespace kiln
