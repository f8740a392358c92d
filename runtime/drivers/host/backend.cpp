#include "jit/targets/host/host.hpp"
#include "runtime/core/devices.hpp"
#include "runtime/core/profile.hpp"
#include "runtime/drivers/host/memory.hpp"
#include "runtime/drivers/host/vqsort.hpp"
#include "runtime/drivers/host/workers.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <boost/align/aligned_allocator.hpp>
#include <boost/align/aligned_delete.hpp>
#include <boost/container/small_vector.hpp>
#include <fmt/core.h>
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <climits>
#include <fstream>

namespace kiln::detail {
namespace {

/// Waking another thread costs about as much as running this many nodes.
constexpr std::uint64_t nodes_worth_a_task = 40'000;

/// Linux gives none for most Arm CPUs. LLVM's names the design, or is "generic" for one that is newer than itself.
std::string model_name() {
    std::ifstream description("/proc/cpuinfo");
    for (std::string line; std::getline(description, line) && !line.empty();)
        if (line.starts_with("model name"))
            return boost::trim_copy(line.substr(line.find(':') + 1), std::locale::classic());
    return host_cpu().name + " CPU";
}

class HostProgram final : public Program {
public:
    HostProgram(Backend& owner, const KernelSource& kernel, const Code& code, unsigned lanes,
                const WorkGroupInfo& limits)
        : Program(owner, ArgumentUses::of(kernel.tree)), name_(kernel.name), types_(kernel.tree.arguments),
          limits_(limits), group_(kernel.group.is_grid() ? kernel.group.size : std::array{lanes, 1U, 1U}),
          groups_worth_a_task_(groups_worth_a_task(kernel, lanes)), code_(load_on_host(code)) {}

    WorkGroupInfo group_info() const override { return limits_; }

    void launch(const LaunchSize& size, std::span<const Argument> arguments) override {
        const profile::Interval interval("launch", name_);
        Call call(size.size() + arguments.size(), limits_.shared_bytes);
        std::uint64_t* word = std::ranges::copy(size, call.words.data()).out;
        for (std::size_t d = 0; d < 3; ++d) call.groups[d] = size[d] == 1 ? 1 : divide_up(size[d], group_[d]);
        for (std::size_t index = 0; index < arguments.size(); ++index)
            *word++ = word_for(call, types_[index], arguments[index]);

        const std::uint64_t total = call.groups[0] * call.groups[1] * call.groups[2];
        if (total <= groups_worth_a_task_ || is_held_to_one_thread()) {
            run(call, 0, total);
            return;
        }
        on_workers([&](tbb::task_group_context& context) {
            using Groups = tbb::blocked_range<std::uint64_t>;
            tbb::parallel_for(
                Groups(0, total, groups_worth_a_task_),
                [&](const Groups& part) { run(call, part.begin(), part.end()); }, context);
        });
    }

private:
    struct Call {
        Call(std::size_t word_count, std::size_t static_shared_bytes) : shared_bytes(static_shared_bytes) {
            words.resize(word_count, boost::container::default_init);
        }

        boost::container::small_vector<std::uint64_t, 64> words;
        std::size_t shared_bytes;
        LaunchSize groups{};
    };

    // Nothing is known of how long a loop runs.
    static std::uint64_t groups_worth_a_task(const KernelSource& kernel, unsigned lanes) {
        const std::uint64_t nodes = std::uint64_t{kernel.tree.size()} * std::max(kernel.group.subgroups(lanes), 1U);
        return kernel.needs.loops ? 1 : divide_up(nodes_worth_a_task, nodes);
    }

    static std::uint64_t word_for(Call& call, Type type, const Argument& argument) {
        if (type == Type::shared_pointer)
            return std::exchange(call.shared_bytes, call.shared_bytes + round_up(argument.bytes, array_alignment));
        return is_buffer(type) ? std::bit_cast<std::uintptr_t>(address_of(argument)) : argument.bits;
    }

    void run(const Call& call, std::uint64_t begin, std::uint64_t end) const {
        constexpr std::size_t two_cache_lines = 128;
        const DefaultFloatingPoint mode;
        const std::size_t bytes = code_.frame_bytes + call.shared_bytes;
        // The heap would take longer than a small launch.
        constexpr std::size_t most_on_stack = std::size_t{48} << 10;
        const std::unique_ptr<std::byte, boost::alignment::aligned_delete> on_heap(
            bytes > most_on_stack ? boost::alignment::aligned_allocator<std::byte, two_cache_lines>().allocate(bytes)
                                  : nullptr);
        auto* const scratch = static_cast<std::byte*>(
            on_heap ? on_heap.get() : __builtin_alloca_with_align(bytes, two_cache_lines * CHAR_BIT));
        while (begin < end) {
            const std::uint64_t row = begin / call.groups[0], x = begin % call.groups[0];
            const std::uint64_t count = std::min(end - begin, call.groups[0] - x);
            code_.run(call.words.data(), scratch + code_.frame_bytes, scratch, x, x + count, row % call.groups[1],
                      row / call.groups[1]);
            begin += count;
        }
    }

    std::string name_;
    std::vector<Type> types_;
    WorkGroupInfo limits_;
    std::array<std::uint32_t, 3> group_;
    std::uint64_t groups_worth_a_task_;
    HostKernel code_;
};

class HostBackend final : public InProcessBackend {
public:
    explicit HostBackend(unsigned lanes)
        : InProcessBackend({.route = Route::host,
                            .name = fmt::format("{}, {} lanes", model_name(), lanes),
                            .family = Family::simd_cpu},
                           {.compute_units = static_cast<unsigned>(tbb::info::default_concurrency()),
                            .subgroup_size = lanes,
                            .max_shared_bytes = std::size_t{1} << 20,
                            .groups_can_cooperate = true,
                            .sorts_words = true}),
          target_{.format = CodeFormat::object_file, .subgroup_size = lanes} {}

    const Target* target() const override { return &target_; }

    std::unique_ptr<Program> load(KernelSource kernel, const Code& code) override {
        return std::make_unique<HostProgram>(*this, kernel, code, lanes_for(kernel, target_.subgroup_size),
                                             group_info_of(kernel));
    }

    void sort_words(std::span<std::byte> words, std::size_t word_size) override {
        const profile::Interval interval("launch", "vqsort");
        sort_with_vqsort(words, word_size);
    }

private:
    Target target_;
};

}  // namespace

Backend& host_backend(unsigned lanes) {
    // Backends are never destroyed, so that a global Buffer can outlive everything else.
    static const std::array backends{new HostBackend(4), new HostBackend(8), new HostBackend(16)};
    return *backends.at(static_cast<std::size_t>(std::countr_zero(lanes / 4)));
}

}  // namespace kiln::detail
