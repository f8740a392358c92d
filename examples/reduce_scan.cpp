#include "reference/reference.hpp"
#include "support/example.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

/// Of a stretch of numbers: its sum, and the largest sum of a part at its start, at its end, and anywhere.
struct MemoryRange {
    int total, start, end, best;
};
KILN_STRUCT(MemoryRange, total, start, end, best);

int main(int argc, char** argv) {
    std::size_t size = 1 << 24;
    return example::run(
        argc, argv, "Finds the best run in a series of gains and losses.", {{"--size", &size, "Elements"}}, [&] {
            const Buffer<int> gains = cast<int>(uniform<std::uint32_t>(size, 1) % 21U) - 10;

            const auto nothing = [] { return MemoryRange{}; };
            const auto of_one = [](auto gain) {
                return make<MemoryRange>(gain, max(gain, 0), max(gain, 0), max(gain, 0));
            };
            // It is associative but does not commute. kiln keeps the order.
            const auto join = [](auto a, auto b) {
                return make<MemoryRange>(a.total + b.total, max(a.start, a.total + b.start),
                                         max(a.end + b.total, b.end), max(max(a.best, b.best), a.end + b.start));
            };

            // A plan changes the speed, and never the answer.
            for (const Plan& plan : {Plan{}, Plan{.group_size = 64, .items_per_work_item = 2}}) {
                MemoryRange all{};
                const double time =
                    example::milliseconds([&] { all = transform_reduce(gains, nothing, join, of_one, plan); });
                fmt::print("the best run gains {}; {:.3f} ms with {} plan\n", all.best, time,
                           plan.group_size == 0 ? "kiln's" : "our own");
                if (example::checks())
                    example::compare("the reduction", std::vector{all.best},
                                     std::vector{reference::best_runs(gains.to_vector()).back()}, 0);
            }

            Buffer<MemoryRange> so_far(size, uninitialized);
            transform_inclusive_scan(gains, so_far, join, of_one);
            const Buffer<int> records = map([](auto stretch) { return stretch.best; }, so_far);
            fmt::print("it ends at element {}\n", max_element(records));
            if (example::checks())
                example::compare("the scan", records.to_vector(), reference::best_runs(gains.to_vector()), 0);
        });
}
