// # 4. What tracing means
//
// Your compiler knows nothing of GPUs, and yet your lambda runs on one. This lesson shows how, because that explains
// nearly every surprise in kiln. Run it with `scripts/demo 04_tracing`.
#include "lesson.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

// ## The lambda runs on the host
//
// A `Value` holds no number. Its `+` adds nothing: it writes down that an addition is wanted. kiln calls your lambda on
// the host with such stand-ins, and so gets a list of all its operations. That is *tracing*, and the list is a *trace*.
// kiln compiles the trace for the device, and it is the compiled trace that each work-item runs.
//
// Anything that is not a `Value` is *plain* C++. It happens while tracing, and not for each work-item.
void traced_once() {
    Buffer<int> y(1000);
    int calls = 0;

    parallel_for(y.size(), [&](Index i) {
        ++calls;
        y[i] = 2 * i;
    });
    expect(y.get(999) == 1998, "a thousand work-items have run");
    expect(calls == 1, "but the lambda was called once");
}

// ## Plain C++ builds the kernel
//
// That is useful. A plain `if` decides what the kernel contains, and costs the device nothing. A plain `for` writes its
// body into the trace once for each trip. So a kernel can be made to measure for what is known only at run time, as
// this one is for a polynomial.
//
// For a long loop use `range`, which is traced as a loop.
void made_to_measure() {
    const std::vector<int> coefficients{2, 0, 0, 5};  // 2x^3 + 5
    const Buffer<int> x{0, 1, 10};
    Buffer<int> y(3);

    parallel_for(x.size(), [&](Index i) {
        Value<int> total = 0;
        for (const int coefficient : coefficients) {
            total *= x[i];
            if (coefficient != 0) total += coefficient;
        }
        y[i] = total;
    });
    expect(y.to_vector() == std::vector{5, 7, 2005}, "a kernel can come from a std::vector");
}

// ## The device cannot change a plain variable
//
// While tracing, kiln cannot know which way a work-item will go. So it calls the body of an `if_` whatever the condition
// is. In the first kernel below, `sign` would become -1 for everyone.
//
// kiln finds this mistake by tracing such a lambda several times, and refuses it. The cure is to make the variable a
// `Value`.
void plain_variables() {
    const Buffer<int> x{-5, 5};
    Buffer<int> signs(2);

    const auto wrong = [&](Index i) {
        int sign = 1;
        if_(x[i] < 0, [&] { sign = -1; });
        signs[i] = sign;
    };
    expect(throws<TraceError>([&] { parallel_for(2, wrong); }), "a plain variable is refused");

    parallel_for(2, [&](Index i) {
        Value<int> sign = 1;
        if_(x[i] < 0, [&] { sign = -1; });
        signs[i] = sign;
    });
    expect(signs.to_vector() == std::vector{-1, 1}, "a Value belongs to its work-item");
}

// ## Compiling happens once
//
// Tracing takes about a microsecond, so kiln does it at each call, and a captured number is never out of date.
// Compiling takes tens of milliseconds, so kiln keeps the code: in memory, and on disk for the program's next run.
//
// A number is compiled into the kernel until it is seen to change. Then kiln compiles once more, with that number as an
// argument.
void compiled_once() {
    Buffer<int> totals(10);
    const auto before = stats().compiles;

    for (int step = 1; step <= 100; ++step) {
        parallel_for(totals.size(), [&](Index i) { totals[i] += step; });
    }
    expect(totals.get(0) == 5050, "each launch has seen its own step");
    expect(stats().compiles - before <= 2, "a hundred launches compiled at most twice");
}

int main() { return run({traced_once, made_to_measure, plain_variables, compiled_once}); }

// ## Try it
//
// Put `std::cout << "tracing\n"` in a kernel, and `print("work-item {}", i)` after it. How many lines does each write?
//
// [Debugging](../../docs/debugging.md) lists the pitfalls of tracing. Next: [shapes](05_shapes.cpp).
