#pragma once

#include "runtime/core/command.hpp"

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

/// Spares a call of a built-in expression its trace, by submitting what an earlier call like it submitted.
///
/// Two calls are alike if they have the same types, sizes, views, plan and device, and their operands are aligned alike
/// and equal in the same places. So each of the kernel's arguments comes from the same operand as before, is scratch
/// memory, or has not changed.
class Replay {
public:
    /// It remembers nothing of a call that runs the user's code.
    Replay(const char* kind, const AlgorithmCall& call, const Destination* out,
           const Accumulation* accumulation = nullptr);

    /// Returns what the core returned then, in new scratch memory. Nothing unless a call like this one is remembered.
    std::optional<MemoryRange> launch() const;
    /// Runs the core, and remembers the call if that submits a few launches and nothing else.
    MemoryRange learn(FunctionRef<MemoryRange()> core) const;

    static constexpr std::size_t most_operands = 32;

    struct Key {
        const char* kind;
        Backend* backend;
        TypeSignature accumulation;
        const Layout* output;
        std::size_t size, group_size, items_per_work_item;
        Options options;
        bool is_recorded;
        /// For each operand: the first that equals it, and above that its alignment.
        std::array<std::uint8_t, most_operands> traits;

        friend bool operator==(const Key&, const Key&) = default;
    };
    struct Records;

private:
    bool describe_operands(const Destination* out);

    const AlgorithmCall& call_;
    QueueScope queue_;
    BorrowedArguments operands_;
    Key key_{};
    /// This thread's, for the call's types. Null unless the call can be replayed.
    Records* records_ = nullptr;
};

}  // namespace kiln::detail
