#include "support/example.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

int main(int argc, char** argv) {
    std::string save, save_ptx, load;
    const std::vector<example::Flag> flags{
        {"--save", &save, "Write the kernels to this bundle"},
        {"--save-ptx", &save_ptx, "The same for NVIDIA GPUs. Without one, add --device evaluator"},
        {"--load", &load, "Take the kernels from this bundle"}};
    return example::run(argc, argv, "Compiles its kernels ahead of time.", flags, [&] {
        if (!load.empty()) load_bundle(load);

        Buffer<int> squares = iota<int>(1000) * iota<int>(1000);
        inclusive_scan(squares, squares);
        fmt::print("the squares below 1000 sum to {}\n", squares.get(999));

        fmt::print("{} kernels compiled, {} loaded\n", stats().compiles, stats().disk_hits);
        for (const std::string& miss : bundle_misses()) fmt::print("{}\n", miss);
        if (!save.empty()) fmt::print("{} saved\n", save_bundle(save));
        if (!save_ptx.empty()) fmt::print("{} saved\n", save_bundle(save_ptx, Route::ptx));

        if (example::checks())
            example::compare("the sum", std::vector{squares.get(999)}, std::vector{999 * 1000 * 1999 / 6}, 0);
    });
}
