// Launching a traced kernel through the driver.
#include "runtime/drivers/cuda/program.hpp"

#include "jit/targets/opencl_abi.hpp"
#include "jit/targets/ptx/for_cuda.hpp"
#include "jit/targets/ptx/ptx.hpp"
#include "runtime/core/floating_point.hpp"
#include "runtime/drivers/cuda/chain.hpp"
#include "runtime/drivers/cuda/memory.hpp"
#include "runtime/drivers/cuda/stream.hpp"
#include "runtime/drivers/cuda/tensor_maps.hpp"
#include "runtime/drivers/queued/launch_parts.hpp"

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail::cuda {
namespace {

class CudaProgram final : public Program {
public:
    CudaProgram(CudaBackend& owner, const KernelSource& source, const Code& code)
        : Program(owner, ArgumentUses::of(source.tree)), device_(owner), name_(source.name),
          types_(source.tree.arguments), group_(source.group), abi_(source, owner.card.target.convention),
          dynamic_bytes_(dynamic_shared_bytes(source.needs)), ptx_(with_dynamic_shared_arguments(code.bytes, types_)),
          boxed_(boxed_matrices(source.tree)) {
        const ContextScope scope = device_.enter();
        plain_ = load(ptx_);
        const auto ask = [&](FunctionAttribute question) {
            return obtain<std::size_t>(cuFuncGetAttribute, question, plain_.function);
        };
        limits_ = {.max_size = ask(FunctionAttribute::max_group_size),
                   .preferred_multiple = warp_size,
                   .shared_bytes = ask(FunctionAttribute::shared_bytes) + dynamic_bytes_,
                   .private_bytes = ask(FunctionAttribute::private_bytes)};
        if (group_.is_grid()) limits_.required_size = Range(group_.size[0], group_.size[1], group_.size[2]);
        if (std::size_t bytes = 0; !boxed_.empty())
            cuFuncGetParamInfo(plain_.function, abi_.word_buffer_parameter() + (abi_.has_word_buffer() ? 1 : 0),
                               &offset_of_maps_, &bytes);
    }

    CudaProgram(const CudaProgram&) = delete;
    CudaProgram& operator=(const CudaProgram&) = delete;

    // Nobody tells kiln when a graph of the program's dies, so a kernel that may be in one stays loaded.
    ~CudaProgram() override {
        if (is_in_a_foreign_graph_) std::ignore = plain_.module.release();
        if ((!plain_.module && !link_.module) || Drivers::is_lost()) return;
        device_.note_failure_of([&] {
            const ContextScope scope = device_.enter();
            const BesideCaptures beside;
            cuCtxSynchronize();
            plain_ = {};
            link_ = {};
        });
    }

    WorkGroupInfo group_info() const override { return limits_; }

    void launch(const LaunchSize& size, std::span<const Argument> arguments) override {
        const std::size_t end_of_maps = (offset_of_maps_ + boxed_.size() * sizeof(TensorMap)) / sizeof(std::uint64_t);
        boost::container::small_vector<std::uint64_t, 96> parameters(
            std::max(abi_.pointers + abi_.words, end_of_maps) + 1, boost::container::default_init);
        boost::container::small_vector<Use, 16> ranges;
        std::uint64_t *pointer = parameters.data(), *const words = pointer + abi_.pointers,
                      *word = words + OpenClAbi::launch_words;
        std::ranges::copy(size, words);
        std::size_t shared_bytes = dynamic_bytes_;
        for (std::size_t index = 0; index < arguments.size(); ++index) {
            const Argument& argument = arguments[index];
            if (types_[index] == Type::shared_pointer) {
                *pointer++ = std::exchange(shared_bytes, shared_bytes + round_up(argument.bytes, array_alignment));
                continue;
            }
            if (is_buffer(types_[index])) *pointer++ = base_of(argument);
            if (argument.memory) ranges.push_back(use_of(argument, uses.is_written[index]));
            *word++ = argument.bits;
        }
        MemoryRange word_buffer;
        if (abi_.has_word_buffer()) {
            const auto rest = std::as_bytes(std::span(words + abi_.direct_words, word));
            word_buffer = {device_.allocate_copy(rest), 0, rest.size()};
            words[abi_.direct_words] = base_of(word_buffer);
        }
        if (!boxed_.empty()) {
            const ContextScope scope = device_.enter();
            std::uint64_t* next = &parameters[offset_of_maps_ / sizeof(std::uint64_t)];
            for (const BoxedMatrix& matrix : boxed_) {
                const TensorMap map = tensor_map_for(matrix, arguments);
                next = std::ranges::copy(map.opaque, next).out;
            }
        }
        const std::size_t count =
            std::max(abi_.pointers + abi_.direct_words + (abi_.has_word_buffer() ? 1 : 0), end_of_maps);

        const Extent group = group_.is_grid()
                                 ? Extent{group_.size[0], group_.size[1], group_.size[2]}
                                 : group_for_range(size, limits_.max_size, device_.capabilities.max_group_extent);
        for_each_part(size, group, [&](const Extent& first, const Extent& groups) {
            std::ranges::copy(first, words + OpenClAbi::first_group_word);
            const auto enqueue = [&](DriverQueue& queue, Waits waits, Marks marks) {
                auto& stream = static_cast<CudaStream&>(queue);
                if (stream.kind != CudaStream::Kind::for_a_graph && stream.is_captured()) is_in_a_foreign_graph_ = true;
                const auto narrow = [](std::size_t number) { return static_cast<unsigned>(number); };
                const auto work = [&](Stream handle) {
                    const LaunchConfiguration shape{{narrow(groups[0]), narrow(groups[1]), narrow(groups[2])},
                                                    {narrow(group[0]), narrow(group[1]), narrow(group[2])},
                                                    narrow(shared_bytes),
                                                    handle};
                    if (stream.chain != nullptr) {
                        stream.chain->launch(shape, link(), {parameters.data(), count + 1});
                        return;
                    }
                    cuLaunchKernel(plain_.function, shape.groups[0], shape.groups[1], shape.groups[2], shape.group[0],
                                   shape.group[1], shape.group[2], shape.shared_bytes, handle, nullptr,
                                   PackedParameters({parameters.data(), count}).list());
                };
                return stream.enqueue(work, waits, marks);
            };
            device_.queues().issue({"launch", name_, {ranges.data(), ranges.size()}, Waits::no, enqueue});
        });
    }

private:
    struct Loaded {
        ModuleHandle module;
        CUfunc_st* function = nullptr;
    };

    Loaded load(const std::string& ptx) const {
        const BesideCaptures beside;
        Loaded made{load_module(ptx)};
        made.function = obtain<CUfunc_st*>(cuModuleGetFunction, made.module.get(), OpenClAbi::kernel_name);
        if (dynamic_bytes_ == 0 && std::ranges::count(types_, Type::shared_pointer) == 0) return made;
        const auto static_bytes =
            obtain<std::size_t>(cuFuncGetAttribute, FunctionAttribute::shared_bytes, made.function);
        cuFuncSetAttribute(
            made.function, FunctionAttribute::max_dynamic_shared_bytes,
            static_cast<int>(device_.capabilities.max_shared_bytes - round_up(static_bytes, array_alignment)));
        return made;
    }

    CUfunc_st* link() {
        const std::scoped_lock lock(link_mutex_);
        if (!link_.module) link_ = load(as_link_of_chain(ptx_, device_.card.overlaps_launches));
        return link_.function;
    }

    CudaBackend& device_;
    std::string name_;
    std::vector<Type> types_;
    GroupShape group_;
    OpenClAbi abi_;
    std::size_t dynamic_bytes_;
    std::string ptx_;
    std::vector<BoxedMatrix> boxed_;
    /// Among the parameters.
    std::size_t offset_of_maps_ = 0;
    Loaded plain_, link_;
    std::mutex link_mutex_;
    WorkGroupInfo limits_;
    std::atomic<bool> is_in_a_foreign_graph_;
};

}  // namespace

ModuleHandle load_module(const std::string& ptx) {
    const DefaultFloatingPoint mode;
    constexpr int error_log = 5, error_log_size = 6;
    std::array<char, 4096> log{};
    std::array options{error_log, error_log_size};
    std::array<void*, 2> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
    CUmod_st* module = nullptr;
    const Status status =
        cuModuleLoadDataEx.attempt(&module, ptx.c_str(), options.size(), options.data(), values.data());
    // The codes from 200 to 223 are about the module.
    if (status >= 200 && status <= 223)
        throw BuildError(
            fmt::format("the driver refused the module with {}. Its log:\n{}", describe(status), log.data()));
    if (status != success) throw_failure(status, cuModuleLoadDataEx.name);
    return ModuleHandle(module);
}

std::unique_ptr<Program> CudaBackend::load(KernelSource kernel, const Code& code) {
    return std::make_unique<CudaProgram>(*this, kernel, code);
}

}  // namespace kiln::detail::cuda
