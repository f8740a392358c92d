// What a reproducible sum of 2^28 numbers costs on the default device, as a share of the plain sum's speed.
#include "bench/figure.hpp"
#include "bench/turns.hpp"

#include <kiln/kiln.hpp>

#include <fmt/core.h>

#include <iostream>

namespace {

using namespace kiln;

template <class T>
void race(const char* type) {
    constexpr std::size_t size = std::size_t{1} << 28;
    Buffer<T> x(size, uninitialized);
    const auto on = [&](const char* numbers, const auto& source) {
        x = source;
        const auto [plain, exact] =
            bench::median_seconds({[&] { sum(x); }, [&] { sum(x, {.reproducible = true}); }}, x.device());
        bench::print_figure("reproducible", fmt::format("{}, {}", type, numbers), "the plain sum", exact, plain);
    };
    on("uniform", uniform<T>(size, 1));
    on("normal", normal<T>(size, 1));
    for (const int binades : {20, 60, 200})
        on(fmt::format("scales spread over a factor of 2^{}", binades).c_str(),
           normal<T>(size, 1) * exp2((uniform<T>(size, 2) - T{0.5}) * T(binades)));
}

}  // namespace

int main() try {
    race<float>("float");
    race<double>("double");
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
