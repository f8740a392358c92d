#pragma once

#include "runtime/algorithm/group/columns.hpp"
#include "runtime/algorithm/replay.hpp"

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

/// When a core writes, compared with its reads. An input that a write could spoil is copied beforehand.
enum class Writes : std::uint8_t {
    after_all_reads,
    /// Element i is read once, and then written by the same work-item.
    in_step,
    /// The same, but it may be read twice.
    in_step_after_rereading,
    /// Where groups cooperate, element i is written once all its readers have published their totals. Else anywhere.
    behind_look_back,
    anywhere,
};

/// What a call has beside its elements.
struct CallParts {
    Writes writes = Writes::anywhere;
    std::array<const Destination*, 2> outputs{};
    const Accumulation* accumulation = nullptr;
    /// One more functor, such as a comparison.
    std::optional<FunctionRef<Routine()>> define_helper = {};
    /// For passes that must agree on their tiles.
    const DeviceInfo* device = nullptr;
};

/// What a core asks of its tiling, beyond its sizes.
struct TilingNeeds {
    /// That a work-item holds. 0 takes the size of the inputs or of the widest element.
    std::size_t bytes_per_item = 0;
    /// Each run starts at a multiple of this. Packs divide it; 0 allows any.
    std::size_t run_alignment = 0;
    bool writes_packs = true;
    /// All of a tile's loads start before its arithmetic, and so take registers at once.
    bool loads_ahead = true;
};

/// One call of an algorithm, from the trace of its functors to its launch.
///
/// What is recorded before `launch` is the call's shape, by which its code is found. So whatever the kernel's body
/// depends on must first go through `specialise_on`.
class FusedCall {
public:
    FusedCall(const char* kind, const AlgorithmCall& call, const CallParts& parts);

    Backend& backend() const { return *backend_; }
    const DeviceInfo& device() const { return *device_; }
    /// Whether groups may wait for each other. Their order of meeting differs from run to run.
    bool groups_cooperate() const { return device().groups_can_cooperate && !call_.plan.deterministic; }
    /// The bytes of input for each element, taking an element that is only computed as one.
    std::size_t input_size() const;
    std::size_t widest_element() const;

    /// Keeps scratch within 1% of the input and half a megabyte, whatever the plan and the types.
    std::size_t most_groups_within_budget(std::size_t bytes_per_group) const;

    /// Whether the functors are short, and access no memory of their own.
    bool is_light() const;
    /// Whether a functor has captured some of these elements.
    bool functors_read(const Destination& array) const;
    /// Whether an output lies over an input, which then was not copied.
    bool is_in_place() const;

    Tiling tiling_for(const CoreSizes& sizes, const TilingNeeds& needs = {});
    /// For a core whose lanes never meet: the same with a CPU's subgroup of two registers, if the functors gain from
    /// one.
    Tiling widened(Tiling tiling);
    bool operator_rounds() const { return rounds_; }
    /// Tells how long a team's run is, so that the operator gets its terms in blocks if it needs that.
    void set_run_length(const Tiling& tiling, std::size_t length);
    /// For a core whose runs do not grow with its input: a shorter kernel, if that length allows it.
    void set_bounded_run_length(const Tiling& tiling, std::size_t length);
    /// The operation that the accumulation's operator consists of, if it is one that commutes.
    std::optional<Op> sole_operation() const;

    template <class... Choices>
    void specialise_on(Choices... choices) {
        (add_to_shape(static_cast<std::uint64_t>(choices)), ...);
    }

    /// A number that is set anew for each launch.
    struct Parameter {
        std::size_t index;
        Index value;
    };
    Parameter parameter(std::size_t value);
    void set(const Parameter& parameter, std::size_t value);

    AnyPointer pointer_to(const MemoryRange& elements, const Layout& type);
    Columns columns_of(const Destination& array);
    /// For the first output, a tile at a time.
    Writer writer(const Tiling& tiling);
    /// For totals, which it converts to the output's type.
    Writer writer_of(const Destination& out) { return {columns_of(out), false, functors_.conversion}; }

    template <ScalarType T>
    GlobalPointer<T> pointer_to(const MemoryRange& elements) {
        return Access::adopt<GlobalPointer<T>>(record::hidden_argument(Type::global_pointer, elements));
    }

    // For the kernel's body.
    Reader reader() const;
    /// Reads an element that is another team's, without the stores of its expression.
    AnyValue peek(const Index& index) const;
    const Combiner& op() const { return op_; }
    Routine helper() const { return functors_.helper; }
    /// The helper's answer for two values.
    Value<bool> holds(const AnyValue& a, const AnyValue& b) const;
    bool has_initial() const { return functors_.initial.has_value(); }
    /// `init`, or nothing.
    Total initial() const;

    /// `body` is traced only if this shape is new.
    void launch(std::size_t groups, const Tiling& tiling, FunctionRef<void()> body);
    /// The last launch, as long as nothing has been `set` since.
    Replay::Launch launched() const;

private:
    /// What the user's code records.
    struct Functors {
        Streams streams;
        Routine element = {}, op = {}, helper = {};
        std::optional<Routine> initial = {}, conversion = {};
        bool commutes = false;
    };

    Functors trace_functors() const;
    static void add_to_shape(std::uint64_t choice);
    void choose_backend();
    void copy_endangered_inputs();
    bool reads(const Column& column) const;
    Items read(std::span<const Index> firsts, unsigned count, bool stores) const;

    const char* kind_;
    const AlgorithmCall& call_;
    CallParts parts_;
    QueueScope queue_;
    Trace trace_;
    Functors functors_{};
    Combiner op_;
    std::vector<AnyPointer> read_pointers_, stored_pointers_;
    std::size_t functor_arguments_ = 0;
    bool loads_ahead_ = true, rounds_ = false;
    Backend* backend_ = nullptr;
    const DeviceInfo* device_ = nullptr;
    std::shared_ptr<CacheEntry> entry_;
    Grid grid_;
};

/// Calls the core, and again with smaller groups if the driver refuses its kernel's. So the core must not spoil its
/// input before it has launched each of its kernels once.
template <std::invocable Core>
auto with_groups_that_fit(const Plan& plan, const Core& core) {
    for (std::size_t last_limit = SIZE_MAX;;) {
        try {
            return core();
        } catch (const GroupRefused& refusal) {
            if (plan.group_size != 0 || refusal.largest_group == 0 || refusal.largest_group >= last_limit) throw;
            last_limit = std::bit_floor(refusal.largest_group);
            refusal.backend->limit_algorithms_to(last_limit);
        }
    }
}

/// A call on stored elements, for the steps that the cores take on arrays of their own.
class StoredCall : public AlgorithmCall {
public:
    StoredCall(const Destination& elements, TypeSignature types, const Plan& layout, Location line)
        : AlgorithmCall{types, elements.size(), *elements.type, *this, layout, line}, elements_(elements) {}
    StoredCall(const StoredCall&) = delete;
    StoredCall& operator=(const StoredCall&) = delete;
    ~StoredCall() = default;

    void operator()(const Cursor& cursor) const;

private:
    Destination elements_;
};

/// Copies each column.
void copy_elements(const Destination& to, const Destination& from);

}  // namespace kiln::detail
