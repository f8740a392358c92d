// Finds the GPUs of NVIDIA's driver.
#include "jit/environment.hpp"
#include "jit/targets/ptx/ptx.hpp"
#include "runtime/core/devices.hpp"
#include "runtime/core/floating_point.hpp"
#include "runtime/drivers/cuda/backend.hpp"

#include <fmt/core.h>

namespace kiln::detail {
namespace cuda {
namespace {

void add_device(int ordinal, int version, Survey& survey, std::vector<std::unique_ptr<Backend>>& made) {
    const int handle = obtain<int>(cuDeviceGet, ordinal);
    const auto ask = [&](DeviceAttribute question) { return obtain<unsigned>(cuDeviceGetAttribute, question, handle); };
    std::array<char, 256> name{};
    cuDeviceGetName(name.data(), name.size() - 1, handle);
    const unsigned own = 10 * ask(DeviceAttribute::major) + ask(DeviceAttribute::minor),
                   architecture = std::min(own, number_in_variable("KILN_CUDA_ARCHITECTURE", own, "tenths"));
    if (architecture < oldest_compute_capability) {
        survey.obstacles.push_back(
            fmt::format("The route cuda cannot use \"{}\": its compute capability is {}.{}, and 7.0 is needed.",
                        name.data(), architecture / 10, architecture % 10));
        return;
    }
    const auto memory_bytes = obtain<std::size_t>(cuDeviceTotalMem, handle);
    const bool has_newer_functions = version >= 12'040;
    MatrixInstructions instructions = matrix_instructions_of(architecture);
    if (instructions == MatrixInstructions::by_squads && has_newer_functions)
        instructions = MatrixInstructions::with_boxes;
    made.push_back(std::make_unique<CudaBackend>(
        DeviceInfo{.route = Route::cuda,
                   .name = name.data(),
                   .vendor = "NVIDIA Corporation",
                   .driver = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10),
                   .family = Family::nvidia_gpu,
                   .is_gpu = true},
        Capabilities{.compute_units = ask(DeviceAttribute::multiprocessors),
                     .subgroup_size = warp_size,
                     .max_group_size = ask(DeviceAttribute::max_group_size),
                     .max_group_extent = {ask(DeviceAttribute::max_group_x), ask(DeviceAttribute::max_group_y),
                                          ask(DeviceAttribute::max_group_z)},
                     .max_shared_bytes = ask(DeviceAttribute::max_shared_bytes),
                     .max_buffer_bytes = memory_bytes,
                     .memory_bytes = memory_bytes,
                     .has_floating_atomics = true,
                     .groups_can_cooperate = true,
                     .matrix_instructions = instructions,
                     .runs_graphs = true,
                     .roomy_shared_bytes = max_static_shared_bytes},
        CudaBackend::Card{.handle = handle,
                          .ordinal = ordinal,
                          .has_pools = ask(DeviceAttribute::has_pools) != 0,
                          .has_loops = has_newer_functions,
                          .overlaps_launches = has_newer_functions && architecture >= 90,
                          .target = ptx_target(architecture)}));
}

/// Throws if the driver fails.
Survey survey() {
    Survey found;
    if (!load_driver()) return found;
    Drivers::note_start();
    if (const Status status = cuInit.attempt(0); status == no_device)
        return {.obstacles = {"CUDA's driver finds no GPU."}};
    else if (status != success) throw_failure(status, cuInit.name);
    const int version = obtain<int>(cuDriverGetVersion), count = obtain<int>(cuDeviceGetCount);
    std::vector<std::unique_ptr<Backend>> made;
    for (int ordinal = 0; ordinal < count; ++ordinal) add_device(ordinal, version, found, made);
    // Never destroyed: by then the driver may be gone, and a global Buffer may not.
    for (std::unique_ptr<Backend>& each : made) found.backends.push_back(each.release());
    return found;
}

}  // namespace
}  // namespace cuda

// A driver that fails is asked again the next time.
Survey survey_cuda() try {
    static std::mutex mutex;
    static const Survey* known = nullptr;
    const std::scoped_lock lock(mutex);
    const DefaultFloatingPoint mode;
    if (known == nullptr && Drivers::is_lost()) return {};
    if (known == nullptr) known = new Survey(cuda::survey());
    return *known;
} catch (const Error& error) {
    return {.obstacles = {fmt::format("NVIDIA's CUDA driver is installed, but cannot be used: {}", error.what())}};
}

}  // namespace kiln::detail
