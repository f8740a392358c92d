// The instructions that the cores' speed and order rest on. No result would show that one is missing.
#include "tests/support/support.hpp"

#include "jit/dump.hpp"
#include "jit/targets/ptx/for_cuda.hpp"
#include "jit/targets/ptx/ptx.hpp"
#include "runtime/drivers/evaluator/backend.hpp"

#include <map>

namespace kiln::test {
namespace {

/// Keeps the PTX of each kind of kernel that it runs.
class PtxKeeper final : public detail::EvaluatorBackend {
public:
    explicit PtxKeeper(unsigned compute_capability,
                       detail::MatrixInstructions matrices = detail::MatrixInstructions::none)
        : EvaluatorBackend({}, detail::Family::nvidia_gpu, matrices), target_(detail::ptx_target(compute_capability)) {}

    std::unique_ptr<detail::Program> load(detail::KernelSource kernel, const detail::Code& code) override {
        by_kind[kernel.name.substr(0, kernel.name.find(" ("))] = compile_to_ptx(kernel, target_);
        return EvaluatorBackend::load(std::move(kernel), code);
    }

    std::map<std::string, std::string> by_kind;

private:
    detail::Target target_;
};

PtxKeeper& hopper() {
    static auto* const keeper = new PtxKeeper(90);
    return *keeper;
}

using Instructions = std::initializer_list<std::string_view>;

void check_last(const std::string& kind, Instructions present, Instructions absent = {}, PtxKeeper& keeper = hopper()) {
    const std::string ptx = std::exchange(keeper.by_kind[kind], {});
    REQUIRE_MESSAGE(!ptx.empty(), kind);
    for (const std::string_view each : present)
        CHECK_MESSAGE(ptx.find(each) != std::string::npos, kind, " lacks ", each);
    for (const std::string_view each : absent) CHECK_MESSAGE(ptx.find(each) == std::string::npos, kind, " has ", each);
}

constexpr std::string_view vector_load = "ld.global.v4", vector_store = "st.global.v4", fence = "fence.acq_rel.gpu",
                           loads_ahead = "bar.warp.sync", peek = "ld.relaxed.gpu.global.b64",
                           publish = "st.relaxed.gpu.global.b64", group_barrier = "bar.sync";

TEST_CASE("four neighbouring draws share one block of Philox, in a shaped array too") {
    Buffer<float> x(2048, Device(hopper()));
    const auto products = [] {
        const std::string ptx = std::exchange(hopper().by_kind["array assignment"], {});
        std::size_t count = 0;
        for (std::size_t at = 0; (at = ptx.find("mul.wide.u32", at + 1)) != std::string::npos;) ++count;
        return count;
    };
    // A block has 20. The short rows at the array's end have a block of their own.
    x = uniform<float>(2048, 1);
    CHECK(products() == doctest::Approx(40).epsilon(0.15));
    reshape(x, {32, 64}) = uniform<float>(2048, 1);
    CHECK(products() == doctest::Approx(40).epsilon(0.15));
}

TEST_CASE("the tables of library math lie in global memory") {
    Buffer<float> x(2048, Device(hopper()));
    x = log10(x);
    check_last("array assignment", {".global .align"}, {".const"});
}

TEST_CASE("the PTX of each core has its vector loads and its fences") {
    const Device device(hopper());
    Buffer<float> x(2048, 1.0F, device), y(2048, device);
    Buffer<unsigned> keys(2048, 1U, device), counts(2048, device);
    const auto is_positive = [](auto value) { return value > 0; };

    y = 2.0F * x;
    check_last("array assignment", {vector_load, vector_store}, {fence, group_barrier});
    sum(x);
    check_last("reduce", {vector_load, loads_ahead, fence});
    inclusive_scan(x, y);
    check_last("scan", {vector_load, vector_store, loads_ahead, peek, publish}, {fence});
    inclusive_scan(x, y, {.deterministic = true});
    check_last("scan", {vector_load, vector_store}, {fence, peek});
    copy_if(x, y, is_positive);
    check_last("copy_if", {vector_load, loads_ahead, peek, publish}, {fence});
    copy_if(x, x, is_positive);
    check_last("copy_if", {vector_load, peek, publish, fence});
    reduce_by_key(keys, x, counts, y);
    check_last("reduce_by_key", {vector_load, peek, publish}, {fence, loads_ahead});
    histogram(keys, counts.slice(0, 256));
    check_last("histogram", {vector_load, "atom.shared", peek, publish, fence});
    sum(reshape(x, {2, 1024}), Axis{1});
    check_last("reduce along an axis", {vector_load}, {fence});
    sum(reshape(x, {2, 1024}), Axis{1}, {.group_size = 512});
    check_last("reduce along an axis", {vector_load, loads_ahead}, {fence});
    inclusive_scan(reshape(x, {2, 1024}), Axis{1}, y);
    check_last("scan along an axis", {vector_load, vector_store}, {fence});
    matmul(reshape(x, {32, 64}), reshape(x, {64, 32}), y.slice(0, 1024));
    check_last("matmul", {vector_load, "ld.shared.v4", "st.shared.v4", group_barrier}, {"cp.async"});

    // In these, neighbouring lanes take neighbouring elements.
    sort(keys);
    check_last("radix sort", {"vote.sync.ballot", peek, publish, group_barrier}, {fence});
    merge(x.slice(0, 1024), x.slice(1024, 1024), y);
    check_last("merge", {group_barrier}, {fence});
    segmented_reduce(x, Buffer<int>({0, 2048}, device), y.slice(0, 1), 0.0F);
    check_last("segmented_reduce", {loads_ahead, group_barrier}, {fence});
    transpose(reshape(x, {32, 64}), y);
    check_last("transpose", {group_barrier}, {fence});
    solve_tridiagonal(1, 4, 1, x.slice(0, 64), y.slice(0, 64));
    check_last("solve_tridiagonal", {group_barrier}, {fence});
}

TEST_CASE("matrix products use the instructions that their card has, and `float`s are never rounded") {
    const auto check = []<class T>(T, PtxKeeper& keeper, Instructions present, Instructions absent) {
        const auto x = full({128, sizeof(T) == 2 ? 256 : 16}, T(1.0F), Device(keeper));
        CHECK(float(matmul(transposed(x), x).to_vector().back()) == 128);
        check_last("matmul", present, absent, keeper);
    };
    static auto *const ampere = new PtxKeeper(80, detail::matrix_instructions_of(80)),
                       *const h100 = new PtxKeeper(90, detail::matrix_instructions_of(90)),
                       *const through_cuda = new PtxKeeper(90, detail::MatrixInstructions::with_boxes);
    check(bfloat16{}, *h100, {"sm_90a", "wgmma.mma_async", "cp.async.cg", "fence.proxy.async"}, {});
    check(bfloat16{}, *through_cuda, {"wgmma.mma_async", "cp.async.bulk.tensor", "kiln_tensor_maps[256]"},
          {"cp.async.cg"});
    check(half{}, *ampere, {"m16n8k16.row.col.f32.f16.f16.f32", "ldmatrix", "cp.async.cg"}, {"wgmma"});
    check(0.0, *h100, {"m16n8k8.row.col.f64"}, {"sm_90a"});
    check(0.0, *ampere, {"m8n8k4.row.col.f64"}, {});
    check(0.0F, *h100, {"fma.rn.f32", "cp.async.cg"}, {"mma."});
}

TEST_CASE("PTX converts 16-bit floats with the instructions that its card has") {
    static auto* const volta = new PtxKeeper(70);
    for (PtxKeeper* keeper : {&hopper(), volta}) {
        Buffer<half> halves(1, 1.5F, Device(*keeper));
        Buffer<bfloat16> out(1, Device(*keeper));
        out = cast<bfloat16>(halves * halves);
        CHECK(out.get(0) == 2.25F);
        if (keeper == volta) check_last("array assignment", {"cvt.f32.f16", "cvt.rn.f16.f32"}, {"bf16"}, *keeper);
        else check_last("array assignment", {"cvt.f32.f16", "cvt.rn.f16.f32", "cvt.rn.bf16.f32"});
    }
}

TEST_CASE("a card gets the newest target that it runs, and CUDA's driver gets arguments in the dynamic array") {
    const Kernel kernel{[](GlobalPointer<int> out, SharedPointer<int> tile) {
        const auto own = shared<int>(8);
        tile[local_id()] = own[local_id()] = 1;
        barrier();
        out[local_id()] = tile[0] + own[0];
    }};
    static auto& keeper = *new PtxKeeper(detail::oldest_compute_capability);
    Buffer<int> out(8, Device(keeper));
    launch(Grid{.group = 8}, kernel, out, shared_size<int>(8));
    constexpr std::array types{detail::Type::global_pointer, detail::Type::shared_pointer};
    const std::string ptx = detail::with_dynamic_shared_arguments(keeper.by_kind.at("kernel"), types);
    CHECK(ptx.find("base, kiln_dynamic_shared") != std::string::npos);
    for (const auto& [card, target] :
         {std::pair(75U, 75U), {86, 86}, {88, 87}, {89, 89}, {90, 90}, {100, 100}, {120, 120}, {990, 121}}) {
        const std::string raised = detail::with_target(ptx, card);
        CHECK(raised.find(".target sm_" + std::to_string(target)) != std::string::npos);
        detail::Dump("cuda").write(".ptx", raised);
        const std::string link = detail::as_link_of_chain(raised, card >= 90);
        CHECK((link.find("griddepcontrol.wait") < link.find("@late")) == (card >= 90));
        detail::Dump("link").write(".ptx", link);
    }
}

}  // namespace
}  // namespace kiln::test
