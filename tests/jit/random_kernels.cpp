#include "random_kernel.hpp"
#include "tests/support/support.hpp"

#include <cstdlib>

namespace kiln::test {
namespace {

/// The shortest start of the kernel that still fails.
template <class Fails>
RandomKernel shrunk(RandomKernel kernel, const Fails& fails) {
    for (RandomKernel shorter{kernel.seed, 0}; shorter.statements < kernel.statements; ++shorter.statements)
        if (fails(shorter)) return shorter;
    return kernel;
}

TEST_CASE("random kernels give the evaluator's bits") {
    const unsigned first = setting("KILN_TEST_FIRST_SEED", 0), count = setting("KILN_TEST_SEEDS", 30);
    // PoCL, left to itself, miscompiles the first two, and NVIDIA's assembler the third. The others can end the process
    // in LLVM's NVPTX.
    std::vector<unsigned> seeds{735, 1218, 936, 3664, 5317, 7601};
    for (unsigned seed = first; seed < first + count; ++seed) seeds.push_back(seed);
    for (const unsigned seed : seeds) {
        CAPTURE(seed);
        const Device oracle = evaluator_device({.subgroup_size = 1, .seed = 1});
        const RandomKernel kernel{seed};
        const auto expected = kernel.run_on(oracle);
        on_each_device(
            [&](Device device) {
                const auto fails = [&](const RandomKernel& shorter) {
                    return shorter.run_on(device) != shorter.run_on(oracle);
                };
                const std::string problem = difference(kernel.run_on(device), expected);
                CHECK_MESSAGE(problem.empty(), problem, "\n", shrunk(kernel, fails).tree_as_text());
            },
            test_devices_and_widths());
    }
}

TEST_CASE("a failing random kernel shrinks to a small tree") {
    const auto has_loop = [](const RandomKernel& kernel) {
        return kernel.tree_as_text().find(" loop") != std::string::npos;
    };
    const RandomKernel whole{.seed = 1, .statements = 100}, small = shrunk(whole, has_loop);
    CHECK(has_loop(small));
    CHECK(!has_loop({small.seed, small.statements - 1}));
    CHECK(small.tree_as_text().size() < whole.tree_as_text().size() / 2);
}

}  // namespace
}  // namespace kiln::test
