// # 1. Expressions
//
// Much of a numerical program does the same thing to each element of a large array. A GPU is built for that: it has
// thousands of simple cores, and memory that is many times as fast as a CPU's. A CPU can do it too, with a few cores
// that each work on up to 16 numbers in one instruction.
//
// kiln calls either of them a *device*, and the CPU that runs your own C++ the *host*. It takes a GPU if you have one,
// and otherwise uses the CPU. The lessons work on both. This one runs with `scripts/demo 01_expressions`.
//
// Each lesson checks its claims with `expect`, from [a small header](lesson.hpp).
#include "lesson.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

// ## Buffers
//
// A GPU has memory of its own, which the host cannot simply read. So the data that a device works on is kept in a
// `Buffer`. You make one as you would a `std::vector`, and copy elements back with `get` or `to_vector`.
void buffers() {
    const Buffer<float> primes{2, 3, 5, 7};
    const Buffer<float> zeros(1000);
    const Buffer<int> copied(std::vector<int>{10, 20, 30});

    expect(primes.get(2) == 5, "get copies one element to the host");
    expect(zeros.size() == 1000 && zeros.get(999) == 0, "a new buffer is filled with zeros");
    expect(copied.to_vector() == std::vector{10, 20, 30}, "to_vector copies all elements");
}

// ## Arithmetic on whole arrays
//
// Operators and math functions work element by element, and a number stands for every element. Write `2.0f` or `2`
// beside `float`s. As anywhere in C++, `2.0` would make the arithmetic `double`, which most GPUs are slow at.
//
// `select(c, a, b)` is `c ? a : b` for each element.
void arithmetic() {
    const Buffer<float> x{1, 4, 9}, y{10, 20, 30};
    Buffer<float> z(3);

    z = 2.0f * x + y;
    expect(z.to_vector() == std::vector<float>{12, 28, 48}, "each element is 2x + y");

    z = select(x > 3, x, 0.0f);
    std::cout << z << '\n';
    expect(z.to_vector() == std::vector<float>{0, 4, 9}, "select chooses for each element");
}

// ## Nothing runs until you ask
//
// `x - y` computes nothing. It is an *expression*: a small object that remembers what is to be done. When you assign it
// to a buffer, kiln compiles all of it into one function for the device, called a *kernel*, and starts that. Starting
// a kernel is a *launch*.
//
// So however long an expression is, each input is read once, and there are no temporary arrays. This is called *fusion*.
// It matters because a device can compute much faster than it can read and write memory.
//
// `iota<float>(n)` is an expression too: the numbers from 0 to n - 1. `stats()` counts what kiln has done so far.
void fusion() {
    const Buffer<float> x = iota<float>(1000), y(1000, 3.0f);
    Buffer<float> z(1000);
    const auto before = stats().launches;

    const auto difference = x - y;
    const auto distance = sqrt(difference * difference + 16);
    expect(stats().launches == before, "building an expression launches nothing");

    z = distance;
    expect(stats().launches == before + 1, "assigning it is one launch");
    expect(is_near(z.get(0), 5), "the square root of 9 + 16 is 5");
}

// ## Your own functions
//
// `map(f, x)` is the expression whose elements are `f(x[i])`. Give the lambda `auto` parameters: kiln calls it with
// stand-ins for the numbers, as [lesson 4](04_tracing.cpp) explains. It still works on ordinary numbers, which is a good
// way to test it.
void own_functions() {
    const auto to_fahrenheit = [](auto celsius) { return celsius * 9 / 5 + 32; };
    const Buffer<int> celsius{-40, 0, 100};

    const Buffer<int> fahrenheit = map(to_fahrenheit, celsius);
    expect(fahrenheit.to_vector() == std::vector{-40, 32, 212}, "the device converts each one");
    expect(to_fahrenheit(100) == 212, "the same lambda runs on the host");
}

// ## Mistakes
//
// What kiln cannot catch while you compile, it reports with an exception that names your line.
void mistakes() {
    Buffer<float> three(3), four(4);
    expect(throws<LaunchError>([&] { three = three + four; }), "sizes must match");
}

int main() { return run({buffers, arithmetic, fusion, own_functions, mistakes}); }

// ## Try it
//
// Compute `sin(x) * sin(x) + cos(x) * cos(x)` for a million numbers, and print the result. How many launches does the
// assignment take?
//
// [Arrays](../../docs/arrays.md) lists all expressions. Next: [algorithms](02_algorithms.cpp).
