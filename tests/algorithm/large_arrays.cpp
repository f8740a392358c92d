// What shows only at scale. The evaluator is excused.
#include "tests/support/support.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

#include <numeric>

namespace kiln::test {
namespace {

std::vector<Device> compiling_devices() {
    std::vector<Device> chosen = test_devices();
    std::erase_if(chosen, [](Device device) { return device.route() == Route::evaluator; });
    return chosen;
}

TEST_CASE("a reduce or scan is one launch where groups can cooperate, with little scratch and none when warm") {
    constexpr std::size_t size = std::size_t{1} << 24;
    on_each_device(
        [&](Device device) {
            const Buffer<std::uint8_t> x(size, 1, device);
            Buffer<std::int64_t> out(size, uninitialized, device);
            for (const Plan& plan : {Plan{}, Plan{.group_size = 1, .items_per_work_item = 1}}) {
                const auto run = [&] {
                    const Stats before = stats();
                    CHECK(sum(x, plan) == size);
                    inclusive_scan(x, out, plan);
                    CHECK(out.get(size - 1) == size);
                    CHECK(stats().launches - before.launches == (device.groups_can_cooperate() ? 2 : 4));
                    return stats().bytes_allocated - before.bytes_allocated;
                };
                CHECK(run() <= size / 100 + 1'000'000);
                CHECK(run() == 0);
            }
        },
        compiling_devices());
}

TEST_CASE("outputs too large for the caches are right to the last element") {
    constexpr std::size_t size = (std::size_t{1} << 24) + 77;
    const auto input = random_numbers<int>(size);
    std::vector<int> scanned(size);
    std::inclusive_scan(input.begin(), input.end(), scanned.begin());
    on_each_device(
        [&](Device device) {
            const Buffer<int> x(input, device);
            Buffer<int> out(size + 1, device);
            for (const std::size_t offset : {0U, 1U}) {
                inclusive_scan(x, out.slice(offset, size));
                CHECK_SAME(out.slice(offset, size).to_vector(), scanned);
                out.slice(offset, size) = +x;
                CHECK_SAME(out.slice(offset, size).to_vector(), input);
            }
        },
        compiling_devices());
}

TEST_CASE("2^28 floats sum to within 1e-6 of double") {
    constexpr std::size_t size = std::size_t{1} << 28;
    const auto noise = [](auto i) {
        const auto mixed = i * 0x9e3779b1U;
        return cast<float>(((mixed ^ mixed >> 15) * 0x85ebca6bU) >> 8) * 0x1p-24F;
    };
    double exact = 0;
    for (unsigned i = 0; i < size; ++i) exact += noise(i);
    on_each_device(
        [&](Device device) {
            const auto x = map(noise, iota<unsigned>(size));
            CHECK(std::abs(sum(x, {.queue = device.queue()}) - exact) <= 1e-6 * exact);
        },
        compiling_devices());
}

TEST_CASE("indices go beyond 32 bits") {
    on_each_device(
        [&](Device device) {
            CHECK(sum(iota<std::uint64_t>((1ULL << 31) + 1), {.queue = device.queue()}) == (1ULL << 61) + (1ULL << 30));

            constexpr std::int64_t size = (std::int64_t{1} << 32) + 5;
            Buffer<std::int64_t> last(2, device);
            parallel_for(size, [&](Index i) { if_(i >= size - 1, [&] { last[i & 1] = i; }); });
            CHECK_SAME(last.to_vector(), {size - 1, 0});
        },
        compiling_devices());
}

TEST_CASE("the last byte of a 5 GB buffer reads back") {
    constexpr std::size_t size = 5'000'000'000;
    on_each_device(
        [&](Device device) {
            if (device.max_buffer_bytes() < size) {
                CHECK_THROWS_AS(Buffer<std::uint8_t>(size, device), OutOfMemory);
                return;
            }
            // Filling it is slow on a CPU, and there the memory may be scarce.
            Buffer<std::uint8_t> x = device.is_gpu() ? Buffer<std::uint8_t>(size, 3, device)
                                                     : Buffer<std::uint8_t>(size, uninitialized, device);
            parallel_for(1, [&](Index i) { x[i + (size - 1)] = 42; });
            CHECK(x.get(size - 1) == 42);
            if (!device.is_gpu()) return;
            CHECK(sum(x) == 3 * size + 39);
            CHECK(sum(x.clone()) == 3 * size + 39);
            CHECK(sum(Buffer(x.to_vector(), device)) == 3 * size + 39);
        },
        compiling_devices());
}

TEST_CASE("a scan on the host ends with one thread, and within the caller's own tasks") {
    constexpr int size = 1 << 24;
    const Device host = find_device("host");
    const auto last_of_scan = [&] {
        Buffer<int> x(size, 1, host);
        inclusive_scan(x, x);
        return x.get(size - 1);
    };
    std::vector<int> lasts(6);
    tbb::parallel_for(std::size_t{0}, lasts.size(), [&](std::size_t k) { lasts[k] = last_of_scan(); });
    CHECK_SAME(lasts, std::vector(6, size));
    const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
    CHECK(last_of_scan() == size);
}

TEST_CASE("selections and extremes count beyond 2^31 elements") {
    constexpr std::int64_t size = (std::int64_t{1} << 31) + 3;
    on_each_device([&](Device device) {
        if (device.route() == Route::evaluator || (is_opencl(device) && !device.is_gpu())) return;
        Buffer<std::int64_t> keys(3, device), lengths(3, device);
        CHECK(run_length_encode(iota<std::int64_t>(size) >> 31, keys, lengths) == 2);
        CHECK_SAME(lengths.to_vector(), {size - 3, 3, 0});
        CHECK_ERROR(LaunchError, "2147483650 results",
                    copy_if(iota<std::int64_t>(size), keys, [](auto i) { return i > 0; }));
        CHECK(max_element(iota<std::int64_t>(size), {.queue = device.queue()}) == size - 1);
    });
}

TEST_CASE("a sparse matrix has short or long rows, on a large GPU with more than 2^31 entries") {
    constexpr std::size_t size = (std::size_t{1} << 31) + (1 << 20);
    on_each_device(
        [&](Device device) {
            const std::size_t count = device.is_gpu() && device.max_buffer_bytes() > 8 * size ? size : 1 << 21;
            const Buffer<int> columns(iota<std::int64_t>(count) & 3, device);
            const Buffer<std::int8_t> values(iota<std::int64_t>(count) >= std::ssize(columns) - (1 << 20), device);
            const Buffer<int> x(std::vector{1, 2, 3, 4}, device);
            for (const std::int64_t length : {1 << 8, 1 << 20}) {
                const std::size_t rows = count / static_cast<std::size_t>(length);
                const Buffer<std::int64_t> offsets(iota<std::int64_t>(rows + 1) * length, device);
                const auto y = matmul(SparseMatrix<std::int8_t>::from_csr(rows, 4, offsets, columns, values), x);
                CHECK(sum(y) == 10 << 18);
                CHECK(sum(sliced(y, Slice{rows - 1})) == length / 4 * 10);
            }
        },
        compiling_devices());
}

TEST_CASE("a sort deals out each key as often as it came, on a large GPU more than 2^32 of them") {
    constexpr std::size_t size = (std::size_t{1} << 32) + 65'536;
    on_each_device([&](Device device) {
        const bool is_roomy = device.is_gpu() && device.max_buffer_bytes() > 8 * size;
        const std::size_t count = is_roomy ? size : 65'536 * std::size_t{device.route() == Route::evaluator ? 0U : 3U};
        Buffer<std::uint16_t> keys(cast<std::uint16_t>(iota<std::uint64_t>(count) * 40'503U), device);
        sort(keys);
        CHECK(equal(keys, iota<std::uint64_t>(count) / (count / 65'536)));
    });
}

}  // namespace
}  // namespace kiln::test
