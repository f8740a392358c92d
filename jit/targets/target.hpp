// kiln's own half of building a kernel. It needs no device, so what it makes can be stored.
#pragma once

#include "jit/targets/opencl_abi.hpp"

#include <kiln/tree/route.hpp>

namespace kiln::detail {

struct Code {
    /// An object file, SPIR-V, PTX or OpenCL C; or what an OpenCL driver has made of that.
    std::string bytes;
    bool is_driver_binary = false;
    /// On `host`, the room in which a group keeps its values across a barrier.
    std::size_t frame_bytes = 0;
};

class Compiler {
public:
    Compiler() = default;
    Compiler(const Compiler&) = delete;
    Compiler& operator=(const Compiler&) = delete;
    virtual ~Compiler() = default;

    /// Code from compilers with the same target can stand in for each other. It starts with the route.
    virtual std::string target() const = 0;
    virtual Code compile(const KernelSource& kernel) const = 0;
};

class HostCompiler final : public Compiler {
public:
    explicit HostCompiler(unsigned lanes) : lanes_(lanes) {}

    std::string target() const override;
    Code compile(const KernelSource& kernel) const override;

private:
    unsigned lanes_;
};

class OpenClCompiler final : public Compiler {
public:
    OpenClCompiler(Route route, std::size_t max_parameters, unsigned compute_capability, DriverTraits driver = {})
        : route_(route), max_parameters_(max_parameters), compute_capability_(compute_capability), driver_(driver) {}

    /// Its PTX runs on every NVIDIA GPU that has the route.
    static const OpenClCompiler& for_any_nvidia_gpu();

    std::string target() const override;
    Code compile(const KernelSource& kernel) const override;

private:
    Route route_;
    std::size_t max_parameters_;
    unsigned compute_capability_;
    DriverTraits driver_;
};

}  // namespace kiln::detail
