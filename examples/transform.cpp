#include "support/example.hpp"

#include <kiln/kiln.hpp>

#include <algorithm>

using namespace kiln;

int main(int argc, char** argv) {
    std::size_t size = 1 << 22;
    return example::run(argc, argv, "Applies functions to arrays.", {{"--size", &size, "Elements"}}, [&] {
        const Buffer<float> a = 6.0F * uniform<float>(size, 1), b = 6.0F * uniform<float>(size, 2);
        Buffer<float> sines(size), sums(size);

        // With a functor, as in the standard library, or as an expression. Each is one kernel.
        transform(a, sines, [](auto x) { return sin(x); });
        sums = sin(a) + cos(b);
        fmt::print("a = {}, b = {}\nsin(a) = {}\nsin(a) + cos(b) = {}\n", a.get(0), b.get(0), sines.get(0),
                   sums.get(0));

        if (!example::checks()) return;
        std::vector<float> expected = a.to_vector();
        for (float& x : expected) x = std::sin(x);
        example::compare("sin(a)", sines.to_vector(), expected, 1e-6);
        std::ranges::transform(expected, b.to_vector(), expected.begin(),
                               [](float sine, float y) { return sine + std::cos(y); });
        example::compare("sin(a) + cos(b)", sums.to_vector(), expected, 1e-6);
    });
}
