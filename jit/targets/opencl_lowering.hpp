#pragma once

#include "jit/lower/target_lowering.hpp"
#include "jit/targets/opencl_abi.hpp"

namespace kiln::detail {

/// What the two routes through OpenCL share: the kernel's parameters, and positions built from the hardware's ids.
class OpenClLowering : public TargetLowering {
public:
    OpenClLowering(llvm::Module& module, const KernelSource& kernel, const OpenClAbi& abi, unsigned subgroup_size);

    /// Emits the whole kernel.
    llvm::Function& lower_kernel();

    llvm::Value* argument(std::size_t index) override { return arguments_[index]; }
    llvm::Value* position(Position which, unsigned dimension) override;
    llvm::Value* shared_array(unsigned number) override;

protected:
    enum class HardwareId : std::uint8_t { local_id, group_id, group_size };

    /// An i64.
    virtual llvm::Value* hardware_id(HardwareId which, unsigned dimension) = 0;

    Emitter& emit() { return emit_; }
    /// What is emitted there stays in the kernel itself, when that is cut into pieces.
    void move_to_start();

private:
    void read_parameters();
    llvm::Value* word(std::size_t index);
    llvm::Value* group_size(unsigned dimension);
    llvm::Value* local_id(unsigned dimension);
    llvm::Value* flat_local_id();

    const KernelSource& kernel_;
    const OpenClAbi& abi_;
    unsigned subgroup_size_;
    llvm::Function& function_;
    Emitter emit_;
    std::vector<llvm::Value*> arguments_;
    std::vector<llvm::GlobalVariable*> shared_arrays_;
};

/// Calls a math function by the name that OpenCL C gives it.
llvm::CallInst* call_opencl_math(Emitter& emit, std::string_view name, llvm::ArrayRef<llvm::Value*> operands);

}  // namespace kiln::detail
