#include "tests/support/support.hpp"

#include "jit/targets/spirv/spirv.hpp"
#include "runtime/drivers/evaluator/backend.hpp"

#include <algorithm>

namespace kiln::test {
namespace {

TEST_CASE("a Range runs exactly its work-items, for any sizes") {
    const std::vector<Range> ranges{{0}, {1}, {257}, {5, 0}, {33, 7}, {1, 70'001}, {3, 5, 7}, {1, 2, 66'000}};
    for (const Range range : ranges) {
        const std::size_t total = range.x * range.y * range.z;
        auto expected = tabulate(total, [](std::int64_t i) { return i + 1; });
        expected.resize(total + 40);
        check_everywhere(expected, [&](Device device) {
            Buffer<std::int64_t> out(expected.size(), device);
            parallel_for(range, [&](Index x, Index y, Index z) {
                const Index flat = (z * global_size(1) + y) * global_size(0) + x;
                out[flat] += flat + 1;
            });
            return out.to_vector();
        });
    }
}

TEST_CASE("every kind of argument reaches a lambda, a generic lambda and a Kernel") {
    const auto generic = [](auto out, auto in, auto weights, auto tile, auto flag, auto small, auto real) {
        *tile = small;
        *out = select(flag, in[1] * weights[0] + *tile + real, 0);
    };
    const Kernel<void(GlobalPointer<double>, GlobalPointer<const int>, ConstantPointer<float>, SharedPointer<int>,
                      Value<bool>, Value<std::int8_t>, Value<double>)>
        typed{generic};
    check_everywhere<double>({0, 57.25, 57.25, 0}, [&](Device device) {
        Buffer<double> out(4, device);
        const Buffer<int> in({1, 2, 30}, device);
        Buffer<float> weights({2}, device);
        launch(Grid{}, generic, out.slice(1, 1), in.slice(1, 2), weights, shared_size<int>(1), true, -3, 0.25);
        launch(Grid{}, typed, out.slice(2, 1), in.slice(1, 2), weights, shared_size<int>(1), 1, -3L, 0.25F);
        return out.to_vector();
    });
}

TEST_CASE("an integer argument converts only if its value fits exactly") {
    Buffer<float> out(1, evaluator_device());
    const Kernel store{[](GlobalPointer<float> p, Value<std::uint8_t> a, Value<float> b) { *p = a + b; }};
    launch(Range{1}, store, out, 255L, 1 << 20);
    CHECK(out.get(0) == 255 + (1 << 20));
    CHECK_ERROR(LaunchError, "argument 2 is 256", launch(Range{1}, store, out, 256, 0));
    CHECK_ERROR(LaunchError, "argument 2 is -1", launch(Range{1}, store, out, -1, 0));
    CHECK_ERROR(LaunchError, "argument 3 is 16777217", launch(Range{1}, store, out, 0, (1 << 24) + 1));
}

TEST_CASE("numbers beyond a device's argument limit travel in a buffer") {
    constexpr int count = 700;
    on_each_device([](Device device) {
        Buffer<int> out(1, device);
        for (int scale = 1; scale <= 3; ++scale) {
            parallel_for(1, [&](Index i) {
                Value<int> total = 0;
                for (int k = 1; k <= count; ++k) total += scale * k;
                out[i] = total;
            });
            CHECK(out.get(0) == scale * count * (count + 1) / 2);
        }
    });
}

TEST_CASE("a bad launch names its cause, and the next one works") {
    on_each_device([](Device device) {
        Buffer<int> x(4, device), elsewhere(4, evaluator_device({.seed = 99}));
        const auto count = [](GlobalPointer<int> p, SharedPointer<int>) { atomic_add(*p, 1); };
        const auto tile = shared_size<int>(1);
        const std::size_t most = device.max_group_size();
        CHECK_ERROR(LaunchError, "a group has 1 to " + std::to_string(most),
                    launch(Grid{.group = most + 1}, count, x, tile));
        CHECK_ERROR(LaunchError, "asks for groups of", launch(Grid{.group = {most, 2}}, count, x, tile));
        CHECK_ERROR(LaunchError, "groups of 0 x 1 x 1", launch(Grid{.group = 0}, count, x, tile));
        CHECK_ERROR(LaunchError, "bytes of shared memory",
                    launch(Grid{}, count, x, shared_size<int>(device.max_shared_bytes())));
        CHECK_ERROR(LaunchError, "bytes of shared memory", launch(Grid{}, [&] { x[0] = *shared<int>(1 << 28); }));
        CHECK_ERROR(LaunchError, "shared memory for", launch(Grid{}, count, x, shared_size<int>(SIZE_MAX / 2)));
        CHECK_ERROR(LaunchError, "needs a Grid", parallel_for(4, [&](Index i) { x[i] = local_id(); }));
        CHECK_ERROR(LaunchError, "more than 2^62", launch(Grid{.groups = {1LL << 40, 1LL << 40}}, count, x, tile));
        CHECK_ERROR(LaunchError, "negative: -1", parallel_for(-1, [&](Index i) { x[i] = 1; }));
        CHECK_ERROR(LaunchError, "more dimensions", parallel_for(Range{2, 2}, [&](Index i) { x[i] = 1; }));
        CHECK_ERROR(LaunchError, "mixes two devices", parallel_for(4, [&](Index i) { x[i] = elsewhere[i]; }));

        launch(Grid{.groups = 2, .group = most}, count, x, tile);
        CHECK_SAME(x.to_vector(), {2 * static_cast<int>(most), 0, 0, 0});
    });
}

TEST_CASE("a kernel with more buffers than a driver can pass is refused") {
    on_each_device([](Device device) {
        constexpr std::size_t count = 600;
        Buffer<int> x(count, device);
        const auto fill_each = [&] {
            parallel_for(1, [&](Index i) {
                for (std::size_t k = 0; k < count; ++k) x.slice(k, 1)[i] = 1;
            });
        };
        // The tests' evaluator makes PTX too, so only the host has no limit.
        if (device.route() != Route::host) CHECK_ERROR(LaunchError, "uses 600 buffers", fill_each());
        else CHECK((fill_each(), sum(x)) == count);
    });
}

TEST_CASE("a failed build throws the driver's answer, and the next call builds again") {
    on_each_device([](Device device) {
        if (!is_opencl(device)) return;
        Buffer<int> x(3, device);
        const auto run = [&] { parallel_for(3, [&](Index i) { x[i] = i; }); };
        spoil_next_build();
        CHECK_ERROR(BuildError, "clBuildProgram failed with CL_INVALID_VALUE", run());
        run();
        CHECK_SAME(x.to_vector(), {0, 1, 2});
    });
}

TEST_CASE("a float kernel asks for no double, and a double kernel needs a device that has it" *
          doctest::skip(!detail::has_spirv_route())) {
    class WithoutDoubles final : public detail::InProcessBackend {
    public:
        WithoutDoubles() : InProcessBackend({.name = "small"}, {.has_doubles = false, .has_strict_math = false}) {}

        const detail::Target* target() const override { return nullptr; }

        std::unique_ptr<detail::Program> load(detail::KernelSource kernel, const detail::Code& code) override {
            module =
                compile_to_spirv(kernel, {.format = detail::CodeFormat::spirv, .convention = {.max_parameters = 128}});
            return backend_of(evaluator_device()).load(std::move(kernel), code);
        }

        std::string module;
    };
    static auto* const backend = new WithoutDoubles;
    const auto has_capability = [](char number) {
        return backend->module.find({17, 0, 2, 0, number, 0, 0, 0}) != std::string::npos;
    };
    constexpr char kernel = 6, float64 = 10;

    Buffer<float> x({4}, Device(*backend));
    parallel_for(1, [&](Index i) { x[i] = sqrt(x[i]) * 2 + sin(x[i] * 0.0F); });
    CHECK(x.get(0) == 4);
    CHECK(has_capability(kernel));
    CHECK(!has_capability(float64));
    CHECK_ERROR(Unsupported, "needs double", x = x * 0.5);
    CHECK_ERROR(Unsupported, "Math::strict", assign(x, x + x, {.options = {.math = Math::strict}}));
}

TEST_CASE("a device is found by its route and part of its name") {
    CHECK(find_device(" Host ").route() == Route::host);
    CHECK(find_device("evaluator") == evaluator_device());
    for (const Device device : devices()) CHECK(find_device(device.selector()).name() == device.name());
    CHECK_ERROR(Unsupported, "no device matches \"metal\"", find_device("metal"));
    CHECK_ERROR(Unsupported, find_device("host").selector(), find_device("host:no such name"));
    CHECK_ERROR(Unsupported, "no device matches", find_device(""));
}

}  // namespace
}  // namespace kiln::test
