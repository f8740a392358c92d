#include "tests/support/inputs.hpp"

#include <algorithm>

namespace kiln::test {
namespace {

enum class Kind : std::uint8_t { random, runs, equal, sorted, reversed, count };

Ints input_of(Kind kind, std::size_t size) {
    Ints values = random_numbers<int>(size, -1000, 1000, static_cast<unsigned>(size));
    if (kind == Kind::equal) std::ranges::fill(values, 4);
    if (kind == Kind::sorted) std::ranges::sort(values);
    if (kind == Kind::reversed) std::ranges::sort(values, std::greater<>{});
    // Runs of every length up to thousands.
    for (std::size_t first = 0, length = 0; kind == Kind::runs && first < size; first += length) {
        length =
            std::min(size - first, std::size_t{1} + (values[first] % 7 == 0
                                                         ? static_cast<std::size_t>(values[first] * values[first] / 300)
                                                         : first % 4));
        std::fill_n(&values[first], length, values[first] % 5);
    }
    return values;
}

}  // namespace

void on_each_input(const std::vector<std::size_t>& sizes, const std::function<void(const Case&)>& body,
                   const std::vector<Device>& devices) {
    constexpr std::size_t largest_evaluated = 12'000, largest_evaluated_in_full = 40,
                          kinds = static_cast<std::size_t>(Kind::count);
    for (std::size_t number = 0; number < sizes.size(); ++number) {
        for (std::size_t kind = 0; kind < kinds; ++kind) {
            const std::size_t size = sizes[number], offset = (number + kind) % 2;
            const Ints values = input_of(static_cast<Kind>(kind), size);
            INFO("size ", size, ", kind ", kind, ", offset ", offset);
            on_each_device(
                [&](Device device) {
                    if (device.route() == Route::evaluator &&
                        (size > largest_evaluated || (size > largest_evaluated_in_full && kind != number % 3)))
                        return;
                    const Guarded<int> x(values, device, offset);
                    body({device, values, offset, x.span});
                },
                devices);
        }
    }
}

}  // namespace kiln::test
