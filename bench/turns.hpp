// Timing kiln and one peer.
#pragma once

#include <kiln/runtime/device.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <thread>

namespace bench {

inline double seconds_of(const std::function<void()>& call, int calls, kiln::Device device) {
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < calls; ++k) call();
    device.wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

/// The medians of rounds of calls that follow each other without a wait. On a GPU the two take turns, since its clock
/// falls under load. On a CPU each side's idle threads spin for a while, and would take the other's cores.
inline std::array<double, 2> median_seconds(const std::array<std::function<void()>, 2>& sides, kiln::Device device) {
    constexpr std::size_t rounds = 7;
    constexpr double round_seconds = 2e-3;
    std::array<std::array<double, rounds>, 2> all{};
    std::array<int, 2> calls{};
    for (std::size_t k = 0; k < 2 * rounds; ++k) {
        const std::size_t side = device.is_gpu() ? k % 2 : k / rounds, round = device.is_gpu() ? k / 2 : k % rounds;
        if (round == 0) {
            if (!device.is_gpu()) std::this_thread::sleep_for(std::chrono::milliseconds(40));
            seconds_of(sides[side], 2, device);
            calls[side] = static_cast<int>(std::ceil(round_seconds / seconds_of(sides[side], 8, device)));
        }
        all[side][round] = seconds_of(sides[side], calls[side], device);
    }
    for (auto& each : all) std::ranges::sort(each);
    return {all[0][rounds / 2], all[1][rounds / 2]};
}

}  // namespace bench
