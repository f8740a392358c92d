#include <kiln/kiln.hpp>

#include <iostream>

// It outlives main, with a launch perhaps still pending.
kiln::Buffer<float> global;

int main() try {
    global = kiln::iota<float>(100) * 2.0F;
    const float total = kiln::sum(global);
    std::cout << total << " on " << global.device().selector() << '\n';
    global = global + 1.0F;
    return total == 9900 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
}
