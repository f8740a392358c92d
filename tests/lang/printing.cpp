#include "tests/support/support.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace kiln::test {
namespace {

/// The lines that `action` writes to standard output, sorted.
template <class Action>
std::vector<std::string> lines_from(const Action& action) {
    std::fflush(stdout);
    std::FILE* file = std::tmpfile();
    REQUIRE(file != nullptr);
    const int original = dup(STDOUT_FILENO);
    dup2(fileno(file), STDOUT_FILENO);
    const std::string error = message_of<std::exception>(action);
    dup2(original, STDOUT_FILENO);
    close(original);
    CHECK(error == "(nothing was thrown)");

    REQUIRE(std::fseek(file, 0, SEEK_SET) == 0);
    std::vector<std::string> lines;
    for (std::array<char, 200> line{}; std::fgets(line.data(), line.size(), file) != nullptr;)
        lines.emplace_back(line.data());
    std::fclose(file);
    std::ranges::sort(lines);
    return lines;
}

TEST_CASE("print writes a line for each work-item that gets there, and its text stays text") {
    on_each_device(
        [](Device device) {
            const Buffer<float2> points({{0.5, 1}, {2, 3}, {-4, 1e20}}, device);
            const auto lines = lines_from([&] {
                parallel_for(3, [&](Index i) {
                    if_(i != 1, [&] { print("{} {} {:.2f} {}", -i, points[i], cast<double>(i) / 3, i > 0); });
                    if_(i == 1, [&] {
                        print("100%s \"{{}}\" \\n {:#x} {} {}", UINT64_MAX, cast<std::int8_t>(-i), half(1.5F));
                    });
                });
            });
            CHECK(lines == std::vector<std::string>{"-2 (-4, 1e+20) 0.67 true\n", "0 (0.5, 1) 0.00 false\n",
                                                    "100%s \"{}\" \\n 0xffffffffffffffff -1 1.5\n"});
        },
        test_devices_and_widths());
}

TEST_CASE("too much printing is cut short, and says so") {
    on_each_device([](Device device) {
        const Buffer<int> zero(1, device);
        const auto say = [&](std::size_t count) {
            return lines_from([&] { parallel_for(count, [&](Index i) { print("{}", Value<long16>(i * zero[0])); }); });
        };
        const auto lines = say(40'000);
        CHECK(lines.size() == (1 << 20) / 33 + 1);
        CHECK(lines.back().find("the rest is dropped") != std::string::npos);
        CHECK(say(2).size() == 2);
    });
}

TEST_CASE("a format that does not fit is a TraceError") {
    CHECK_ERROR(TraceError, "does not fit its 1 arguments", parallel_for(1, [](Index i) { print("{} {}", i); }));
    CHECK_ERROR(TraceError, "does not fit", parallel_for(1, [](Index i) { print("{:.2f}", i); }));
}

TEST_CASE("a failed check is a KernelFault at the next wait or read, with its line and work-item") {
    on_each_device([](Device device) {
        Buffer<int> x(100, device);
        std::string line;
        const auto run = [&](int bad) {
            parallel_for(Range{10, 10}, [&](Index column, Index row) {
                x[row * 10 + column] += 1;
                check(row * 10 + column != bad, "a {bad} cell, 100%"), line = this_line();
            });
        };
        run(-1);
        device.wait();
        run(73);
        run(12);
        CHECK(message_of<KernelFault>([&] { device.wait(); }) ==
              "kiln: a check failed at " + line + ", in work-item (3, 7, 0): a {bad} cell, 100%");
        CHECK(x.get(73) == 3);

        const auto positive = [](auto value) {
            check(value > 0, "not positive");
            return value;
        };
        CHECK(sum(map(positive, x)) == 300);
        CHECK_ERROR(KernelFault, "not positive", sum(map(positive, x - 3)));
        CHECK(sum(x) == 300);
    });
}

TEST_CASE("on the evaluator, a failed check comes before the fault that follows from it") {
    Buffer<int> x(4, evaluator_device());
    CHECK_ERROR(KernelFault, "past the end", parallel_for(5, [&](Index i) {
                    check(i < 4, "past the end");
                    x[i] = 0;
                }));
    CHECK_NOTHROW(x.device().wait());
}

}  // namespace
}  // namespace kiln::test
