#pragma once

#include "jit/evaluator/memory.hpp"
#include "jit/tree/matrix_instruction.hpp"

namespace kiln::detail {

using Coordinates = std::array<std::uint64_t, 3>;

/// What all work-items of a launch share.
struct LaunchState {
    explicit LaunchState(const Evaluation& evaluation);

    /// "7", or "(7, 2, 0)".
    std::string name_of(const Moment& who) const;

    const Evaluation& launch;
    const Tree& tree;
    Outline outline;
    ArrayTable table;
    Coordinates group_size, group_count;
    RaceDetector races;
};

class WorkItem {
public:
    enum class State : std::uint8_t { ready, at_barrier, at_subgroup_operation, finished };

    WorkItem(LaunchState& launch, std::uint32_t index_in_group, LocalMemory& shared_memory);

    void start(std::uint64_t group);
    /// Runs until it must wait, or has done an atomic operation, after which others get their turn.
    void run();
    /// Steps past the node that it waits at, which gets this result.
    void resume(std::uint64_t result = 0);

    /// Its own part of the matrix instruction that these all wait at.
    void work_with(std::span<const WorkItem> lanes);

    State state() const { return state_; }
    /// Whether both wait at one node, by way of the same calls.
    bool waits_with(const WorkItem& other) const;
    NodeId next_node() const { return next_; }
    std::uint64_t operator[](NodeId id) const { return registers_[id]; }
    [[noreturn]] void fault(std::string_view kind, std::string_view what_it_does) const;

    Agent agent;

private:
    void execute(const Node& node);
    NodeId successor(const Node& node);
    NodeId after_block(NodeId opener);
    std::uint64_t compute(const Node& node) const;
    std::uint64_t position(Position which, unsigned dimension) const;

    // In accesses.cpp.
    struct Place {
        std::byte* address;
        std::uint8_t* written;  ///< Null where everything counts as written.
        Shadow* shadow;         ///< Null in private memory.
    };
    void access_memory(const Node& node);
    void atomic(const Node& node);
    Place locate(const Node& node, Type type, std::uint64_t count);
    std::uint64_t load(const Node& node, const Place& place, Type type) const;
    static void store(const Place& place, Type type, std::uint64_t bits);
    void check_for_race(const Node& node, const Place& place, bool writes);
    /// "element 3 of a buffer of 8", for the byte so far from the node's pointer.
    std::string describe_element(const Node& node, std::int64_t distance = 0) const;

    // In matrix.cpp.
    struct Copy {
        std::uint64_t batch;
        NodeId pointer;
        std::uint64_t to;
        unsigned bytes;
        std::array<std::byte, 16> data{};
    };
    /// With all checks, as if that register held the address.
    Place locate_piece(NodeId pointer, std::uint64_t address, unsigned bytes, bool writes);
    void work_alone(const MatrixInstruction& instruction);
    void load_block(const MatrixInstruction& instruction, std::span<const WorkItem> lanes);
    void multiply_blocks(const MatrixInstruction& instruction, std::span<const WorkItem> lanes);
    void multiply_bands(const MatrixInstruction& instruction, std::span<const WorkItem> lanes);

    // In boxes.cpp.
    LocalMemory::Signal& signal_at(NodeId pointer);
    void use_signal(const MatrixInstruction& instruction);
    void start_box_copy();

    LaunchState& launch_;
    Coordinates local_id_, group_id_{};
    LocalMemory& shared_memory_;
    LocalMemory private_memory_;
    std::vector<std::uint64_t> registers_;
    std::vector<NodeId> calls_;
    std::vector<Copy> copies_;
    std::uint64_t closed_batches_ = 0;
    /// For each product on its way: a piece of each line that it reads, and the pointer to its band.
    std::vector<std::vector<std::pair<NodeId, std::uint64_t>>> products_;
    NodeId next_ = 0;
    State state_ = State::finished;
};

}  // namespace kiln::detail
