// Each block of C++ in the manual, with what it takes for granted before it, and what it claims after it.
#include "tests/support/support.hpp"

#include <kiln/cuda.hpp>
#include <kiln/opencl.hpp>

#include <Eigen/Core>

#include <iostream>

using namespace kiln;

namespace {

using Floats = std::vector<float>;

template <class T>
struct Interval {
    T low, high;
};
#include "language_1.inc"

}  // namespace

TEST_CASE("the README's first program") {
#include "README_1.inc"
    CHECK(z.get(1) == doctest::Approx(4 + std::sin(6.0)));
    CHECK(error == 4);
}

TEST_CASE("arrays: several results from one pass") {
    Buffer<float> u{5}, v{3}, x{1, 2, 3}, r{5, 6}, q{1, 1};
    const float alpha = 2;
#include "arrays_1.inc"
    CHECK(Floats{u.get(0), v.get(0), low, high, norm} == Floats{8, 2, 1, 3, 25});
    CHECK(std::pair(total, squares) == std::pair(6.0, 14.0));
    CHECK(r.to_vector() == Floats{3, 4});
}

TEST_CASE("arrays: shapes") {
    const int rows = 2, columns = 3;
    Buffer<float> pixels{0, 3, 6, 9, 9, 9};
#include "arrays_2.inc"
    CHECK(max(abs(blurred - reshape(Buffer<float>{1, 3, 5, 9, 9, 9}, {2, 3}))) < 1e-6F);
    CHECK(all_of(pixels == 0));
}

TEST_CASE("arrays: reductions inside an expression") {
    Buffer<float> numbers{1, 3, 10, 30};
    const auto x = reshape(numbers, {2, 2}), y = zeros<float>({2, 2});
    const float gain = 2, bias = 5;
#include "arrays_3.inc"
    CHECK(max(abs(y - Buffer<float>{3, 7})) < 1e-4F);
}

TEST_CASE("algorithms: segments") {
    const Buffer<float> lengths{1, 5, 2}, distances{10, 0};
    const Buffer<int> sources{0, 1, 0}, first_edges{0, 2, 3, 3};
    Buffer<float> nearest(3);
#include "algorithms_1.inc"
    CHECK(nearest.to_vector() == Floats{5, 12, INFINITY});
}

TEST_CASE("algorithms: answers that stay on the device") {
    Buffer<float> x{7, 2, 9}, out(3), y(3);
    Buffer<int> kept(1), place(1);
    const auto is_large = [](auto v) { return v > 5; };
#include "algorithms_2.inc"
    CHECK(kept.get(0) == 2);
    CHECK(y.to_vector() == Floats{5, 0, 7});
}

TEST_CASE("algorithms: matrices") {
    const auto inputs = full({1, 3}, 1.0F), weights = full({2, 3}, 2.0F), outputs = zeros<float>({1, 2});
    const int systems = 2, length = 2;
    const float r = 1;
    Buffer<float> bias{1, -9}, u{2, 2, 4, 4};
#include "algorithms_3.inc"
    CHECK(outputs.to_vector() == Floats{7, 0});
    CHECK(max(abs(u - Buffer<float>{1, 1, 2, 2})) < 1e-6F);
}

TEST_CASE("algorithms: the same bits everywhere") {
    const Buffer<float> x{1e30F, 1, -1e30F};
#include "algorithms_4.inc"
    CHECK(total == 1);
}

TEST_CASE("algorithms: tuning") {
    const std::size_t n = 1024;
    Buffer<float> x(n, 1.0F), y(n);
    const auto blur = [](auto from, auto to) { to[global_id()] = from[global_id()]; };
#include "algorithms_5.inc"
    CHECK(total == n);
    CHECK(n % block.group_size == 0);
}

TEST_CASE("language: structs and control flow") {
    const Buffer<Body> bodies{Body{{}, 7, {}}};
    const Buffer<Interval<int>> limits{{-3, 2}};
    Buffer<float> p{1, 2, 4}, out(3);
    parallel_for(1, [&](Index i) {
        Value<int> x = limits[i].low, end = limits[i].high, y, n = 9;
        Value<float> total = bodies[i].mass;
#include "language_2.inc"
        out[0] = y, out[1] = n, out[2] = total;
    });
    CHECK(out.to_vector() == Floats{-1, 1, 10});
}

TEST_CASE("runtime: launching") {
    const int width = 3, height = 2, n = 1024;
    Buffer<float> image(6, 1.0F), buffer(n, 8.0F);
#include "runtime_1.inc"
#include "runtime_2.inc"
    CHECK(all_of(image == 0));
    CHECK(all_of(buffer == 1));
}

TEST_CASE("debugging: leaving a kernel, printing and checking") {
    const int n = 1, size = 1;
    Buffer<float> flag(1), x(2);
    parallel_for(2, [&](Index i) {
        const Index index = i;
#include "debugging_1.inc"
#include "debugging_2.inc"
        x[i] = 1;
    });
    CHECK(Floats{flag.get(0), x.get(0), x.get(1)} == Floats{1, 1, 0});
}

TEST_CASE("gradients: of a functor") {
#include "gradients_1.inc"
    CHECK(forces.get(99).x == doctest::Approx(24));
}

TEST_CASE("gradients: of a kernel, and a derivative of your own") {
#include "gradients_2.inc"
    CHECK(d_in.to_vector() == Floats{1, 2, 3});
#include "gradients_3.inc"
    CHECK(all_of(map(grad(rounded), in) == 1));
}

TEST_CASE("tiles: a product") {
    const int m = 3, depth = 5, n = 4;
    const auto a = full({m, depth}, bfloat16(1)), b = full({depth, n}, bfloat16(2)), c = zeros<bfloat16>({m, n});
#include "tiles_1.inc"
    CHECK(all_of(c == 10));
}

TEST_CASE("queues: a copy beside a launch") {
    const Device device = default_device();
    const std::size_t n = 4;
    Buffer<float> x(n), y{3, 1, 2};
    const auto scale = [](auto p, auto factor) { p[global_id()] *= factor; };
#include "queues_1.inc"
    CHECK(x.to_vector() == Floats(n, 0.5F));
    CHECK(y.to_vector() == Floats{1, 2, 3});
}

TEST_CASE("recordings: heat spreads until nothing changes") {
    Buffer<float> u{0, 0, 8, 0}, v(4), change(1);
    const float dt = 0.25F;
    const auto laplacian = [](const auto& x) {
        return shifted(x, -1, Boundary::wrap) + shifted(x, 1, Boundary::wrap) - 2 * x;
    };
#include "recordings_1.inc"
    CHECK(steps == 1);
    CHECK(max(abs(u - 2)) < 1e-5F);
}

TEST_CASE("exchange: memory with strides") {
    Eigen::Matrix2f m{{1, 2}, {3, 4}};
#include "exchange_1.inc"
    CHECK(view.to_vector() == Floats{1, 2, 3, 4});
}

TEST_CASE("signals: complex numbers and transforms") {
    const Buffer<float> angles{0, 1, 2}, window{1, 0, 0, 0};
#include "signals_1.inc"
    CHECK(energy == doctest::Approx(3));

    const auto frames = full({2, 4}, 10.0F), decibels = zeros<float>({2, 3});
    const auto volume = full({2, 2, 2}, std::complex(1.0F));
#include "signals_2.inc"
    CHECK(max(abs(decibels - 20)) < 1e-4F);
    CHECK(volume.to_vector().front() == 8.0F);
}

TEST_CASE("signals: images and sparse matrices") {
    Buffer<float> pixels{0, 2, 4, 6}, blurred(4), warped(1);
    const auto image = reshape(pixels, {2, 2}), weights = full({1, 3}, 1.0F);
    const Buffer<float2> positions{{0.5F, 0.5F}};
#include "signals_3.inc"
    CHECK(blurred.to_vector() == Floats{2, 4, 14, 16});
    CHECK(warped.get(0) == 3);

    const std::size_t rows = 2, columns = 2;
    const Buffer<int> row_indices{1, 0}, column_indices{0, 1};
    Buffer<float> values{2, 3}, x{1, 10}, b{100, 100}, y(2);
#include "signals_4.inc"
    CHECK(y.to_vector() == Floats{70, 98});
}

// These need another library's objects, so they are only compiled.

float* inside_cuda(cu::Stream their_stream, float* their_pointer, std::size_t n) {
#include "cuda_1.inc"
    return p;
}

void inside_opencl(cl_command_queue their_queue, cl_mem their_buffer, Device device, std::size_t n) {
#include "opencl_1.inc"
#include "opencl_2.inc"
}
