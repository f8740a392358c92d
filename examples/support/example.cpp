#include "support/example.hpp"

#include <kiln/runtime/device.hpp>

#include <CLI/CLI.hpp>

#include <chrono>
#include <cmath>

namespace example {
namespace {

using Clock = std::chrono::steady_clock;

bool is_checking = false;

void add(CLI::App& app, const Flag& flag) {
    const auto add_for = [&]<class T>(T* variable) {
        CLI::Option* option = app.add_option(flag.name, *variable, flag.help)->capture_default_str();
        const auto positive = [](const std::string& text) -> std::string {
            double value = 0;
            return CLI::detail::lexical_cast(text, value) && value > 0 &&
                           value <= double(std::numeric_limits<float>::max())
                       ? ""
                       : fmt::format("\"{}\" is not a positive number", text);
        };
        if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices));
        else if (std::is_arithmetic_v<T>) option->check(positive);
    };
    std::visit(add_for, flag.variable);
}

}  // namespace

int run(int argc, char** argv, const char* description, const std::vector<Flag>& flags,
        const std::function<void()>& body) try {
    CLI::App app(description);
    std::string device;
    app.add_option("--device", device, "A route, and perhaps a colon and part of a name: host, ptx, spirv:intel");
    app.add_flag("--check", is_checking, "Compare the result with plain C++");
    for (const Flag& flag : flags) add(app, flag);
    CLI11_PARSE(app, argc, argv);
    if (!device.empty()) setenv("KILN_DEVICE", kiln::find_device(device).selector().c_str(), 1);
    fmt::print("device: {}\n", kiln::default_device().selector());
    body();
    return 0;
} catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}

bool checks() { return is_checking; }

void compare(const std::string& what, const Numbers& result, const Numbers& reference, double tolerance,
             double outliers) {
    const std::vector<double>&actual = result.all, &expected = reference.all;
    double largest = 0;
    for (const double value : expected) largest = std::max(largest, std::abs(value));
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < expected.size(); ++i)
        if (actual.size() != expected.size() || !(std::abs(actual[i] - expected[i]) <= tolerance * largest)) ++wrong;
    if (static_cast<double>(wrong) > outliers * static_cast<double>(expected.size()))
        throw std::runtime_error(fmt::format("{}: {} of {} numbers differ from plain C++ by more than {:.3g}", what,
                                             wrong, expected.size(), tolerance * largest));
    fmt::print("{}: agrees with plain C++\n", what);
}

void repeat(std::size_t count, const std::function<void()>& step) {
    const auto start = Clock::now();
    bool is_shown = false;
    for (std::size_t done = 1; done <= count; ++done) {
        step();
        if (done % (count / 100 + 1) != 0 && done != count) continue;
        kiln::default_device().wait();
        is_shown = is_shown || (Clock::now() - start > std::chrono::seconds(1) && done != count);
        if (is_shown) fmt::print(stderr, "\r{} of {}{}", done, count, done == count ? "\n" : "");
    }
}

double milliseconds(const std::function<void()>& work) {
    work();
    kiln::default_device().wait();
    const auto start = Clock::now();
    work();
    kiln::default_device().wait();
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

}  // namespace example
