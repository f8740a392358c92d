#include "runtime/cache/bundle.hpp"

#include "jit/targets/ptx/ptx.hpp"
#include "runtime/cache/cache.hpp"

#include <kiln/runtime/bundle.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <shared_mutex>

namespace kiln {
namespace detail {
namespace {

struct Bundles {
    std::shared_mutex mutex;
    std::optional<std::vector<StoredKernel>> kernels;
    std::vector<std::string> misses;
};

// Never destroyed, since a global's destructor may still launch.
Bundles& bundles() {
    static auto* const instance = new Bundles;
    return *instance;
}

std::size_t save(const std::string& path, std::optional<Route> route) {
    const auto target_for = [&](Backend& backend) -> const Target* {
        static constexpr Target any_nvidia_gpu = ptx_target();
        const Target* own = backend.target();
        if (route == Route::ptx &&
            (own != nullptr ? own->format == CodeFormat::ptx : Device(backend) == evaluator_device()))
            return &any_nvidia_gpu;
        return !route || backend.info.route == route ? own : nullptr;
    };
    std::vector<StoredKernel> kernels;
    for (const std::shared_ptr<CacheEntry>& entry : all_entries()) entry->compile_again(target_for, kernels);
    if (kernels.empty())
        throw Error(fmt::format("kiln::save_bundle: no kernel has run on {}.", !route ? "a device that compiles"
                                                                               : route == Route::ptx
                                                                                   ? "ptx or the evaluator"
                                                                                   : to_string(*route)));
    try {
        replace_file(path, encode(kernels));
    } catch (const Error& error) {
        throw Error(fmt::format("kiln::save_bundle: cannot write \"{}\": {}.", path, error.what()));
    }
    return kernels.size();
}

}  // namespace

bool has_bundles() {
    const std::shared_lock lock(bundles().mutex);
    return bundles().kernels.has_value();
}

void load_from_bundles(const StoredKernel& wanted, FunctionRef<void(const StoredKernel&)> load) {
    // The reason comes from the kernel that was nearest to fitting.
    std::pair<int, std::string> miss{0, "no bundle has it"};
    const auto passed_over = [&](int nearness, std::string reason) {
        miss = std::max(miss, std::pair(nearness, std::move(reason)));
    };
    {
        const std::shared_lock lock(bundles().mutex);
        const auto& kernels = bundles().kernels;
        if (!kernels) return;
        for (const StoredKernel& kernel : *kernels) {
            if (kernel.fingerprint != wanted.fingerprint && kernel.name != wanted.name) continue;
            if (kernel.target != wanted.target) {
                passed_over(
                    1, fmt::format("the bundle has it for {}, and this device needs {}", kernel.target, wanted.target));
            } else if (kernel.fingerprint != wanted.fingerprint) {
                passed_over(2, "the bundle's has other operations, options or groups");
            } else if (!kernel.binding.accepts(wanted.binding.values)) {
                passed_over(3, "the bundle's has other numbers compiled in");
            } else {
                try {
                    load(kernel);
                    return;
                } catch (const BuildError& error) {
                    passed_over(4, fmt::format("the device refused the bundle's: {}", error.what()));
                }
            }
        }
    }
    const std::unique_lock lock(bundles().mutex);
    std::string line = fmt::format("{}: {}", wanted.name, miss.second);
    if (std::ranges::count(bundles().misses, line) == 0) bundles().misses.push_back(std::move(line));
}

}  // namespace detail

std::size_t save_bundle(const std::string& path) { return detail::save(path, {}); }

std::size_t save_bundle(const std::string& path, Route route) { return detail::save(path, route); }

void load_bundle(const std::string& path) try {
    using namespace detail;
    std::vector<StoredKernel> loaded = decode(read_file(path));
    const std::unique_lock lock(bundles().mutex);
    auto& kernels = bundles().kernels;
    std::ranges::move(loaded, std::back_inserter(kernels ? *kernels : kernels.emplace()));
} catch (const Error& error) {
    throw Error(fmt::format("kiln::load_bundle: cannot load \"{}\": {}.", path, error.what()));
}

std::vector<std::string> bundle_misses() {
    const std::shared_lock lock(detail::bundles().mutex);
    return detail::bundles().misses;
}

}  // namespace kiln
