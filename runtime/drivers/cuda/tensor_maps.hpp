#pragma once

#include "jit/tree/boxes.hpp"
#include "runtime/drivers/cuda/api.hpp"

namespace kiln::detail::cuda {

/// What tells the tensor copy engine where a launch's matrix lies.
TensorMap tensor_map_for(const BoxedMatrix& matrix, std::span<const Argument> arguments);

}  // namespace kiln::detail::cuda
