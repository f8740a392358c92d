// What a lambda does outside its trace: plain C++ state, and operations of the host's.
#include "tests/support/support.hpp"

namespace kiln::test {
namespace {

using Floats = std::vector<float>;
constexpr const char* plain_variable = "a plain C++ variable changes";

struct Arrays {
    explicit Arrays(Device device) : x({1, -2, 3, -4}, device), y(4, device) {}

    Buffer<float> x, y;
};

/// `body(x, y)` gives an element of y from one of x.
template <class Body>
void check_refused(const Body& body, detail::Location where = detail::here()) {
    INFO("the case at ", this_line(where));
    on_each_device([&](Device device) {
        Arrays a(device);
        CHECK_ERROR(TraceError, plain_variable, parallel_for(4, [&](Index i) { body(a.x[i], a.y[i]); }));
        CHECK_SAME(a.y.to_vector(), Floats(4));
    });
}

template <class Body>
void check_legal(const Floats& expected, const Body& body) {
    check_everywhere(expected, [&](Device device) {
        Arrays a(device);
        parallel_for(4, [&](Index i) { body(a.x[i], a.y[i]); });
        return a.y.to_vector();
    });
}

using Real = Value<float>;

TEST_CASE("plain state that changes under a branch and is read later is refused") {
    check_refused([](Real x, Real& y) {
        float sign = 1;
        if_(x < 0, [&] { sign = -1; });
        y = sign * x;
    });
    check_refused([](Real x, Real& y) {
        float sign = 1;
        if_(x < 0, [&] { y = x, sign = -1; }).else_([&] { y = x, sign = 1; });
        y *= sign;
    });
    check_refused([](Real x, Real& y) {
        float sign = 1;
        if_(x < 0, [&] { sign = -sign; }).else_if(x > 2, [&] { sign = -sign; });
        y = sign;
    });
    check_refused([](Real x, Real& y) {
        bool is_found = false;
        if_(x < 0, [&] { is_found = true; });
        if_(x > 2, [&] { is_found = true; });
        y = is_found ? x + x : x * x;
    });
    check_refused([](Real x, Real& y) {
        Floats scales{1, 1};
        if_(x < 2, [&] { if_(x < 0, [&] { y = 1, scales[1] = 2; }); });
        if_(x < 3, [&] { if_(x < 2, [&] { y = scales[1]; }); });
    });
    check_refused([](Real x, Real& y) {
        const Real twice = x + x;
        const Real* chosen = &x;
        if_(x < 0, [&] { chosen = &twice; });
        y = *chosen;
    });
    check_refused([](Real x, Real& y) {
        std::optional<float> sign;
        if_(x < 0, [&] { sign = -1; });
        y = sign.value();
    });
}

TEST_CASE("plain state that changes in a loop is refused, whether it is read there or afterwards") {
    check_refused([](Real x, Real& y) {
        float weight = 1;
        for (const Index j : range(3)) {
            y += weight * x + j;
            weight /= 2;
        }
    });
    check_refused([](Real x, Real& y) {
        int trips = 0;
        while_([&] { return x < 5; }, [&] { x += 1, ++trips; });
        y = trips;
    });
    check_refused([](Real x, Real& y) {
        int limit = 9;
        while_([&] { return x < limit--; }, [&] { x += 1; });
        y = x;
    });
    check_refused([](Real, Real& y) {
        int last = 0, before_last = 0;
        for (const Index j : range(3)) y += j, before_last = std::exchange(last, 7);
        y += before_last;
    });
    check_refused([](Real, Real& y) {
        int k = 0;
        for (const Index j : range(9)) y += j * (k++ / 4);
    });
    check_refused([](Real, Real& y) {
        int k = 0;
        for (const Index j : range(3))
            for (const Index inner : range(j)) if_(inner > 0, [&] { y += k++; });
    });
}

TEST_CASE("plain state that changes between the calls of a Function, or in it, is refused") {
    check_refused([](Real x, Real& y) {
        float factor = 1;
        const Function scaled{[&](Real v) { return v * factor; }};
        y = scaled(x);
        factor = 2;
        y += scaled(x);
    });
    check_refused([](Real x, Real& y) {
        int calls = 0;
        const Function counted{[&](Real v) { return ++calls, v; }};
        y = counted(counted(x));
        y += calls;
    });
    check_refused([](Real x, Real& y) {
        float sign = 1;
        const Function note_sign{[&](Real v) {
            if_(v > 0, [] { return_(); });
            sign = -1;
        }};
        note_sign(x);
        y = sign;
    });
}

TEST_CASE("state outside the lambda counts too, though it keeps a change for good") {
    on_each_device([](Device device) {
        struct Model : Arrays {
            using Arrays::Arrays;

            void flip() {
                parallel_for(4, [&](Index i) {
                    if_(x[i] < 0, [&] { y[i] = 1, sign = -1; });
                    if_(x[i] != 0, [&] { y[i] = sign * x[i]; });
                });
            }

            void decay() {
                parallel_for(4, [&](Index i) {
                    for (const Index j : range(3)) y[i] += j, weights[0] /= 2;
                    y[i] *= weights[0];
                });
            }

            float sign = 1;
            Floats weights{1};
        } model(device);
        CHECK_ERROR(TraceError, plain_variable, model.flip());
        CHECK_ERROR(TraceError, plain_variable, model.decay());
        CHECK_SAME(model.y.to_vector(), Floats(4));
    });
}

TEST_CASE("the error names the line that reads and the branch") {
    Arrays a(evaluator_device());
    std::string branch, reader;
    const std::string message = message_of<TraceError>([&] {
        parallel_for(4, [&](Index i) {
            float sign = 1;
            branch = this_line(), if_(a.x[i] < 0, [&] { sign = -1; });
            reader = this_line(), a.y[i] = sign * a.x[i];
        });
    });
    CHECK(message.starts_with("kiln: " + reader));
    CHECK(message.find("the part at " + branch) != std::string::npos);
}

TEST_CASE("a change that looks harmless is checked again when its number changes") {
    on_each_device([](Device device) {
        Arrays a(device);
        const auto local = [&](float factor) {
            parallel_for(4, [&](Index i) {
                float s = 1;
                if_(a.x[i] < 0, [&] { a.y[i] = 0, s = factor; });
                a.y[i] = s * a.x[i];
            });
        };
        local(1);
        CHECK_ERROR(TraceError, plain_variable, local(2));
        CHECK_ERROR(TraceError, plain_variable, local(2));
        local(1);
        CHECK_SAME(a.y.to_vector(), a.x.to_vector());

        const auto outside = [&](float s, float factor) {
            parallel_for(4, [&](Index i) {
                if_(a.x[i] < 0, [&] { s = factor; });
                a.y[i] = s * a.x[i];
            });
        };
        outside(1, 1);
        outside(2, 2);
        CHECK_ERROR(TraceError, plain_variable, outside(2, 3));

        const auto by_buffer = [&](Buffer<float>& other) {
            parallel_for(4, [&](Index i) {
                Buffer<float>* to = &a.y;
                if_(a.x[i] < 0, [&] { a.y[i] = 0, to = &other; });
                (*to)[i] = 1;
            });
        };
        Buffer<float> z(4, device);
        by_buffer(a.y);
        CHECK_ERROR(TraceError, plain_variable, by_buffer(z));
    });
}

TEST_CASE("launches, Kernels and the functors of algorithms are checked alike") {
    const auto magnitude = [](auto v) {
        float sign = 1;
        if_(v < 0, [&] { sign = -1; });
        return sign * v;
    };
    const auto kernel = [&](GlobalPointer<float> p) { *p = magnitude(*p); };
    on_each_device([&](Device device) {
        Arrays a(device);
        CHECK_ERROR(TraceError, plain_variable, launch(Range{1}, kernel, a.x));
        CHECK_ERROR(TraceError, plain_variable, Kernel{kernel});
        CHECK_ERROR(TraceError, plain_variable, a.y = map(magnitude, a.x));
        CHECK_ERROR(TraceError, plain_variable,
                    reduce(a.x, 0.0F, [&](auto l, auto r) { return max(l, magnitude(r)); }));
        CHECK_ERROR(TraceError, plain_variable, sort(a.x, [&](auto l, auto r) { return magnitude(l) < magnitude(r); }));
        CHECK_SAME(a.x.to_vector(), {1, -2, 3, -4});

        const auto scale = [&](float factor) {
            transform(a.x, a.y, [&](auto v) {
                float s = 1;
                if_(v < 0, [&] { v = 0, s = factor; });
                return s + v;
            });
        };
        scale(1);
        CHECK_ERROR(TraceError, plain_variable, scale(2));
    });
}

TEST_CASE("one bad branch among thousands is found") {
    Arrays a(evaluator_device());
    for (const int bad : {0, 777, 1998})
        CHECK_ERROR(TraceError, plain_variable, parallel_for(4, [&](Index i) {
                        float term = 1;
                        for (int k = 0; k < 2000; ++k)
                            if_(a.x[i] < k, [&] {
                                a.y[i] += k == bad + 1 ? term : 1;
                                if (k == bad) term = 2;
                            });
                    }));
}

TEST_CASE("plain state that nothing reads afterwards is legal") {
    check_legal({2, -6, 6, -12}, [](Real x, Real& y) {
        float factor = 2;
        y = factor * x;
        if_(x < 0, [&] {
            factor = 3;
            y = factor * x;
        });
    });
    check_legal({19, 16, 21, 14}, [](Real x, Real& y) {
        int k = 0;
        for (const Index j : range(3))
            for (k = 0; k < 4; ++k) y += k + j * 0;
        for (k = 0; k < 1; ++k) y += x;
    });
    check_legal({2, -4, 24, -8}, [](Real x, Real& y) {
        const auto times = [](float factor) { return Function{[factor](Real v) { return v * factor; }}; };
        if_(x > 2, [&] { x = times(2)(x); });
        const auto twice = times(2);
        if_(x > 5, [&] { x = twice(x); }).else_if(twice(x) > 100, [&] { x = 0; });
        y = twice(x);
    });
}

TEST_CASE("a lambda may draw random numbers and count its calls") {
    on_each_device([](Device device) {
        Arrays a(device);
        std::mt19937 random(1);
        int calls = 0, inner_calls = 0;
        for (int launch = 0; launch < 20; ++launch) {
            float drawn = 0, coin = 0;
            parallel_for(4, [&](Index i) {
                drawn = static_cast<float>(random() % 1000);
                a.y[i] = drawn + static_cast<float>(++calls);
                if_(a.x[i] < 0, [&] {
                    ++inner_calls;
                    a.y[i] += static_cast<float>(random() % 1000) * 0.25F * (a.x[i] - a.x[i]);
                });
            });
            CHECK_SAME(a.y.to_vector(), Floats(4, drawn + static_cast<float>(calls)));
            parallel_for(4, [&](Index i) {
                coin = static_cast<float>(random() % 2);
                if_(a.x[i] < 9, [&] { a.y[i] = random() % 2 == 0 ? a.x[i] + coin : coin + a.x[i]; });
            });
            CHECK((a.y.get(0) == 1 || a.y.get(0) == 2));
        }
        CHECK(inner_calls >= 20);
    });
}

TEST_CASE("a warm call traces its lambda once") {
    Arrays a(evaluator_device());
    int calls = 0;
    for (int step = 0; step < 10; ++step) {
        const int before = calls;
        parallel_for(4, [&](Index i) {
            ++calls;
            for (const Index j : range(2)) if_(a.x[i] < j, [&] { a.y[i] += step; });
        });
        if (step >= 2) CHECK(calls == before + 1);
    }
}

TEST_CASE("the host may not touch what the kernel writes, nor act in a branch or loop") {
    on_each_device([](Device device) {
        Arrays a(device);
        const char *written = "a buffer that the kernel writes", *conditional = "inside a traced branch or loop";
        CHECK_ERROR(TraceError, written, parallel_for(1, [&](Index) { a.y[0] = 7, a.y[1] = a.y.get(0); }));
        CHECK_ERROR(TraceError, this_line(), parallel_for(1, [&](Index) { a.y[1] = a.y.to_vector()[0]; }));
        CHECK_ERROR(TraceError, written,
                    launch(Range{1}, [&](GlobalPointer<float> p) { p[1] = map_to_host(std::as_const(a.y))[0]; }, a.y));
        CHECK_ERROR(TraceError, written, transform(a.x, a.x, [&](auto v) { return v / a.x.get(1); }));
        CHECK_ERROR(TraceError, conditional, parallel_for(4, [&](Index i) { if_(a.x[i] > 9, [&] { a.y = a.x; }); }));
        CHECK_ERROR(TraceError, conditional, parallel_for(4, [&](Index i) {
                        for (const Index j : range(2)) a.y[i] += j * a.x.get(0);
                    }));
        CHECK_ERROR(TraceError, "that the kernel has used", parallel_for(4, [&](Index i) {
                        a.y[i] = a.x[i];
                        a.x.write(Floats(4));
                    }));
        Buffer<unsigned> keys({2, 1}, device);
        CHECK_ERROR(TraceError, "while another is being traced", parallel_for(1, [&](Index) { sort(keys); }));
        CHECK_SAME(a.x.to_vector(), {1, -2, 3, -4});
        CHECK_SAME(a.y.to_vector(), Floats(4));

        parallel_for(4, [&](Index i) {
            const Buffer<float> table({10, 20}, device);
            const float second = a.x.get(1);
            if_(i < 9, [&] { a.y[i] = second + table[i % 2]; });
        });
        CHECK_SAME(a.y.to_vector(), {8, 18, 8, 18});
    });
}

}  // namespace
}  // namespace kiln::test
