// Compiles and prints awkward literals under the environment's locale.
#include <kiln/kiln.hpp>

#include <clocale>
#include <cmath>
#include <cstdio>
#include <locale>

int main() try {
    using namespace kiln;
    std::locale::global(std::locale(""));
    std::setlocale(LC_ALL, "");
    std::printf("%.1f\n", 1.5);
    const std::vector reals{std::nextafter(1.0F, 2.0F), HUGE_VALF, 1234.5F};
    Buffer<float> x(reals.size());
    Buffer<std::int64_t> lowest(1);
    parallel_for(1, [&](Index i) {
        for (std::size_t k = 0; k < reals.size(); ++k) x[k] = reals[k];
        lowest[i] = INT64_MIN;
        print("{} {} {} {}", x[0], x[1], lowest[i], x[2]);
    });
    std::puts(x.to_vector() == reals && lowest.get(0) == INT64_MIN ? "the same bits" : "other bits");
} catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
}
