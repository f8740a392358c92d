#include "tests/support/support.hpp"

struct Spring {
    float stiffness;
    std::int8_t kind;
};
KILN_STRUCT(Spring, stiffness, kind);

namespace kiln::test {
namespace {

TEST_CASE("a kernel tells its name, its arguments and its group") {
    const auto body = [](GlobalPointer<float4> out, GlobalSpan<const std::uint8_t> bytes,
                         ConstantPointer<Spring> springs, SharedPointer<half> halves, Value<std::int64_t> count) {
        const auto tile = shared<float>(64);
        const auto table = private_array<int>(50);
        for (const Index k : range(50)) table[k] = bytes[k];
        tile[local_id()] = springs->stiffness + cast<float>(*halves);
        barrier();
        out[global_id()] = tile[count] + cast<float>(table[count]);
    };
    const auto [kernel, line] = std::pair(Kernel{body}, this_line());
    on_each_device([&kernel = kernel, &line = line](Device device) {
        const KernelInfo info = kernel.info(device, Range{8, 2});
        CHECK(info.name == "kernel (" + line + ")");
        CHECK(info.attributes == "reqd_work_group_size(8,2,1)");
        CHECK(info.device == device);
        std::string described;
        for (const ArgumentInfo& each : info.arguments) {
            described += each.name + " " + std::to_string(int(each.space)) + (each.is_const ? " const " : " ") +
                         each.type_name + "; ";
            CHECK((each.access == AccessQualifier::none && !each.is_restrict && !each.is_volatile));
        }
        CHECK(described == "arg0 0 float4*; arg1 0 const uchar*; arg2 2 const Spring*; arg3 1 half*; arg4 3 long; ");
        CHECK(info.group.required_size.value_or(0).y == 2);
        CHECK(info.group.max_size >= 16);
        CHECK(info.group.max_size <= device.max_group_size());
        CHECK(info.group.preferred_multiple % device.subgroup_size() == 0);
        CHECK(info.group.shared_bytes >= 64 * sizeof(float));
        if (!has_driver(device)) CHECK(info.group.private_bytes == 50 * sizeof(int));
        CHECK(!info.group.max_global_size);
        CHECK_ERROR(LaunchError, "needs a Grid", kernel.info(device));
    });
}

TEST_CASE("a device tells its limits and abilities") {
    on_each_device([](Device device) {
        CHECK(!device.driver().empty());
        CHECK(device.vendor().empty() == !has_driver(device));
        CHECK(device.compute_units() >= 1);
        CHECK(device.memory_bytes() >= device.max_buffer_bytes());
        const std::size_t longest = device.max_group_extent()[2];
        CHECK_ERROR(LaunchError, "asks for groups",
                    device.queue().launch(Grid{.group = {1, 1, longest + 1}}, [] { barrier(); }));
        CHECK((device.has_doubles() && device.has_wide_atomics() && device.has_strict_math()));
        CHECK(device.groups_can_cooperate() == (device.route() != Route::spirv && device.route() != Route::source));
    });
}

TEST_CASE("an untyped kernel checks each argument when it is set") {
    const Kernel typed{
        [](GlobalPointer<float> out, GlobalSpan<const int> in, Value<Spring> spring, SharedPointer<float> spare) {
            *spare = spring.stiffness * cast<float>(in[in.size() - 1] + spring.kind);
            *out = *spare;
        }};
    on_each_device([&](Device device) {
        Buffer<float> out(1, device);
        const Buffer<int> in({1, 2, 3}, device);
        Kernel<void> kernel = typed;
        CHECK_ERROR(LaunchError, "no argument at index 0", launch(Grid{}, kernel));
        CHECK_ERROR(LaunchError, "is \"global float* arg0\", and it is given \"global const int*\"",
                    kernel.set_arg(0, in));
        CHECK_ERROR(LaunchError, "given \"global const float*\"", kernel.set_arg(0, std::as_const(out)));
        CHECK_ERROR(LaunchError, "given \"float\"", kernel.set_arg(2, 1.0F));
        CHECK_ERROR(LaunchError, "is \"shared float* arg3\"", kernel.set_arg(3, out));
        CHECK_ERROR(LaunchError, "has 4 parameters, so none at index 4", kernel.set_arg(4, 1));
        kernel.set_arg(0, out);
        kernel.set_arg(1, in);
        kernel.set_arg(3, shared_size<float>(1));
        CHECK_ERROR(LaunchError, "no argument at index 2", launch(Grid{}, kernel));
        kernel.set_arg(2, Spring{0.5F, -8});
        Kernel<void> copy = kernel;
        copy.set_arg(1, in.slice(0, 2));
        launch(Grid{}, kernel);
        CHECK(out.get(0) == -2.5F);
        launch(Grid{}, copy);
        CHECK(out.get(0) == -3);

        using Signature = void(GlobalPointer<float>, GlobalSpan<const int>, Value<Spring>, SharedPointer<float>);
        launch(Grid{}, Kernel<Signature>(kernel), out, in, Spring{2, 1}, shared_size<float>(1));
        CHECK(out.get(0) == 8);
        CHECK_ERROR(LaunchError, "has 4 parameters, and this signature 1", Kernel<void(GlobalPointer<float>)>{kernel});
    });
}

}  // namespace
}  // namespace kiln::test
