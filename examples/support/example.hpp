// What the examples share: flags, progress, and the comparison with plain C++.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace example {

/// The variable's value is the default. A number must be positive.
struct Flag {
    const char* name;
    std::variant<std::size_t*, float*, std::string*> variable;
    const char* help;
    /// If there are any, the value must be one of them.
    std::vector<std::string> choices = {};
};

/// Reads the flags, of which --device sets kiln's default device, and calls `body`. Returns the exit status.
int run(int argc, char** argv, const char* description, const std::vector<Flag>& flags,
        const std::function<void()>& body);

/// Whether --check was given.
bool checks();

/// The components of numbers or of vectors, one after another.
struct Numbers {
    template <class T>
    Numbers(const std::vector<T>& values) {
        for (const T& value : values) {
            if constexpr (std::is_arithmetic_v<T>) all.push_back(static_cast<double>(value));
            else
                for (std::size_t k = 0; k < T::size(); ++k) all.push_back(value[k]);
        }
    }

    std::vector<double> all;
};

/// Throws unless each number is within `tolerance` times the largest expected one. A share of `outliers` is excused.
void compare(const std::string& what, const Numbers& result, const Numbers& reference, double tolerance,
             double outliers = 0);

/// Calls `step` so many times, and shows its progress if that takes long. It waits for the device a hundred times at
/// most.
void repeat(std::size_t count, const std::function<void()>& step);

/// The time that a second call takes, when its kernels are compiled.
double milliseconds(const std::function<void()>& work);

}  // namespace example
