#pragma once

#include "jit/tree/probe.hpp"
#include "jit/tree/tree.hpp"

#include <chrono>
#include <map>
#include <memory_resource>
#include <optional>

namespace kiln::detail {

/// The state of one trace. It never folds or merges nodes by value: a tree's shape must not depend on its literals.
class Builder {
public:
    /// What `break_`, `continue_` and `return_` look for among the open blocks.
    enum class Role : std::uint8_t { plain, branch, loop_exit, loop_body, function };

    struct OpenBlock {
        NodeId node;
        std::uint32_t region;
        Role role;
    };

    struct Definition {
        std::uint64_t identity = 0;
        Routine routine;
        std::uint32_t region = 0;
        /// The innermost region outside the function whose registers it uses. It can be called while that is open.
        std::uint32_t outer_region = 0;
        std::uint32_t parameters = 0;
        std::optional<Location> early_return;
    };

    /// An element of an array of variables, chosen at run time. Its node is a `nothing` that holds its number.
    struct ChosenPlace {
        NodeId index;
        std::vector<Operand> candidates;
    };

    /// How much has been recorded.
    struct Mark {
        std::size_t nodes, literals, arguments, regions, functions, chosen_places, private_bytes;
        std::uint32_t shared_arrays, private_arrays;
    };

    /// What the runtime knows of the user's part of the trace.
    struct UserCode {
        bool is_running = false;
        /// It has a branch or a loop, or calls a function twice. Plain state could then change unseen.
        bool has_control_flow = false;
        /// The arguments that it has added.
        std::size_t first_argument = 0, end_of_arguments = 0;
        /// If it has just been checked: its numbers in one of those traces.
        std::optional<std::vector<std::uint64_t>> checked_numbers;
        /// What it has read or written from the host.
        std::vector<std::pair<Argument, Location>> touched;
    };

    /// A launch that is one part of a longer one: the ids and the size along one dimension are those of the whole.
    struct Part {
        unsigned dimension;
        std::uint64_t first, whole;
    };

    /// The builder of this thread's open trace, with its line set to `where`.
    static Builder& current(Location where = {}) {
        Builder* builder = active;
        if (builder == nullptr) throw_outside_trace(where);
        if (where.file != nullptr) builder->location_ = {where.file, where.line};
        return *builder;
    }
    static Builder* current_or_null() noexcept { return active; }
    static void expect_no_trace(Location where);
    static std::uint64_t traces_so_far();

    void start(Location where);
    /// Throws if a mistake was noted, or a block other than the kernel's own is open.
    void check_complete() const;
    /// Closes the kernel's block.
    void finish();
    void clear();
    /// Forgets all but the declared arguments.
    void restart();
    Mark mark() const;
    /// Forgets what was recorded since. The same blocks must be open.
    void rewind(const Mark& mark);

    [[gnu::always_inline]] NodeId add(const Node& node) {
        if (noted_mistake_ != nullptr) throw_noted_mistake();
        region_of_node_.push_back(open_blocks.back().region);
        return tree.append(node, location_);
    }
    [[gnu::always_inline]] Ref emit(const Node& node) { return {add(node), serial_}; }
    /// The register behind `ref`, if it can be used here.
    [[gnu::always_inline]] NodeId use(Ref ref) {
        if (ref.trace != serial_ || ref.node >= region_of_node_.size() || !is_open(region_of_node_[ref.node]))
            refuse_use(ref);
        if (!being_defined.empty()) note_use_of(region_of_node_[ref.node]);
        return ref.node;
    }
    /// A register that holds the operand as a `type`. It may be the operand's own.
    [[gnu::always_inline]] NodeId read(Operand operand, Type type) {
        if (operand.traced && operand.type == type && tree[use(operand.ref())].type == type) return operand.ref().node;
        return read_otherwise(operand, type);
    }
    void write(Operand place, NodeId source);
    /// Passes the values in one row.
    void pass(std::span<const Operand> values);
    std::size_t add_argument(Type type, Argument value);

    NodeId open(const Node& node, Role role);
    void close(Role role);
    void close_function(NodeId function);
    void reopen_as_else(NodeId end, unsigned depth);
    bool is_open(std::uint32_t region) const { return region_is_open_[region] != 0; }
    void note_use_of(std::uint32_t region);

    [[noreturn]] void refuse(const char* mistake) const;
    void refuse_later(const char* mistake, Location where) noexcept;

    /// When the user's code began, if there is a profile.
    std::chrono::steady_clock::time_point started;
    Tree tree;
    std::vector<Argument> arguments;
    /// The arguments that are captured buffers.
    std::vector<std::size_t> captures;
    std::vector<OpenBlock> open_blocks;
    std::vector<Definition> defined, being_defined;
    std::vector<ChosenPlace> chosen_places;
    /// For a variable that has one: its last `home` node.
    std::map<NodeId, NodeId> homes;
    std::optional<Part> part;
    /// The kernel is only a rehearsal, in which `print` and `check` do nothing.
    bool omits_reports = false;
    UserCode user_code;
    Probe* probe = nullptr;
    /// Under a probe: where each open loop's trip starts.
    std::vector<Mark> trips;
    std::uint32_t shared_arrays = 0, private_arrays = 0;
    std::size_t private_bytes = 0;
    /// Set while kiln's own code is traced: its numbers cannot change, so they are never made arguments.
    bool literals_are_constant = false;

    void* allocate(std::size_t bytes) { return arena_.allocate(bytes); }
    std::uint32_t serial() const { return serial_; }
    Location location() const { return location_; }

private:
    friend Trace;
    friend class SideTrace;

    [[noreturn]] static void throw_outside_trace(Location where);
    [[noreturn]] void throw_noted_mistake() const;
    [[noreturn, gnu::noinline]] void refuse_use(Ref ref) const;
    NodeId read_otherwise(Operand operand, Type type);
    NodeId read_chosen(NodeId place, Type type);
    NodeId is_index(NodeId index, std::size_t k);
    void enter(NodeId node, Role role);
    void open_kernel(Location where);
    void forget_all_but(std::size_t declared);

    // A trace reads this at each operation, and the usual model would make that a call.
    [[gnu::tls_model("initial-exec")]] static constinit thread_local Builder* active;
    std::uint32_t serial_ = 0;
    Location location_;
    const char* noted_mistake_ = nullptr;
    Location noted_location_;
    // A region is one piece of code whose registers die together: a block, or one branch of an `if`.
    std::vector<std::uint32_t> region_of_node_;
    std::vector<std::uint8_t> region_is_open_;
    std::array<std::byte, 4096> first_arena_block_{};
    std::pmr::monotonic_buffer_resource arena_{first_arena_block_.data(), first_arena_block_.size()};
};

/// While this lives, the thread records into a spare builder.
class SideTrace {
public:
    /// With the declared arguments of its open trace.
    SideTrace();
    /// With this tree's arguments, which get no values.
    explicit SideTrace(const Tree& rewritten);
    SideTrace(const SideTrace&) = delete;
    SideTrace& operator=(const SideTrace&) = delete;
    ~SideTrace() { Builder::active = outer_; }

    Builder& builder() const { return *builder_; }

private:
    Builder* outer_ = Builder::current_or_null();
    std::unique_ptr<Builder> builder_ = std::make_unique<Builder>();
};

}  // namespace kiln::detail
