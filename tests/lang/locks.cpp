// Work-items that wait for each other.
#include "tests/support/support.hpp"

#include <algorithm>

namespace kiln::test {
namespace {

constexpr int work_items = 200;

void take(Value<int>& lock) {
    Value<int> tries = 0;
    while_([&] { return atomic_exchange(lock, 1, Order::acquire) != 0; }, [&] { ++tries; });
}

void release(Value<int>& lock) { atomic_store(lock, 0, Order::release); }

/// `section(locks, i, work)` calls `work` under a lock. Each work-item must then get a number of its own.
template <class Section>
void check_exclusion(const Section& section) {
    std::vector<Device> devices = test_devices_and_widths();
    std::erase_if(devices, [](Device device) { return !orders_between_groups(device); });
    check_everywhere(
        tabulate(work_items, [](std::int64_t i) { return static_cast<int>(i); }),
        [&](Device device) {
            Buffer<int> locks(4, device), count(1, device), numbers(work_items, device);
            parallel_for(work_items, [&](Index i) {
                Value<int> own;
                section(locks, i, [&] { own = count[0]++; });
                numbers[i] = own;
            });
            std::vector<int> all = numbers.to_vector();
            std::ranges::sort(all);
            return all;
        },
        devices);
}

TEST_CASE("every work-item may take a lock") {
    check_exclusion(
        [](Buffer<int>& locks, const Index&, const auto& work) { take(locks[0]), work(), release(locks[0]); });
    check_exclusion([](Buffer<int>& locks, const Index& i, const auto& work) {
        const Function lock{[&](Index k) {
            while_([] { return true; },
                   [&] { if_(atomic_compare_exchange(locks[k], 0, 1, Order::acquire) == 0, [] { break_(); }); });
        }};
        lock(1 + i % 3);
        if_(i >= 0, [&] { lock(0), work(), release(locks[0]); });
        release(locks[1 + i % 3]);
    });
}

TEST_CASE("a lock in shared memory, taken in a loop between barriers") {
    check_everywhere<int>(
        {3 * 48, 3 * 48},
        [](Device device) {
            Buffer<int> out(2, device);
            launch(Grid{.groups = 2, .group = 48}, [&] {
                const auto lock = shared<int>(1), count = shared<int>(1);
                if_(local_id() == 0, [&] { *lock = 0, *count = 0; });
                barrier();
                for (const Index round : range(3)) {
                    Value<int> tries = round;
                    while_([&] { return atomic_exchange(*lock, 1, Order::acquire, Scope::group) != 0; },
                           [&] { ++tries; });
                    *count += 1;
                    atomic_store(*lock, 0, Order::release, Scope::group);
                }
                barrier();
                if_(local_id() == 0, [&] { out[group_id()] = *count; });
            });
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE("a ticket lock serves a group's work-items in turn") {
    check_everywhere<int>({48}, [](Device device) {
        Buffer<int> turns(2, device), count(1, device);
        launch(Grid{.group = 48}, [&] {
            const Value<int> own = atomic_add(turns[0], 1);
            Value<int> tries = 0;
            while_([&] { return atomic_load(turns[1], Order::acquire, Scope::group) != own; }, [&] { ++tries; });
            count[0] += 1;
            atomic_store(turns[1], own + 1, Order::release, Scope::group);
        });
        return count.to_vector();
    });
}

}  // namespace
}  // namespace kiln::test
