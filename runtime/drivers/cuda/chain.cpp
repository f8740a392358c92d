#include "runtime/drivers/cuda/chain.hpp"

#include "jit/targets/ptx/for_cuda.hpp"
#include "runtime/drivers/cuda/program.hpp"

#include <algorithm>
#include <numeric>

namespace kiln::detail::cuda {
namespace {

// Each work-item moves one unit: of 16 bytes, of 4, or else of 1.
constexpr const char* copy_units = R"(.version 8.4
.target sm_70
.address_size 64
.visible .entry copy_units(.param .u64 to, .param .u64 from, .param .u64 bytes, .param .u64 unit) {
    .reg .pred %beyond, %of_16, %of_4, %of_1;
    .reg .b32 %group, %size, %item, %a, %b, %c, %d;
    .reg .b64 %to, %from, %bytes, %unit, %offset;
    ld.param.u64 %to, [to];
    ld.param.u64 %from, [from];
    ld.param.u64 %bytes, [bytes];
    ld.param.u64 %unit, [unit];
    mov.u32 %group, %ctaid.x;
    mov.u32 %size, %ntid.x;
    mov.u32 %item, %tid.x;
    mad.lo.u32 %item, %group, %size, %item;
    cvt.u64.u32 %offset, %item;
    mul.lo.u64 %offset, %offset, %unit;
    setp.ge.u64 %beyond, %offset, %bytes;
    @%beyond ret;
    add.u64 %to, %to, %offset;
    add.u64 %from, %from, %offset;
    setp.eq.u64 %of_16, %unit, 16;
    setp.eq.u64 %of_4, %unit, 4;
    setp.eq.u64 %of_1, %unit, 1;
    @%of_16 ld.global.v4.u32 {%a, %b, %c, %d}, [%from];
    @%of_16 st.global.v4.u32 [%to], {%a, %b, %c, %d};
    @%of_4 ld.global.u32 %a, [%from];
    @%of_4 st.global.u32 [%to], %a;
    @%of_1 ld.global.u8 %a, [%from];
    @%of_1 st.global.u8 [%to], %a;
    ret;
}
)";

}  // namespace

void Chain::launch(LaunchConfiguration configuration, CUfunc_st* link, std::span<std::uint64_t> parameters) {
    const bool is_test = std::ranges::count(parameters.first(parameters.size() - 1), trips_left_) != 0;
    parameters.back() = trips_left_ + (trips_left_ != 0 && std::exchange(follows_the_test_, is_test) ? 1 : 0);
    const LaunchAttribute early;
    configuration.attributes = &early;
    configuration.attribute_count = overlaps_ ? 1 : 0;
    cuLaunchKernelEx(&configuration, link, nullptr, PackedParameters(parameters).list());
}

void Chain::copy(Stream stream, Address to, Address from, std::size_t bytes) {
    if (!copying_)
        copying_ = load_module(as_link_of_chain(overlaps_ ? with_target(copy_units, 90) : copy_units, overlaps_));
    const std::uint64_t alignment = std::gcd(to | from | bytes, 16U), unit = alignment == 16  ? 16
                                                                             : alignment >= 4 ? 4
                                                                                              : 1;
    constexpr unsigned group = 256;
    std::array<std::uint64_t, 5> parameters{to, from, bytes, unit};
    launch({{static_cast<unsigned>(divide_up(bytes / unit, group)), 1, 1}, {group, 1, 1}, 0, stream},
           obtain<CUfunc_st*>(cuModuleGetFunction, copying_.get(), "copy_units"), parameters);
}

}  // namespace kiln::detail::cuda
