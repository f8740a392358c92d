#include "runtime/drivers/opencl/foreign_kernel.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/core/launches/launch.hpp"
#include "runtime/drivers/opencl/building.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail::opencl {
namespace {

ArgumentInfo ask_about_argument(cl_kernel kernel, cl_uint index) {
    const auto space = query<cl_uint>(clGetKernelArgInfo, kernel, index, cl_uint{CL_KERNEL_ARG_ADDRESS_QUALIFIER});
    const auto access = query<cl_uint>(clGetKernelArgInfo, kernel, index, cl_uint{CL_KERNEL_ARG_ACCESS_QUALIFIER});
    const auto qualifiers =
        query<cl_bitfield>(clGetKernelArgInfo, kernel, index, cl_uint{CL_KERNEL_ARG_TYPE_QUALIFIER});
    return {.name = query_text(clGetKernelArgInfo, kernel, index, cl_uint{CL_KERNEL_ARG_NAME}),
            .type_name = query_text(clGetKernelArgInfo, kernel, index, cl_uint{CL_KERNEL_ARG_TYPE_NAME}),
            .space = space == CL_KERNEL_ARG_ADDRESS_GLOBAL     ? AddrSpace::Global
                     : space == CL_KERNEL_ARG_ADDRESS_LOCAL    ? AddrSpace::Shared
                     : space == CL_KERNEL_ARG_ADDRESS_CONSTANT ? AddrSpace::Constant
                                                               : AddrSpace::Private,
            .access = access == CL_KERNEL_ARG_ACCESS_READ_ONLY    ? AccessQualifier::read_only
                      : access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY ? AccessQualifier::write_only
                      : access == CL_KERNEL_ARG_ACCESS_READ_WRITE ? AccessQualifier::read_write
                                                                  : AccessQualifier::none,
            .is_const = (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0,
            .is_restrict = (qualifiers & CL_KERNEL_ARG_TYPE_RESTRICT) != 0,
            .is_volatile = (qualifiers & CL_KERNEL_ARG_TYPE_VOLATILE) != 0};
}

/// A number or a vector of OpenCL C, or a pointer to one. Any other name may be a typedef.
bool is_built_in(std::string_view type_name) {
    constexpr std::array names{"char", "uchar", "short", "ushort", "int",   "uint",
                               "long", "ulong", "half",  "float",  "double"};
    return std::ranges::count(names, type_name.substr(0, type_name.find_last_not_of("0123456789*") + 1)) != 0;
}

bool has_il(cl_kernel kernel) {
    auto* program = query<cl_program>(clGetKernelInfo, kernel, cl_uint{CL_KERNEL_PROGRAM});
    return !query_list<char>(clGetProgramInfo, program, cl_uint{CL_PROGRAM_IL}).empty();
}

}  // namespace

ForeignKernel::ForeignKernel(OpenClBackend& backend, KernelHandle kernel)
    : backend_(backend), kernel_(std::move(kernel)),
      name_(query_text(clGetKernelInfo, handle(), cl_uint{CL_KERNEL_FUNCTION_NAME})),
      group_(group_info_of(handle(), backend.driver.device, true)), is_from_spirv_(has_il(handle())) {
    for (cl_uint index = 0; index < query<cl_uint>(clGetKernelInfo, handle(), cl_uint{CL_KERNEL_NUM_ARGS}); ++index)
        parameters_.push_back(ask_about_argument(handle(), index));
}

KernelInfo ForeignKernel::info(std::optional<Device> device, std::optional<Range> /*group*/) const {
    if (device && *device != Device(backend_))
        throw LaunchError(fmt::format("kiln: {} was built for \"{}\", not for \"{}\".", name_,
                                      Device(backend_).selector(), device->selector()));
    return {name_, query_text(clGetKernelInfo, handle(), cl_uint{CL_KERNEL_ATTRIBUTES}), Device(backend_), parameters_,
            group_};
}

void ForeignKernel::check_argument(std::size_t index, const ParameterType& given) const {
    ArgumentInfo wanted = parameter_at(*this, parameters_, index);
    const ArgumentInfo actual = describe(given);
    if (given.has_size)
        throw LaunchError(fmt::format(
            "kiln: {}: OpenCL has no GlobalSpan. Take a GlobalPointer at index {}, and the size apart.", name_, index));
    if (wanted.type_name.empty()) return;
    // SPIR-V keeps neither an integer's sign nor a pointer's const.
    wanted.is_const |= is_from_spirv_ && actual.is_const;
    const auto comparable = [&](std::string_view name) {
        return is_from_spirv_ && name.starts_with('u') ? name.substr(1) : name;
    };
    const bool is_opaque = wanted.access != AccessQualifier::none || wanted.type_name == "sampler_t";
    check_fit(*this, index, wanted, actual,
              is_opaque ||
                  (is_built_in(wanted.type_name) && comparable(wanted.type_name) != comparable(actual.type_name)));
}

// OpenCL leaves it undefined to write through a buffer and one of its sub-buffers at once, or through two that overlap.
ForeignKernel::Buffers ForeignKernel::buffers_for(std::span<const Argument> leaves, const std::vector<bool>& is_written,
                                                  std::span<const std::size_t> parameter_of) const {
    Buffers buffers{.of_leaf = std::vector<cl_mem>(leaves.size())};
    for (std::size_t k = 0; k < leaves.size(); ++k) {
        if (!leaves[k].memory || leaves[k].bytes == 0) continue;
        MemoryRange longest = leaves[k];
        bool is_part = longest.bits != 0;
        for (std::size_t j = 0; j < leaves.size(); ++j) {
            if (leaves[j].memory != longest.memory || leaves[j].bytes == 0) continue;
            if (leaves[j].bits == longest.bits) {
                longest.bytes = std::max(longest.bytes, leaves[j].bytes);
                if (j < k) buffers.of_leaf[k] = buffers.of_leaf[j];
            } else if (overlap(leaves[j], leaves[k]) && (is_written[j] || is_written[k])) {
                throw LaunchError(fmt::format(
                    "kiln: {}: the slices at index {} and {} overlap, and it may write to one. For a kernel that "
                    "kiln did not trace, OpenCL leaves that undefined. Pass the buffer once, and the offset as a "
                    "number.",
                    name_, parameter_of[k], parameter_of[j]));
            } else {
                is_part = true;
            }
        }
        if (buffers.of_leaf[k] == nullptr)
            buffers.of_leaf[k] =
                is_part ? buffers.parts.emplace_back(sub_buffer(longest, parameter_of[k])).get() : handle_of(longest);
    }
    return buffers;
}

MemoryHandle ForeignKernel::sub_buffer(const MemoryRange& range, std::size_t index) const {
    const std::size_t alignment =
        query<cl_uint>(clGetDeviceInfo, backend_.driver.device, cl_uint{CL_DEVICE_MEM_BASE_ADDR_ALIGN}) / 8;
    if (alignment == 0 || range.bits % alignment != 0)
        throw LaunchError(fmt::format(
            "kiln: {}: the slice at index {} starts {} bytes into its buffer. For a kernel that kiln did not "
            "trace, this device needs a multiple of {}.",
            name_, index, range.bits, alignment));
    const cl_buffer_region region{range.bits, range.bytes};
    return create<MemoryHandle>("clCreateSubBuffer", clCreateSubBuffer, handle_of(range), cl_mem_flags{0},
                                cl_uint{CL_BUFFER_CREATE_TYPE_REGION}, &region);
}

void ForeignKernel::set(std::size_t index, std::size_t bytes, const void* value) const {
    const cl_int status = clSetKernelArg(handle(), static_cast<cl_uint>(index), bytes, value);
    if (status != CL_SUCCESS)
        throw LaunchError(fmt::format("kiln: {}: the driver refused the {} bytes at index {} with {}.", name_, bytes,
                                      index, describe(status)));
}

/// The kernel with one launch's types and groups.
class ForeignKernel::Bound final : public Program {
public:
    Bound(const ForeignKernel& kernel, const Geometry& geometry, std::span<const ParameterType> types)
        : Program(kernel.backend_, uses_of(kernel, types)), kernel_(kernel.shared_from_this()), geometry_(geometry),
          types_(types.begin(), types.end()) {}

    WorkGroupInfo group_info() const override { return kernel_->group_; }

    void launch(const LaunchSize& size, std::span<const Argument> leaves) override {
        std::vector<std::size_t> parameter_of;
        for (std::size_t index = 0; index < types_.size(); ++index)
            parameter_of.insert(parameter_of.end(), types_[index].leaves(), index);
        std::vector<Use> ranges;
        for (std::size_t k = 0; k < leaves.size(); ++k)
            if (leaves[k].memory) ranges.push_back(use_of(leaves[k], uses.is_written[k]));
        const Buffers buffers = kernel_->buffers_for(leaves, uses.is_written, parameter_of);
        const std::scoped_lock lock(kernel_->mutex_);
        kernel_->set_arguments(types_, leaves, buffers.of_leaf);
        kernel_->issue(geometry_, size, ranges);
    }

private:
    static ArgumentUses uses_of(const ForeignKernel& kernel, std::span<const ParameterType> types) {
        std::vector<bool> is_written;
        for (std::size_t index = 0; index < types.size(); ++index) {
            const ArgumentInfo& own = kernel.parameters_[index];
            const bool writes = !types[index].is_const && !own.is_const && own.space != AddrSpace::Constant;
            is_written.insert(is_written.end(), types[index].leaves(), writes);
        }
        return {std::move(is_written)};
    }

    std::shared_ptr<const ForeignKernel> kernel_;
    Geometry geometry_;
    std::vector<ParameterType> types_;
};

void ForeignKernel::launch(const Geometry& geometry, std::span<const ParameterType> types,
                           std::span<const Argument> leaves) const {
    Builder::expect_no_trace(geometry.where);
    backend_for(leaves, &backend_, name_.c_str(), geometry.where);
    check_group(geometry.grid.group, backend_, name_.c_str(), geometry.where);
    const std::optional<LaunchSize> size = count_work_items(geometry.grid, name_);
    if (!size) return;
    expect_own_driver();
    submit(command::Launch{*std::make_shared<Bound>(*this, geometry, types), *size, leaves, geometry.where});
}

void ForeignKernel::set_arguments(std::span<const ParameterType> types, std::span<const Argument> leaves,
                                  std::span<const cl_mem> buffers) const {
    std::uint64_t shared_bytes = group_.shared_bytes;
    for (std::size_t index = 0; index < types.size(); leaves = leaves.subspan(types[index++].leaves())) {
        const ParameterType& type = types[index];
        if (!type.is_pointer()) {
            std::vector<std::byte> bytes(type.layout->size);
            for (std::size_t k = 0; k < type.leaves(); ++k)
                std::memcpy(&bytes[type.layout->leaves[k].offset], &leaves[k].bits,
                            size_of(type.layout->leaves[k].type));
            set(index, bytes.size(), bytes.data());
        } else if (type.space == AddrSpace::Shared) {
            set(index, std::max<std::size_t>(leaves.front().bytes, 1), nullptr);
            shared_bytes += leaves.front().bytes;
        } else {
            set(index, sizeof(cl_mem), static_cast<const void*>(&buffers[buffers.size() - leaves.size()]));
        }
    }
    check_shared_memory(name_, shared_bytes, backend_);
}

void ForeignKernel::issue(const Geometry& geometry, const LaunchSize& size, std::span<const Use> uses) const {
    const Range& shape = geometry.has_groups ? geometry.grid.group : group_.required_size.value_or(1);
    const std::array<std::size_t, 3> work_items{size[0], size[1], size[2]}, group{shape.x, shape.y, shape.z};
    const auto enqueue = [&](cl_command_queue queue, cl_bool, cl_event* event) {
        const cl_uint dimensions = work_items[2] > 1 ? 3 : work_items[1] > 1 ? 2 : 1;
        const cl_int status = clEnqueueNDRangeKernel(
            queue, handle(), dimensions, nullptr, work_items.data(),
            geometry.has_groups || group_.required_size ? group.data() : nullptr, 0, nullptr, event);
        if (status == CL_INVALID_WORK_GROUP_SIZE)
            throw LaunchError(fmt::format(
                "kiln::launch ({}): {} cannot run this size in groups of {} x {} x {}. Its info() says which it can.",
                describe(geometry.where), name_, group[0], group[1], group[2]));
        return status;
    };
    opencl::issue(backend_.queues(), {"launch", name_, "clEnqueueNDRangeKernel", uses, Waits::no, enqueue});
}

}  // namespace kiln::detail::opencl
