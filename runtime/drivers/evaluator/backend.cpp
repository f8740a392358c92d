#include "runtime/drivers/evaluator/backend.hpp"

#include "jit/evaluator/evaluator.hpp"
#include "runtime/core/floating_point.hpp"
#include "runtime/core/profile.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <list>
#include <mutex>

namespace kiln {
namespace detail {
namespace {

class EvaluatorProgram final : public Program {
public:
    EvaluatorProgram(Backend& owner, KernelSource kernel, EvaluatorOptions options, const WorkGroupInfo& limits)
        : Program(owner, ArgumentUses::of(kernel.tree)), kernel_(std::move(kernel)), options_(options),
          limits_(limits) {}

    WorkGroupInfo group_info() const override { return limits_; }

    void launch(const LaunchSize& size, std::span<const Argument> arguments) override {
        const profile::Interval interval("launch", kernel_.name);
        std::vector<Evaluation::Argument> resolved;
        for (const Argument& argument : arguments) {
            std::uint8_t* written = argument.memory ? argument.memory->written_flags() : nullptr;
            resolved.push_back({argument.bits, address_of(argument), argument.bytes,
                                written != nullptr ? written + argument.bits : nullptr});
        }
        const DefaultFloatingPoint mode;
        evaluate({kernel_, size, resolved, options_.subgroup_size, options_.seed});
    }

private:
    KernelSource kernel_;
    EvaluatorOptions options_;
    WorkGroupInfo limits_;
};

}  // namespace

EvaluatorBackend::EvaluatorBackend(EvaluatorOptions chosen, Family family, MatrixInstructions matrices)
    : InProcessBackend({.route = Route::evaluator,
                        .name = fmt::format("subgroups of {}, seed {}", chosen.subgroup_size, chosen.seed),
                        .family = family},
                       {.compute_units = matrices == MatrixInstructions::none ? 128U : 2U,
                        .subgroup_size = chosen.subgroup_size,
                        .max_shared_bytes = std::size_t{matrices == MatrixInstructions::none ? 48U : 227U} << 10,
                        .has_floating_atomics = family == Family::nvidia_gpu,
                        .groups_can_cooperate = family == Family::nvidia_gpu || family == Family::simd_cpu,
                        .matrix_instructions = matrices}),
      options(chosen) {}

std::unique_ptr<Program> EvaluatorBackend::load(KernelSource kernel, const Code& /*code*/) {
    const WorkGroupInfo limits = group_info_of(kernel);
    return std::make_unique<EvaluatorProgram>(*this, std::move(kernel), options, limits);
}

}  // namespace detail

Device evaluator_device(EvaluatorOptions options) {
    constexpr unsigned widest = 64;
    if (!std::has_single_bit(options.subgroup_size) || options.subgroup_size > widest)
        throw Unsupported(
            fmt::format("kiln::evaluator_device: the subgroup size must be a power of two up to {}, not {}.", widest,
                        options.subgroup_size));
    static std::mutex mutex;
    static auto& backends = *new std::list<detail::EvaluatorBackend>;
    const std::scoped_lock lock(mutex);
    for (detail::EvaluatorBackend& backend : backends)
        if (backend.options == options) return Device(backend);
    return Device(backends.emplace_back(options));
}

}  // namespace kiln
