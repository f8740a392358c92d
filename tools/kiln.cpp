// The command `kiln`: lists the devices, tries each, and looks after the disk cache.
#include "jit/targets/spirv/spirv.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/core/devices.hpp"
#include "speed.hpp"

#include <kiln/kiln.hpp>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace {

using namespace kiln;
using detail::is_unreliable;
namespace fs = std::filesystem;

double megabytes(std::uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

void list_devices() {
    for (const Device device : devices()) {
        std::vector<const char*> abilities;
        for (const auto& [has, name] :
             {std::pair(device.has_doubles(), "double"), std::pair(device.has_wide_atomics(), "64-bit atomics"),
              std::pair(device.has_strict_math(), "strict math"),
              std::pair(device.groups_can_cooperate(), "groups that cooperate")})
            if (has) abilities.push_back(name);
        fmt::print("{}{}\n", device.selector(),
                   device == default_device() ? "  (the default)"
                   : is_unreliable(device)    ? "  (unreliable, so only by name)"
                                              : "");
        fmt::print("  {}; {} compute units; {:.0f} MB, up to {:.0f} in a buffer\n", device.driver(),
                   device.compute_units(), megabytes(device.memory_bytes()), megabytes(device.max_buffer_bytes()));
        fmt::print("  groups of up to {}, with {} KB shared; subgroups of {}\n  {}\n", device.max_group_size(),
                   device.max_shared_bytes() >> 10, device.subgroup_size(), fmt::join(abilities, ", "));
    }
    for (const std::string& obstacle : detail::survey_drivers().obstacles) fmt::print("unusable: {}\n", obstacle);
    if (!detail::has_spirv_route())
        fmt::print("This build has no route spirv, since no SPIR-V translator matched its LLVM.\n");
}

/// What went wrong, or nothing.
std::string try_out(Device device) try {
    Buffer<int> squares(1000, device);
    parallel_for(squares.size(), [&](Index i) { squares[i] = i * i; });
    if (sum(squares) == 332'833'500) return {};
    return device.driver().starts_with("Portable") ? "a wrong result. PoCL needs `ld` on PATH: install binutils"
                                                   : "a wrong result";
} catch (const Error& error) {
    return error.what();
}

// A card has a PCI class of 0x03 if it can show or compute pictures.
void advise_on_gpus() {
    struct Vendor {
        const char *id, *in_driver_name, *advice;
    };
    constexpr std::array vendors{
        Vendor{"0x10de", "NVIDIA",
               "Install NVIDIA's driver, which has libcuda.so.1. A container must be started with access to the GPU."},
        Vendor{"0x1002", "AMD", "Install ROCm's OpenCL runtime, rocm-opencl-icd."},
        Vendor{"0x8086", "Intel", "Install intel-opencl-icd."}};
    const auto first_word = [](const fs::path& file) {
        std::string word;
        std::ifstream(file) >> word;
        return word;
    };
    std::error_code no_bus;
    for (const fs::directory_entry& card : fs::directory_iterator("/sys/bus/pci/devices", no_bus))
        for (const Vendor& vendor : vendors) {
            const auto drives_it = [&](Device device) {
                return device.is_gpu() &&
                       (device.driver() + device.vendor()).find(vendor.in_driver_name) != std::string::npos;
            };
            if (first_word(card / fs::path("class")).starts_with("0x03") &&
                first_word(card / fs::path("vendor")) == vendor.id && std::ranges::none_of(devices(), drives_it))
                fmt::print("There is a GPU from {} that kiln cannot use. {}\n", vendor.in_driver_name, vendor.advice);
        }
}

bool doctor(bool shows_speed) {
    const detail::DiskCache cache;
    const std::string cache_obstacle = cache.obstacle();
    // A kernel from the cache would not try the compiler.
    setenv("KILN_CACHE", "off", 1);
    bool all_work = true;
    for (const Device device : devices()) {
        if (is_unreliable(device)) continue;
        // A driver may end the process, and then its name should be there.
        fmt::print("{}: ", device.selector());
        std::fflush(stdout);
        const std::string fault = try_out(device);
        fmt::print("{}\n", fault.empty() ? "works" : "FAILS: " + fault);
        all_work &= fault.empty();
        if (shows_speed && fault.empty() && device != evaluator_device()) show_speed(device);
    }
    for (const std::string& obstacle : detail::survey_drivers().obstacles) fmt::print("{}\n", obstacle);
    advise_on_gpus();
    if (detail::survey_drivers().backends.empty())
        fmt::print("`host` needs no driver. For OpenCL on the CPU, install pocl-opencl-icd.\n");
    if (!cache_obstacle.empty())
        fmt::print("Each run compiles its kernels again, since the disk cache is not used: {}.\n", cache_obstacle);
    return all_work;
}

void show_cache(bool clears) {
    const detail::DiskCache cache;
    if (clears) cache.shrink_to(0);
    const auto files = cache.files();
    std::uint64_t bytes = 0;
    for (const auto& file : files) bytes += file.bytes;
    fmt::print("{}: {} entries, {:.1f} of {:.0f} MB\n", cache.folder().string(), files.size(), megabytes(bytes),
               megabytes(cache.max_bytes()));
    if (const std::string obstacle = cache.obstacle(); !obstacle.empty()) fmt::print("It is not used: {}.\n", obstacle);
    if (clears && !files.empty()) throw Error("Some entries could not be removed.");
}

}  // namespace

int main(int argc, char** argv) try {
    CLI::App app("Compute kernels as C++ lambdas.", "kiln");
    app.set_version_flag("--version", "kiln " KILN_VERSION);
    app.require_subcommand(1);
    const CLI::App* listing =
        app.add_subcommand("devices", "List each device with its route and limits, and why a driver is unusable");
    CLI::App* trying = app.add_subcommand("doctor", "Run a small kernel on each device, and say what to install");
    bool shows_speed = false;
    trying->add_flag("--speed", shows_speed, "Also time the primitives against a copy on each device");
    CLI::App* cache = app.add_subcommand("cache", "Look after the disk cache")->require_subcommand(0, 1);
    cache->add_subcommand("size", "Show where it is and how much it holds; the default");
    const CLI::App* clearing = cache->add_subcommand("clear", "Remove its entries");
    app.failure_message(CLI::FailureMessage::help);
    CLI11_PARSE(app, argc, argv);

    if (trying->parsed()) return doctor(shows_speed) ? 0 : 1;
    if (listing->parsed()) list_devices();
    else show_cache(clearing->parsed());
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
