#include "runtime/core/recording/step_graph.hpp"

#include <boost/hana/functional/overload.hpp>

#include <algorithm>

namespace kiln::detail {
namespace {

void clear_tagged_words(Memory& words) {
    const std::uint64_t zero = 0;
    words.fill(words.epochs.bytes, &zero, sizeof zero);
}

Memory* tagged_words_of(const step::Launch& launch) {
    const std::optional<std::size_t> place = launch.program->uses.tagged_words;
    return place ? launch.arguments[*place].memory.get() : nullptr;
}

bool is_brief(const Step& step) {
    // An H100 takes ten times as long over these as over an empty launch.
    constexpr std::size_t most_bytes = std::size_t{32} << 20;
    const auto bytes_of = boost::hana::overload(
        [](const step::Launch& launch) {
            std::size_t bytes = 0;
            for (const Argument& argument : launch.arguments) bytes += argument.bytes;
            return bytes;
        },
        [](const step::Copy& copy) -> std::size_t { return 2 * copy.to.bytes; },
        [](const step::Fill& fill) -> std::size_t { return fill.to.bytes; },
        [](const step::SortWords& sort) -> std::size_t { return sort.words.bytes; },
        [](const step::Call& /*call*/) -> std::size_t { return SIZE_MAX; });
    return std::visit(bytes_of, step) <= most_bytes;
}

bool are_brief(const Steps& steps) { return std::ranges::all_of(steps.list, is_brief); }

bool can_be_left_out(const Steps& steps) {
    return std::ranges::all_of(steps.list, [](const Step& step) {
        return std::holds_alternative<step::Launch>(step) || std::holds_alternative<step::Copy>(step);
    });
}

}  // namespace

Backend* StepGraph::device_for(const Steps& steps) {
    if (steps.accesses.empty()) return nullptr;
    Backend& device = steps.accesses.front().range.memory->backend;
    const auto is_own = [&](const Graph::Access& each) {
        return &each.range.memory->backend == &device && !each.range.memory->is_borrowed;
    };
    const auto fits = [&](const Step& step) {
        const auto* launch = std::get_if<step::Launch>(&step);
        if (launch == nullptr) return !std::holds_alternative<step::Call>(step);
        return &launch->program->backend == &device && !launch->program->uses.prints;
    };
    return device.capabilities.runs_graphs && !device.info.is_spread && std::ranges::all_of(steps.accesses, is_own) &&
                   std::ranges::all_of(steps.list, fits)
               ? &device
               : nullptr;
}

StepGraph::StepGraph(Backend& device, const Steps& steps, std::size_t copies) : device_(device), copies_(copies) {
    make({&steps}, {.is_brief = are_brief(steps)});
}

StepGraph::StepGraph(Backend& device, const Steps& steps, const Steps& test, const MemoryRange& trips_left)
    : device_(device) {
    // A turn of the driver's loop takes 3 microseconds on an H200, so it makes several trips.
    constexpr std::size_t steps_in_a_turn = 64;
    const bool is_brief = are_brief(steps) && are_brief(test);
    if (is_brief && can_be_left_out(steps) && can_be_left_out(test))
        copies_ = divide_up(steps_in_a_turn, steps.list.size() + test.list.size());
    make({&steps, &test}, {.is_brief = is_brief, .trips_left = &trips_left, .stops_halfway = copies_ > 1});
}

void StepGraph::make(std::initializer_list<const Steps*> parts, const GraphKind& kind) {
    for (const Steps* part : parts) {
        accesses_.insert(accesses_.end(), part->accesses.begin(), part->accesses.end());
        for (const Step& step : part->list) {
            const auto* launch = std::get_if<step::Launch>(&step);
            if (launch == nullptr) continue;
            has_checks_ |= launch->program->uses.log.has_value();
            Memory* words = tagged_words_of(*launch);
            if (words == nullptr || std::ranges::count(epochs_, words, &decltype(epochs_)::value_type::first) != 0)
                continue;
            // A kernel leaves its ticket at 0, so one without epochs needs no clearing in the graph.
            clear_tagged_words(*words);
            epochs_.emplace_back(words, 0);
        }
    }

    with_log([&](const MemoryRange& log) {
        if (log.memory) accesses_.push_back({log, true});
        const auto run_step = boost::hana::overload(
            [&](const step::Launch& launch) { run(launch, log); },
            [](const step::Copy& copy) { copy.to.memory->copy_from(copy.to.bits, copy.from); },
            [](const step::Fill& fill) {
                fill.to.memory->fill(fill.to.bytes, fill.element.data(), fill.element.size());
            },
            [&](const step::SortWords& sort) { submit(command::SortWords{sort.words, sort.word_size, {}}); },
            [](const step::Call& /*call*/) {
                throw std::logic_error("kiln: a graph cannot hold work of the host's.");
            });
        const auto run_all = [&] {
            for (std::size_t copy = 0; copy < copies_; ++copy)
                for (const Steps* part : parts)
                    for (const Step& step : part->list) std::visit(run_step, step);
        };
        try {
            graph_ = device_.make_graph(run_all, kind);
        } catch (const Unsupported&) {
            // A launch with more numbers than its parameters hold copies the rest from the host.
            graph_.reset();
        }
    });
}

// A graph cannot count its launches, so its epochs start again in each.
void StepGraph::run(const step::Launch& launch, const MemoryRange& log) {
    const ArgumentUses& uses = launch.program->uses;
    BorrowedArguments arguments(launch.arguments);
    if (uses.log) arguments[*uses.log] = log;
    if (Memory* words = tagged_words_of(launch); words != nullptr && uses.epoch) {
        std::uint32_t& epoch = std::ranges::find(epochs_, words, &decltype(epochs_)::value_type::first)->second;
        if (epoch == 0) clear_tagged_words(*words);
        arguments[*uses.epoch].bits = ++epoch;
    }
    launch.program->launch(launch.size, {arguments.data(), arguments.size()});
    ++launches_;
}

void StepGraph::with_log(FunctionRef<void(const MemoryRange&)> action) {
    if (has_checks_) device_.log.launch(false, action);
    else action({});
}

void StepGraph::launch() {
    // Whatever launches on these words next must clear them.
    for (const auto& [words, epoch] : epochs_) words->epochs.current = Epochs::last;
    with_log([&](const MemoryRange& /*log*/) { graph_->launch(accesses_); });
}

}  // namespace kiln::detail
