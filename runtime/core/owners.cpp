#include "runtime/core/owners.hpp"

#include "runtime/core/backend.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {

Owners::State Owners::state_of(const void* owner) const {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(former_, owner, &Former::address);
    return found != former_.end() ? found->state : State::faithful;
}

void Owners::arrive(const void* buffer) {
    if (!has_history()) return;
    const std::scoped_lock lock(mutex_);
    std::erase_if(former_, [&](const Former& each) { return each.address == buffer; });
}

void Owners::depart(const void* buffer) {
    const std::scoped_lock lock(mutex_);
    former_.push_back({buffer, State::faithful});
    has_history_ = true;
}

void Owners::replace(const void* buffer, State how) {
    const std::scoped_lock lock(mutex_);
    const auto last = std::ranges::find(former_, buffer, &Former::address);
    if (last == former_.end()) return;
    for (Former& each : std::span(former_.begin(), last + 1))
        if (each.state == State::faithful) each.state = how;
}

void Owners::watch(const MemoryRange& captured) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(watched_, [&](const Watched& each) { return each.address == captured.origin.captured_from; });
    watched_.push_back({captured.origin.captured_from, captured.borrowed()});
}

void Owners::note_swap(const MemoryRange& holder) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(watched_, &holder, &Watched::address);
    if (found == watched_.end()) return;
    found->has = holder.borrowed();
    has_history_ = true;
}

bool Owners::has_been_swapped_away(const MemoryRange& captured) const {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(watched_, captured.origin.captured_from, &Watched::address);
    return found != watched_.end() && found->has != captured;
}

void move_memory(MemoryRange& to, std::weak_ptr<Memory>& to_had, MemoryRange& from, std::weak_ptr<Memory>& from_had,
                 bool is_resize) noexcept {
    if (&to == &from) return;
    const auto give_up = [](MemoryRange& range, std::weak_ptr<Memory>& had) {
        if (range.memory.use_count() <= 1) return;
        range.memory->owners.depart(&range);
        had = range.memory;
    };
    give_up(to, to_had);
    give_up(from, from_had);
    to = std::exchange(from, {});
    if (!to.memory) return;
    if (const std::shared_ptr<Memory> old = std::exchange(to_had, {}).lock(); old && old != to.memory)
        old->owners.replace(&to, is_resize ? Owners::State::resized : Owners::State::replaced);
    to.origin = {.buffer = &to};
    to.memory->owners.arrive(&to);
}

void swap_views(MemoryRange& a, MemoryRange& b) noexcept {
    std::swap(a, b);
    for (Memory* memory : {a.memory.get(), b.memory.get()})
        for (const MemoryRange* holder : {&a, &b})
            if (memory != nullptr) memory->owners.note_swap(*holder);
}

void expect_current(const MemoryRange& range, Purpose purpose, Location where) {
    if (!range.memory || !range.memory->owners.has_history()) return;
    const Owners& owners = range.memory->owners;
    const Owners::State state = owners.state_of(range.origin.buffer);
    const bool is_kernel = purpose == Purpose::kept_by_kernel;
    if (state == Owners::State::faithful ? !(is_kernel && owners.has_been_swapped_away(range))
                                         : state == Owners::State::resized && purpose == Purpose::reads)
        return;
    const auto at = [](const char* words, Location line) {
        return line.file != nullptr ? words + describe(line) : std::string();
    };
    if (is_kernel)
        throw LaunchError(fmt::format(
            "kiln::launch ({}): a buffer or span that this Kernel captured has other memory now, after a swap, a "
            "move or a resize. The Kernel would go on with the old. Pass the buffer as an argument, or build the "
            "Kernel again.",
            describe(where)));
    throw LaunchError(fmt::format(
        "kiln: a span, view or expression{} is used{} after its Buffer got other memory, by a swap, a move or a "
        "resize. It would go on with the old. Make it again, or copy into the buffer: `z = z + 1` for "
        "`z = eval(z + 1)`.",
        at(" made at ", range.origin.where), at(" at ", where)));
}

}  // namespace kiln::detail
