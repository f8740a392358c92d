// Launching a traced kernel through the driver.
#include "jit/passes/passes.hpp"
#include "jit/targets/opencl_abi.hpp"
#include "runtime/drivers/opencl/building.hpp"
#include "runtime/drivers/queued/launch_parts.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>

namespace kiln::detail::opencl {
namespace {

KernelHandle build(OpenClBackend& backend, const Target& target, const Code& code, Math math) {
    const Form form = code.is_driver_binary || target.format == CodeFormat::ptx ? Form::binary
                      : target.format == CodeFormat::spirv                      ? Form::spirv
                                                                                : Form::source;
    std::string options;
    if (form == Form::source)
        options = fmt::format("-cl-std=CL{}.{} -w {}", target.features.language, target.features.language == 1 ? 2 : 0,
                              math == Math::fast ? "-cl-unsafe-math-optimizations " : "");
    if (target.features.division == ExactDivision::by_driver && target.format != CodeFormat::ptx && math != Math::fast)
        options += "-cl-fp32-correctly-rounded-divide-sqrt";
    return build_kernel(backend, form, code.bytes, OpenClAbi::kernel_name, options);
}

std::size_t stack_of_a_thread() {
    pthread_attr_t attributes;
    std::size_t bytes = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &bytes);
    pthread_attr_destroy(&attributes);
    return bytes;
}

/// A CPU's driver keeps a whole group's private arrays on one thread's stack, with the values that outlive a barrier,
/// and crashes if they do not fit. Returns the largest group that does.
std::size_t expect_room_on_a_stack(OpenClBackend& backend, const KernelSource& source) {
    const auto largest_for = [&](const char* what, std::size_t bytes, std::size_t room) {
        const std::size_t largest = room / std::max<std::size_t>(bytes, 1),
                          size = std::max(source.group.work_items(), 1U);
        if (size > largest)
            throw GroupRefused(fmt::format("kiln: {}: a group's {} take {} bytes of a thread's stack; on \"{}\" the "
                                           "limit is {}. Use groups of at most {}.",
                                           source.name, what, size * bytes, backend.info.name, room, largest),
                               backend, largest);
        return largest;
    };
    constexpr std::size_t for_arrays = std::size_t{1} << 20;
    const std::size_t stack = stack_of_a_thread();
    const std::size_t by_arrays =
        largest_for("private arrays", source.needs.private_bytes, std::min(for_arrays, stack / 2));
    if (!source.needs.barriers) return by_arrays;
    // The driver adds values of its own, such as addresses.
    return std::min(by_arrays,
                    largest_for("values across barriers", bytes_across_barriers(flatten(source.tree)), stack / 4));
}

class OpenClProgram final : public Program {
public:
    OpenClProgram(OpenClBackend& owner, const Target& target, const KernelSource& source, const Code& code)
        : Program(owner, ArgumentUses::of(source.tree)), kernel(build(owner, target, code, source.options.math)),
          device_(owner), name_(source.name), types_(source.tree.arguments), group_(source.group),
          launched_group_(launched_group(group_, target)), abi_(source, target.convention),
          limits_(group_info_of(kernel.get(), owner.driver.device)),
          words_(round_up(abi_.words, abi_.are_vectors ? abi_.words_per_parameter : 1)),
          words_in_driver_(words_.size()) {
        // PoCL 6 leaves out the arrays of a SPIR-V kernel.
        limits_.shared_bytes = std::max<std::size_t>(limits_.shared_bytes, source.needs.shared_bytes);
        if (group_ != launched_group_) limits_.required_size = Range(group_.size[0], group_.size[1], group_.size[2]);
        if (!owner.info.is_gpu) limits_.max_size = std::min(limits_.max_size, expect_room_on_a_stack(owner, source));
    }

    WorkGroupInfo group_info() const override { return limits_; }

    std::optional<Code> driver_binary() const override {
        if (device_.driver.has_own_cache) return {};
        auto* program = query<cl_program>(clGetKernelInfo, kernel.get(), cl_uint{CL_KERNEL_PROGRAM});
        // These questions fail in an adopted context with several devices.
        std::string bytes(query<std::size_t>(clGetProgramInfo, program, cl_uint{CL_PROGRAM_BINARY_SIZES}), '\0');
        char* place = bytes.data();
        if (bytes.empty() || clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof place, static_cast<void*>(&place),
                                              nullptr) != CL_SUCCESS)
            return {};
        return Code{std::move(bytes), true};
    }

    void launch(const LaunchSize& size, std::span<const Argument> arguments) override {
        expect_own_driver();
        // A kernel's arguments are the one thing in OpenCL that threads cannot share.
        const std::scoped_lock lock(mutex_);
        for (std::size_t d = 0; d < 3; ++d) words_[d] = size[d];
        set_arguments(arguments);
        MemoryHandle word_buffer;
        if (abi_.has_word_buffer()) {
            const std::span rest = std::span(words_).subspan(abi_.direct_words);
            word_buffer = device_.create_buffer(rest.size_bytes(), rest.data());
            set_buffer(abi_.word_buffer_parameter(), word_buffer.get());
        }
        const Extent group = group_.is_grid()
                                 ? Extent{launched_group_.size[0], launched_group_.size[1], launched_group_.size[2]}
                                 : group_for_range(size, limits_.max_size, device_.capabilities.max_group_extent);
        for_each_part(size, group_.is_grid() ? Extent{group_.size[0], group_.size[1], group_.size[2]} : group,
                      [&](const Extent& first, const Extent& groups) { enqueue(first, groups, group); });
    }

    /// The caller may set arguments of its own.
    cl_kernel share_kernel() const {
        is_shared_ = true;
        return kernel.get();
    }

    const KernelHandle kernel;

private:
    void set_arguments(std::span<const Argument> arguments) {
        std::size_t pointer = 0, word = OpenClAbi::launch_words;
        ranges_.clear();
        for (std::size_t index = 0; index < arguments.size(); ++index) {
            const Argument& argument = arguments[index];
            if (types_[index] == Type::shared_pointer) {
                set(pointer++, round_up(std::max<std::size_t>(argument.bytes, 1), array_alignment), nullptr);
                continue;
            }
            if (is_buffer(types_[index])) set_buffer(pointer++, handle_of(argument));
            if (argument.memory) ranges_.emplace_back() = use_of(argument, uses.is_written[index]);
            words_[word++] = argument.bits;
        }
    }

    void set(std::size_t parameter, std::size_t bytes, const void* value) {
        check(clSetKernelArg(kernel.get(), static_cast<cl_uint>(parameter), bytes, value), "clSetKernelArg");
    }

    void set_buffer(std::size_t parameter, cl_mem buffer) {
        set(parameter, sizeof(cl_mem), static_cast<const void*>(&buffer));
    }

    void set_changed_words() {
        const std::size_t count = abi_.words_per_parameter;
        for (std::size_t first = 0, parameter = abi_.pointers; first < abi_.direct_words; first += count, ++parameter) {
            const std::span words = std::span(words_).subspan(first, count);
            if (driver_has_words_ && !is_shared_ &&
                std::ranges::equal(words, std::span(words_in_driver_).subspan(first, count)))
                continue;
            set(parameter, words.size_bytes(), words.data());
            std::ranges::copy(words, &words_in_driver_[first]);
        }
        driver_has_words_ = true;
    }

    void enqueue(const Extent& first_group, const Extent& groups, const Extent& group) {
        const Extent work_items{groups[0] * group[0], groups[1] * group[1], groups[2] * group[2]};
        for (std::size_t d = 0; d < 3; ++d) words_[OpenClAbi::first_group_word + d] = first_group[d];
        set_changed_words();
        const auto launch = [&](cl_command_queue queue, cl_bool, cl_event* event) {
            const cl_int status = clEnqueueNDRangeKernel(queue, kernel.get(), 3, nullptr, work_items.data(),
                                                         group.data(), 0, nullptr, event);
            // NVIDIA's driver runs groups beyond the limit that it reports, as far as its registers go.
            const std::size_t size = group[0] * group[1] * group[2];
            if (status == CL_INVALID_WORK_GROUP_SIZE || (status == CL_OUT_OF_RESOURCES && size > limits_.max_size))
                throw GroupRefused(
                    fmt::format("kiln: {} asks for groups of {} work-items; \"{}\" can run at most {} of this kernel.",
                                name_, size, device_.info.name, limits_.max_size),
                    device_, std::min(limits_.max_size, size / 2));
            return status;
        };
        issue(device_.queues(), {"launch", name_, "clEnqueueNDRangeKernel", ranges_, Waits::no, launch});
    }

    OpenClBackend& device_;
    std::string name_;
    std::vector<Type> types_;
    GroupShape group_, launched_group_;
    OpenClAbi abi_;
    WorkGroupInfo limits_;
    std::mutex mutex_;
    std::vector<Use> ranges_;
    std::vector<std::uint64_t> words_, words_in_driver_;
    bool driver_has_words_ = false;
    mutable std::atomic<bool> is_shared_;
};

}  // namespace

std::unique_ptr<Program> OpenClBackend::load(KernelSource kernel, const Code& code) {
    return std::make_unique<OpenClProgram>(*this, driver.target.narrowed_to(kernel.tree), kernel, code);
}

cl_kernel kernel_of(const Program& program) { return static_cast<const OpenClProgram&>(program).share_kernel(); }

}  // namespace kiln::detail::opencl
