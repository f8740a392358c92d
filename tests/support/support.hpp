#pragma once

#include <kiln/kiln.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <sstream>

namespace kiln::detail {
enum class MatrixInstructions : std::uint8_t;
}  // namespace kiln::detail

namespace kiln::test {

/// The evaluator, and the devices that `KILN_TEST_DEVICES` lists, or else every reliable device.
/// A listed device that is missing fails the test.
const std::vector<Device>& test_devices();

/// The evaluator as a GPU that has only OpenCL C 1.2. `KILN_TEST_DEVICES` may list it as "portable".
Device portable_gpu();

/// The evaluator as a GPU that has these.
Device evaluator_with(detail::MatrixInstructions instructions);
/// `test_devices()`, and with the evaluator one for each kind of matrix instructions.
std::vector<Device> devices_and_matrix_evaluators();

/// `test_devices()`, and `host` at the SIMD widths that are not the machine's own.
const std::vector<Device>& test_devices_and_widths();

/// Makes this thread's next `clBuildProgram` fail, by handing the real driver a list of devices whose length is 0.
void spoil_next_build();

/// The number in an environment variable.
unsigned setting(const char* name, unsigned otherwise);

std::string this_line(detail::Location where = detail::here());

inline bool has_driver(Device device) { return device.route() != Route::host && device.route() != Route::evaluator; }
inline bool is_opencl(Device device) { return has_driver(device) && device.route() != Route::cuda; }

bool orders_between_groups(Device device);

template <class BlockBody>
void on_each_device(const BlockBody& body, const std::vector<Device>& devices = test_devices()) {
    for (const Device device : devices) {
        INFO("device: ", device.selector());
        body(device);
    }
}

/// Empty if the two hold the same bits, apart from the payloads of NaNs. Else it names the first difference.
template <class T>
std::string difference(const std::vector<T>& actual, const std::vector<T>& expected) {
    std::ostringstream text;
    text.precision(std::numeric_limits<T>::max_digits10);
    if (actual.size() != expected.size()) text << actual.size() << " elements instead of " << expected.size();
    for (std::size_t i = 0; actual.size() == expected.size() && i < actual.size(); ++i) {
        const T a = actual[i], e = expected[i];
        if (detail::to_bits(a) == detail::to_bits(e) || (a != a && e != e)) continue;
        text << "element " << i << " of " << actual.size() << " is " << +a << " instead of " << +e;
        break;
    }
    return text.str();
}

#define CHECK_SAME(...) CHECK_EQ(::kiln::test::difference(__VA_ARGS__), std::string())

/// `run(device)` returns a vector, which must equal both the evaluator's and what plain C++ gives.
template <class T, class Run>
void check_everywhere(const std::vector<T>& expected, const Run& run,
                      const std::vector<Device>& devices = test_devices()) {
    std::optional<std::vector<T>> evaluated;
    on_each_device(
        [&](Device device) {
            const std::vector<T> actual = run(device);
            if (evaluated) CHECK_SAME(actual, *evaluated);
            else evaluated = actual;
            CHECK_SAME(actual, expected);
        },
        devices);
}

/// The message of the `Exception` that `action` throws.
template <class Exception, class Action>
std::string message_of(const Action& action) {
    try {
        action();
    } catch (const Exception& error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

#define CHECK_ERROR(Exception, part, ...)                                                                              \
    do {                                                                                                               \
        const std::string thrown = ::kiln::test::message_of<Exception>([&] { __VA_ARGS__; });                          \
        CHECK_MESSAGE(thrown.find(part) != std::string::npos, thrown);                                                 \
    } while (false)

template <class F>
auto tabulate(std::size_t size, const F& f) {
    std::vector<decltype(f(std::int64_t{}))> values(size);
    for (std::size_t i = 0; i < size; ++i) values[i] = f(static_cast<std::int64_t>(i));
    return values;
}

/// Whole numbers, so that sums of floating ones are exact in any order.
template <ScalarType T>
std::vector<T> random_numbers(std::size_t size, int low = -100, int high = 100, unsigned seed = 1) {
    std::mt19937 random(seed);
    std::uniform_int_distribution<int> pick(low, high);
    return tabulate(size, [&](std::int64_t) { return static_cast<T>(pick(random)); });
}

/// Composes functions `x -> a * x + b`, packed as `a << 32 | b`. It is associative, and shows any change of order.
inline constexpr auto compose = [](auto first, auto second) {
    constexpr std::uint64_t low = 0xffffffff;
    return ((first >> 32) * (second >> 32)) << 32 | (((first & low) * (second >> 32) + (second & low)) & low);
};

/// Operands for `compose`. Each `a` is odd, so that no function forgets what came before it.
std::vector<std::uint64_t> random_functions(std::size_t size);

/// 0, 1, primes, and each of the `boundaries` with its neighbours.
std::vector<std::size_t> awkward_sizes(std::initializer_list<std::size_t> boundaries);
/// The awkward sizes for every default plan, up to 2^bits, in rising order. Their rows, tiles, runs and groups all hold
/// a power of two of elements, or three times one.
std::vector<std::size_t> sizes_around_tiles(unsigned bits);

}  // namespace kiln::test
