#include "tests/support/inputs.hpp"

#include <kiln/dlpack.hpp>

#include <numeric>

namespace kiln::test {
namespace {

/// The numbers from 0 to 23, as another library would lend them.
struct Lender {
    Lender(std::vector<std::int64_t> lengths, std::vector<std::int64_t> steps, std::size_t first = 0)
        : shape(std::move(lengths)), strides(std::move(steps)) {
        std::iota(values.begin(), values.end(), 0);
        tensor.dl_tensor = {values.data(),      {kDLCPU, 0},  static_cast<int>(shape.size()),
                            {kDLInt, 32, 1},    shape.data(), strides.empty() ? nullptr : strides.data(),
                            first * sizeof(int)};
        tensor.manager_ctx = this;
        tensor.deleter = [](DLManagedTensor* own) {
            auto& lender = *static_cast<Lender*>(own->manager_ctx);
            lender.given_back.push_back(lender.values);
        };
    }

    Ints values = Ints(24);
    std::vector<std::int64_t> shape, strides;
    DLManagedTensor tensor{.dl_tensor = {.device = {kDLCPU, 0}}};
    /// The values at each call of the deleter.
    std::vector<Ints> given_back;
};

TEST_CASE("a tensor is read and written through its strides, and is up to date when its deleter runs") {
    on_each_device([](Device device) {
        Lender lender({2, 3}, {-1, 8}, 2);
        Ints expected = lender.values;
        for (const std::size_t place : {2U, 10U, 18U, 1U, 9U, 17U}) expected[place] *= -1;
        {
            const ShapedSpan<int> x = from_dlpack<int>(&lender.tensor, device);
            CHECK(x.shape() == Shape{2, 3});
            CHECK_SAME(eval(x).to_vector(), {2, 10, 18, 1, 9, 17});
            x = -x;
            CHECK(lender.given_back.empty());
        }
        CHECK(lender.given_back == std::vector(1, expected));
    });
}

TEST_CASE("a tensor may have no strides, no axes or no elements, and is not copied") {
    Lender dense({2, 2}, {}, 1), single({}, {}, 5), empty({3, 0}, {7, 1});
    empty.tensor.dl_tensor.data = nullptr;
    {
        const auto x = from_dlpack<const int>(&dense.tensor);
        CHECK(sum(x) == 10);
        DLManagedTensor* const again = to_dlpack(x);
        CHECK(again->dl_tensor.data == &dense.values[1]);
        again->deleter(again);
        CHECK(sum(from_dlpack<int>(&single.tensor)) == 5);
        CHECK(from_dlpack<int>(&empty.tensor).shape() == Shape{3, 0});
    }
    for (const Lender* each : {&dense, &single, &empty}) CHECK(each->given_back.size() == 1);
}

TEST_CASE("a recording keeps a tensor") {
    Lender lender({24}, {});
    {
        const Recording step{[&] {
            const auto x = from_dlpack<int>(&lender.tensor);
            x = x + 1;
        }};
        launch(step, 2);
        CHECK(lender.given_back.empty());
    }
    REQUIRE(lender.given_back.size() == 1);
    CHECK(lender.given_back[0][23] == 25);
}

TEST_CASE("a tensor that is refused stays the caller's") {
    Lender lender({4}, {1});
    const auto check_refusal = [&](const char* cause, const std::function<void(DLTensor&)>& spoil) {
        DLManagedTensor spoiled = lender.tensor;
        spoil(spoiled.dl_tensor);
        CHECK_ERROR(Error, cause, from_dlpack<int>(&spoiled));
    };
    std::int64_t negative = -1, huge = INT64_MIN;
    check_refusal("bfloat16, and int32 is asked for", [](DLTensor& t) { t.dtype = {kDLBfloat, 16, 1}; });
    check_refusal("int32 x 4", [](DLTensor& t) { t.dtype.lanes = 4; });
    check_refusal("7 axes", [](DLTensor& t) { t.ndim = 7; });
    check_refusal("negative", [&](DLTensor& t) { t.shape = &negative; });
    check_refusal("beyond any memory", [&](DLTensor& t) { t.strides = &huge; });
    check_refusal("no multiple of 4", [](DLTensor& t) { t.byte_offset = 2; });
    check_refusal("no data", [](DLTensor& t) { t.data = nullptr; });
    check_refusal("neither the CPU nor CUDA", [](DLTensor& t) { t.device.device_type = kDLMetal; });
    check_refusal("no GPU 99", [](DLTensor& t) { t.device = {kDLCUDA, 99}; });
    CHECK(lender.given_back.empty());
}

TEST_CASE("a versioned tensor that is read-only needs const elements") {
    struct Versioned {
        struct {
            std::uint32_t major, minor;
        } version;
        void (*deleter)(Versioned*);
        std::uint64_t flags;
        DLTensor dl_tensor;
    };
    const Lender lender({4}, {});
    Versioned tensor{{1, 0}, nullptr, 1, lender.tensor.dl_tensor};
    CHECK_ERROR(LaunchError, "read-only", from_dlpack<int>(&tensor));
    CHECK(sum(from_dlpack<const int>(&tensor)) == 6);
    tensor.version.major = 2;
    CHECK_ERROR(LaunchError, "DLPack 2", from_dlpack<const int>(&tensor));
}

TEST_CASE("an exported view outlives its buffer, and comes back as the same memory") {
    on_each_device([](Device device) {
        std::optional<Buffer<half>> buffer(std::in_place, cast<half>(iota<int>(12)), device);
        if (is_opencl(device)) {
            CHECK_ERROR(Unsupported, "find_device(\"host\")", to_dlpack(*buffer));
            return;
        }
        DLManagedTensor* const tensor =
            to_dlpack(transposed(sliced(reshape(*buffer, {3, 4}), Slice{1}, Slice{.step = -2})));
        const DLTensor& t = tensor->dl_tensor;
        CHECK(t.device.device_type == (device.route() == Route::cuda ? kDLCUDA : kDLCPU));
        CHECK(
            (t.dtype.code == kDLFloat && t.dtype.bits == 16 && t.ndim == 2 && t.strides[0] == -2 && t.strides[1] == 4));
        const auto back = from_dlpack<half>(tensor, device);
        *buffer += 100;
        buffer.reset();
        CHECK_SAME(eval(cast<int>(back)).to_vector(), {107, 111, 105, 109});
    });
}

TEST_CASE("strides that repeat an element can be read, but not assigned to") {
    on_each_device([](Device device) {
        Ints values{1, 2, 3, 4};
        const auto windows = borrow(values.data(), {3, 2}, {1, 1}, device);
        CHECK_SAME(eval(windows).to_vector(), {1, 2, 2, 3, 3, 4});
        CHECK_ERROR(LaunchError, "one element in several places", windows = 0);
        CHECK_ERROR(LaunchError, "one element in several places", borrow(values.data(), {2, 4}, {0, 1}, device) = 0);
        CHECK_ERROR(LaunchError, "a stride for each axis", borrow(values.data(), {2, 2}, {1}, device));
        borrow(values.data() + 3, {2}, {-2}, device) = iota<int>(2);
        device.wait();
        CHECK_SAME(values, {1, 1, 3, 0});
    });
}

}  // namespace
}  // namespace kiln::test
