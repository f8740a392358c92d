// Only its compilation is timed. fusion.cpp makes the same calls.
#include <thrust/device_vector.h>
#include <thrust/inner_product.h>
#include <thrust/transform_reduce.h>
#include <thrust/transform_scan.h>

#include <numeric>

using Three = thrust::tuple<float, float, float>;

struct Distance {
    __host__ __device__ float operator()(Three t) const { return fabsf(get<0>(t) - get<2>(t) * get<1>(t)); }
};

struct Choice {
    __host__ __device__ float operator()(Three t) const {
        return get<0>(t) > get<1>(t) ? 2 * get<0>(t) + get<2>(t) : sqrtf(get<2>(t) * get<2>(t));
    }
};

struct Square {
    __host__ __device__ std::int64_t operator()(int x) const { return std::int64_t{x} * x; }
};

template <bool IsRight>
struct Keep {
    __host__ __device__ int operator()(int left, int right) const { return IsRight ? right : left; }
};

int main() {
    using namespace thrust;
    device_vector<float> u{1, 2, 3, 4}, v{4, 3, 2, 1}, w{5, 6, 7, 8}, out(4);
    const auto all = make_zip_iterator(u.begin(), v.begin(), w.begin());
    float total = thrust::inner_product(u.begin(), u.end(), v.begin(), 0.0F) +
                  thrust::inner_product(u.begin(), u.end(), w.begin(), 1.0F);
    total += thrust::transform_reduce(all, all + 4, Distance{}, 0.0F, ::cuda::maximum<>{});
    thrust::exclusive_scan(u.begin(), u.end(), out.begin(), 10.0F);
    thrust::transform(all, all + 4, out.begin(), Choice{});

    std::vector<int> numbers(100'003);
    std::iota(numbers.begin(), numbers.end(), -50'000);
    device_vector<int> x = numbers;
    device_vector<std::int64_t> sums(x.size());
    const auto squares = thrust::transform_reduce(x.begin(), x.end(), Square{}, std::int64_t{7}, ::cuda::std::plus<>{});
    thrust::transform_exclusive_scan(x.begin(), x.end(), sums.begin(), Square{}, std::int64_t{7},
                                     ::cuda::std::plus<>{});
    const int ends =
        thrust::reduce(x.begin(), x.end(), 9, Keep<true>{}) + thrust::reduce(x.begin(), x.end(), 9, Keep<false>{});
    thrust::inclusive_scan(x.begin(), x.end(), x.begin(), ::cuda::maximum<>{});
    return total > out[0] && squares > sums[0] && ends > x[0] ? 0 : 1;
}
