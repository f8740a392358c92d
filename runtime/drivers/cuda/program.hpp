#pragma once

#include "runtime/drivers/cuda/api.hpp"

namespace kiln::detail::cuda {

/// In the thread's context. Throws a `BuildError` with the driver's log.
ModuleHandle load_module(const std::string& ptx);

}  // namespace kiln::detail::cuda
