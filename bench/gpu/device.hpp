#pragma once

#include <kiln/kiln.hpp>

namespace bench {

/// On the route `cuda`, unless `KILN_DEVICE` asks for `ptx`.
inline kiln::Device nvidia_gpu() {
    return kiln::default_device().route() == kiln::Route::ptx ? kiln::default_device() : kiln::find_device("cuda");
}

}  // namespace bench
