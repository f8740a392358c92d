// Each core as OpenCL C, in the sizes that AMD's GPUs get. system/for_amd.sh compiles what this dumps.
#include "tests/support/support.hpp"

#include "runtime/drivers/host/memory.hpp"

namespace kiln::test {
namespace {

class AmdStandIn final : public detail::InProcessBackend {
public:
    AmdStandIn()
        : InProcessBackend({.route = Route::source, .family = detail::Family::amd_gpu},
                           {.max_shared_bytes = 64 << 10}) {
        limit_algorithms_to(256);
    }

    const detail::Target* target() const override { return &target_; }

    std::unique_ptr<detail::Program> load(detail::KernelSource kernel, const detail::Code& /*code*/) override {
        return backend_of(portable_gpu()).load(std::move(kernel), {});
    }

private:
    detail::Target target_{.format = detail::CodeFormat::opencl_c, .convention = {.max_parameters = 128}};
};

TEST_CASE_TEMPLATE("each core runs in AMD's sizes", T, float, double) {
    static auto* const stand_in = new AmdStandIn;
    const Device device(*stand_in);
    constexpr std::size_t size = 2048;
    Buffer<T> x(size, 1, device), y(size, device);
    Buffer<unsigned> keys(iota<unsigned>(size) / 8U, device), counts(size, device);

    y = 2 * x;
    CHECK(sum(y) == 2 * size);
    inclusive_scan(x, y);
    CHECK(copy_if(y, x, [](auto value) { return value > 48; }) == size - 48);
    fill(x, T{1});
    CHECK(reduce_by_key(keys, x, counts, y) == size / 8);
    histogram(keys, counts.slice(0, 256));
    CHECK(counts.get(255) == 8);
    CHECK(eval(sum(reshape(x, {2, 1024}), Axis{1})).get(1) == 1024);
    for (const auto& lines : {reshape(x, {2, 1024}), reshape(x, {1, 2048}), reshape(x, {64, 32})})
        for (const int axis : {0, 1}) {
            const auto weights = exp(lines - max(lines, KeepAxis{axis}));
            reshape(y, lines.shape()) = weights / sum(weights, KeepAxis{axis});
            CHECK(y.get(size - 1) == doctest::Approx(1.0 / static_cast<double>(lines.shape()[axis == 0 ? 0 : 1])));
        }
    inclusive_scan(reshape(x, {2, 1024}), Axis{1}, y);
    sort(y);
    CHECK(y.get(2) == 2);
    sort_by_key(keys, y);
    merge(y.slice(0, 1024), y.slice(1024, 1024), x);
    CHECK(x.get(size - 1) == 1024);
    segmented_reduce(x, Buffer<int>({0, 4}, device), y.slice(0, 1), T{0});
    CHECK(y.get(0) == 6);
    transpose(reshape(x, {32, 64}), y);
    CHECK(y.get(1) == 33);
    y = transposed(reshape(x, {32, 64})) + 1;
    CHECK(y.get(1) == 34);
    fill(x, T{1});
    matmul(reshape(x, {32, 64}), reshape(x, {64, 32}), y.slice(0, 1024));
    CHECK(y.get(1023) == 64);
    for (const auto& [rows, columns] :
         {std::pair(128, 64), {64, 64}, {16, 128}, {128, 16}, {1, 64}, {64, 1}, {127, 63}})
        CHECK(matmul(full({rows, 32}, T{1}, device), full({32, columns}, T{1}, device)).to_vector().back() == 32);
    solve_tridiagonal(0, 4, 0, x.slice(0, 64), y.slice(0, 64));
    CHECK(y.get(63) == T{0.25});
}

}  // namespace
}  // namespace kiln::test
