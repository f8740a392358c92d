// What an algorithm learns of an expression while it traces it.
#pragma once

#include <kiln/array/fusion.hpp>

namespace kiln::detail {

/// A map may take a few elements down each of these lines at once, so that convolutions share their loads.
struct Strips {
    Lines lines;
    /// How far their weights reach along the lines, and across them.
    std::size_t rows = 0, columns = 0;
    std::size_t streams_before = 0;
    /// Parameters: the index of the strip's first element, and how far down this one is. Near an edge, they are
    /// the element's own index and -1.
    std::array<Operand, 2> place = {};
};

/// The buffers whose own element an expression reads or stores. The algorithm moves those itself, once and in packs.
struct Streams {
    struct Stream : Column {
        /// Parameters of the expression's function if it is read, and results if it is stored.
        std::vector<Operand> registers;
    };

    /// In a kernel that reduces lines and then goes over them again, their totals are parameters too.
    struct Fused {
        struct Total {
            std::shared_ptr<const LineTotals> totals;
            std::vector<Operand> registers;
            std::size_t streams_before;
        };

        Lines lines;
        /// Otherwise its function has the parameters `place`: the element's o, j and i.
        bool has_one_element_for_each_line;
        std::array<Operand, 3> place = {};
        std::vector<Total> totals = {};
    };

    std::size_t size;
    /// Of the call that this is one rank's part of.
    std::size_t whole_size = size;
    std::vector<Stream> read, stored;
    Fused* fused = nullptr;
    /// A view reads an element of its own for each index, but not the one at that index.
    bool has_displaced_view = false;
    /// The lines along which a transposed view's source is contiguous.
    std::optional<Lines> crossed = {};
    bool offers_strips = false;
    std::optional<Strips> strips = {};
};

}  // namespace kiln::detail
