// A program for cases.sh. It does what its arguments say, and prints its results and what they cost.
#include "jit/targets/ptx/ptx.hpp"
#include "runtime/drivers/host/memory.hpp"

#include <kiln/kiln.hpp>

#include <iostream>

namespace {

using namespace kiln;

/// Takes code as an H100 would, and then lets the evaluator run the tree.
class NvidiaStandIn final : public detail::InProcessBackend {
public:
    NvidiaStandIn()
        : InProcessBackend({.route = Route::ptx, .family = detail::Family::nvidia_gpu},
                           {.subgroup_size = 32,
                            .max_shared_bytes = 48 << 10,
                            .has_floating_atomics = true,
                            .groups_can_cooperate = true}) {}

    const detail::Target* target() const override { return &target_; }

    std::unique_ptr<detail::Program> load(detail::KernelSource kernel, const detail::Code& code) override {
        if (code.bytes.find(".entry kiln_kernel") == std::string::npos) throw BuildError("this is no PTX");
        return backend_of(evaluator_device()).load(std::move(kernel), code);
    }

private:
    detail::Target target_ = detail::ptx_target(90);
};

// Names that would break a comment, a string or a path.
constexpr detail::Location odd_place{"odd \"%s\" */ \n?\?/ \xff.cpp", 7},
    odder_place{"../../.. \"%s\" {} \n\\ \xff.cpp", 7};

int add(Device device, int term, bool negates, detail::Location where = odd_place) {
    Buffer<int> x({1}, device);
    parallel_for(1, [&](Index i) { x[i] = negates ? -(x[i] + term) : x[i] + term; }, {}, where);
    return x.get(0);
}

std::string tuned(const std::string& name, Device device) {
    bool has_measured = false;
    const auto work = [&](std::size_t group_size) {
        has_measured = true;
        if (group_size != 64) throw LaunchError("no");
    };
    const std::size_t best = tune(name, device, work, {.group_sizes = {32, 64}}).group_size;
    return std::to_string(best) + (has_measured ? " measured" : " remembered");
}

}  // namespace

int main(int argc, char** argv) try {
    std::optional<Device> chosen;
    for (int k = 1; k < argc; ++k) {
        const std::string word = argv[k], command = word.substr(0, word.find('=')),
                          value = word.substr(word.find('=') + 1);
        if (command == "nvidia") chosen = Device(*new NvidiaStandIn);
        const Device device = chosen ? *chosen : default_device();
        if (command == "add" || command == "negate")
            std::cout << add(device, std::stoi(value), command == "negate") << ' ';
        if (command == "odd-name") std::cout << add(device, 1, false, odder_place) << ' ';
        if (command == "sum")
            std::cout << sum(sqrt(iota<float>(100) * iota<float>(100)) + sin(repeat(0.0F, 100)),
                             {.group_size = 64, .queue = device.queue()})
                      << ' ';
        if (command == "tune") std::cout << tuned(value, device) << ' ';
        if (command == "load") load_bundle(value);
        if (command == "save") save_bundle(value);
        if (command == "save-ptx") save_bundle(value, Route::ptx);
    }
    std::cout << "compiles " << stats().compiles << " hits " << stats().disk_hits << '\n';
    for (const std::string& miss : bundle_misses()) std::cout << miss << '\n';
    return 0;
} catch (const std::exception& error) {
    std::cout << "error: " << error.what() << '\n';
    return 1;
}
