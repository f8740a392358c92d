#include "runtime/drivers/opencl/pocl.hpp"

#include "jit/environment.hpp"

#include <cstdlib>

namespace kiln::detail::opencl {

bool can_pocl_link() { return is_on_path("ld"); }

// Its usual way to compile a group ends the process on many kernels, and its other way miscompiles some. Whoever has
// chosen one knows that.
bool is_pocl_unreliable(unsigned major_version) {
    return major_version == 6 && variable("POCL_WORK_GROUP_METHOD").empty();
}

// From version 7 on it may repeat a load where its value is used, even after a store to that address. Only this
// variable stops it, and it is read at each compilation.
void prepare_pocl(unsigned major_version) {
    if (major_version >= 7) setenv("POCL_PREGION_VALUE_REMAT", "0", 0);
}

}  // namespace kiln::detail::opencl
