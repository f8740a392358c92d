// surroundings fork | environment | traps | copies: what kiln does to its process, on the default device.
#include <kiln/kiln.hpp>

#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <iostream>
#include <map>

namespace {

using namespace kiln;

Buffer<float> global;

void queue_work() {
    if (global.empty()) global = Buffer<float>(1 << 22, 1.0F);
    for (int step = 0; step < 20; ++step) global = sin(global);
}

void in_a_child(const std::function<void()>& work) {
    std::cout.flush();
    if (fork() == 0) {
        alarm(60);
        try {
            work();
        } catch (const Error& error) {
            std::cout << error.what() << ' ';
        }
        std::exit(0);
    }
    int status = 0;
    wait(&status);
    std::cout << "status " << status << '\n';
}

void fork_with_work_queued() {
    queue_work();
    in_a_child([] {});
    queue_work();
    in_a_child([] { std::cout << "count " << sum(global < 1) << ' '; });
    in_a_child([] {
        Buffer<unsigned> keys(reversed(iota<unsigned>(1 << 20)), find_device("host"));
        sort(keys);
        std::cout << "host " << keys.get(5) << ' ';
    });
    std::cout << "parent " << sum(global < 1) << '\n';
}

void show_environment() {
    const auto show = [] { std::cout << (std::getenv("POCL_PREGION_VALUE_REMAT") != nullptr ? "set " : "unset "); };
    devices();
    show();
    queue_work();
    show();
}

// The driver's threads start under these traps, and so does the compiler.
void divide_under_traps() {
    feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
    const Buffer<float> zeros(1 << 22);
    std::cout << sum(isinf(1.0F / zeros)) << '\n';
}

// It never waits.
void copy_without_end() {
    // Freed blocks then leave the process at once, so the peak is what is really held.
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    constexpr std::size_t size = 4 << 20;
    const std::vector<float> v(size, 1);
    Buffer<float> y(size);
    const Queue queue = y.device().queue();
    const auto peak_megabytes = [] {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return usage.ru_maxrss >> 10;
    };
    const auto repeat_steps = [&](int count) {
        for (int step = 0; step < count; ++step) y = sin(y + borrow(v));
        for (int step = 0; step < count; ++step) y = eval(sin(y));
        for (int step = 0; step < count; ++step) queue.write(y, std::vector(v)), y = sin(y);
        queue.wait();
    };
    repeat_steps(2);
    const long before = peak_megabytes();
    repeat_steps(50);
    std::cout << (peak_megabytes() - before < 100 ? "flat" : "growing") << ' ' << peak_megabytes() - before << '\n';
}

}  // namespace

int main(int /*argc*/, char** argv) try {
    const std::map<std::string, void (*)()> commands{{"fork", fork_with_work_queued},
                                                     {"environment", show_environment},
                                                     {"traps", divide_under_traps},
                                                     {"copies", copy_without_end}};
    commands.at(argv[1])();
} catch (const std::exception& error) {
    std::cout << error.what() << '\n';
    return 1;
}
