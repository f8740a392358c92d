#include "jit/environment.hpp"
#include "jit/targets/host/host.hpp"
#include "jit/targets/spirv/spirv.hpp"
#include "jit/tree/builder.hpp"
#include "runtime/core/counters.hpp"
#include "runtime/core/devices.hpp"

#include <kiln/runtime/queue.hpp>
#include <kiln/runtime/traced_kernel.hpp>
#include <kiln/tree/error.hpp>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/core.h>

namespace kiln {
namespace {

using detail::is_unreliable;

Device host_device() { return Device(detail::host_backend(detail::host_cpu().lanes)); }

detail::Survey joined(detail::Survey all, const detail::Survey& more) {
    all.backends.insert(all.backends.end(), more.backends.begin(), more.backends.end());
    all.obstacles.insert(all.obstacles.end(), more.obstacles.begin(), more.obstacles.end());
    return all;
}

std::vector<Device> devices_with(const detail::Survey& survey) {
    std::vector<Device> all{host_device()};
    for (detail::Backend* backend : survey.backends) all.emplace_back(*backend);
    all.push_back(evaluator_device());
    return all;
}

std::string trimmed(std::string_view text) { return boost::trim_copy(std::string(text), std::locale::classic()); }

struct Selector {
    explicit Selector(std::string_view text) {
        const std::size_t colon = text.find(':');
        route = trimmed(text.substr(0, colon));
        if (colon != std::string_view::npos) part = trimmed(text.substr(colon + 1));
    }

    bool matches(Device device) const {
        return boost::iequals(route, to_string(device.route()), std::locale::classic()) &&
               (part.empty() ? !is_unreliable(device) : boost::icontains(device.name(), part, std::locale::classic()));
    }

    std::string route, part;
};

Device find_or_throw(std::string_view selector, std::string_view asker) {
    const Selector wanted(selector);
    for (const Device device : {host_device(), evaluator_device()})
        if (wanted.matches(device)) return device;
    detail::Survey survey = detail::survey_cuda();
    for (detail::Backend* backend : survey.backends)
        if (wanted.matches(Device(*backend))) return Device(*backend);
    survey = joined(std::move(survey), detail::survey_opencl());
    if (boost::iequals(wanted.route, to_string(Route::spirv), std::locale::classic()) && !detail::has_spirv_route())
        throw Unsupported(fmt::format("kiln: {}: this build has no route spirv, since no SPIR-V translator matched its "
                                      "LLVM. The route source reaches the same devices.",
                                      asker));
    std::string known;
    for (const Device device : devices_with(survey)) {
        if (wanted.matches(device)) return device;
        known += fmt::format("\n  {}{}", device.selector(), is_unreliable(device) ? " (only by name)" : "");
    }
    for (const std::string& obstacle : survey.obstacles) known += fmt::format("\n{}", obstacle);
    throw Unsupported(fmt::format("kiln: {}: no device matches \"{}\". Give a route, and perhaps a colon and part of a "
                                  "name. The devices here are:{}",
                                  asker, selector, known));
}

std::string selector_in_environment() { return trimmed(detail::variable("KILN_DEVICE")); }

Device choose_default() {
    if (const std::string selector = selector_in_environment(); !selector.empty())
        return find_or_throw(selector, "KILN_DEVICE");
    // This spares the loading of OpenCL's drivers.
    if (const auto gpus = detail::survey_cuda().backends; !gpus.empty()) return Device(*gpus.front());
    for (const Device device : devices())
        if (device.is_gpu() && !is_unreliable(device)) return device;
    return host_device();
}

Device first_answer(detail::FunctionRef<Device()> choose) {
    static const Device chosen = choose();
    return chosen;
}

}  // namespace

std::string_view to_string(Route route) {
    switch (route) {
    case Route::host: return "host";
    case Route::spirv: return "spirv";
    case Route::ptx: return "ptx";
    case Route::cuda: return "cuda";
    case Route::source: return "source";
    default: return "evaluator";
    }
}

Route Device::route() const { return backend_->info.route; }
const std::string& Device::name() const { return backend_->info.name; }
std::string Device::selector() const { return fmt::format("{}:{}", to_string(route()), name()); }
bool Device::is_gpu() const { return backend_->info.is_gpu; }
std::size_t Device::max_group_size() const { return backend_->capabilities.max_group_size; }
std::size_t Device::subgroup_size() const { return backend_->capabilities.subgroup_size; }
std::size_t Device::max_shared_bytes() const { return backend_->capabilities.max_shared_bytes; }
std::size_t Device::max_buffer_bytes() const { return backend_->capabilities.max_buffer_bytes; }
const std::string& Device::vendor() const { return backend_->info.vendor; }
const std::string& Device::driver() const { return backend_->info.driver; }
std::size_t Device::compute_units() const { return backend_->capabilities.compute_units; }
std::size_t Device::memory_bytes() const { return backend_->capabilities.memory_bytes; }
std::array<std::size_t, 3> Device::max_group_extent() const { return backend_->capabilities.max_group_extent; }
bool Device::has_doubles() const { return backend_->capabilities.has_doubles; }
bool Device::has_wide_atomics() const { return backend_->capabilities.has_wide_atomics; }
bool Device::has_strict_math() const { return backend_->capabilities.has_strict_math; }
bool Device::groups_can_cooperate() const { return backend_->capabilities.groups_can_cooperate; }
Queue Device::queue() const { return Queue(backend_->default_queue()); }
void Device::wait() const { queue().wait(); }

detail::Survey detail::survey_drivers() {
    Survey first = survey_cuda();
    return joined(std::move(first), survey_opencl());
}

std::vector<Device> devices() { return devices_with(detail::survey_drivers()); }

Device find_device(std::string_view selector) { return find_or_throw(selector, "find_device"); }

Device default_device() {
    return first_answer([] { return choose_default(); });
}

Device detail::device_for_process(std::size_t number) {
    const Device first = choose_default();
    std::vector<Device> alike{first};
    if (first.route() != Route::host && first.route() != Route::evaluator) {
        Selector wanted(selector_in_environment());
        wanted.route = to_string(first.route());
        alike = devices();
        std::erase_if(alike,
                      [&](Device device) { return !wanted.matches(device) || device.is_gpu() != first.is_gpu(); });
    }
    const Device own = alike[number % alike.size()];
    first_answer([&] { return own; });
    return own;
}

Stats stats() {
    using detail::counters;
    return {detail::Builder::traces_so_far(), counters.compiles, counters.disk_hits, counters.launches,
            counters.bytes_allocated};
}

}  // namespace kiln
