#include "support/example.hpp"

#include <kiln/kiln.hpp>

#include <algorithm>

using namespace kiln;

int main(int argc, char** argv) {
    std::size_t size = 1 << 24;
    return example::run(argc, argv, "Adds two vectors with a kernel.", {{"--size", &size, "Elements"}}, [&] {
        const Buffer<float> a = uniform<float>(size, 1), b = uniform<float>(size, 2);
        Buffer<float> c(size);

        const Kernel add{[](GlobalPointer<float> sum, GlobalPointer<const float> x, GlobalPointer<const float> y) {
            const Index i = global_id();
            sum[i] = x[i] + y[i];
        }};
        const double time = example::milliseconds([&] { launch(Range{size}, add, c, a, b); });
        fmt::print("{} + {} = {}, and {} more, in {:.3f} ms\n", a.get(0), b.get(0), c.get(0), size - 1, time);

        if (!example::checks()) return;
        std::vector<float> expected = a.to_vector();
        std::ranges::transform(expected, b.to_vector(), expected.begin(), std::plus<>{});
        example::compare("the sums", c.to_vector(), expected, 0);
    });
}
