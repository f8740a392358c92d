// Where the devices come from. Each driver defines its own function.
#pragma once

#include "runtime/core/backend.hpp"

namespace kiln::detail {

/// The CPU, with subgroups of 4, 8 or 16 lanes. Tests use widths other than the machine's own.
Backend& host_backend(unsigned lanes);

struct Survey {
    /// Each device's best route comes before any second one.
    std::vector<Backend*> backends;
    /// A sentence for each driver or device that kiln cannot use.
    std::vector<std::string> obstacles;
};
// The first call of each loads the drivers, which a program on `host` so never does.
Survey survey_cuda();
Survey survey_opencl();
/// Both, with CUDA's first.
Survey survey_drivers();

inline bool is_unreliable(Device device) { return backend_of(device).info.is_unreliable; }

/// The `number`th of the devices that are like the default one, counting round. It becomes the default device unless
/// that has been asked for before.
Device device_for_process(std::size_t number);

}  // namespace kiln::detail
