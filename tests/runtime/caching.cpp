#include "tests/support/support.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <random>
#include <set>

#include <unistd.h>

namespace kiln::test {
namespace {

template <class Action>
std::uint64_t compiles_in(const Action& action) {
    const auto before = stats().compiles;
    action();
    return stats().compiles - before;
}

int global_setting = 0;

TEST_CASE("a capture or a global is never stale") {
    on_each_device([](Device device) {
        Buffer<int> x(1, device);
        for (const int value : {4, 8, 4, 15}) {
            global_setting = value;
            parallel_for(1, [&](Index i) { x[i] = value; });
            CHECK(x.get(0) == value);
            x = map([](auto old) { return old + global_setting; }, x);
            CHECK(x.get(0) == 2 * value);
            CHECK(reduce(x, [&] { return value; }, [&](auto a, auto b) { return a + b + value; }) == 4 * value);
        }
        for (const bool negates : {true, false, true}) {
            parallel_for(1, [&](Index i) { x[i] = negates ? -(i + 5) : i + 5; });
            CHECK(x.get(0) == (negates ? -5 : 5));
        }
    });
}

TEST_CASE("a shape is compiled at most three times, however its literals change") {
    on_each_device([](Device device) {
        Buffer<float> x(1, device);
        const auto run = [&](float a, float b, float c) {
            return compiles_in([&] {
                parallel_for(1, [&](Index i) { x[i] = (Value<float>(a) + b) * c; });
                CHECK_SAME(x.to_vector(), {(a + b) * c});
            });
        };
        CHECK(run(1, 1, 0.0F) == 1);
        CHECK(run(1, 1, 0.0F) == 0);
        CHECK(run(1, 1, -0.0F) == 1);
        CHECK(run(1, 1, 7) == 0);
        CHECK(run(1, 2, 7) == 1);
        CHECK(run(5, 6, 8) == 0);
    });
}

TEST_CASE("sizes, offsets, init values and an expression's numbers are arguments") {
    on_each_device([](Device device) {
        Buffer<int> x(1100, 1, device), y(1100, device);
        CHECK(compiles_in([&] {
                  for (int k = 1; k <= 1000; ++k) {
                      const auto size = static_cast<std::size_t>(k);
                      // Of a type that no other suite has compiled.
                      y.slice(size % 16 * 4, size) = (x.slice(0, size) | 1) + k;
                  }
              }) == 1);
        CHECK(y.get(1000) == 1001);
        CHECK(compiles_in([&] {
                  for (int k = 0; k < 40; ++k) CHECK(reduce(x.slice(0, static_cast<std::size_t>(k)) * 2, k) == 3 * k);
              }) == 1);
    });
}

TEST_CASE("the same lambda finds its code for other buffers, and when two of them are one") {
    on_each_device([](Device device) {
        Buffer<int> a({1, 2}, device), b({10, 20}, device), c({100, 200}, device);
        const auto add = [](Buffer<int>& to, const Buffer<int>& from) {
            parallel_for(2, [&](Index i) { to[i] += from[i]; });
        };
        add(a, b);
        CHECK(compiles_in([&] { add(c, a); }) == 0);
        add(b, b);
        CHECK_SAME(c.to_vector(), {111, 222});
        CHECK_SAME(b.to_vector(), {20, 40});
    });
}

TEST_CASE("operators on numbers are traced once, for any buffers and values") {
    on_each_device([](Device device) {
        Buffer<int> a({1, 2}, device), b({10, 20}, device), c({100, 200}, device), total(1, device);
        const auto run = [&](Buffer<int>& out, int p, const Buffer<int>& x, int q, const Buffer<int>& y) {
            out = p * x - q * y;
            reduce_into(total, x * q, p);
            return std::vector{total.get(0), reduce(y + p, q, maximum{})};
        };
        // The first calls add kernels, and after that each is looked up once more.
        for (int k = 0; k < 2; ++k) run(c, 4, a, 5, b);
        const Stats before = stats();
        CHECK_SAME(run(c, 7, b, 3, a), {97, 9});
        CHECK_SAME(c.to_vector(), {67, 134});
        CHECK_SAME(run(a, 2, c, 30, b), {6032, 30});
        CHECK_SAME(a.to_vector(), {-166, -332});
        CHECK(stats().traces == before.traces);
        CHECK(stats().launches == before.launches + 6);
    });
}

TEST_CASE("a call that is not traced again still heeds equal, overlapping and unaligned operands") {
    on_each_device([](Device device) {
        std::mt19937 random(5);
        const auto pick = [&](std::initializer_list<std::size_t> choices) {
            return std::data(choices)[random() % choices.size()];
        };
        constexpr std::size_t room = 512;
        std::vector<unsigned> expected(room);
        std::ranges::generate(expected, std::ref(random));
        Buffer<unsigned> all(expected, device);
        for (int round = 0; round < 600; ++round) {
            const std::size_t size = round % 100 < 90 ? 160 : 33, to = pick({0, 320}), first = pick({0, 160, 161}),
                              second = pick({160, 4});
            // Some equal the size, which is an argument too.
            const auto p = static_cast<unsigned>(pick({3, 160})), q = static_cast<unsigned>(pick({3, 160, 7}));
            const auto x = all.slice(first, size), y = all.slice(second, size);
            std::vector<unsigned> results(size);
            for (std::size_t i = 0; i < size; ++i) results[i] = p * expected[first + i] + (expected[second + i] ^ q);
            CAPTURE(round);
            REQUIRE(reduce(p * x + (y ^ q), q) == std::accumulate(results.begin(), results.end(), q));
            all.slice(to, size) = p * x + (y ^ q);
            std::ranges::copy(results, &expected[to]);
            REQUIRE(all.to_vector() == expected);
        }
    });
}

TEST_CASE("a call that is not traced again still heeds its plan, its devices and an open trace") {
    on_each_device([](Device device) {
        Buffer<int> x(8, 1, device), y(8, device);
        const Device other = device == evaluator_device() ? find_device("host") : evaluator_device();
        const Buffer<int> elsewhere(8, 1, other);
        for (int k = 0; k < 3; ++k) assign(y, -x);
        CHECK_ERROR(LaunchError, "mixes two devices", assign(y, -elsewhere));
        CHECK_ERROR(LaunchError, "mixes two devices", assign(y, -x, {.queue = other.queue()}));
        CHECK_ERROR(LaunchError, "items per work-item", assign(y, -x, {.items_per_work_item = 257}));
        CHECK_ERROR(LaunchError, "asks for groups", assign(y, -x, {.group_size = 1 << 20}));
        CHECK_ERROR(TraceError, "while another is being traced", parallel_for(1, [&](Index) { assign(y, -x); }));
        CHECK(compiles_in([&] { assign(y, -x, {.options = {.math = Math::fast}}); }) == 1);
        CHECK(y.get(7) == -1);
    });
}

TEST_CASE("a Kernel is traced once and keeps its captures") {
    on_each_device([](Device device) {
        int step = 3;
        const auto kernel = [&] {
            const Buffer<int> dies_first({10}, device);
            return Kernel{[&](GlobalPointer<int> x) { *x += step * dies_first[0]; }};
        }();
        step = 4;
        Buffer<int> x(1, device);
        const Stats before = stats();
        for (int k = 0; k < 5; ++k) launch(Range{1}, kernel, x);
        CHECK(x.get(0) == 150);
        CHECK(stats().traces == before.traces);
        CHECK(stats().launches == before.launches + 5);
        CHECK(stats().compiles == before.compiles + 1);
    });
}

/// Sets `KILN_DUMP` for as long as it lives.
class DumpTo {
public:
    explicit DumpTo(const std::filesystem::path& folder) {
        if (const char* old = std::getenv(name)) before_ = old;
        setenv(name, folder.c_str(), 1);
    }
    DumpTo(const DumpTo&) = delete;
    DumpTo& operator=(const DumpTo&) = delete;
    ~DumpTo() { setenv(name, before_.c_str(), 1); }

private:
    static constexpr const char* name = "KILN_DUMP";
    std::string before_;
};

TEST_CASE("KILN_DUMP writes each stage, or says why it cannot") {
    const auto folder = std::filesystem::temp_directory_path() / ("kiln-dump-" + std::to_string(getpid()));
    on_each_device([&](Device device) {
        Buffer<int> x(1, device);
        const auto run = [&] { parallel_for(1, [&](Index i) { x[i] = 1; }); };
        {
            const DumpTo dump("/dev/null/folder");
            CHECK_ERROR(Error, "KILN_DUMP: cannot make the folder", run());
        }
        const DumpTo dump(folder / "new");
        run();
        std::set<std::string> kinds;
        for (const auto& file : std::filesystem::directory_iterator(folder / "new"))
            if (file.file_size() > 0) kinds.insert(file.path().extension());
        std::string code = ".ptx";
        if (device.route() == Route::host) code = ".o";
        if (device.route() == Route::spirv) code = ".spv";
        CHECK(kinds ==
              (device.route() == Route::source ? std::set<std::string>{".cl"} : std::set<std::string>{".ll", code}));
        std::filesystem::remove_all(folder);
    });
}

}  // namespace
}  // namespace kiln::test
