#include "bench/kernels.hpp"
#include "bench/race.hpp"
#include "peers.hpp"

#include <fmt/core.h>
#include <omp.h>

#include <algorithm>

namespace bench::cpu {
namespace {

constexpr std::size_t size = std::size_t{1} << 25, height = size / stencil_width;

struct Array {
    explicit Array(std::uint64_t seed) { lent = elements<float>(size, seed); }

    std::span<float> plain = allocate<float>(size);
    Span<float> lent = borrow(plain, find_device("host"));
};

struct Data {
    // Whole numbers with a total below 2^24: a peer that adds them one by one in `float` is then right too.
    Data() { steps.lent = cast<float>(steps.lent < 0.25F); }

    Arrays arrays(const Array& first, std::size_t count = size) const {
        return {count, first.plain.data(), y.plain.data(), t.plain.data(), z.plain.data(), w.plain.data()};
    }

    auto checked(const std::function<bool()>& is_right) {
        const auto spoil = [this] {
            std::ranges::fill(z.plain, -1.0F);
            std::ranges::fill(w.plain, -1.0F);
            total = -1;
        };
        return checked_by(spoil, is_right);
    }

    Array x{1}, y{2}, t{3}, z{4}, w{5}, steps{6};
    float total = 0;
};

Data& data() {
    static Data made;
    return made;
}

float by_openmp(Loop* loop, const Arrays& arrays) {
    float total = 0;
#pragma omp parallel reduction(+ : total)
    {
        const auto start = [](int thread) {
            return height * static_cast<std::size_t>(thread) / static_cast<std::size_t>(omp_get_num_threads()) *
                   stencil_width;
        };
        total += loop(arrays, start(omp_get_thread_num()), start(omp_get_thread_num() + 1));
    }
    return total;
}

Race race(const char* name, const Call& own, Work Compiled::* which, const Array& first,
          const std::function<bool()>& is_right) {
    const auto check = data().checked(is_right);
    const Arrays arrays = data().arrays(first);
    Race made{fmt::format("CPU, 2^25: {}", name), 1, 1, {"kiln", own, check}};
    for (const Compiled* compiled : all_compiled) {
        const Work work = compiled->*which;
        made.peers.push_back(
            {fmt::format("OpenMP, {}", compiled->name), [=] { data().total = by_openmp(work.loop, arrays); }, check});
        made.peers.push_back(
            {fmt::format("std::execution, {}", compiled->name), [=] { data().total = work.algorithm(arrays); }, check});
    }
    return made;
}

bool is_axpy(std::size_t count) {
    const Data& d = data();
    return holds_for_all(count,
                         [&](std::size_t i) { return d.z.plain[i] == axpy_factor * d.x.plain[i] + d.y.plain[i]; });
}

bool is_stencil() {
    const std::span x = data().x.plain;
    return holds_for_all(size, [&](std::size_t i) {
        const std::size_t row = i / stencil_width, column = i % stencil_width;
        const float around = x[row > 0 ? i - stencil_width : i] + x[row + 1 < height ? i + stencil_width : i] +
                             x[column > 0 ? i - 1 : i] + x[column + 1 < stencil_width ? i + 1 : i];
        return is_near(data().z.plain[i], around / 4);
    });
}

std::vector<Race> stream_races() {
    static Data& d = data();
    const auto step = [](std::size_t i) { return d.steps.plain[i]; };
    const auto smooth = [] {
        const auto beside = [](int down, int right) {
            return shifted(reshape(d.x.lent, {height, stencil_width}), {down, right}, Boundary::clamp);
        };
        d.z.lent = 0.25F * (beside(-1, 0) + beside(1, 0) + beside(0, -1) + beside(0, 1));
    };
    const auto price = [] {
        assign(tie(d.z.lent, d.w.lent), option_prices(d.x.lent, d.y.lent, d.t.lent), {.options = {.math = Math::fast}});
    };
    const auto scanned = d.checked([=] { return is_inclusive_scan(d.z.plain, step); });
    return {
        race(
            "map", [] { d.z.lent = axpy_factor * d.x.lent + d.y.lent; }, &Compiled::axpy, d.x,
            [] { return is_axpy(size); }),
        race(
            "sum", [] { d.total = sum(d.steps.lent); }, &Compiled::sum, d.steps,
            [=] { return is_near(d.total, total_of(size, step)); }),
        race(
            "dot", [] { d.total = dot(d.steps.lent, d.y.lent); }, &Compiled::dot, d.steps,
            [=] { return is_near(d.total, total_of(size, [=](std::size_t i) { return step(i) * d.y.plain[i]; })); }),
        race("stencil", smooth, &Compiled::stencil, d.x, is_stencil),
        race("Black-Scholes", price, &Compiled::options, d.x, [] { return are_option_prices(d.z.plain, d.w.plain); }),
        {"CPU, 2^25: scan",
         2,
         1,
         {"kiln", [] { inclusive_scan(d.steps.lent, d.z.lent); }, scanned},
         {{"std::inclusive_scan(par_unseq)",
           [] { standard_inclusive_scan(d.steps.plain.data(), d.z.plain.data(), size); }, scanned}}}};
}

std::vector<Race> small_races() {
    constexpr std::size_t few = 1000;
    static const Span<float> x = data().x.lent.slice(0, few), y = data().y.lent.slice(0, few),
                             z = data().z.lent.slice(0, few);
    const auto check = data().checked([] { return is_axpy(few); });
    const auto race_of = [&](const char* form, const Call& own) {
        Race made{fmt::format("CPU, 1000: {}", form), 1, 1000, {"kiln", own, check}, {}, 1, 0.3e-6};
        for (const Compiled* compiled : all_compiled)
            made.peers.push_back(
                {fmt::format("a plain loop, {}", compiled->name),
                 [loop = compiled->axpy.loop, arrays = data().arrays(data().x)] { loop(arrays, 0, few); }, check});
        return made;
    };
    const Kernel kept{[](GlobalPointer<float> out, GlobalPointer<const float> a, GlobalPointer<const float> b) {
        const Index i = global_id();
        out[i] = axpy_factor * a[i] + b[i];
    }};
    return {
        race_of("map, as an expression", [] { z = axpy_factor * x + y; }),
        race_of("map, by parallel_for", [] { parallel_for(few, [](Index i) { z[i] = axpy_factor * x[i] + y[i]; }); }),
        race_of("map, by a Kernel", [=] { launch(Range{few}, kept, z, x, y); })};
}

std::vector<Race> view_races() {
    constexpr std::size_t side = 16, few = side * side;
    static const Span<float> x = data().x.lent.slice(0, few), y = data().y.lent.slice(0, few),
                             z = data().z.lent.slice(0, few);
    static const auto a = reshape(x, {side, side}), b = reshape(y, {side, side}), c = reshape(z, {side, side});
    const auto is_sum = data().checked([] { return is_axpy(few); });
    const Runner flat{"kiln, on flat arrays", [] { z = axpy_factor * x + y; }, is_sum};
    const auto smooth = [] {
        const auto beside = [](int down, int right) { return shifted(a, {down, right}, Boundary::clamp); };
        c = beside(-1, 0) + beside(1, 0) + beside(0, -1) + beside(0, 1) - 4 * a;
    };
    const auto is_smooth = data().checked([] {
        const std::span in = data().x.plain;
        return is_near(data().z.plain[side], in[0] + in[2 * side] + in[side + 1] - 3 * in[side], 1e-6);
    });
    return {{"CPU, 16 x 16: map of views", 0.5, 1000, {"kiln", [] { c = axpy_factor * a + b; }, is_sum}, {flat}},
            {"CPU, 16 x 16: stencil of five points", 0.25, 1000, {"kiln", smooth, is_smooth}, {flat}}};
}

const Entry entry{{"cpu/streams", stream_races}, {"cpu/small", small_races}, {"cpu/views", view_races}};

}  // namespace
}  // namespace bench::cpu
