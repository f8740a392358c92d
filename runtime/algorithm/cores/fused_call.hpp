#pragma once

#include "runtime/algorithm/cores/kernel_key.hpp"
#include "runtime/algorithm/cores/stages.hpp"
#include "runtime/algorithm/cores/traced_call.hpp"
#include "runtime/core/launches/launch.hpp"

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
    const Capabilities* capabilities = nullptr;
    /// The expression is traced as its `stages()`.
    bool has_stages = false;
    bool offers_strips = false;
};

/// What a core asks of its tiling, beyond its sizes.
struct TilingNeeds {
    /// That a work-item holds. 0 takes the size of the inputs or of the widest element.
    std::size_t bytes_per_item = 0;
    /// Each run starts at a multiple of this. Packs divide it; 0 allows any.
    std::size_t run_alignment = 0;
    bool writes_packs = true;
    bool loads_ahead = true;
    Meeting meeting = Meeting::shuffles;
};

enum class RunLength : std::uint8_t { grows_with_input, bounded };

/// One call of an algorithm, from the trace of its functors to its launch.
class FusedCall {
public:
    FusedCall(const char* kind, const AlgorithmCall& call, const CallParts& parts);

    Device device() const { return Device(*backend_); }
    const Capabilities& capabilities() const { return *capabilities_; }
    const Policy& policy() const { return policy_for(device()); }
    const TracedCall& traced() const { return traced_; }
    const std::vector<Stage>& stages() const { return functors_.stages; }
    const Streams& streams() const { return functors_.streams; }

    /// Whether groups may wait for each other. Their order of meeting differs from run to run.
    bool groups_cooperate() const {
        return capabilities().groups_can_cooperate && !call_.plan.deterministic && !call_.plan.reproducible;
    }
    /// The bytes of input for each element, taking an element that is only computed as one.
    std::size_t input_size() const;
    /// Of what is read or written for each element. A total for a whole line is not.
    std::size_t widest_element() const;

    /// Keeps scratch within 1% of the input and half a megabyte, whatever the plan and the types.
    std::size_t most_groups_within_budget(std::size_t bytes_per_group) const;

    /// For a core in two passes, in whose second each team combines the totals of all teams before it.
    std::size_t most_groups_in_passes(const Tiling& tiling, std::size_t total_bytes) const;

    /// Whether the functors are short, and access no memory of their own.
    bool is_light() const;
    /// Whether a CPU would miss its lanes, however scattered the accesses.
    bool has_long_arithmetic() const;
    /// Whether a functor has captured some of these elements.
    bool functors_read(const Destination& array) const;
    /// Whether an output lies over an input, which then was not copied.
    bool is_in_place() const;

    /// That the arrays' types and alignment allow.
    unsigned widest_pack(const TilingNeeds& needs) const;
    /// That a work-item can hold in so many bytes, with their inputs and with functors inlined for each.
    std::size_t most_items(std::size_t bytes, std::size_t input_bytes) const;
    Tiling tiling_for(const CoreSizes& sizes, const TilingNeeds& needs = {});
    /// For a core whose lanes never meet: the same with a CPU's subgroup of two registers, if the functors gain from
    /// one.
    Tiling widened(Tiling tiling);
    /// Tells how long a team's run is, so that the operator gets its terms in blocks if it needs that.
    void set_run_length(const Tiling& tiling, std::size_t length, RunLength kind);
    /// For a core that computes some elements twice. `launch` then throws `ElementsHaveEffects` if that could show.
    void rereads_elements() { rereads_ = true; }
    /// For a core that reads each element once, one at a time.
    void spare_caches_if_functors_gather();
    /// For a core that reads these itself, until its launch. That throws `ElementsHaveEffects` if a functor writes
    /// there.
    void reads_in_place(std::span<const MemoryRange* const> inputs) { read_in_place_ = inputs; }
    /// The operation that the accumulation's operator consists of, if it is one that commutes.
    std::optional<Op> sole_operation() const;

    LaunchParameter parameter(std::size_t value);
    void set(const LaunchParameter& parameter, std::size_t value);

    static AnyPointer pointer_to(const MemoryRange& elements, const Layout& type);
    static Columns columns_of(const Destination& array);
    /// Nothing for null.
    static std::optional<MovedColumns> moved_columns(const Destination* from, const Destination* to);
    /// For the first output, a tile at a time.
    Writer writer(const Tiling& tiling);
    /// For totals, which it converts to the output's type.
    Writer writer_of(const Destination& out) { return {columns_of(out), false, functors_.conversion}; }

    template <ScalarType T>
    static GlobalPointer<T> pointer_to(const MemoryRange& elements) {
        return Access::adopt<GlobalPointer<T>>(record::hidden_argument(Type::global_pointer, elements));
    }

    /// The kernel's `operator()` is traced only if its key is new. A call may launch its one kernel several times.
    template <Aggregate Kernel>
    void launch(std::size_t groups, unsigned group_size, const Kernel& kernel) {
        if (entry_ == nullptr) find_code(KernelKey(kernel), kernel);
        launch({.groups = groups, .group = group_size});
    }

    /// The first pass totals each run for the later ones, so a single run needs none.
    template <Aggregate Kernel>
    void launch_in_passes(const Runs& runs, const Tiling& tiling, const LaunchParameter& is_second,
                          const Kernel& kernel) {
        if (call_.size > runs.length) launch(runs.groups, tiling.group_size, kernel);
        set(is_second, 1);
        launch(runs.groups, tiling.group_size, kernel);
    }

private:
    /// What the user's code records.
    struct Functors {
        Streams streams;
        Routine element = {}, op = {}, helper = {};
        std::optional<Routine> initial = {}, conversion = {};
        /// The arguments up to the end of the element's function.
        std::size_t element_arguments = 0;
        std::vector<Stage> stages = {};
    };

    Functors trace_functors() const;
    void choose_backend();
    void copy_endangered_inputs();
    bool reads(const Column& column) const;
    void find_code(const KernelKey& key, FunctionRef<void()> body);
    void launch(const Grid& grid);

    const char* kind_;
    const AlgorithmCall& call_;
    CallParts parts_;
    QueueScope queue_;
    Trace trace_;
    Functors functors_{};
    TracedCall traced_;
    std::size_t functor_nodes_ = 0;
    bool rereads_ = false;
    std::span<const MemoryRange* const> read_in_place_;
    Backend* backend_ = nullptr;
    const Capabilities* capabilities_ = nullptr;
    std::shared_ptr<CacheEntry> entry_;
};

}  // namespace kiln::detail
