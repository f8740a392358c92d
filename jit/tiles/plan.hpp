// Where each tile lies, and what multiplies them.
#pragma once

#include "jit/lang/staged_tile.hpp"
#include "jit/tiles/expand.hpp"
#include "jit/tiles/foresight.hpp"
#include "jit/tiles/steps.hpp"

namespace kiln::detail {

struct TilePlan {
    enum class Multiplier : std::uint8_t { work_items, subgroups, squads };

    struct PrivateArray {
        Type type;
        int count;
    };

    /// A loaded factor goes straight to shared memory, where it has a place for each stage.
    struct Image {
        std::size_t offset, bytes;
        unsigned stages = 1;
    };

    /// A loop that fetches these images for its later trips.
    struct Pipeline {
        Foresight foresight;
        std::vector<NodeId> loads;
        /// Those of them that the tensor copy engine brings.
        std::vector<NodeId> boxed_loads = {};
    };

    TilePlan(const Tree& tree, const Outline& outline, const GroupShape& group, const TileDevice& target);

    int depth_of(const TileStep& product) const;
    Multiplier multiplier_of(const TileStep& product) const;
    /// The type in which that one reads its factors.
    Type factor_type(const TileStep& product) const;
    /// A slab of its factors has a multiple of so many terms.
    int depth_step(const TileStep& product) const;
    bool has_image_of(const TileStep& product, const TileFactor& factor) const;
    /// Whether the matrix instructions take the first factor from the registers that hold it.
    bool takes_first_from_registers(const TileStep& product) const;
    /// As a factor with this depth.
    TileLayout layout_of_image(NodeId load, unsigned depth_axis) const;

    TileDevice device;
    int work_items;
    TileSteps steps;
    Arrangement arrangement;
    bool unrolls, has_squads;
    /// Tiles that are never alive together share an array.
    std::vector<PrivateArray> private_arrays;
    std::map<NodeId, std::size_t> array_of;
    std::map<NodeId, Image> images;
    /// By their loops.
    std::map<NodeId, Pipeline> pipelines;
    unsigned stages = 1;
    /// After the images, work-items exchange elements in up to so much shared memory.
    std::size_t exchange_offset = 0, exchange_room = 0;
    /// 0 leaves it to the compiler.
    unsigned resident_groups = 0;
};

}  // namespace kiln::detail
