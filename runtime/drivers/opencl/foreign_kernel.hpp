#pragma once

#include "runtime/core/launches/kept_kernel.hpp"
#include "runtime/drivers/opencl/backend.hpp"

namespace kiln::detail::opencl {

/// A kernel that kiln did not trace: its parameters are the user's own.
class ForeignKernel final : public KeptKernel, public std::enable_shared_from_this<ForeignKernel> {
public:
    ForeignKernel(OpenClBackend& backend, KernelHandle kernel);

    const std::string& name() const override { return name_; }
    std::vector<ArgumentInfo> arguments() const override { return parameters_; }
    KernelInfo info(std::optional<Device> device, std::optional<Range> group) const override;
    void check_argument(std::size_t index, const ParameterType& given) const override;
    void launch(const Geometry& geometry, std::span<const ParameterType> types,
                std::span<const Argument> leaves) const override;

    cl_kernel handle() const { return kernel_.get(); }

private:
    class Bound;

    struct Buffers {
        std::vector<cl_mem> of_leaf;
        std::vector<MemoryHandle> parts = {};
    };

    Buffers buffers_for(std::span<const Argument> leaves, const std::vector<bool>& is_written,
                        std::span<const std::size_t> parameter_of) const;
    void set_arguments(std::span<const ParameterType> types, std::span<const Argument> leaves,
                       std::span<const cl_mem> buffers) const;
    void issue(const Geometry& geometry, const LaunchSize& size, std::span<const Use> uses) const;
    MemoryHandle sub_buffer(const MemoryRange& range, std::size_t index) const;
    void set(std::size_t index, std::size_t bytes, const void* value) const;

    OpenClBackend& backend_;
    KernelHandle kernel_;
    std::string name_;
    std::vector<ArgumentInfo> parameters_;
    WorkGroupInfo group_;
    bool is_from_spirv_;
    mutable std::mutex mutex_;
};

}  // namespace kiln::detail::opencl
