// All work that is handed to a device is a command, and goes through `submit`.
//
// A command holds nothing that the host changes from one submission to the next: epochs, the log and the mirrors of
// borrowed memory are put in by `submit`. So whoever keeps a command can submit it again.
#pragma once

#include "runtime/core/backend.hpp"

#include <kiln/runtime/recording.hpp>

#include <boost/container/small_vector.hpp>

#include <functional>
#include <variant>

namespace kiln::detail {
namespace command {

// No size is 0.

struct Launch {
    Program& program;
    const LaunchSize& size;
    std::span<const Argument> arguments;
    Location where;
};

struct Read {
    const MemoryRange& from;
    void* to;
    Waits waits;
    Location where;
};

struct Write {
    const MemoryRange& to;
    const void* from;
    Waits waits;
    Location where;
};

/// Does not wait, and yet has no more use for `from` afterwards.
struct WriteSnapshot {
    const MemoryRange& to;
    const void* from;
};

/// The two may overlap, or lie on different devices.
struct Copy {
    const MemoryRange &to, &from;
};

/// `to` starts where its allocation does.
struct Fill {
    const MemoryRange& to;
    const void* element;
    std::size_t element_size;
};

/// It is unmapped when `address` dies.
struct Map {
    const MemoryRange& range;
    bool writes;
    std::shared_ptr<void>& address;
    Location where;
};

/// Unsigned integers of 2, 4 or 8 bytes, in place.
struct SortWords {
    const MemoryRange& words;
    std::size_t word_size;
    Location where;
};

/// Work of the host's on these ranges, such as messages to other ranks.
struct Call {
    using Work = std::function<void(std::span<const MemoryRange> ranges)>;

    std::span<const MemoryRange> ranges;
    const std::shared_ptr<const Work>& work;
};

}  // namespace command

using Command = std::variant<command::Launch, command::Read, command::Write, command::WriteSnapshot, command::Copy,
                             command::Fill, command::Map, command::SortWords, command::Call>;

/// To the thread's current queue if that is the device's, and else to its default one.
void submit(const Command& command);

/// While it lives, it sees each command of its thread before that runs.
///
/// A command owns nothing. `shared_from_this` keeps its program and `keeper_of` its memory, and scratch memory that is
/// so kept is lent to nobody else.
class CommandObserver {
public:
    CommandObserver();
    CommandObserver(const CommandObserver&) = delete;
    CommandObserver& operator=(const CommandObserver&) = delete;
    virtual ~CommandObserver();

    virtual void see(const Command& command) = 0;
    /// Whether a command that it has seen is not to run, nor to be seen by an outer observer.
    virtual bool keeps_commands() const { return false; }

private:
    friend void submit(const Command& command);
    friend bool is_recording();

    CommandObserver* outer_;
};

[[noreturn]] void throw_result_in_recording(const char* form_to_use, Location where);

/// Copies of arguments that count no references, for a launch during which the originals live.
// NOLINTNEXTLINE(bugprone-exception-escape): a move between two of one capacity allocates nothing
class BorrowedArguments : public boost::container::small_vector<Argument, 32> {
public:
    BorrowedArguments() = default;
    explicit BorrowedArguments(std::span<const Argument> arguments) { append(arguments); }

    void append(std::span<const Argument> arguments) {
        for (const Argument& argument : arguments)
            emplace_back(std::shared_ptr<Memory>(std::shared_ptr<Memory>(), argument.memory.get()), argument.bits,
                         argument.bytes, argument.origin);
    }
};

}  // namespace kiln::detail
