#include "runtime/algorithm/replay.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/core/queue.hpp"

#include <algorithm>

namespace kiln::detail {

struct Replay::Record {
    Key key;
    /// Not owned, so that the cache can free its code.
    std::weak_ptr<CacheEntry> entry;
    std::uint64_t cache_age;
    Grid grid;
    /// Their buffers are borrowed, and are replaced before each launch.
    std::vector<Argument> arguments;
    std::vector<std::uint64_t> literals;

    struct Source {
        std::size_t argument, index;
    };
    std::vector<Source> from_operands, from_scratch;
    std::vector<std::size_t> scratch_bytes;
};

/// One type of expression may serve a few sizes in turn.
class Replays {
public:
    std::array<std::optional<Replay::Record>, 16> records;
    std::size_t next = 0;
};

namespace {

std::optional<std::size_t> place_of(const Argument& argument, std::span<const Argument> all) {
    const auto found = std::ranges::find(all, argument);
    return found != all.end() ? std::optional(static_cast<std::size_t>(found - all.begin())) : std::nullopt;
}

}  // namespace

Replay::Replay(const char* kind, const AlgorithmCall& call, const Destination* out, const Accumulation* accumulation)
    : call_(call), queue_(call.plan.queue) {
    if (call.slot == nullptr || call.size == 0) return;
    Builder::expect_no_trace(call.where);
    operands_.append(call.operands);
    if (accumulation != nullptr) {
        const auto& built_in = accumulation->built_in;
        if (!built_in) return;
        operands_.push_back({nullptr, built_in->initial_bits, 0});
        key_.accumulation = built_in->types;
    }
    if (!describe_operands(out) || call.slot->is_taken.test_and_set(std::memory_order_acquire)) return;
    slot_ = call.slot;
    key_.kind = kind;
    key_.size = call.size;
    key_.group_size = call.plan.group_size;
    key_.items_per_work_item = call.plan.items_per_work_item;
    key_.options = call.plan.options;
    if (slot_->replays == nullptr) return;
    for (std::optional<Record>& record : slot_->replays->records) {
        if (!record || record->key.size != key_.size || record->key != key_) continue;
        record_ = &*record;
        if (record->cache_age == cache_age()) entry_ = record->entry.lock();
        return;
    }
}

Replay::~Replay() {
    if (slot_ != nullptr) slot_->is_taken.clear(std::memory_order_release);
}

// What the core would refuse, or would copy an input for, is left to it.
bool Replay::describe_operands(const Destination* out) {
    if (out != nullptr) {
        if (out->columns.size() != 1) return false;
        const Column& column = out->columns.front();
        for (const Argument& operand : operands_)
            if (operand != column.elements && overlap(operand, column.elements)) return false;
        operands_.push_back(column.elements.borrowed());
        key_.output = column.type;
    }
    if (operands_.size() > most_operands) return false;
    if (const QueueState* queue = QueueScope::current()) key_.backend = &queue->backend;
    for (std::size_t k = 0; k < operands_.size(); ++k) {
        const Argument& operand = operands_[k];
        std::size_t first = 0;
        while (operands_[first] != operand) ++first;
        constexpr std::size_t widest_row = 128;
        const int alignment = operand.memory ? std::countr_zero(start_of(operand) | widest_row) : 0;
        key_.traits[k] = static_cast<std::uint8_t>(first + most_operands * static_cast<std::size_t>(alignment));
        if (!operand.memory) continue;
        if (key_.backend != nullptr && key_.backend != &operand.memory->backend) return false;
        key_.backend = &operand.memory->backend;
    }
    return key_.backend != nullptr;
}

std::size_t Replay::scratch_bytes(std::size_t index) const { return record_->scratch_bytes[index]; }

void Replay::launch(std::span<const MemoryRange> scratch) const {
    for (const auto [argument, index] : record_->from_operands)
        record_->arguments[argument] = operands_[index].borrowed();
    for (const auto [argument, index] : record_->from_scratch) record_->arguments[argument] = scratch[index].borrowed();
    launch_entry(*entry_, *key_.backend, {record_->grid, call_.where}, record_->arguments, record_->literals);
}

void Replay::remember(const Launch& launch, std::span<const MemoryRange> scratch) const {
    if (slot_ == nullptr) return;
    Record record{key_, launch.entry, cache_age(), launch.grid, {}, {launch.literals.begin(), launch.literals.end()}};
    for (const MemoryRange& each : scratch) record.scratch_bytes.push_back(each.bytes);
    for (const Argument& argument : launch.arguments) {
        const std::size_t place = record.arguments.size();
        record.arguments.push_back(argument.borrowed());
        if (!argument.memory && place >= launch.functor_arguments) continue;
        if (const auto index = place_of(argument, {operands_.data(), operands_.size()}))
            record.from_operands.push_back({place, *index});
        else if (const auto own = place_of(argument, scratch)) record.from_scratch.push_back({place, *own});
        else return;
    }
    if (record_ != nullptr) {
        *record_ = std::move(record);
        return;
    }
    // Never freed, so that a global's destructor can still make the call.
    if (slot_->replays == nullptr) slot_->replays = new Replays;
    Replays& all = *slot_->replays;
    all.records[all.next++ % all.records.size()] = std::move(record);
}

}  // namespace kiln::detail
