#include "peer.hpp"

#include <fftw3.h>

#include <memory>
#include <numeric>
#include <thread>

namespace bench {
namespace {

template <class Real, class Complex>
Call planned(const Transform& what, void* in, void* out, auto of_complex, auto of_real, auto execute, auto destroy) {
    const int rank = static_cast<int>(what.lengths.size()), last = what.lengths.back(),
              points = std::accumulate(what.lengths.begin(), what.lengths.end(), 1, std::multiplies<>{});
    const auto make = [&](auto planner, auto* from, int results, auto... sign) {
        return planner(rank, what.lengths.data(), what.batch, from, nullptr, 1, points, static_cast<Complex*>(out),
                       nullptr, 1, results, sign..., FFTW_MEASURE);
    };
    auto* const made = what.is_real ? make(of_real, static_cast<Real*>(in), points / last * (last / 2 + 1))
                                    : make(of_complex, static_cast<Complex*>(in), points, FFTW_FORWARD);
    return [execute, plan = std::shared_ptr<std::remove_pointer_t<decltype(made)>>(made, destroy)] {
        execute(plan.get());
    };
}

}  // namespace

const char* peers_route() { return "host"; }

Call transform_call(const Transform& what, void* in, void* out, CUstream_st* /*stream*/) {
    fftw_init_threads();
    fftwf_init_threads();
    fftw_plan_with_nthreads(static_cast<int>(std::thread::hardware_concurrency()));
    fftwf_plan_with_nthreads(static_cast<int>(std::thread::hardware_concurrency()));
    if (what.is_double)
        return planned<double, fftw_complex>(what, in, out, fftw_plan_many_dft, fftw_plan_many_dft_r2c, fftw_execute,
                                             fftw_destroy_plan);
    return planned<float, fftwf_complex>(what, in, out, fftwf_plan_many_dft, fftwf_plan_many_dft_r2c, fftwf_execute,
                                         fftwf_destroy_plan);
}

std::vector<std::complex<long double>> exact_transform(const std::vector<int>& lengths,
                                                       std::vector<std::complex<long double>> points) {
    auto* const place = reinterpret_cast<fftwl_complex*>(points.data());
    auto* const plan =
        fftwl_plan_dft(static_cast<int>(lengths.size()), lengths.data(), place, place, FFTW_FORWARD, FFTW_ESTIMATE);
    fftwl_execute(plan);
    fftwl_destroy_plan(plan);
    return points;
}

std::vector<Call> sparse_calls(const CompressedRows& /*matrix*/, float* /*x*/, float* /*out*/,
                               CUstream_st* /*stream*/) {
    return {};
}

}  // namespace bench
