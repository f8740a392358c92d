#include "runtime/opencl/foreign_kernel.hpp"

#include "jit/counters.hpp"
#include "jit/tree/builder.hpp"
#include "runtime/launch.hpp"
#include "runtime/opencl/building.hpp"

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

MemoryHandle ForeignKernel::sub_buffer(const Stretch& stretch, std::size_t index) const {
    if (stretch.bits == 0 || stretch.bytes == 0) return nullptr;
    const std::size_t alignment =
        query<cl_uint>(clGetDeviceInfo, backend_.driver.device, cl_uint{CL_DEVICE_MEM_BASE_ADDR_ALIGN}) / 8;
    if (alignment == 0 || stretch.bits % alignment != 0)
        throw LaunchError(fmt::format(
            "kiln: {}: the slice at index {} starts {} bytes into its buffer. For a kernel that kiln did not "
            "trace, this device needs a multiple of {}.",
            name_, index, stretch.bits, alignment));
    const cl_buffer_region region{stretch.bits, stretch.bytes};
    return create<MemoryHandle>("clCreateSubBuffer", clCreateSubBuffer, handle_of(stretch), cl_mem_flags{0},
                                cl_uint{CL_BUFFER_CREATE_TYPE_REGION}, &region);
}

void ForeignKernel::set(std::size_t index, std::size_t bytes, const void* value) const {
    const cl_int status = clSetKernelArg(handle(), static_cast<cl_uint>(index), bytes, value);
    if (status != CL_SUCCESS)
        throw LaunchError(fmt::format("kiln: {}: the driver refused the {} bytes at index {} with {}.", name_, bytes,
                                      index, describe(status)));
}

void ForeignKernel::launch(const Geometry& geometry, std::span<const ParameterType> types,
                           std::span<const Argument> leaves) const {
    Builder::expect_no_trace(geometry.where);
    backend_for(leaves, &backend_, name_.c_str(), geometry.where);
    check_group(geometry.grid.group, backend_.info, name_.c_str(), geometry.where);
    const std::optional<LaunchSize> size = count_work_items(geometry.grid, name_);
    if (!size) return;

    const std::scoped_lock lock(mutex_);
    std::vector<Use> uses;
    std::vector<MemoryHandle> sub_buffers;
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
            const Stretch& stretch = leaves.front();
            const MemoryHandle& part = sub_buffers.emplace_back(sub_buffer(stretch, index));
            cl_mem buffer = part ? part.get() : handle_of(stretch);
            set(index, sizeof(cl_mem), static_cast<const void*>(&buffer));
            if (stretch.memory) uses.push_back(use_of(stretch, !type.is_const && !parameters_[index].is_const));
        }
    }
    check_shared_memory(name_, shared_bytes, backend_.info);

    const Range& shape = geometry.has_groups ? geometry.grid.group : group_.required_size.value_or(1);
    const std::array<std::size_t, 3> work_items{(*size)[0], (*size)[1], (*size)[2]}, group{shape.x, shape.y, shape.z};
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
    backend_.queues().submit({"launch", name_, "clEnqueueNDRangeKernel", uses, Waits::no, enqueue});
    counters.launches.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace kiln::detail::opencl
