// How a lesson checks itself.
#pragma once

#include <kiln/kiln.hpp>

#include <cmath>
#include <iostream>
#include <vector>

/// Prints the claim if it holds, and otherwise ends the lesson.
inline void expect(bool holds, const std::string& claim) {
    if (!holds) throw std::logic_error("It is not true that " + claim + ".");
    std::cout << "ok: " + claim + "\n";
}

inline bool is_near(double found, double expected, double tolerance = 1e-5) {
    return std::abs(found - expected) <= tolerance;
}

/// Whether `work` throws this kind of error. It prints the message.
template <class Expected>
bool throws(const auto& work) try {
    work();
    return false;
} catch (const Expected& error) {
    std::cout << "caught: " << error.what() << '\n';
    return true;
}

/// Returns the program's exit status.
inline int run(std::initializer_list<void (*)()> steps) try {
    std::cout << "device: " + kiln::default_device().selector() + "\n";
    for (const auto step : steps) step();
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
