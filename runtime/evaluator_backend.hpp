#pragma once

#include "runtime/host_memory.hpp"

namespace kiln::detail {

/// It has a GPU's limits and gets a GPU's plans, so that what passes here fits there.
class EvaluatorBackend : public InProcessBackend {
public:
    explicit EvaluatorBackend(EvaluatorOptions chosen);

    std::unique_ptr<Program> build(KernelSource kernel) override;

    const EvaluatorOptions options;
};

}  // namespace kiln::detail
