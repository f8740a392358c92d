#include "jit/targets/opencl_abi.hpp"

#include "jit/passes/passes.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {

OpenClAbi::OpenClAbi(const KernelSource& kernel, const CallingConvention& convention) {
    const std::size_t max_parameters = convention.max_parameters;
    const std::vector<Type>& types = kernel.tree.arguments;
    pointers = static_cast<std::size_t>(std::ranges::count_if(types, is_pointer));
    words = launch_words + types.size() - static_cast<std::size_t>(std::ranges::count(types, Type::shared_pointer));
    const std::size_t most_pointers = max_parameters - launch_words - 1;
    if (pointers > most_pointers)
        throw LaunchError(fmt::format("kiln: {} uses {} buffers; its device can pass a kernel at most {}.", kernel.name,
                                      pointers, most_pointers));
    direct_words = pointers + words <= max_parameters ? words : max_parameters - pointers - 1;
    constexpr std::size_t widest_vector = 16;
    are_vectors = convention.words == WordPassing::in_vectors &&
                  round_up(pointers, widest_vector) + round_up(words, widest_vector) <= max_parameters;
    if (are_vectors) words_per_parameter = widest_vector;
    if (convention.words == WordPassing::in_one_array) words_per_parameter = direct_words;
}

GroupShape launched_group(const GroupShape& group, const Target& target) {
    return target.has_opencl_subgroups() ? GroupShape{{group.work_items(), 1, 1}} : group;
}

Tree tree_for_opencl(Tree tree, const GroupShape& group, const Target& target) {
    tree = flatten(std::move(tree));
    if (target.has_opencl_subgroups())
        tree = take_turns_at_locks(place_by_subgroups(tree, group, target.subgroup_size), Position::lane_id,
                                   target.subgroup_size);
    else tree = take_turns_at_locks(without_exchanges(std::move(tree)), Position::subgroup_id, widest_hidden_subgroup);
    return target.features.is_cpu ? with_obstacles(tree) : std::move(tree);
}

}  // namespace kiln::detail
