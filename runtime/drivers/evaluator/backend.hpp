#pragma once

#include "runtime/drivers/host/memory.hpp"

namespace kiln::detail {

/// It has a GPU's limits and gets a GPU's policy, so that what passes here fits there.
class EvaluatorBackend : public InProcessBackend {
public:
    /// Groups cooperate only in the families of NVIDIA's GPUs and of `host`. With matrix instructions it has the shared
    /// memory of an H100, and so few cores that small products get large tiles.
    explicit EvaluatorBackend(EvaluatorOptions chosen, Family family = Family::nvidia_gpu,
                              MatrixInstructions matrices = MatrixInstructions::none);

    const Target* target() const override { return nullptr; }
    std::unique_ptr<Program> load(KernelSource kernel, const Code& code) override;

    const EvaluatorOptions options;

private:
    bool tracks_writes() const override { return true; }
};

}  // namespace kiln::detail
