// Commands that own what they use, so that they can be submitted again.
#pragma once

#include "runtime/core/command.hpp"

namespace kiln::detail {
namespace step {

struct Launch {
    friend bool operator==(const Launch& a, const Launch& b) {
        return a.program == b.program && a.size == b.size && a.arguments == b.arguments;
    }

    std::shared_ptr<Program> program;
    LaunchSize size;
    std::vector<Argument> arguments;
    Location where;
};

/// The two do not overlap, unless they are spread.
struct Copy {
    friend bool operator==(const Copy&, const Copy&) = default;

    MemoryRange to, from;
};

/// With an element that has a short period.
struct Fill {
    friend bool operator==(const Fill&, const Fill&) = default;

    MemoryRange to;
    std::vector<std::byte> element;
};

struct SortWords {
    friend bool operator==(const SortWords&, const SortWords&) = default;

    MemoryRange words;
    std::size_t word_size;
};

struct Call {
    friend bool operator==(const Call&, const Call&) = default;

    std::vector<MemoryRange> ranges;
    std::shared_ptr<const command::Call::Work> work;
};

}  // namespace step

using Step = std::variant<step::Launch, step::Copy, step::Fill, step::SortWords, step::Call>;

class Steps {
public:
    /// What `calls` submits, none of which runs.
    Steps(FunctionRef<void()> calls, Location where);

    void submit_all() const;
    /// Throws a `LaunchError` if a buffer of theirs has other memory by now.
    void expect_same_buffers(Location where) const;

    std::vector<Step> list;
    /// Each range once.
    std::vector<Graph::Access> accesses;

private:
    /// The steps' own scratch memory. They do not count as its users, so that a later one can have it again.
    std::vector<MemoryRange> scratch_;
};

}  // namespace kiln::detail
