#include "runtime/algorithm/replay.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/cache/cache.hpp"
#include "runtime/core/queue.hpp"
#include "runtime/core/scratch.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

struct RecordedLaunch {
    struct FromOperand {
        std::size_t argument, operand;
        /// Of a buffer's part.
        std::uint64_t offset;
    };

    struct FromScratch {
        std::size_t argument, block;
    };

    /// Not owned, so that the cache can free its code.
    std::weak_ptr<Program> program;
    LaunchSize size{};
    /// Their buffers are borrowed, and are replaced before each launch.
    std::vector<Argument> arguments = {};
    std::vector<FromOperand> from_operands = {};
    std::vector<FromScratch> from_scratch = {};
};

/// A product may copy both its factors, and add its partial totals.
constexpr std::size_t most_launches = 4;

struct Record {
    struct Scratch {
        /// It only tells the blocks apart while the record is made. Several arguments may be parts of one.
        const Memory* memory;
        std::size_t bytes = 0;
        bool is_tagged = false;
    };

    Replay::Key key{};
    std::vector<std::int64_t> view_numbers;
    std::vector<std::uint64_t> operand_bytes;
    std::uint64_t cache_age = 0;
    std::vector<RecordedLaunch> launches;
    std::vector<Scratch> scratch;
    /// The block that the core returns.
    std::optional<std::size_t> result;
};

/// Makes a record of a core's commands, if they are a few launches.
class Listener final : public CommandObserver {
public:
    explicit Listener(std::span<const Argument> operands) : operands_(operands) {}

    void see(const Command& command) override {
        const auto* launch = std::get_if<command::Launch>(&command);
        is_usable = is_usable && launch != nullptr && record.launches.size() < most_launches && add(*launch);
    }

    Record record;
    bool is_usable = true;

private:
    bool add(const command::Launch& launch) {
        // A later number is the core's own, even if it equals one of the expression's.
        const std::size_t functor_arguments = Builder::current().user_code.end_of_arguments;
        RecordedLaunch& made =
            record.launches.emplace_back(RecordedLaunch{launch.program.weak_from_this(), launch.size});
        for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
            const Argument& argument = launch.arguments[k];
            made.arguments.push_back(argument.borrowed());
            if (!argument.memory && (k >= functor_arguments || argument.origin.buffer == &ViewNumbers::origin))
                continue;
            const auto holds_it = [&](const Argument& each) {
                if (!argument.memory) return each == argument;
                return each.memory == argument.memory && each.bits <= argument.bits &&
                       argument.bits + argument.bytes <= each.bits + each.bytes;
            };
            const auto operand = std::ranges::find_if(operands_, holds_it);
            // Another call could not tell which of two it has come from.
            if (std::any_of(operand, operands_.end(),
                            [&](const Argument& each) { return holds_it(each) && each != *operand; }))
                return false;
            if (operand != operands_.end())
                made.from_operands.push_back(
                    {k, static_cast<std::size_t>(operand - operands_.begin()), argument.bits - operand->bits});
            else if (const auto block = scratch_block_of(argument, k == launch.program.uses.tagged_words))
                made.from_scratch.push_back({k, *block});
            else return false;
        }
        return true;
    }

    std::optional<std::size_t> scratch_block_of(const Argument& argument, bool is_tagged) {
        if (!argument.memory || !argument.memory->is_scratch ||
            std::ranges::count(operands_, argument.memory, &Argument::memory) != 0)
            return {};
        auto block = std::ranges::find(record.scratch, argument.memory.get(), &Record::Scratch::memory);
        if (block == record.scratch.end()) block = record.scratch.insert(block, {argument.memory.get()});
        block->bytes = std::max<std::size_t>(block->bytes, argument.bits + argument.bytes);
        block->is_tagged |= is_tagged;
        return static_cast<std::size_t>(block - record.scratch.begin());
    }

    std::span<const Argument> operands_;
};

}  // namespace

/// One type of expression may serve a few sizes in turn.
struct Replay::Records {
    static constexpr std::size_t most = 16;

    Record* find(const Replay& call) {
        const auto found = std::ranges::find_if(all, [&](const Record& each) {
            return each.key.size == call.key_.size && each.key == call.key_ &&
                   std::ranges::equal(each.view_numbers, call.call_.view_numbers) &&
                   std::ranges::equal(each.operand_bytes, call.operands_, {}, {}, &Argument::bytes);
        });
        return found != all.end() ? &*found : nullptr;
    }

    Record& place_for(const Replay& call) {
        if (Record* outdated = find(call)) return *outdated;
        return all.size() < most ? all.emplace_back() : all[next++ % most];
    }

    std::vector<Record> all;
    std::size_t next = 0;
};

namespace {

/// By the serial number of their types.
using RecordTable = std::vector<std::unique_ptr<Replay::Records>>;

// The pointer has no destructor, and so stays usable when a global's destructor makes a call.
[[gnu::tls_model("initial-exec")]] thread_local RecordTable* table = nullptr;

Replay::Records& records_of(TypeSignature types) {
    static std::atomic<std::uint32_t> last_serial;
    std::uint32_t serial = types->serial.load(std::memory_order_relaxed);
    // If two threads number the types at once, one's records are merely not found again.
    if (serial == 0) types->serial.store(serial = ++last_serial, std::memory_order_relaxed);
    if (table == nullptr) {
        thread_local const std::unique_ptr<RecordTable*, void (*)(RecordTable**)> free_at_exit(
            &table, [](RecordTable** own) { delete std::exchange(*own, nullptr); });
        table = new RecordTable;
    }
    if (serial >= table->size()) table->resize(std::size_t{serial} + 1);
    std::unique_ptr<Replay::Records>& records = (*table)[serial];
    if (!records) records = std::make_unique<Replay::Records>();
    return *records;
}

}  // namespace

Replay::Replay(const char* kind, const AlgorithmCall& call, const Destination* out, const Accumulation* accumulation)
    : call_(call), queue_(call.plan.queue) {
    if (call.operands.empty() || call.size == 0 || call.plan.reproducible) return;
    Builder::expect_no_trace(call.where);
    operands_.append(call.operands);
    if (accumulation != nullptr) {
        const auto& built_in = accumulation->built_in;
        if (!built_in) return;
        operands_.push_back({nullptr, built_in->initial_bits, 0});
        key_.accumulation = built_in->types;
    }
    if (!describe_operands(out)) return;
    key_.kind = kind;
    key_.size = call.size;
    key_.is_recorded = is_recording();
    key_.group_size = call.plan.group_size;
    key_.items_per_work_item = call.plan.items_per_work_item;
    key_.options = call.plan.options;
    records_ = &records_of(call.signature);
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

std::optional<MemoryRange> Replay::launch() const {
    Record* const record = records_ != nullptr ? records_->find(*this) : nullptr;
    if (record == nullptr || record->cache_age != cache_age()) return {};
    std::array<std::shared_ptr<Program>, most_launches> programs;
    for (std::size_t k = 0; k < record->launches.size(); ++k) {
        programs[k] = record->launches[k].program.lock();
        if (!programs[k]) return {};
    }

    const Device device(programs.front()->backend);
    boost::container::small_vector<MemoryRange, 2> scratch;
    for (const auto& [memory, bytes, is_tagged] : record->scratch)
        scratch.push_back(is_tagged ? allocate_tagged_scratch(device, bytes) : allocate_scratch(device, bytes, 1));
    for (std::size_t k = 0; k < record->launches.size(); ++k) {
        RecordedLaunch& launch = record->launches[k];
        for (const auto [place, operand, offset] : launch.from_operands) {
            const Argument& whole = operands_[operand];
            Argument& argument = launch.arguments[place];
            argument = {whole.borrowed().memory, whole.bits + offset, argument.bytes, whole.origin};
        }
        for (const auto [place, block] : launch.from_scratch)
            launch.arguments[place].memory = scratch[block].borrowed().memory;
        submit(command::Launch{*programs[k], launch.size, launch.arguments, call_.where});
    }
    return record->result ? std::move(scratch[*record->result]) : MemoryRange();
}

MemoryRange Replay::learn(FunctionRef<MemoryRange()> core) const {
    if (records_ == nullptr) return core();
    Listener listener({operands_.data(), operands_.size()});
    MemoryRange result = core();
    Record& record = listener.record;
    if (!listener.is_usable || record.launches.empty()) return result;
    record.key = key_;
    record.cache_age = cache_age();
    record.view_numbers.assign(call_.view_numbers.begin(), call_.view_numbers.end());
    for (const Argument& operand : operands_) record.operand_bytes.push_back(operand.bytes);
    for (std::size_t k = 0; k < record.scratch.size(); ++k)
        if (record.scratch[k].memory == result.memory.get()) record.result = k;
    records_->place_for(*this) = std::move(record);
    return result;
}

}  // namespace kiln::detail
