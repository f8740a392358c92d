#pragma once

#include "runtime/drivers/host/memory.hpp"

namespace kiln::detail {

/// It has a GPU's limits and gets a GPU's policy, so that what passes here fits there.
class EvaluatorBackend : public InProcessBackend {
public:
    /// Groups cooperate only in the families of NVIDIA's GPUs and of `host`.
    explicit EvaluatorBackend(EvaluatorOptions chosen, Family family = Family::nvidia_gpu);

    const Target* target() const override { return nullptr; }
    std::unique_ptr<Program> load(KernelSource kernel, const Code& code) override;

    const EvaluatorOptions options;

private:
    bool tracks_writes() const override { return true; }
};

}  // namespace kiln::detail
