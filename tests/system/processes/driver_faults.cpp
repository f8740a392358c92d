// driver_faults ROUTE each-call | out-of-memory | broken, with the failing driver as the only one.
#include "each_call.hpp"
#include "failing_driver.hpp"

#include <kiln/kiln.hpp>
#include <kiln/opencl.hpp>

#include <dlfcn.h>

#include <iostream>
#include <map>
#include <numeric>

namespace {

using namespace kiln;

/// The loader's own first calls are not kiln's, so they are made beforehand.
FailingDriver& start_driver() {
    cl_uint platforms = 0;
    clGetPlatformIDs(0, nullptr, &platforms);
    auto* driver =
        static_cast<FailingDriver*>(dlsym(dlopen(std::getenv("OCL_ICD_VENDORS"), RTLD_NOW), "failing_driver"));
    expect(platforms == 1 && driver != nullptr, "the failing driver is not the only one");
    return *driver = {};
}

void typical_program(const std::string& route, Buffer<int>& kept) {
    const Device device = find_device(route);
    std::vector<int> values(3000), result(values.size());
    std::iota(values.begin(), values.end(), 0);
    if (kept.empty()) kept = Buffer(values, device);
    expect(kept.to_vector() == values, "a buffer lost its data");

    const auto add = [](Span<int> to, Span<const int> from) {
        parallel_for(to.size(), [&](Index i) { to[i] += from[i]; });
    };
    Buffer<int> x(values.size(), 1, device);
    add(x, kept);
    expect(sum(x) == 3000 * 3001 / 2, "a wrong sum");
    x.slice(0, 2999) = x.slice(1, 2999);
    {
        const Queue queue(device);
        const Event added = queue.run([&] { add(x, kept); });
        device.queue().wait_for(added);
        expect(added.duration().count() > 0 && added.is_complete(), "an event is incomplete after its wait");
        queue.read(x, result);
        expect(map_to_host(x)[5] == 12, "a wrong mapped element");
    }
    add(borrow(values, device), kept);
    device.wait();
    expect(result[5] == 12 && values[5] == 10, "a wrong element on the host");
}

// A wrong result is thrown as something other than a kiln::Error.
Outcome run_with_failure(const std::string& route, long failing_call) {
    FailingDriver& driver = start_driver();
    driver.failing_call = failing_call;
    Outcome outcome;
    {
        Buffer<int> kept;
        bool has_thrown = false;
        try {
            typical_program(route, kept);
        } catch (const Error&) {
            has_thrown = true;
        }
        outcome.calls = driver.calls;
        expect(has_thrown == (driver.failed != nullptr), driver.failed != nullptr ? driver.failed : "it threw unasked");
        typical_program(route, kept);
    }
    find_device(route).release_scratch();
    return {outcome.calls, driver.references, driver.failed};
}

void fail_each_opencl_call(const std::string& route) {
    dlopen(std::getenv("KILN_TEST_REAL_DRIVER"), RTLD_NOW);
    dlopen(std::getenv("OCL_ICD_VENDORS"), RTLD_NOW);
    fail_each_call([&](long failing_call) { return run_with_failure(route, failing_call); });
}

void run_out_of_memory(const std::string& route) {
    FailingDriver& driver = start_driver();
    constexpr std::size_t size = 1 << 20;
    Buffer<std::uint8_t> x(size, 1, find_device(route));
    const auto fill_pool = [&] {
        x = reversed(x);
        expect(driver.bytes == 2 * size, "the pool holds no copy");
    };
    fill_pool();
    driver.most_bytes = 2 * size;
    {
        const Buffer<std::uint8_t> second = x.clone();
        try {
            x.clone();
            expect(false, "a third buffer fits");
        } catch (const OutOfMemory&) {
            expect(second.get(7) == 1, "a buffer lost its data");
        }
    }

    // As NVIDIA's driver does, which allocates at the first use.
    fill_pool();
    driver.only = "clEnqueueNDRangeKernel";
    driver.failing_call = driver.calls;
    driver.status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    x += std::uint8_t{1};
    expect(driver.failed != nullptr && driver.bytes == size && x.get(7) == 2, "the launch was not tried once more");
}

void use_broken_driver(const std::string& route) {
    FailingDriver& driver = start_driver();
    driver.failing_call = 0;
    driver.stays_broken = true;
    expect(default_device().route() == Route::host && sum(iota<int>(100)) == 4950, "the host does not work");
    try {
        find_device(route);
        expect(false, "a broken device is listed");
    } catch (const Unsupported& error) {
        expect(std::string_view(error.what()).find("driver is broken") != std::string::npos, error.what());
    }
}

}  // namespace

int main(int /*argc*/, char** argv) try {
    const std::map<std::string, void (*)(const std::string&)> commands{
        {"each-call", fail_each_opencl_call}, {"out-of-memory", run_out_of_memory}, {"broken", use_broken_driver}};
    commands.at(argv[2])(argv[1]);
} catch (const std::exception& error) {
    std::cerr << "failed: " << error.what() << '\n';
    return 1;
}
