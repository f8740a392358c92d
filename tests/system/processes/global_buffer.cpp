// A global whose destructor launches, while an earlier launch is pending. It is built as a program and as a plugin.
#include <kiln/kiln.hpp>

#include <cstdio>

namespace {

using namespace kiln;

struct Global {
    Global() = default;
    Global(const Global&) = delete;
    Global& operator=(const Global&) = delete;
    ~Global() {
        try {
            std::printf(" %d", reduce(x, 0));
            std::printf(" %d\n", reduce(x, 0, maximum{}));
        } catch (const Error& error) {
            std::printf(" %s\n", error.what());
        }
    }

    Buffer<int> x = Buffer<int>(1000, 1);
} global;  // NOLINT(bugprone-throwing-static-initialization)

}  // namespace

extern "C" void use_kiln() {
    std::printf("%s %d", std::string(to_string(global.x.device().route())).c_str(), reduce(global.x, 0));
    global.x *= 2;
}

int main() { use_kiln(); }  // NOLINT(bugprone-exception-escape)
