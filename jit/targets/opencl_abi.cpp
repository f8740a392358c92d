#include "jit/targets/opencl_abi.hpp"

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

}  // namespace kiln::detail
