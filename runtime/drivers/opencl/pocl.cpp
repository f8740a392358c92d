#include "runtime/drivers/opencl/pocl.hpp"

#include "jit/environment.hpp"

#include <cstdlib>

namespace kiln::detail::opencl {

bool can_pocl_link() { return is_on_path("ld"); }

// Only these variables mend its faults, and they are read at each compilation.
void prepare_pocl(unsigned major_version) {
    // Its usual way to compile a group ends the process on many kernels: "did not reach a fixpoint".
    if (major_version == 6) setenv("POCL_WORK_GROUP_METHOD", "cbs", 0);
    // It may repeat a load where its value is used, even after a store to that address.
    if (major_version >= 7) setenv("POCL_PREGION_VALUE_REMAT", "0", 0);
}

}  // namespace kiln::detail::opencl
