// cuda_faults each-call | illegal-address, with the stand-in as libcuda.so.1.
#include "each_call.hpp"
#include "failing_driver.hpp"

#include <kiln/cuda.hpp>
#include <kiln/kiln.hpp>

#include <dlfcn.h>

#include <numeric>

namespace {

using namespace kiln;

FailingDriver& driver() {
    static auto* const controls =
        static_cast<FailingDriver*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "failing_driver"));
    expect(controls != nullptr, "libcuda.so.1 is not the stand-in");
    return *controls;
}

// No kernel has an effect, so only what is copied can be checked.
void typical_program(Buffer<int>& kept) {
    const Device device = find_device("cuda");
    std::vector<int> values(3000), result(values.size());
    std::iota(values.begin(), values.end(), 0);
    if (kept.empty()) kept = Buffer(values, device);
    expect(kept.to_vector() == values, "a buffer lost its data");
    {
        Buffer<int> x(values.size(), 1, device);
        expect(x.get(5) == 1, "a wrong filled element");
        const Recording step{[&] { x += 1; }};
        launch(step);
        launch_while(step, scalar(x.slice(0, 1)) > 0, 3);
        {
            const Queue adopted = cu::adopt(reinterpret_cast<cu::Stream>(&values));
            x = kept;
        }
        x.slice(0, 2999) = x.slice(1, 2999);
        const Queue queue(device);
        const Event added = queue.run([&] { x += 1; });
        device.queue().wait_for(added);
        expect(added.duration().count() > 0 && added.is_complete(), "an event is incomplete after its wait");
        queue.read(x, result);
        expect(map_to_host(x)[5] == 6 && pinned<int>(2, device).size() == 2, "a wrong mapped element");
    }
    device.wait();
    expect(result[5] == 6, "a wrong element on the host");
}

// A wrong result is thrown as something other than a kiln::Error.
Outcome run_with_failure(long failing_call) {
    constexpr int unknown_error = 999;
    driver() = {.failing_call = failing_call, .status = unknown_error};
    long calls = 0;
    {
        Buffer<int> kept;
        std::string message;
        try {
            typical_program(kept);
        } catch (const Error& error) {
            message = error.what();
        }
        calls = driver().calls;
        const std::string_view failed = driver().failed != nullptr ? driver().failed : "";
        expect(message.empty() == failed.empty(), failed.empty() ? message.c_str() : driver().failed);
        expect(message.find(failed.substr(0, failed.find('_'))) != std::string::npos, message.c_str());
        typical_program(kept);
    }
    find_device("cuda").release_scratch();
    return {calls, driver().references, driver().failed};
}

void use_illegal_address() try {
    Buffer<int> x(8);
    std::cout << to_string(x.device().route()) << ' ';
    constexpr int illegal_address = 700;
    driver() = {.failing_call = 0, .stays_broken = true, .status = illegal_address};
    x.device().wait();
} catch (const Error& error) {
    std::cout << error.what() << '\n';
}

}  // namespace

int main(int /*argc*/, char** argv) try {
    driver();
    if (std::string_view(argv[1]) == "each-call") fail_each_call(run_with_failure);
    else use_illegal_address();
} catch (const std::exception& error) {
    std::cerr << "failed: " << error.what() << '\n';
    return 1;
}
