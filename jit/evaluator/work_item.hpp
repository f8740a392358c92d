#pragma once

#include "jit/evaluator/evaluator.hpp"

namespace kiln::detail {

using Coordinates = std::array<std::uint64_t, 3>;

/// Every array that a launch can point into. A pointer is an array's number and an offset, so each access is checked
/// against the array that its pointer came from.
struct ArrayTable {
    explicit ArrayTable(const Evaluation& launch);

    struct Array {
        Type space;
        std::byte* data;       ///< Of a buffer.
        std::uint64_t offset;  ///< Of another array, within the group's or the work-item's memory.
        std::uint64_t bytes;
    };

    std::vector<Array> arrays;
    std::vector<std::uint32_t> of_node;
    std::uint64_t shared_bytes = 0, private_bytes = 0;
};

/// What all work-items of a launch share.
struct LaunchState {
    explicit LaunchState(const Evaluation& evaluation);

    const Evaluation& launch;
    const Tree& tree;
    Outline outline;
    ArrayTable table;
    Coordinates group_size, group_count;
};

class WorkItem {
public:
    enum class State : std::uint8_t { ready, at_barrier, at_subgroup_operation, finished };

    WorkItem(const LaunchState& launch, std::uint32_t index_in_group, std::byte* shared_memory);

    void start(const Coordinates& group);
    /// Runs until it must wait, or has done an atomic operation, after which others get their turn.
    void run();
    /// Steps past the node that it waits at, which gets this result.
    void resume(std::uint64_t result = 0);

    State state() const { return state_; }
    NodeId next_node() const { return next_; }
    std::uint64_t operator[](NodeId id) const { return registers_[id]; }
    [[noreturn]] void fault(std::string_view kind, std::string_view what_it_does) const;

private:
    void execute(const Node& node);
    NodeId successor(const Node& node);
    NodeId after_block(NodeId opener);
    std::uint64_t compute(const Node& node) const;
    std::uint64_t position(Position which, unsigned dimension) const;
    void atomic(const Node& node);
    std::byte* locate(std::uint64_t pointer, Type type, std::uint64_t count, const char* verb);
    static std::uint64_t load(const std::byte* address, Type type);

    const LaunchState& launch_;
    std::uint32_t index_in_group_;
    Coordinates local_id_, group_id_{};
    std::byte* shared_memory_;
    std::vector<std::byte> private_memory_;
    std::vector<std::uint64_t> registers_;
    std::vector<NodeId> calls_;
    NodeId next_ = 0;
    State state_ = State::finished;
};

/// What fills memory that a kernel has not written, so that relying on it shows.
inline constexpr std::byte unwritten{0xa5};

}  // namespace kiln::detail
