// A kernel's adjoint is a kernel too: one that calls the gradient of the first, as a function.
#include "jit/lang/any_value.hpp"
#include "jit/lang/gradient.hpp"
#include "jit/lang/hints.hpp"
#include "runtime/core/launches/kept_kernel.hpp"
#include "runtime/core/launches/launch.hpp"

#include <kiln/runtime/adjoint.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace kiln::detail {
namespace {

constexpr const char* kind = "adjoint";

Index argument_for(std::size_t number) {
    return Access::adopt<Index>(record::hidden_argument(Type::i64, {nullptr, number, 0}));
}

/// Where many work-items read few elements, each run of them adds to a *replica* of the gradient. They then seldom
/// wait for each other, and no total has so many terms that it drifts.
class Gradient {
public:
    static constexpr int bits_of_a_run = 12;

    Gradient(std::size_t own_parameter, std::size_t own_argument, const Layout& element, const MemoryRange& elements)
        : parameter(own_parameter), argument(own_argument), given(elements), element_(&element),
          target_(elements.borrowed()) {}

    void replicate(Device device, std::size_t work_items) {
        constexpr std::size_t cache_line = 128, most_bytes_for_a_work_item = 2;
        pitch_ = round_up(given.bytes / element_->size, cache_line / std::gcd(cache_line, element_->size));
        const std::size_t bytes = std::max(pitch_ * element_->size, std::size_t{1});
        replicas_ =
            std::bit_floor(std::min(work_items >> bits_of_a_run, work_items / bytes * most_bytes_for_a_work_item) | 1);
        if (replicas_ == 1) return;
        target_ = allocate_scratch(device, replicas_ * pitch_, element_->size);
        const std::uint32_t zero = 0;
        fill(target_, &zero, sizeof zero);
    }

    /// In the adjoint's trace.
    Operand own_replica(const Index& run) const {
        const AnyPointer first({record::hidden_argument(Type::global_pointer, target_), Type::global_pointer},
                               *element_);
        return first.moved_by((run & argument_for(replicas_ - 1)) * argument_for(pitch_));
    }

    void add_replicas(Location where) const {
        for (std::size_t count = replicas_; count > 1; count = divide_up(count, most_added))
            parallel_for(
                Range{given.bytes / element_->size, divide_up(count, most_added)},
                [&](const Index& element, const Index& part) { add_some(element, part, count); }, {}, where);
    }

    std::size_t parameter, argument;
    const MemoryRange& given;

private:
    static constexpr std::size_t at_once = 16, most_added = at_once * at_once;

    // Each part's total takes the place of its first replica, but the last one is added to the gradient.
    void add_some(const Index& element, const Index& part, std::size_t count) const {
        const std::size_t parts = divide_up(count, most_added);
        const AnyPointer replicas({record::hidden_argument(Type::global_pointer, target_), Type::global_pointer},
                                  *element_),
            gradient({record::hidden_argument(Type::global_pointer, given), Type::global_pointer}, *element_);
        const Index pitch = argument_for(pitch_), step = argument_for(parts), end = argument_for(count);
        const ConstantLiterals constants;
        const auto add = [&](const AnyValue& to, const AnyValue& more) {
            for (std::size_t k = 0; k < to.leaves().size(); ++k)
                if (const Operand leaf = to.leaves()[k]; is_floating(leaf.type))
                    record::assign(leaf, {record::compute(Op::add, leaf.type, {}, leaf, more.leaves()[k]), leaf.type});
        };
        const AnyValue total(*element_);
        for (const Index first : range(part, end, step * at_once)) {
            std::vector<AnyValue> terms;
            for (std::size_t k = 0; k < at_once; ++k) {
                AnyValue& term = terms.emplace_back(*element_);
                const Index replica = first + step * static_cast<std::int64_t>(k);
                if_(replica < end, [&] { term = replicas.load(replica * pitch + element); });
            }
            for (std::size_t apart = at_once / 2; apart > 0; apart /= 2)
                for (std::size_t k = 0; k < apart; ++k) add(terms[k], terms[k + apart]);
            add(total, terms.front());
        }
        if_(step == 1, [&] { add(gradient[element], total); }).else_([&] { replicas[part * pitch + element] = total; });
    }

    const Layout* element_;
    MemoryRange target_;
    std::size_t replicas_ = 1, pitch_ = 0;
};

class AdjointLaunch {
public:
    AdjointLaunch(const TracedKernel& kernel, const Geometry& geometry, std::span<const Argument> arguments)
        : kernel_(kernel), forward_(kernel.entry()), geometry_(geometry), arguments_(arguments),
          is_written_(forward_.written_arguments()) {}

    void add_gradient(std::size_t parameter, std::size_t argument, const Layout& element, const MemoryRange& gradient) {
        if (gradient.bytes != arguments_[argument].bytes)
            refuse(fmt::format("argument {} has {} elements, and its gradient {}", parameter + 1,
                               arguments_[argument].bytes / element.size, gradient.bytes / element.size));
        gradients_.emplace_back(parameter, argument, element, gradient);
    }

    void run() {
        expect_no_harmful_overlap();
        const std::optional<LaunchSize> size = count_work_items(geometry_.grid, forward_.name());
        if (!size) return;
        const Device device(backend_for(arguments_, nullptr, kind, geometry_.where));
        for (Gradient& each : gradients_)
            if (!is_written_[each.argument]) each.replicate(device, (*size)[0] * (*size)[1] * (*size)[2]);
        launch((*size)[2] != 1 ? 0 : (*size)[1] != 1 ? 2 : 1);
        for (const Gradient& each : gradients_) each.add_replicas(geometry_.where);
    }

private:
    [[noreturn]] void refuse(const std::string& cause) const {
        throw LaunchError(fmt::format("kiln::launch_adjoint ({}): {}.", describe(geometry_.where), cause));
    }

    bool shares_memory(const Gradient& own) const {
        return std::ranges::any_of(
            gradients_, [&](const Gradient& other) { return &other != &own && overlap(other.given, own.given); });
    }

    void expect_no_harmful_overlap() const {
        for (std::size_t k = 0; k < arguments_.size(); ++k)
            for (std::size_t other = 0; is_written_[k] && other < arguments_.size(); ++other)
                if (other != k && !is_written_[other] && overlap(arguments_[k], arguments_[other]))
                    refuse("the kernel overwrites a buffer that it reads. Write the results to another one");
        for (const Gradient& each : gradients_) {
            if (std::ranges::any_of(arguments_, [&](const Argument& values) { return overlap(values, each.given); }))
                refuse(fmt::format("the gradient of argument {} overlaps one of the kernel's own buffers",
                                   each.parameter + 1));
            if (is_written_[each.argument] && shares_memory(each))
                refuse(fmt::format("the kernel writes argument {}, whose gradient overlaps another one",
                                   each.parameter + 1));
        }
    }

    void launch(unsigned rank) const {
        const Tree& tree = forward_.tree();
        Trace trace(tree.locations.front());
        Builder& builder = trace.builder();
        std::vector<std::uint64_t> key{forward_.serial()};
        for (std::size_t k = 0; k < arguments_.size(); ++k) {
            // Its size is compiled in, so that it can have a shadow.
            const bool is_shared = tree.arguments[k] == Type::shared_pointer;
            if (is_shared) key.push_back(arguments_[k].bytes);
            trace.declare(is_shared ? Type::i64 : tree.arguments[k], arguments_[k].borrowed());
        }
        const ConstantLiterals constants;
        const Index own = global_id(0) + (global_id(1) + global_id(2) * global_size(1)) * global_size(0),
                    run = hinted<std::int64_t>(ConsecutiveHint::any_lane, own) >> Gradient::bits_of_a_run;
        std::vector<Operand> passed;
        for (const Gradient& each : gradients_) {
            passed.emplace_back(record::parameter(each.argument, Type::global_pointer), Type::global_pointer);
            passed.push_back(each.own_replica(run));
            passed.emplace_back(record::constant(Type::u32, shares_memory(each) ? 0 : rank), Type::u32);
        }
        const Routine report = define_report_of_trips(geometry_.where);
        const auto complete = [&] {
            builder.tree.literals = tree.literals;
            const NodeId function = add_as_function(builder, tree);
            builder.pass(passed);
            builder.add({.op = Op::gradient, .a = function, .b = report.node, .data = passed.size()});
        };
        launch_on_its_device(
            *find_entry(builder, type_signature<AdjointLaunch>(), forward_.options(), kind, key, complete), geometry_,
            builder.arguments, kernel_.literals());
    }

    NodeId add_as_function(Builder& builder, const Tree& tree) const {
        std::vector<NodeId> renamed(tree.size());
        renamed[0] = builder.add({.op = Op::function});
        auto shared_arrays = static_cast<NodeId>(std::ranges::count(tree.nodes, Op::shared_array, &Node::op));
        for (NodeId id = 1; id < tree.size(); ++id) {
            Node node = with_operands_renamed(tree[id], renamed);
            if (node.op == Op::argument && node.type == Type::shared_pointer)
                node = {.op = Op::shared_array,
                        .type = node.type,
                        .a = shared_arrays++,
                        .data = std::max<std::uint64_t>(arguments_[node.data].bytes, array_alignment)};
            renamed[id] = Builder::current(tree.locations[id]).add(node);
        }
        return renamed[0];
    }

    const TracedKernel& kernel_;
    CacheEntry& forward_;
    const Geometry& geometry_;
    std::span<const Argument> arguments_;
    const std::vector<bool>& is_written_;
    std::vector<Gradient> gradients_;
};

}  // namespace

void launch_adjoint_of(const KeptKernel& kernel, const Geometry& geometry, std::span<const ParameterType> types,
                       std::span<const Argument> leaves, std::span<const MemoryRange* const> gradients) {
    const auto* traced = dynamic_cast<const TracedKernel*>(&kernel);
    if (traced == nullptr)
        throw Unsupported(fmt::format("kiln::launch_adjoint ({}): {} is not written in kiln.", describe(geometry.where),
                                      kernel.name()));
    Builder::expect_no_trace(geometry.where);
    const BorrowedArguments arguments = traced->arguments_for(types, leaves, geometry.where);
    AdjointLaunch launch(*traced, geometry, {arguments.data(), arguments.size()});
    for (std::size_t k = 0, argument = 0; k < types.size(); argument += traced->parameter_types()[k++].leaves())
        if (gradients[k] != nullptr) launch.add_gradient(k, argument, *types[k].layout, *gradients[k]);
    launch.run();
}

}  // namespace kiln::detail
