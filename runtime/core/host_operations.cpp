#include "runtime/core/host_operations.hpp"

#include "runtime/core/backend.hpp"

#include <algorithm>

namespace kiln::detail {

void note_host_operation(const MemoryRange& range, bool writes, Location where) {
    const Builder* open = Builder::current_or_null();
    if (open == nullptr || !open->user_code.is_running) return;
    Builder& builder = Builder::current(where);
    const auto is_conditional = [](const Builder::OpenBlock& block) { return block.role != Builder::Role::function; };
    if (std::ranges::any_of(builder.open_blocks, is_conditional))
        builder.refuse("the host reads or copies a buffer inside a traced branch or loop. That would happen once, "
                       "while the kernel is traced. Index the buffer instead, or move this before the kernel.");
    if (writes && std::ranges::any_of(builder.arguments, [&](const Argument& used) { return overlap(used, range); }))
        builder.refuse("the host writes a buffer that the kernel has used. That would happen while the kernel is "
                       "traced, before any of it. Index the buffer instead, or move this out of the kernel.");
    builder.user_code.touched.emplace_back(range, builder.location());
}

void expect_untouched_outputs(const Builder& builder, const std::vector<bool>& is_written) {
    for (const auto& [range, where] : builder.user_code.touched)
        for (std::size_t k = 0; k < builder.arguments.size(); ++k)
            if (is_written[k] && overlap(builder.arguments[k], range))
                record::refuse("the host reads or copies a buffer that the kernel writes. That would happen while the "
                               "kernel is traced, before any of it. Write x[i] for x.get(i), or move this out of the "
                               "kernel.",
                               where);
}

}  // namespace kiln::detail
