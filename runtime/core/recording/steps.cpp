#include "runtime/core/recording/steps.hpp"

#include "runtime/core/borrowing.hpp"
#include "runtime/core/loans.hpp"
#include "runtime/core/scratch.hpp"

#include <boost/hana/functional/overload.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace kiln::detail {
namespace {

class Recorder final : public CommandObserver {
public:
    Recorder(std::vector<Step>& steps, Location where) : steps_(steps), where_(where) {}

    bool keeps_commands() const override { return true; }
    void see(const Command& command) override {
        std::visit([this](const auto& one) { keep(one); }, command);
    }

    const PrivateScratch scratch;

private:
    MemoryRange kept(const MemoryRange& range) const {
        if (!range.memory) return range;
        MemoryRange copy = range.borrowed();
        const auto has_it = [&](const MemoryRange& block) { return block.memory == range.memory; };
        if (!range.memory->is_scratch || std::ranges::none_of(scratch.blocks(), has_it)) copy.memory = keeper_of(range);
        return copy;
    }

    void keep(const command::Launch& launch) {
        step::Launch step{launch.program.shared_from_this(), launch.size, {}, launch.where};
        for (const Argument& argument : launch.arguments) step.arguments.push_back(kept(argument));
        steps_.emplace_back(std::move(step));
    }

    void keep(const command::Copy& copy) {
        if (coincide(copy.to, copy.from)) return;
        MemoryRange from = copy.from;
        if (overlap(copy.to, from) && !is_spread(from)) {
            from = allocate_scratch(device_of(from), from.bytes, 1);
            steps_.emplace_back(step::Copy{kept(from), kept(copy.from)});
        }
        steps_.emplace_back(step::Copy{kept(copy.to), kept(from)});
    }

    void keep(const command::WriteSnapshot& write) {
        const MemoryRange to = kept(write.to);
        prepare_host_access(write.from, to.bytes, false);
        const std::span bytes(static_cast<const std::byte*>(write.from), to.bytes);
        if (is_spread(to)) {
            const auto write_all = [copy =
                                        std::vector(bytes.begin(), bytes.end())](std::span<const MemoryRange> ranges) {
                write_snapshot(ranges.front(), copy.data(), copy.size(), 1);
            };
            steps_.emplace_back(step::Call{{to}, std::make_shared<const command::Call::Work>(write_all)});
            return;
        }
        steps_.emplace_back(step::Copy{to, {to.memory->backend.allocate_copy(bytes), 0, bytes.size()}});
    }

    void keep(const command::Write& write) { keep(command::WriteSnapshot{write.to, write.from}); }

    void keep(const command::Fill& fill) {
        const auto& [to, element, size] = fill;
        if (short_period_of(element, size)) {
            const std::span bytes(static_cast<const std::byte*>(element), size);
            steps_.emplace_back(step::Fill{kept(to), {bytes.begin(), bytes.end()}});
            return;
        }
        keep(command::WriteSnapshot{slice(to, 0, size, 1), element});
        for (std::size_t done = size; done < to.bytes; done *= 2) {
            const std::size_t bytes = std::min(done, to.bytes - done);
            keep(command::Copy{slice(to, done, bytes, 1), slice(to, 0, bytes, 1)});
        }
    }

    void keep(const command::SortWords& sort) {
        steps_.emplace_back(step::SortWords{kept(sort.words), sort.word_size});
    }

    void keep(const command::Call& call) {
        step::Call step{{}, call.work};
        for (const MemoryRange& range : call.ranges) step.ranges.push_back(kept(range));
        steps_.emplace_back(std::move(step));
    }

    void keep(const command::Read& read) const { refuse_result(read.where); }
    void keep(const command::Map& map) const { refuse_result(map.where); }

    [[noreturn]] void refuse_result(Location where) const {
        throw_result_in_recording("an assignment or reduce_into", where.file != nullptr ? where : where_);
    }

    std::vector<Step>& steps_;
    Location where_;
};

std::vector<Graph::Access> accesses_of(const std::vector<Step>& steps) {
    std::vector<Graph::Access> accesses;
    std::map<std::tuple<const Memory*, std::uint64_t, std::uint64_t, const void*>, std::size_t> places;
    const auto add = [&](const MemoryRange& range, bool writes) {
        if (!range.memory) return;
        const auto [place, is_new] =
            places.try_emplace({range.memory.get(), range.bits, range.bytes, range.origin.buffer}, accesses.size());
        if (is_new) accesses.push_back({range.borrowed(), writes});
        else accesses[place->second].writes |= writes;
    };
    const auto add_step = boost::hana::overload(
        [&](const step::Launch& launch) {
            for (std::size_t k = 0; k < launch.arguments.size(); ++k)
                add(launch.arguments[k], launch.program->uses.is_written[k]);
        },
        [&](const step::Copy& copy) { add(copy.from, false), add(copy.to, true); },
        [&](const step::Fill& fill) { add(fill.to, true); },
        [&](const step::SortWords& sort) { add(sort.words, true); },
        [&](const step::Call& call) {
            for (const MemoryRange& range : call.ranges) add(range, true);
        });
    for (const Step& step : steps) std::visit(add_step, step);
    return accesses;
}

}  // namespace

void throw_result_in_recording(const char* form_to_use, Location where) {
    throw LaunchError(
        fmt::format("kiln::Recording ({}): this call needs a result on the host, and nothing runs while calls are "
                    "recorded. Leave the result in a buffer with {}, and use it as scalar(buffer).",
                    describe(where), form_to_use));
}

Steps::Steps(FunctionRef<void()> calls, Location where) {
    Recorder recorder(list, where);
    calls();
    scratch_ = recorder.scratch.blocks();
    accesses = accesses_of(list);
    expect_same_buffers(where);
}

void Steps::submit_all() const {
    const auto submit_step = boost::hana::overload(
        [](const step::Launch& launch) {
            submit(command::Launch{*launch.program, launch.size, launch.arguments, launch.where});
        },
        [](const step::Copy& copy) { submit(command::Copy{copy.to, copy.from}); },
        [](const step::Fill& fill) { submit(command::Fill{fill.to, fill.element.data(), fill.element.size()}); },
        [](const step::SortWords& sort) { submit(command::SortWords{sort.words, sort.word_size, {}}); },
        [](const step::Call& call) { submit(command::Call{call.ranges, call.work}); });
    for (const Step& step : list) std::visit(submit_step, step);
}

void Steps::expect_same_buffers(Location where) const {
    for (const auto& [range, writes] : accesses) {
        const Owners& owners = range.memory->owners;
        if (owners.has_history() && owners.state_of(range.origin.buffer) != Owners::State::faithful)
            throw LaunchError(fmt::format("kiln::Recording ({}): a buffer that it uses has other memory now, after a "
                                          "swap, a move or a resize. Each launch "
                                          "would go on with the old. Copy into the buffer instead, as in `u = v`, or "
                                          "record two steps that take turns.",
                                          describe(where)));
    }
}

}  // namespace kiln::detail
