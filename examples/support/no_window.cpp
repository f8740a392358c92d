#include "support/window.hpp"

#include <cstdio>

std::unique_ptr<example::Window> example::open_window(const char* /*title*/, std::size_t /*width*/,
                                                      std::size_t /*height*/) {
    std::puts("no window: this was built without GLFW and OpenGL");
    return nullptr;
}
