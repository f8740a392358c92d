// Building a kernel through the driver, and launching it.
#include "jit/ptx/ptx.hpp"
#include "jit/spirv/spirv.hpp"
#include "runtime/opencl/backend.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace kiln::detail::opencl {
namespace {

ProgramHandle load(OpenClBackend& backend, KernelSource kernel, const OpenClAbi& abi) {
    const Driver& driver = backend.driver;
    cl_int status = CL_SUCCESS;
    ProgramHandle program;
    if (backend.info.route == Route::spirv) {
        const std::string module =
            compile_to_spirv(std::move(kernel), abi,
                             driver.rounds_division_exactly ? ExactDivision::by_driver : ExactDivision::through_double);
        program.reset(driver.create_program_with_il(backend.context(), module.data(), module.size(), &status));
    } else {
        const std::string ptx = compile_to_ptx(std::move(kernel), abi, driver.compute_capability);
        const std::size_t size = ptx.size() + 1;
        const auto* text = reinterpret_cast<const unsigned char*>(ptx.c_str());
        program.reset(clCreateProgramWithBinary(backend.context(), 1, &driver.device, &size, &text, nullptr, &status));
    }
    if (status != CL_SUCCESS) throw BuildError(fmt::format("the driver refused the module with {}.", describe(status)));
    return program;
}

KernelHandle build_kernel(OpenClBackend& backend, KernelSource kernel, const OpenClAbi& abi) {
    const bool asks_for_rounding = backend.driver.rounds_division_exactly && kernel.options.math == Math::strict;
    const ProgramHandle program = load(backend, std::move(kernel), abi);
    cl_device_id device = backend.driver.device;
    const char* options = asks_for_rounding ? "-cl-fp32-correctly-rounded-divide-sqrt" : "";
    const cl_int status = clBuildProgram(program.get(), 1, &device, options, nullptr, nullptr);
    if (status != CL_SUCCESS)
        throw BuildError(
            fmt::format("clBuildProgram failed with {}. The driver's log:\n{}", describe(status),
                        query_text(clGetProgramBuildInfo, program.get(), device, cl_uint{CL_PROGRAM_BUILD_LOG})));
    return create<KernelHandle>("clCreateKernel", clCreateKernel, program.get(), OpenClAbi::kernel_name);
}

// PoCL compiles a kernel on a thread of its own when it is launched, and crashes if the process's statics are destroyed
// meanwhile. An exit handler would come too late, but a thread's own variables are destroyed before any static.
void finish_before_thread_ends(OpenClBackend& backend) {
    thread_local bool is_ending = false;
    struct Finisher {
        Finisher() = default;
        Finisher(const Finisher&) = delete;
        Finisher& operator=(const Finisher&) = delete;
        ~Finisher() {
            is_ending = true;
            for (OpenClBackend* device : used) device->note_failure(device->finish());
        }

        std::set<OpenClBackend*> used;
    };
    if (is_ending) {
        backend.wait();
    } else {
        thread_local Finisher finisher;
        finisher.used.insert(&backend);
    }
}

class OpenClProgram final : public Program {
public:
    OpenClProgram(OpenClBackend& backend, KernelSource kernel)
        : backend_(backend), name_(kernel.name), types_(kernel.tree.arguments), group_(kernel.group),
          abi_(kernel, backend.driver.max_parameters), kernel_(build_kernel(backend, std::move(kernel), abi_)),
          largest_group_(query<std::size_t>(clGetKernelWorkGroupInfo, kernel_.get(), backend.driver.device,
                                            cl_uint{CL_KERNEL_WORK_GROUP_SIZE})),
          words_(abi_.words), words_in_driver_(abi_.direct_words) {}

    void launch(const LaunchSize& size, std::span<const Argument> arguments) override {
        // A kernel's arguments are the one thing in OpenCL that threads cannot share.
        const std::scoped_lock lock(mutex_);
        std::ranges::copy(size, words_.begin());
        set_arguments(arguments);
        MemoryHandle word_buffer;
        if (abi_.has_word_buffer()) {
            const std::span rest = std::span(words_).subspan(abi_.direct_words);
            word_buffer = backend_.create_buffer(rest.size_bytes(), rest.data());
            set_buffer(abi_.pointers + abi_.direct_words, word_buffer.get());
        }
        enqueue_in_parts(size,
                         group_.is_grid() ? Extent{group_.size[0], group_.size[1], group_.size[2]} : group_for(size));
        if (backend_.info.route == Route::spirv) finish_before_thread_ends(backend_);
    }

private:
    using Extent = std::array<std::size_t, 3>;

    void set_arguments(std::span<const Argument> arguments) {
        std::size_t pointer = 0, word = OpenClAbi::launch_words;
        for (std::size_t index = 0; index < arguments.size(); ++index) {
            const Argument& argument = arguments[index];
            if (types_[index] == Type::shared_pointer) {
                set(pointer++, std::max<std::size_t>(argument.bytes, 1), nullptr);
                continue;
            }
            if (is_buffer(types_[index])) set_buffer(pointer++, handle_of(argument));
            words_[word++] = argument.bits;
        }
    }

    void set(std::size_t parameter, std::size_t bytes, const void* value) {
        check(clSetKernelArg(kernel_.get(), static_cast<cl_uint>(parameter), bytes, value), "clSetKernelArg");
    }

    void set_buffer(std::size_t parameter, cl_mem buffer) {
        set(parameter, sizeof(cl_mem), static_cast<const void*>(&buffer));
    }

    void set_changed_words() {
        for (std::size_t k = 0; k < abi_.direct_words; ++k) {
            if (words_in_driver_[k] == words_[k]) continue;
            set(abi_.pointers + k, sizeof(std::uint64_t), &words_[k]);
            words_in_driver_[k] = words_[k];
        }
    }

    /// The group that a `Range` runs in. There are few of them, since PoCL compiles again for each.
    Extent group_for(const LaunchSize& size) const {
        constexpr std::size_t preferred = 256, row_of_a_tile = 32;
        const Extent& limit = backend_.info.max_group_extent;
        const std::size_t total = std::bit_floor(std::clamp<std::size_t>(largest_group_, 1, preferred));
        if (size[1] == 1 && size[2] == 1) return {std::min(total, limit[0]), 1, 1};
        const std::size_t x = std::min({total, limit[0], row_of_a_tile, std::bit_ceil(size[0])});
        const std::size_t y = std::min({total / x, limit[1], std::bit_ceil(size[1])});
        return {x, y, size[2] == 1 ? 1 : std::min(total / x / y, limit[2])};
    }

    // NVIDIA's hardware counts at most 65,535 groups along y and z, and other drivers count work-items in 32 bits.
    void enqueue_in_parts(const LaunchSize& size, const Extent& group) {
        constexpr std::size_t most_work_items = (std::size_t{1} << 32) - 1, most_rows = 65'535;
        Extent groups{}, part{};
        std::size_t room = std::min(most_work_items / (group[0] * group[1] * group[2]), most_work_items / 2);
        for (std::size_t d = 0; d < 3; ++d) {
            groups[d] = divide_up(size[d], group[d]);
            part[d] = std::min({groups[d], room, d == 0 ? room : most_rows});
            room /= part[d];
        }
        for (std::size_t z = 0; z < groups[2]; z += part[2])
            for (std::size_t y = 0; y < groups[1]; y += part[1])
                for (std::size_t x = 0; x < groups[0]; x += part[0]) {
                    const Extent first{x, y, z};
                    Extent work_items{};
                    for (std::size_t d = 0; d < 3; ++d)
                        work_items[d] = std::min(part[d], groups[d] - first[d]) * group[d];
                    enqueue(first, work_items, group);
                }
    }

    void enqueue(const Extent& first_group, const Extent& work_items, const Extent& group) {
        std::ranges::copy(first_group, words_.begin() + OpenClAbi::first_group_word);
        set_changed_words();
        const cl_int status = clEnqueueNDRangeKernel(backend_.queue(), kernel_.get(), 3, nullptr, work_items.data(),
                                                     group.data(), 0, nullptr, nullptr);
        if (status == CL_INVALID_WORK_GROUP_SIZE)
            throw LaunchError(
                fmt::format("kiln: {} asks for groups of {} work-items; \"{}\" can run at most {} of this kernel.",
                            name_, group[0] * group[1] * group[2], backend_.info.name, largest_group_));
        check(status, "clEnqueueNDRangeKernel");
    }

    OpenClBackend& backend_;
    std::string name_;
    std::vector<Type> types_;
    GroupShape group_;
    OpenClAbi abi_;
    KernelHandle kernel_;
    std::size_t largest_group_;
    std::mutex mutex_;
    std::vector<std::uint64_t> words_;
    std::vector<std::optional<std::uint64_t>> words_in_driver_;
};

}  // namespace

std::unique_ptr<Program> OpenClBackend::build(KernelSource kernel) {
    return std::make_unique<OpenClProgram>(*this, std::move(kernel));
}

}  // namespace kiln::detail::opencl
