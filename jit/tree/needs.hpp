#pragma once

#include "jit/tree/tree.hpp"

#include <optional>

namespace kiln::detail {

/// What is fixed about a launch when its kernel is compiled.
struct GroupShape {
    std::array<std::uint32_t, 3> size{};  ///< All zero under a `Range`.

    bool is_grid() const { return size[0] != 0; }
    std::uint32_t work_items() const { return size[0] * size[1] * size[2]; }
    std::uint32_t subgroups(unsigned subgroup_size) const { return (work_items() + subgroup_size - 1) / subgroup_size; }
    // Each launch compares these, and the array's own operator would call memcmp.
    friend bool operator==(const GroupShape& a, const GroupShape& b) {
        return a.size[0] == b.size[0] && a.size[1] == b.size[1] && a.size[2] == b.size[2];
    }
};

/// The alignment of every buffer, and of every array in shared or private memory.
inline constexpr unsigned array_alignment = 16;

/// The most shared memory that `Op::group_as_subgroup` takes, in a group of up to 256.
inline constexpr std::size_t emulated_subgroup_bytes = 4096;
/// Such a group has a power of two of work-items, and at least so many. For a ballot it has at most 64.
inline constexpr unsigned narrowest_emulated_subgroup = 8;

/// These two take no negative number.
template <std::integral T>
constexpr T divide_up(T dividend, std::type_identity_t<T> divisor) {
    return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> step) {
    return divide_up(value, step) * step;
}

/// What a tree asks of a device.
struct Needs {
    Needs(const Tree& tree, std::uint32_t subgroups);

    struct Array {
        std::uint64_t offset, bytes;
    };
    std::vector<Array> shared_arrays;  ///< By the number in their nodes.
    std::uint64_t shared_bytes = 0, private_bytes = 0;
    std::optional<Location> groups;  ///< The first line that needs a `Grid`.
    unsigned resident_groups = 0;    ///< 0 leaves it to the compiler.
    bool doubles = false, wide_atomics = false, barriers = false, loops = false, streaming_stores = false;
    bool wide_subgroups = false;
    /// Then the first shared array is aligned for their bands.
    bool squads = false;
};

/// Whether a work-item can tell how wide its subgroup is.
bool uses_subgroups(const Tree& tree);
bool orders_between_groups(const Tree& tree);

/// Whether the tree's arithmetic mostly waits for itself, and no work-item can tell how wide its subgroup is. A CPU
/// then does two registers of lanes in little more than the time of one.
bool gains_from_wide_subgroups(const Tree& tree);

/// Roughly how much code the tree is once its calls are inlined. A function that nothing calls yet counts once.
std::size_t estimated_nodes(const Tree& tree);

/// Of a flat tree: the size of a work-item's registers that may be alive at a barrier.
std::size_t bytes_across_barriers(const Tree& tree);

/// A kernel as a target receives it. Its tree has no `literal` nodes.
struct KernelSource {
    std::string name;  ///< For messages: "kernel (blur.cpp:41)".
    Tree tree;
    GroupShape group;
    Options options;
    Needs needs;
};

}  // namespace kiln::detail
