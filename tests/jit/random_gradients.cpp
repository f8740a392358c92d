// One random program runs twice: traced, and as plain C++ on dual numbers.
#include "tests/support/dual.hpp"
#include "tests/support/inputs.hpp"

namespace {

using namespace kiln;
using namespace kiln::test;

constexpr int inputs = 3, variables = 5, array_length = 4;

struct Instruction {
    enum class Kind : std::uint8_t {
        formula,
        call,
        load,
        store,
        branch,
        counted_loop,
        open_loop,
        break_if,
        continue_if
    };

    Kind kind;
    int to, a, b, form;
    std::vector<Instruction> first = {}, second = {};
};
using Program = std::vector<Instruction>;

/// Second derivatives have the memory only for loops that are `short_and_counted`.
Program random_program(std::mt19937& random, bool short_and_counted, int depth = 0, bool is_in_loop = false) {
    using enum Instruction::Kind;
    const auto below = [&](int count) { return static_cast<int>(random() % static_cast<unsigned>(count)); };
    Program program;
    for (int count = 2 + below(depth == 0 ? 5 : 3); count > 0; --count) {
        std::vector kinds{formula, formula, formula, call, load, store};
        if (depth < 3) kinds.push_back(branch);
        if (depth < 2) kinds.insert(kinds.end(), {counted_loop, open_loop});
        if (is_in_loop) kinds.insert(kinds.end(), {break_if, continue_if});
        Instruction made{kinds.begin()[below(static_cast<int>(kinds.size()))], below(variables), below(variables),
                         below(variables), below(56)};
        if (short_and_counted && (made.kind == counted_loop || made.kind == open_loop)) {
            made.kind = counted_loop;
            made.form = made.form / 3 * 3 + 2;
        }
        if (made.kind >= branch && made.kind <= open_loop)
            made.first = random_program(random, short_and_counted, depth + 1, is_in_loop || made.kind != branch);
        if (made.kind == branch && made.form % 2 == 0)
            made.second = random_program(random, short_and_counted, depth + 1, is_in_loop);
        program.push_back(std::move(made));
    }
    return program;
}

/// Each keeps small numbers small. The unused sides of the `select`s are often NaN.
template <class Number>
Number formula(int form, const Number& a, const Number& b, const auto& choose) {
    switch (form % 7) {
    case 0: return 0.5 * a + 0.4 * b;
    case 1: return sin(a * b + 0.3);
    case 2: return a / (1.5 + b * b);
    case 3: return choose(0.1 < a, sqrt(a), cos(b));
    case 4: return choose(a + 0.01 < b, sqrt(b - a + 0.1) - 0.5, 0.9 * a);
    case 5: return a;
    default: return 0.7 * a * cos(b) + 0.1;
    }
}

int trips_of(const Instruction& loop, int item) { return item % 3 + (loop.form == 0 ? 37 : loop.form % 4); }

template <class Number>
class PlainRun {
public:
    PlainRun(const Program& program, const std::array<Number, inputs>& x, int item) : item_(item) {
        for (std::size_t k = 0; k < variables; ++k) v_[k] = x[k % inputs] * (1 - 0.1 * static_cast<double>(k));
        array_.fill(x[1]);
        run(program, item);
    }

    Number result() const { return v_[0] * v_[1] + v_[2] - v_[3] + sin(v_[4]) + array_[1] * array_[2]; }

private:
    enum class Jump : std::uint8_t { none, breaks, continues };

    Jump run(const Program& program, int counter) {
        for (const Instruction& each : program)
            if (const Jump jump = run(each, counter); jump != Jump::none) return jump;
        return Jump::none;
    }

    Jump run(const Instruction& step, int counter) {
        using enum Instruction::Kind;
        const Number a = v_.begin()[step.a], b = v_.begin()[step.b];
        Number &to = v_.begin()[step.to], &element = array_.begin()[(counter + step.form) % array_length];
        const bool holds = a + 0.013 < b;
        switch (step.kind) {
        case formula: to = ::formula(step.form, a, b, [](bool is, auto yes, auto no) { return is ? yes : no; }); break;
        case call: to = holds ? sin(a * b) : 0.5 * a; break;
        case load: to = element; break;
        case store: element = sin(a * element + b); break;
        case branch: return run(holds ? step.first : step.second, counter);
        case break_if: return holds ? Jump::breaks : Jump::none;
        case continue_if: return holds ? Jump::continues : Jump::none;
        default:
            for (int k = 0; k < trips_of(step, item_) && (step.kind == counted_loop || v_.begin()[step.a] < 0.81); ++k)
                if (run(step.first, k) == Jump::breaks) break;
        }
        return Jump::none;
    }

    std::array<Number, variables> v_;
    std::array<Number, array_length> array_;
    int item_;
};

class TracedRun {
public:
    using Number = Value<double>;

    TracedRun(const Program& program, const Value<double3>& x, const Index& item) : item_(item) {
        for (std::size_t k = 0; k < variables; ++k) v_[k] = x[k % inputs] * (1 - 0.1 * static_cast<double>(k));
        for (int k = 0; k < array_length; ++k) array_[k] = x[1];
        run(program, item);
    }

    Number result() const { return v_[0] * v_[1] + v_[2] - v_[3] + sin(v_[4]) + array_[1] * array_[2]; }

private:
    void run(const Program& program, const Index& counter) {
        for (const Instruction& each : program) run(each, counter);
    }

    void run(const Instruction& step, const Index& counter) {
        using enum Instruction::Kind;
        const Number a = v_.begin()[step.a], b = v_.begin()[step.b];
        Number &to = v_.begin()[step.to], &element = array_[(counter + step.form) % array_length];
        const Value<bool> holds = a + 0.013 < b;
        const Index trips = item_ % 3 + trips_of(step, 0);
        switch (step.kind) {
        case formula:
            to = ::formula(step.form, a, b, [](auto is, auto yes, auto no) { return select(is, yes, no); });
            break;
        case call: to = helper_(a, b); break;
        case load: to = element; break;
        case store: element = sin(a * element + b); break;
        case branch: if_(holds, [&] { run(step.first, counter); }).else_([&] { run(step.second, counter); }); break;
        case break_if: if_(holds, [] { break_(); }); break;
        case continue_if: if_(holds, [] { continue_(); }); break;
        case counted_loop:
            if (step.form % 3 == 0) {
                for (const Index k : range(0, 2 * trips, 2)) run(step.first, k / 2);
            } else if (step.form % 3 == 1) {
                for (const Index k : range(trips)) run(step.first, k);
            } else {
                for (const Index k : range(trips_of(step, 2))) if_(k < trips, [&] { run(step.first, k); });
            }
            break;
        default:
            Index k = -1;
            while_([&] { return (++k < trips) & (v_.begin()[step.a] < 0.81); }, [&] { run(step.first, k); });
        }
    }

    std::array<Number, variables> v_;
    PrivatePointer<double> array_ = private_array<double>(array_length);
    Index item_;
    Function<Number(Number, Number)> helper_ = [](const Number& a, const Number& b) {
        Number result = 0.5 * a;
        if_(a + 0.013 < b, [&] { result = sin(a * b); });
        return result;
    };
};

/// For each point, the derivatives by each input: of the result, or of its derivative by the first.
template <bool IsSecond>
std::vector<double3> by_dual_numbers(const Program& program, const std::vector<double3>& points) {
    using Inner = Dual<double>;
    return tabulate(points.size(), [&](std::int64_t item) {
        double3 slopes;
        for (std::size_t by = 0; by < inputs; ++by) {
            std::array<Dual<Inner>, inputs> x;
            for (std::size_t k = 0; k < inputs; ++k)
                x[k] = {{points.begin()[item][k], k == by ? 1.0 : 0.0}, k == 0 ? 1.0 : 0.0};
            const Dual<Inner> y = PlainRun(program, x, static_cast<int>(item)).result();
            slopes[by] = IsSecond ? y.slope.slope : y.value.slope;
        }
        return slopes;
    });
}

void check_close(const Buffer<double3>& found, const std::vector<double3>& expected) {
    double worst = 0;
    for (std::size_t k = 0; const double3& each : found.to_vector()) {
        const double error = length(each - expected[k]) / (1 + length(expected[k]));
        worst = error <= worst || std::isnan(worst) ? worst : error;
        ++k;
    }
    CHECK(worst < 1e-8);
}

void for_each_program(unsigned count, bool is_second, const auto& check) {
    for (unsigned seed = setting("KILN_TEST_FIRST_SEED", 0), end = seed + count; seed < end; ++seed) {
        INFO("seed: ", seed);
        std::mt19937 random(seed);
        const Program program = random_program(random, is_second);
        std::uniform_real_distribution<double> draw(-1, 1);
        const std::vector<double3> points =
            tabulate(21, [&](std::int64_t) { return double3{draw(random), draw(random), draw(random)}; });
        const auto f = [&](const Value<double3>& x, const Index& item) { return TracedRun(program, x, item).result(); };
        on_each_device([&](Device device) { check(program, f, points, Buffer(points, device)); });
    }
}

}  // namespace

TEST_CASE("the gradients of random programs are those that dual numbers give") {
    for_each_program(
        setting("KILN_TEST_SEEDS", 30) / 3, false, [](const Program& program, auto f, auto& points, const auto& x) {
            check_close(eval(map(grad(f), x, iota<std::int64_t>(x.size()))), by_dual_numbers<false>(program, points));
        });
}

TEST_CASE("so are the adjoints of random kernels") {
    for_each_program(
        setting("KILN_TEST_SEEDS", 30) / 6, false, [](const Program& program, auto f, auto& points, const auto& x) {
            Buffer<double> y(x.size(), x.device()), seeds(x.size(), 1.0, x.device());
            Buffer<double3> slopes(x.size(), x.device());
            launch_adjoint(
                Range{x.size()}, [&](auto out, auto in) { out[global_id()] = f(in[global_id()], global_id()); },
                with_gradient(y, seeds), with_gradient(x, slopes));
            check_close(slopes, by_dual_numbers<false>(program, points));
        });
}

TEST_CASE("so are the second derivatives of random programs") {
    for_each_program(setting("KILN_TEST_SEEDS", 30) / 15, true,
                     [](const Program& program, auto f, auto& points, const auto& x) {
                         const auto first = [&](const auto& at, const Index& item) { return grad(f)(at, item).x; };
                         check_close(eval(map(grad(first), x, iota<std::int64_t>(x.size()))),
                                     by_dual_numbers<true>(program, points));
                     });
}
