// What a recording rests on: all work is a command, and a command that is kept can be submitted again.
#include "tests/support/inputs.hpp"

#include "runtime/core/command.hpp"

#include <set>

namespace kiln::test {
namespace {

namespace command = detail::command;

class Watcher final : public detail::CommandObserver {
public:
    explicit Watcher(std::function<void(const detail::Command&)> action) : action_(std::move(action)) {}
    void see(const detail::Command& command) override { action_(command); }

private:
    std::function<void(const detail::Command&)> action_;
};

struct KeptLaunch {
    void submit() const { detail::submit(command::Launch{*program, size, arguments, {}}); }

    std::shared_ptr<detail::Program> program;
    detail::LaunchSize size;
    std::vector<detail::Argument> arguments;
};

std::vector<KeptLaunch> launches_of(const std::function<void()>& work) {
    std::vector<KeptLaunch> kept;
    const Watcher watcher([&](const detail::Command& command) {
        const auto* launch = std::get_if<command::Launch>(&command);
        if (launch == nullptr) return;
        kept.push_back(
            {launch->program.shared_from_this(), launch->size, {launch->arguments.begin(), launch->arguments.end()}});
        for (detail::Argument& argument : kept.back().arguments)
            if (argument.memory) argument.memory = argument.memory->shared_from_this();
    });
    work();
    return kept;
}

Ints scanned(Ints values) {
    std::inclusive_scan(values.begin(), values.end(), values.begin());
    return values;
}

/// Several groups on each device.
std::size_t size_for(Device device) { return device.route() == Route::evaluator ? 3001 : 200'003; }
constexpr std::size_t small_group = 32;

TEST_CASE("each kind of work reaches an observer as one command") {
    on_each_device([](Device device) {
        Buffer<int> x(8, device), y(8, device);
        const auto check_is = []<class Kind>(std::type_identity<Kind>, const auto& work) {
            std::vector<bool> are_of_kind;
            const Watcher watcher(
                [&](const detail::Command& each) { are_of_kind.push_back(std::holds_alternative<Kind>(each)); });
            work();
            CHECK(are_of_kind == std::vector{true});
        };
        Ints own(8, 1);
        check_is(std::type_identity<command::Write>(), [&] { x.write(own); });
        check_is(std::type_identity<command::Read>(), [&] { x.to_vector(); });
        check_is(std::type_identity<command::Copy>(), [&] { y.slice(0, 4) = x.slice(4, 4); });
        check_is(std::type_identity<command::Fill>(), [&] { Buffer<int>(8, 5, device); });
        check_is(std::type_identity<command::Map>(), [&] { map_to_host(x); });
        for (int call = 0; call < 2; ++call) check_is(std::type_identity<command::Launch>(), [&] { y = x + 1; });
        check_is(std::type_identity<command::Launch>(),
                 [&] { parallel_for(8, [lent = borrow(own, device)](Index i) { check(lent[i] == 1, "one"); }); });
        Buffer<unsigned> keys(8, device);
        if (device.route() == Route::host) check_is(std::type_identity<command::SortWords>(), [&] { sort(keys); });
        device.wait();
    });
}

TEST_CASE("kept launches give new results each time, whatever calls come between them") {
    on_each_device([](Device device) {
        const std::size_t size = size_for(device);
        const Plan plan{.group_size = small_group, .items_per_work_item = 4};
        Buffer<int> x(size, device), totals(size, device), total(1, device), counts(10, device), other(size, 7, device);
        const auto step = [&](const Buffer<int>& from, const Span<int>& its_totals, const Span<int>& its_total) {
            inclusive_scan(from, its_totals, plan);
            reduce_into(its_total, from, 0, plan);
        };
        step(x, totals, total);
        const std::vector<KeptLaunch> kept = launches_of([&] {
            histogram(x, counts, plan);
            step(x, totals, total);
        });
        for (unsigned seed = 0; seed < 3; ++seed) {
            const Ints values = random_numbers<int>(size, 0, 9, seed), expected = scanned(values);
            x.write(values);
            for (const KeptLaunch& launch : kept) {
                Buffer<int> ignored(size, device);
                step(other, ignored, ignored.slice(0, 1));
                launch.submit();
            }
            CHECK_SAME(totals.to_vector(), expected);
            CHECK(total.get(0) == expected.back());
            CHECK(counts.get(3) == std::ranges::count(values, 3));
        }
    });
}

TEST_CASE("scratch memory that a kept launch holds is lent to no other, and then is again") {
    on_each_device([](Device device) {
        Buffer<int> x(10 * size_for(device), 1, device), total(1, device);
        const auto scratch_of = [](const std::vector<KeptLaunch>& launches) {
            std::set<std::uint64_t> serials;
            for (const detail::Argument& argument : launches.front().arguments)
                if (argument.memory && argument.memory->is_scratch) serials.insert(argument.memory->serial);
            return serials;
        };
        const auto add_up = [&] { reduce_into(total, x, 0, {.group_size = small_group}); };
        device.release_scratch();
        std::vector<KeptLaunch> first = launches_of(add_up);
        const std::vector<KeptLaunch> second = launches_of(add_up);
        const auto held = scratch_of(first);
        REQUIRE(!held.empty());
        for (const std::uint64_t serial : scratch_of(second)) CHECK(!held.contains(serial));
        first.clear();
        CHECK(scratch_of(launches_of(add_up)) == held);
        CHECK(total.get(0) == static_cast<int>(x.size()));
    });
}

TEST_CASE("look-back is right across the wrap of its epoch") {
    on_each_device([](Device device) {
        if (!device.groups_can_cooperate()) return;
        const std::size_t size = size_for(device);
        const Plan plan{.group_size = small_group, .items_per_work_item = 1};
        Buffer<int> x(size, device), out(size, device);
        device.release_scratch();
        detail::Epochs& epochs = [&]() -> detail::Epochs& {
            const KeptLaunch scan = launches_of([&] { inclusive_scan(x, out, plan); }).front();
            return scan.arguments.at(scan.program->uses.tagged_words.value_or(SIZE_MAX)).memory->epochs;
        }();
        // The pool keeps the words, and has no others.
        constexpr std::uint32_t launches = 6, before_the_wrap = 3;
        epochs.current = detail::Epochs::last - before_the_wrap;
        for (unsigned seed = 0; seed < launches; ++seed) {
            const Ints values = random_numbers<int>(size, 0, 9, seed);
            x.write(values);
            inclusive_scan(x, out, plan);
            CHECK_SAME(out.to_vector(), scanned(values));
        }
        CHECK(epochs.current == launches - before_the_wrap);
    });
}

}  // namespace
}  // namespace kiln::test
