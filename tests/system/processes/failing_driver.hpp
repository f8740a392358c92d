#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <cstddef>

/// The controls of an OpenCL driver that forwards to the one in `KILN_TEST_REAL_DRIVER`, and of the stand-in for
/// CUDA's. Their symbol is "failing_driver".
struct FailingDriver {
    /// The call with this number fails. Releases are not counted and never fail, since nothing can be done about those.
    long failing_call = -1;
    bool stays_broken = false;
    /// If set, only this function's calls count.
    const char* only = nullptr;
    cl_int status = CL_OUT_OF_RESOURCES;
    /// `clCreateBuffer` fails beyond it.
    std::size_t most_bytes = ~std::size_t{0};

    long calls = 0;
    const char* failed = nullptr;
    /// That the program holds, to objects of any kind.
    long references = 0;
    std::size_t bytes = 0;
};
