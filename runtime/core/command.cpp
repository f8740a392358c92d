#include "runtime/core/command.hpp"

#include "runtime/core/borrowing.hpp"
#include "runtime/core/counters.hpp"
#include "runtime/core/host_operations.hpp"
#include "runtime/core/queue.hpp"

#include <boost/scope_exit.hpp>
#include <fmt/core.h>

namespace kiln::detail {
namespace {

// Each launch reads this, and the usual model would make that a call.
[[gnu::tls_model("initial-exec")]] thread_local CommandObserver* innermost_observer = nullptr;

void begin_access(const MemoryRange& range, bool writes, Location where = {}) {
    expect_current(range, writes ? Purpose::writes : Purpose::reads, where);
    note_host_operation(range, writes, where);
}

void note_copy_without_wait(const MemoryRange& range, const void* data, bool writes_host) {
    QueueState* queue = QueueScope::current();
    Backend& device = range.memory->backend;
    if (range.memory->is_borrowed || device.info.is_spread) return;
    note_pending_copy(queue != nullptr && &queue->backend == &device ? *queue : *device.default_queue(), data,
                      range.bytes, writes_host);
}

void move_between_devices(const MemoryRange& to, const MemoryRange& from) {
    if (from.memory->host_address() != nullptr) {
        to.memory->write(to.bits, to.bytes, from.memory->map(from.bits, from.bytes, false), Waits::yes);
        return;
    }
    constexpr std::size_t longest_step = std::size_t{32} << 20;
    std::vector<std::byte> staged(std::min<std::size_t>(from.bytes, longest_step));
    for (std::size_t done = 0; done < from.bytes; done += longest_step) {
        const std::size_t bytes = std::min<std::size_t>(from.bytes - done, longest_step);
        from.memory->read(from.bits + done, bytes, staged.data(), Waits::yes);
        to.memory->write(to.bits + done, bytes, staged.data(), Waits::yes);
    }
}

void launch_with_log(const command::Launch& launch, std::span<const Argument> arguments) {
    Program& program = launch.program;
    const std::optional<std::size_t> place = program.uses.log;
    if (!place) {
        program.launch(launch.size, arguments);
        return;
    }
    program.backend.log.launch(program.uses.prints, [&](const MemoryRange& log) {
        BorrowedArguments with_log(arguments);
        with_log[*place] = log;
        program.launch(launch.size, {with_log.data(), with_log.size()});
    });
}

void launch_with_epoch(const command::Launch& launch, std::span<const Argument> arguments) {
    const ArgumentUses& uses = launch.program.uses;
    Memory* const words = uses.tagged_words ? arguments[*uses.tagged_words].memory.get() : nullptr;
    if (words == nullptr) {
        launch_with_log(launch, arguments);
        return;
    }
    // A kernel that fails may stop halfway, so the words count as spoiled until its launch has returned.
    std::uint32_t epoch = std::exchange(words->epochs.current, Epochs::last);
    if (epoch == Epochs::last) {
        const std::uint64_t zero = 0;
        words->fill(words->epochs.bytes, &zero, sizeof zero);
        epoch = 0;
    }
    // Launches without an epoch may so pass something on in the words.
    BorrowedArguments with_epoch(arguments);
    if (uses.epoch) with_epoch[*uses.epoch].bits = ++epoch;
    launch_with_log(launch, {with_epoch.data(), with_epoch.size()});
    words->epochs.current = epoch;
}

void run(const command::Launch& launch) {
    const std::vector<bool>& is_written = launch.program.uses.is_written;
    bool borrows = false, has_scratch = false;
    for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
        const Memory* memory = launch.arguments[k].memory.get();
        if (memory == nullptr) continue;
        borrows |= memory->is_borrowed;
        has_scratch |= memory->is_scratch;
        if (memory->owners.has_history())
            expect_current(launch.arguments[k], is_written[k] ? Purpose::writes : Purpose::reads, launch.where);
    }
    const ArgumentUses& uses = launch.program.uses;
    // The program's graph would go on with memory that kiln has lent again.
    if ((borrows || has_scratch || uses.log) && launch.program.backend.is_being_captured())
        throw Unsupported(fmt::format(
            "kiln: {}: this call needs {}, which it cannot have while its stream is being captured. Use a Recording.",
            describe(launch.where),
            borrows       ? "borrowed memory"
            : has_scratch ? "scratch memory"
                          : "a check or a print"));
    const auto on = [&](std::span<const Argument> reachable) { launch_with_epoch(launch, reachable); };
    if (borrows) launch_with_borrowed(launch.program.backend, launch.arguments, is_written, on);
    else if (uses.tagged_words || uses.log) on(launch.arguments);
    else launch.program.launch(launch.size, launch.arguments);
    counters.launches.fetch_add(1, std::memory_order_relaxed);
}

void run(const command::Read& read) {
    const auto& [from, to, waits, where] = read;
    begin_access(from, false, where);
    if (waits == Waits::yes) finish_wait(from.memory->backend);
    prepare_host_access(to, from.bytes, true);
    from.memory->read(from.bits, from.bytes, to, waits);
    if (waits == Waits::no) note_copy_without_wait(from, to, true);
}

void run(const command::Write& write) {
    const auto& [to, from, waits, where] = write;
    begin_access(to, true, where);
    if (waits == Waits::yes) return_borrowed(&to.memory->backend);
    prepare_host_access(from, to.bytes, false);
    to.memory->write(to.bits, to.bytes, from, waits);
    if (waits == Waits::no) note_copy_without_wait(to, from, false);
}

void run(const command::WriteSnapshot& write) {
    const auto& [to, from] = write;
    begin_access(to, true);
    prepare_host_access(from, to.bytes, false);
    to.memory->write_snapshot(to.bits, to.bytes, from);
}

void run(const command::Copy& copy) {
    const auto& [to, from] = copy;
    begin_access(from, false);
    begin_access(to, true);
    if (coincide(to, from)) return;
    if (SpreadBackend* spread = as_spread((is_spread(to) ? to : from).memory->backend)) {
        spread->copy(to, from);
    } else if (&to.memory->backend != &from.memory->backend) {
        finish_wait(from.memory->backend);
        move_between_devices(to, from);
    } else if (from.memory->is_borrowed && !to.memory->is_borrowed) {
        to.memory->write_snapshot(to.bits, to.bytes, from.memory->map(from.bits, from.bytes, false));
    } else {
        if (to.memory->is_borrowed) finish_wait(to.memory->backend);
        to.memory->copy_from(to.bits, from);
    }
}

void run(const command::Fill& fill) {
    begin_access(fill.to, true);
    fill.to.memory->fill(fill.to.bytes, fill.element, fill.element_size);
}

void run(const command::Map& map) {
    const MemoryRange& range = map.range;
    begin_access(range, map.writes, map.where);
    finish_wait(range.memory->backend);
    map.address = {range.memory->map(range.bits, range.bytes, map.writes),
                   [range](void* address) { range.memory->unmap(range.bits, range.bytes, address); }};
}

void run(const command::SortWords& sort) {
    const MemoryRange& words = sort.words;
    expect_current(words, Purpose::writes, sort.where);
    auto* const address = static_cast<std::byte*>(words.memory->map(words.bits, words.bytes, true));
    if (words.memory->is_borrowed) finish_wait(words.memory->backend);
    words.memory->backend.sort_words({address, words.bytes}, sort.word_size);
}

void run(const command::Call& call) { (*call.work)(call.ranges); }

}  // namespace

void submit(const Command& command) {
    const auto run_it = [&] { std::visit([](const auto& one) { run(one); }, command); };
    if (innermost_observer == nullptr) return run_it();
    // What a command submits in its turn is part of it.
    CommandObserver* const observers = std::exchange(innermost_observer, nullptr);
    BOOST_SCOPE_EXIT_ALL(&) { innermost_observer = observers; };
    for (CommandObserver* each = observers; each != nullptr; each = each->outer_) {
        each->see(command);
        if (each->keeps_commands()) return;
    }
    run_it();
}

bool is_recording() {
    for (const CommandObserver* each = innermost_observer; each != nullptr; each = each->outer_)
        if (each->keeps_commands()) return true;
    return false;
}

CommandObserver::CommandObserver() : outer_(std::exchange(innermost_observer, this)) {}

CommandObserver::~CommandObserver() { innermost_observer = outer_; }

}  // namespace kiln::detail
