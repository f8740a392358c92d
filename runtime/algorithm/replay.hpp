#pragma once

#include "runtime/core/launches/launch.hpp"

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

/// Spares a built-in call its trace, by launching what an earlier call like it launched.
///
/// Two calls are alike if they have the same types, size, plan and device, and their operands are aligned alike and
/// equal in the same places. So each of the kernel's arguments comes from the same operand as before, or has not
/// changed.
class Replay {
public:
    /// It does nothing for a call that is not built-in, or while another thread replays one of the same types.
    Replay(const char* kind, const AlgorithmCall& call, const Destination* out,
           const Accumulation* accumulation = nullptr);
    Replay(const Replay&) = delete;
    Replay& operator=(const Replay&) = delete;
    ~Replay();

    /// Null unless a call like this one is remembered.
    Backend* known_device() const { return entry_ ? key_.backend : nullptr; }
    /// The size that the earlier call's scratch memory had.
    std::size_t scratch_bytes(std::size_t index) const;
    /// `scratch` is the memory that the core passes beside the call's operands.
    void launch(std::span<const MemoryRange> scratch = {}) const;

    struct Launch {
        std::shared_ptr<CacheEntry> entry;
        Grid grid;
        std::span<const Argument> arguments;
        /// The first arguments, which are the numbers of the expression and `init`.
        std::size_t functor_arguments;
        std::span<const std::uint64_t> literals;
    };
    /// Of a call that took just this launch.
    void remember(const Launch& launch, std::span<const MemoryRange> scratch = {}) const;

    static constexpr std::size_t most_operands = 32;

    struct Key {
        const char* kind;
        Backend* backend;
        TypeSignature accumulation;
        const Layout* output;
        std::size_t size, group_size, items_per_work_item;
        Options options;
        /// For each operand: the first that equals it, and above that its alignment.
        std::array<std::uint8_t, most_operands> traits;

        friend bool operator==(const Key&, const Key&) = default;
    };
    struct Record;

private:
    bool describe_operands(const Destination* out);

    const AlgorithmCall& call_;
    QueueScope queue_;
    BorrowedArguments operands_;
    Key key_{};
    /// Null unless this holds it.
    ReplaySlot* slot_ = nullptr;
    Record* record_ = nullptr;
    std::shared_ptr<CacheEntry> entry_;
};

}  // namespace kiln::detail
