#include "peers.hpp"

#include <cuda/functional>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/reduce.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>
#include <thrust/zip_function.h>

#define BENCH_LAMBDA [] __host__ __device__

namespace bench::nvidia {
namespace {

/// Without it, Thrust would allocate at each call.
struct OneBlock {
    using value_type = char;

    char* allocate(std::size_t /*bytes*/) const {
        static const std::shared_ptr<void> block = nvidia::allocate(std::size_t{64} << 20);
        return static_cast<char*>(block.get());
    }
    void deallocate(char* /*block*/, std::size_t /*bytes*/) const {}
} one_block;

auto policy() { return thrust::cuda::par_nosync(one_block); }

template <class Out, class F, class... Inputs>
void step(Out out, int size, F f, const Inputs*... inputs) {
    const auto all = thrust::make_zip_iterator(inputs...);
    thrust::transform(policy(), all, all + size, out, thrust::make_zip_function(cuda::proclaim_copyable_arguments(f)));
}

}  // namespace

void Pipeline::options_by_steps() const {
    float *d1 = spare, *d2 = d1 + size, *below_d1 = d2 + size, *below_d2 = below_d1 + size, *paid = below_d2 + size;
    const auto below = BENCH_LAMBDA(float d) { return option::normal_below(d); };
    step(d1, size, BENCH_LAMBDA(float s, float k, float years) { return option::d1(s, k, years); }, x, y, t);
    step(d2, size, BENCH_LAMBDA(float d, float years) { return d - option::spread(years); }, d1, t);
    step(below_d1, size, below, d1);
    step(below_d2, size, below, d2);
    step(paid, size, BENCH_LAMBDA(float k, float years) { return option::discounted(k, years); }, y, t);
    step(
        calls, size, BENCH_LAMBDA(float s, float n1, float p, float n2) { return (s + 0.5F) * n1 - p * n2; }, x,
        below_d1, paid, below_d2);
    step(puts, size, BENCH_LAMBDA(float call, float p, float s) { return call + p - (s + 0.5F); }, calls, paid, x);
}

void Pipeline::options_fused() const {
    const auto both = BENCH_LAMBDA(float s, float k, float years) {
        float call = 0, put = 0;
        option::prices(s, k, years, call, put);
        return thrust::make_tuple(call, put);
    };
    step(thrust::make_zip_iterator(calls, puts), size, both, x, y, t);
}

Moments Pipeline::moments_by_steps() const {
    step(spare, size, BENCH_LAMBDA(float a, float b, float c) { return a * b + c; }, x, y, t);
    return {
        thrust::reduce(policy(), spare, spare + size, HUGE_VALF, cuda::minimum<>{}),
        thrust::reduce(policy(), spare, spare + size, -HUGE_VALF, cuda::maximum<>{}),
        thrust::reduce(policy(), spare, spare + size),
        thrust::transform_reduce(policy(), spare, spare + size, thrust::square<float>{}, 0.0F, cuda::std::plus<>{})};
}

Moments Pipeline::moments_fused() const {
    const auto of_one = BENCH_LAMBDA(float a, float b, float c) {
        const float value = a * b + c;
        return Moments{value, value, value, value * value};
    };
    const auto of_both = BENCH_LAMBDA(Moments a, Moments b) {
        return Moments{fminf(a.low, b.low), fmaxf(a.high, b.high), a.sum + b.sum, a.squares + b.squares};
    };
    const auto all = thrust::make_zip_iterator(x, y, t);
    return thrust::transform_reduce(policy(), all, all + size, thrust::make_zip_function(of_one),
                                    Moments{HUGE_VALF, -HUGE_VALF, 0, 0}, of_both);
}

float Pipeline::sum_of_lower_half_by_steps() const {
    float* end = thrust::copy_if(policy(), x, x + size, spare, BENCH_LAMBDA(float value) { return value < 0.5F; });
    return thrust::reduce(policy(), spare, end);
}

float Pipeline::sum_of_lower_half_fused() const {
    return thrust::transform_reduce(
        policy(), x, x + size, BENCH_LAMBDA(float value) { return value < 0.5F ? value : 0; }, 0.0F,
        cuda::std::plus<>{});
}

}  // namespace bench::nvidia
