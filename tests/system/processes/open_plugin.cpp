// A program that knows nothing of kiln opens a plugin that uses it, on a thread, and closes it again.
#include <dlfcn.h>

#include <cstdio>
#include <thread>

int main(int /*argc*/, char** argv) {
    void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (plugin == nullptr) {
        std::puts(dlerror());
        return 1;
    }
    std::thread(reinterpret_cast<void (*)()>(dlsym(plugin, "use_kiln"))).join();
    return dlclose(plugin);
}
