#pragma once

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <concepts>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

inline void expect(bool holds, const char* what) {
    if (!holds) throw std::logic_error(what);
}

struct Outcome {
    long calls = 0, references = 0;
    const char* failed = nullptr;
};

/// Each run has a process of its own, so that it finds the device, makes its context and builds its kernels anew.
void fail_each_call(const std::invocable<long> auto& run_with_failure) {
    auto* shared = static_cast<Outcome*>(
        mmap(nullptr, sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    const auto run = [&](long failing_call) {
        if (fork() == 0) {
            *shared = run_with_failure(failing_call);
            _exit(0);
        }
        int status = 0;
        wait(&status);
        if (status != 0) throw std::logic_error("the run in which call " + std::to_string(failing_call) + " fails");
        return *shared;
    };
    const Outcome healthy = run(-1);
    std::map<std::string, int> failures;
    for (long call = 0; call < healthy.calls; ++call) {
        const Outcome outcome = run(call);
        expect(outcome.failed != nullptr, "a run made fewer calls");
        if (outcome.references != healthy.references)
            throw std::logic_error(std::string("a leak in ") + outcome.failed);
        ++failures[outcome.failed];
    }
    for (const auto& [name, count] : failures) std::cout << name << ": " << count << '\n';
    std::cout << healthy.calls << " calls of " << failures.size() << " functions have failed in turn\n";
}
