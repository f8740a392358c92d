// Compiling ahead of time. A bundle holds machine code, so load only one that you would run as a program.
#pragma once

#include <kiln/runtime/device.hpp>

namespace kiln {

/// Saves every kernel that this process has run, each for the device that ran it. Returns how many.
std::size_t save_bundle(const std::string& path);

/// Saves those of one route. For `Route::ptx` it also takes what has run on `evaluator_device()`, which has a GPU's
/// plans, so no GPU is needed.
std::size_t save_bundle(const std::string& path, Route route);

/// From now on, a kernel that the file has for its device is not compiled. Throws an `Error` if the file is damaged.
void load_bundle(const std::string& path);

/// For each kernel that has come from no loaded bundle, why not.
std::vector<std::string> bundle_misses();

}  // namespace kiln
