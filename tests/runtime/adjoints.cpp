#include "tests/support/inputs.hpp"

namespace {

using namespace kiln;
using namespace kiln::test;

struct Lamp {
    float power;
    int kind;
    double reach;
};
KILN_STRUCT(Lamp, power, kind, reach);

/// The kernel takes its output and its input, and then the `others`. Its own forward runs give the expected slopes.
void check_against_differences(Device device, detail::Geometry geometry, const auto& kernel, std::size_t outputs,
                               std::size_t inputs, const auto&... others) {
    const Buffer<double> x(uniform<double>(inputs, 1) + 0.5, device),
        weights(uniform<double>(outputs, 2) - 0.4, device);
    Buffer<double> y(outputs, device), seeds = weights.clone(), slopes(inputs, 1.0, device), moved(inputs, device);
    launch_adjoint(geometry, kernel, with_gradient(y, seeds), with_gradient(x, slopes), others...);
    CHECK(count(y, 0.0) == outputs);
    for (const std::uint64_t seed : {3U, 4U}) {
        const Buffer<double> direction(uniform<double>(inputs, seed) - 0.5, device);
        const auto loss = [&](double step) {
            moved = x + step * direction;
            fill(y, 0.0);
            launch(geometry, kernel, y, std::as_const(moved), others...);
            return dot(y, weights);
        };
        CHECK(dot(slopes - 1, direction) == doctest::Approx((loss(1e-6) - loss(-1e-6)) / 2e-6).epsilon(1e-6));
    }
}

}  // namespace

TEST_CASE("an adjoint adds to what is read, uses up what is stored, and changes no value") {
    const Kernel kernel([](GlobalPointer<float> out, GlobalPointer<float> total, GlobalSpan<const float> in,
                           GlobalPointer<int> marks, Value<float> scale) {
        const Index i = global_id();
        if_(i + 1 == in.size(), [] { return_(); });
        out[i] = scale * in[i] * in[i + 1];
        atomic_add(total[0], in[i]);
        marks[i] = 1;
    });
    on_each_device([&](Device device) {
        const Buffer<float> in({1, 2, 3}, device);
        Buffer<float> out(3, 7.0F, device), total(1, device), d_out({1, 10, 100}, device), d_total(1, 1000.0F, device),
            d_in(3, 0.5F, device);
        Buffer<int> marks(3, device);
        launch_adjoint(Range{3}, kernel, with_gradient(out, d_out), with_gradient(total, d_total),
                       with_gradient(in, d_in), marks, 2.0F);
        CHECK(d_in.to_vector() == std::vector{1004.5F, 1062.5F, 40.5F});
        CHECK(d_out.to_vector() == std::vector{0.0F, 0.0F, 100.0F});
        CHECK(d_total.get(0) == 1000);
        CHECK(sum(out) + sum(total) + float(sum(marks)) == 21);
    });
}

TEST_CASE("adjoints of gathers, scatters and atomic additions") {
    on_each_device([](Device device) {
        const Buffer<int> places(random_numbers<int>(100, 0, 9), device);
        check_against_differences(
            device, Range{100},
            [](auto out, auto in, auto from) {
                const Index i = global_id();
                out[i * 37 % 100] = sin(in[from[i]] * in[0]);
            },
            100, 10, places);
        check_against_differences(
            device, Range{10, 10},
            [&](auto out, auto in) {
                const Index i = global_id(1) * global_size(0) + global_id(0);
                atomic_add(out[places[i]], in[2 * i] * in[2 * i + 1]);
            },
            10, 200);
        check_against_differences(
            device, Range{10, 10},
            [](auto out, auto in) { out[global_id(1) * 10 + global_id(0)] += exp(in[global_id(0)]); }, 100, 10);
    });
}

TEST_CASE("adjoints of kernels with shared memory and barriers") {
    static constexpr std::int64_t group = 32;
    const auto in_tiles = [](auto out, auto in, auto tile) {
        const Value<double> own = in[global_id()];
        Value<double> total;
        for (const Index first : range(0, global_size(), group)) {
            tile[local_id()] = in[first + local_id()];
            barrier();
            for (const Index k : range(group)) total += sin(own * tile[k]);
            barrier();
        }
        out[global_id()] = total * total;
    };
    const auto tree_of_products = [](auto out, auto in) {
        const auto held = shared<double>(2 * group);
        for (const Index k : range(local_id(), 2 * group, group)) held[k] = in[group_id() * 2 * group + k];
        for (const Index k : range(local_id(), 2 * group, group)) held[k] = sqrt(held[k]);
        Index apart = group;
        while_([&] { return apart > 0; },
               [&] {
                   barrier();
                   if_(local_id() < apart, [&] { held[local_id()] *= held[local_id() + apart]; });
                   apart /= 2;
               });
        if_(local_id() != 0, [] { return_(); });
        out[group_id()] = held[0];
    };
    const auto taking_turns = [](auto out, auto in) {
        auto now = shared<double>(group), next = shared<double>(group);
        const auto bins = shared<double>(2);
        now[local_id()] = in[global_id()];
        if_(local_id() < 2, [&] { bins[local_id()] = 0; });
        for ([[maybe_unused]] const Index step : range(7)) {
            barrier();
            next[local_id()] = cos(now[(local_id() + 1) % group] * now[local_id()]);
            const auto spare = now;
            now = next;
            next = spare;
        }
        atomic_add(bins[local_id() % 2], now[local_id()]);
        barrier();
        out[global_id()] = bins[0] * bins[1] * now[group - 1 - local_id()];
    };
    const auto collectives = [](auto out, auto in) {
        const Value<double> own = in[global_id()];
        out[global_id()] = own * group_reduce(own, maximum{}) / group_inclusive_scan(own * own);
    };
    on_each_device([&](Device device) {
        const Grid grid{.groups = 3, .group = group};
        check_against_differences(device, grid, in_tiles, 3 * group, 3 * group, shared_size<double>(group));
        check_against_differences(device, grid, tree_of_products, 3, 6 * group);
        check_against_differences(device, grid, taking_turns, 3 * group, 3 * group);
        check_against_differences(device, Grid{.groups = 2, .group = 40}, collectives, 80, 80);
    });
}

TEST_CASE("time steps run backward in turn, in a recording too") {
    const auto step = [](auto to, auto from) { to[global_id()] = from[global_id()] * from[(global_id() + 1) % 2]; };
    on_each_device([&](Device device) {
        Buffer<float> a({2, 3}, device), b(2, device), c(2, device), d_a(2, device), d_b(2, device),
            d_c({1, 0}, device);
        launch(Range{2}, step, b, a);
        launch(Recording{[&] {
            launch_adjoint(Range{2}, step, with_gradient(c, d_c), with_gradient(b, d_b));
            launch_adjoint(Range{2}, step, with_gradient(b, d_b), with_gradient(a, d_a));
        }});
        CHECK(d_a.to_vector() == std::vector{36.0F, 24.0F});
        CHECK(sum(abs(d_b)) == 0);
    });
}

TEST_CASE("a gradient that very many work-items add to does not drift") {
    on_each_device([](Device device) {
        const std::size_t count = device.route() == Route::evaluator ? 9000 : 20'000'000;
        const Buffer<Lamp> lamp(1, {2, 3, 0.5}, device);
        Buffer<Lamp> slopes(1, {0, -1, 0}, device);
        Buffer<float> light(1, device), seed(1, 0.1F, device);
        launch_adjoint(
            Range{count}, [](auto out, auto in) { atomic_add(out[0], in->power * in->kind * cast<float>(in->reach)); },
            with_gradient(light, seed), with_gradient(lamp, slopes));
        const Lamp found = slopes.get(0);
        CHECK(found.power == doctest::Approx(0.15 * double(count)).epsilon(1e-4));
        CHECK(found.reach == doctest::Approx(0.6 * double(count)).epsilon(1e-6));
        CHECK(found.kind == -1);
    });
}

TEST_CASE("one gradient may serve two arguments") {
    on_each_device([](Device device) {
        const Buffer<float> x(iota<float>(5001), device);
        Buffer<float> y(5000, device), seeds(5000, 1.0F, device), slopes(5001, device);
        launch_adjoint(
            Range{5000}, [](auto out, auto a, auto b) { out[global_id()] = a[global_id()] + b[global_id()]; },
            with_gradient(y, seeds), with_gradient(x.slice(0, 5000), slopes.slice(0, 5000)),
            with_gradient(x.slice(1, 5000), slopes.slice(1, 5000)));
        CHECK(count(slopes, 2.0F) == 4999);
    });
}

TEST_CASE("an adjoint that could not be right is refused") {
    const Device device = test_devices().front();
    Buffer<float> x(4, 2.0F, device), y(4, device), d_x(4, device), d_y(4, 1.0F, device);
    Buffer<int> counter(1, device);
    const auto square = [](auto out, auto in) { out[global_id()] = in[global_id()] * in[global_id()]; };
    const auto backward = [&](auto kernel, auto&&... arguments) { launch_adjoint(Range{4}, kernel, arguments...); };
    CHECK_ERROR(TraceError, "has no gradient", backward(square, y, with_gradient(x, d_x)));
    CHECK_ERROR(TraceError, "writes to that buffer", backward([&](auto p) { square(p, p); }, with_gradient(x, d_x)));
    CHECK_ERROR(TraceError, "what an atomic operation has found",
                backward([&](auto p) { p[atomic_add(counter[0], 1)] = 1; }, with_gradient(y, d_y)));
    CHECK_ERROR(TraceError, "only atomic_add",
                backward([&](auto p) { atomic_exchange(p[0], 1); }, with_gradient(y, d_y)));
    CHECK_ERROR(LaunchError, "overwrites a buffer that it reads",
                backward(square, with_gradient(x, d_y), with_gradient(x, d_x)));
    CHECK_ERROR(LaunchError, "overlaps another", backward(square, with_gradient(y, d_y), with_gradient(x, d_y)));
    CHECK_ERROR(LaunchError, "kernel's own buffers", backward(square, with_gradient(y, d_y), with_gradient(x, x)));
    CHECK_ERROR(LaunchError, "has 4 elements, and its gradient 3",
                backward(square, with_gradient(y, d_y), with_gradient(x, d_x.slice(0, 3))));
    CHECK(sum(d_y) == 4);
}
