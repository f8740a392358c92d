#define DOCTEST_CONFIG_IMPLEMENT
#include "tests/support/support.hpp"

#include "jit/targets/ptx/ptx.hpp"
#include "runtime/core/devices.hpp"
#include "runtime/drivers/evaluator/backend.hpp"
#include "runtime/drivers/opencl/api.hpp"

#include <dlfcn.h>
#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <cstdlib>
#include <set>

namespace kiln::test {
namespace {

using detail::MatrixInstructions;

thread_local bool next_build_is_spoiled = false;

/// Without a GPU, this still makes the PTX of every kernel that it runs, for `KILN_DUMP` to hand to ptxas.
class EvaluatorThatMakesPtx final : public detail::EvaluatorBackend {
public:
    explicit EvaluatorThatMakesPtx(MatrixInstructions instructions = MatrixInstructions::none)
        : EvaluatorBackend({}, detail::Family::nvidia_gpu, instructions) {}

    std::unique_ptr<detail::Program> load(detail::KernelSource kernel, const detail::Code& code) override {
        constexpr unsigned ampere = 80, hopper = 90;
        const bool is_older = capabilities.matrix_instructions == MatrixInstructions::by_subgroups;
        const std::string ptx = compile_to_ptx(kernel, detail::ptx_target(is_older ? ampere : hopper));
        if (ptx.find(".entry kiln_kernel") == std::string::npos) throw BuildError("the PTX has no kernel");
        return EvaluatorBackend::load(std::move(kernel), code);
    }
};

std::vector<Device> chosen_devices() {
    static auto* const evaluator = new EvaluatorThatMakesPtx;
    std::vector<Device> chosen;
    if (std::getenv("KILN_TEST_WITHOUT_EVALUATOR") == nullptr) chosen.emplace_back(*evaluator);
    if (const char* list = std::getenv("KILN_TEST_DEVICES")) {
        std::istringstream selectors(list);
        for (std::string selector; std::getline(selectors, selector, ',');)
            chosen.push_back(selector == "portable" ? portable_gpu() : find_device(selector));
    } else {
        for (const Device device : devices())
            if (device.route() != Route::evaluator && !backend_of(device).info.is_unreliable) chosen.push_back(device);
    }
    return chosen;
}

}  // namespace

unsigned setting(const char* name, unsigned otherwise) {
    const char* text = std::getenv(name);
    return text != nullptr ? static_cast<unsigned>(std::stoul(text)) : otherwise;
}

Device portable_gpu() {
    static auto* const backend = new detail::EvaluatorBackend({.subgroup_size = 1}, detail::Family::portable_gpu);
    return Device(*backend);
}

const std::vector<Device>& test_devices() {
    static const std::vector<Device> chosen = chosen_devices();
    return chosen;
}

Device evaluator_with(MatrixInstructions instructions) {
    static const std::map<MatrixInstructions, EvaluatorThatMakesPtx*> all = [] {
        std::map<MatrixInstructions, EvaluatorThatMakesPtx*> made;
        for (const auto each :
             {MatrixInstructions::by_subgroups, MatrixInstructions::by_squads, MatrixInstructions::with_boxes})
            made[each] = new EvaluatorThatMakesPtx(each);
        return made;
    }();
    return Device(*all.at(instructions));
}

std::vector<Device> devices_and_matrix_evaluators() {
    std::vector<Device> all = test_devices();
    if (all.front().route() == Route::evaluator)
        all.insert(all.end(),
                   {evaluator_with(MatrixInstructions::by_subgroups), evaluator_with(MatrixInstructions::with_boxes)});
    return all;
}

const std::vector<Device>& test_devices_and_widths() {
    static const std::vector<Device> chosen = [] {
        std::vector<Device> all = test_devices();
        if (std::ranges::count(all, find_device("host")) == 0) return all;
        for (const unsigned lanes : {4U, 8U, 16U})
            if (lanes != find_device("host").subgroup_size()) all.emplace_back(detail::host_backend(lanes));
        return all;
    }();
    return chosen;
}

bool orders_between_groups(Device device) { return backend_of(device).capabilities.orders_between_groups; }

std::string this_line(detail::Location where) { return detail::describe(where); }

void spoil_next_build() { next_build_is_spoiled = true; }

std::vector<std::uint64_t> random_functions(std::size_t size) {
    std::mt19937_64 random(size);
    return tabulate(size, [&](std::int64_t) -> std::uint64_t { return random() | std::uint64_t{1} << 32; });
}

std::vector<std::size_t> awkward_sizes(std::initializer_list<std::size_t> boundaries) {
    std::set<std::size_t> sizes{0, 1, 2, 3, 13, 101, 1009};
    for (const std::size_t boundary : boundaries) sizes.insert({boundary - 1, boundary, boundary + 1});
    return {sizes.begin(), sizes.end()};
}

std::vector<std::size_t> sizes_around_tiles(unsigned bits) {
    std::vector<std::size_t> sizes = awkward_sizes({10'007});
    for (std::size_t power = 8; power <= std::size_t{1} << bits; power *= 2)
        sizes.insert(sizes.end(), {power - 1, power, power + 1, power / 4 * 3 - 1, power / 4 * 3, power / 4 * 3 + 1});
    std::ranges::sort(sizes);
    return sizes;
}

}  // namespace kiln::test

int main(int argc, char** argv) {
    // The tests count compilations, and must not depend on earlier runs.
    setenv("KILN_CACHE", "off", 1);
    setenv("KILN_VERIFY", "1", 1);
    // ThreadSanitizer cannot see how oneTBB's workers synchronise.
    std::optional<tbb::global_control> one_thread;
    if (std::getenv("KILN_TEST_WITHOUT_WORKERS") != nullptr)
        one_thread.emplace(tbb::global_control::max_allowed_parallelism, 1);
    return doctest::Context(argc, argv).run();
}

// The program's own definition comes before the loader's, for the library too.
// NOLINTNEXTLINE(readability-identifier-naming)
cl_int clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id* device_list, const char* options,
                      void(CL_CALLBACK* pfn_notify)(cl_program, void*), void* user_data) {
    static const auto real = reinterpret_cast<decltype(&clBuildProgram)>(dlsym(RTLD_NEXT, "clBuildProgram"));
    const bool spoils = std::exchange(kiln::test::next_build_is_spoiled, false);
    return real(program, spoils ? 0 : num_devices, device_list, options, pfn_notify, user_data);
}
