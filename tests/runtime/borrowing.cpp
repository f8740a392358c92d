// The caller's own memory.
#include "tests/support/support.hpp"

#include <algorithm>
#include <deque>

namespace kiln::test {
namespace {

using Words = std::vector<unsigned>;

TEST_CASE("borrowed memory is up to date after each wait, and the host's changes count from then on") {
    on_each_device([](Device device) {
        std::vector<int> v{1, 2, 3};
        borrow(v, device) = borrow(v, device) * 2;
        CHECK_SAME(v, {2, 4, 6});
        const Span<int> s = borrow(v, device);
        s = s * 2;
        s.device().wait();
        CHECK_SAME(v, {4, 8, 12});
        v[0] = 100;
        CHECK(sum(s) == 120);
        {
            const Span<int> only_read = borrow(v, device);
            CHECK(sum(only_read) == 120);
            v[1] = 0;
        }
        CHECK_SAME(v, {100, 0, 12});
    });
}

/// Random borrows, edits, calls and waits. It touches its memory only after a wait.
class RandomProgram {
public:
    RandomProgram(Device device, unsigned seed)
        : device_(device), random_(seed), memory_(random_numbers<unsigned>(size, 0, 999, seed)), other_(device),
          own_(size, device) {}

    Words run() && {
        for (int step = 0; step < 60; ++step) {
            if (spans_.size() < 2 || below(6) == 0) spans_.push_back(fresh(size / 2 + below(size / 2), device_));
            if (spans_.size() > 1 && below(12) == 0) spans_.pop_front();
            if (below(4) == 0) other_.run([&] { call(); });
            else call();
            if (below(3) == 0) wait_and_edit();
        }
        spans_.clear();
        other_.wait();
        seen_.insert(seen_.end(), memory_.begin(), memory_.end());
        std::ranges::copy(own_.to_vector(), std::back_inserter(seen_));
        return std::move(seen_);
    }

private:
    static constexpr std::size_t size = 96;

    std::size_t below(std::size_t end) { return random_() % end; }
    std::span<unsigned> part(std::size_t count) { return std::span(memory_).subspan(below(size - count + 1), count); }
    Span<unsigned> fresh(std::size_t count, Device device) { return borrow(part(count), device); }

    Span<unsigned> any(std::size_t count) {
        if (below(3) == 0) return fresh(count, device_);
        const Span<unsigned>& kept = spans_[below(spans_.size())];
        return kept.slice(below(kept.size() - count + 1), count);
    }

    void call() {
        const std::size_t count = below(size / 2 + 1);
        const Span<unsigned> to = any(count), from = any(count), buffer = own_.slice(0, count);
        const Span<const unsigned> fixed = borrow(std::span<const unsigned>(part(count)), device_);
        switch (below(10)) {
        case 0: to = from * 3U + fixed; break;
        case 1: to = reversed(from); break;
        case 2: copy(from, to); break;
        case 3: inclusive_scan(fixed, to); break;
        case 4: sort(to); break;
        case 5: buffer = buffer + from; break;
        case 6: copy(buffer, to); break;
        case 7: copy(fixed, buffer); break;
        case 8: copy(from, fresh(count, find_device("host"))); break;
        default: seen_.push_back(static_cast<unsigned>(sum(from)));
        }
    }

    void wait_and_edit() {
        switch (below(4)) {
        case 0: device_.wait(); break;
        case 1: own_.get(0); break;
        case 2: device_.queue().run([] {}).wait(); break;
        default: spans_.back().to_vector();
        }
        other_.wait();
        seen_.insert(seen_.end(), memory_.begin(), memory_.end());
        for (unsigned& element : part(below(8))) element = static_cast<unsigned>(below(1000));
    }

    Device device_;
    std::mt19937 random_;
    Words memory_, seen_;
    Queue other_;
    Buffer<unsigned> own_;
    std::deque<Span<unsigned>> spans_;
};

TEST_CASE("a program that waits before it touches its memory gets what host gives") {
    for (unsigned seed = 0; seed < 40; ++seed) {
        CAPTURE(seed);
        const Words expected = RandomProgram(find_device("host"), seed).run();
        on_each_device([&](Device device) { CHECK_SAME(RandomProgram(device, seed).run(), expected); });
    }
}

TEST_CASE("each kind of wait is enough") {
    on_each_device([](Device device) {
        std::vector<int> v{0};
        const Span<int> s = borrow(v, device);
        Buffer<int> x(1, device);
        const std::vector<std::function<void()>> ways{[&] { Queue(device).run([&] { s += 1; }); },
                                                      [&] { device.queue().run([&] { s += 1; }).wait(); },
                                                      [&] {
                                                          for (const Event done = device.queue().run([&] { s += 1; });
                                                               !done.is_complete();)
                                                              continue;
                                                      },
                                                      [&] { s += 1, x.get(0); },
                                                      [&] { s += 1, map_to_host(x); },
                                                      [&] { s += 1, borrow(v, find_device("host")) *= 1; }};
        for (const auto& way : ways) {
            v[0] = 5;
            way();
            CHECK(v[0] == 6);
            device.wait();
        }
    });
}

TEST_CASE("a kernel sees one memory through two borrows, whatever their types") {
    on_each_device([](Device device) {
        std::vector<float> v{1, 2};
        const Span<float> reals = borrow(v, device);
        const Span<int> bits = borrow(std::span(reinterpret_cast<int*>(v.data()), 2), device);
        parallel_for(1, [&](Index) {
            const Value<float> before = reals[0];
            bits[0] = std::bit_cast<int>(8.0F);
            reals[1] = before + reals[0];
        });
        device.wait();
        CHECK_SAME(v, {8, 9});
    });
}

TEST_CASE("a copy that does not wait keeps its order with a borrow") {
    on_each_device([](Device device) {
        std::vector<int> v(1 << 20);
        const Queue queue(device);
        const Buffer<int> x(v.size(), 7, device);
        queue.read(x, v);
        CHECK(sum(borrow(v, device)) == 7 << 20);
    });
}

TEST_CASE("a failed check is thrown where results go to borrowed memory") {
    on_each_device([](Device device) {
        std::vector<int> v(4);
        Buffer<int> x(4, device);
        const auto fail_into = [](Span<int> out) {
            parallel_for(4, [&](Index i) { check(i < 2, "too far"), out[i] = 1; });
        };
        CHECK_ERROR(KernelFault, "too far", fail_into(borrow(v, device)));
        CHECK_SAME(v, {1, 1, 1, 1});
        CHECK_ERROR(KernelFault, "too far", fail_into(x), borrow(v, device) = x + 1);
        CHECK_ERROR(KernelFault, "too far", fail_into(x), borrow(v, device) = x);
        device.wait();
    });
}

/// As a row of a column-major matrix.
struct Row {
    float* data() const { return first; }
    std::ptrdiff_t size() const { return 3; }

    float* first;
    std::ptrdiff_t step;
};

struct IndexedRow : Row {
    float& operator[](std::ptrdiff_t k) const { return first[k * step]; }
};

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
struct EigenRow : Row {
    std::ptrdiff_t innerStride() const { return step; }
    std::ptrdiff_t outerStride() const { return 1; }
    std::ptrdiff_t innerSize() const { return 3; }
    std::ptrdiff_t outerSize() const { return 1; }
};
// NOLINTEND(readability-identifier-naming)

TEST_CASE_TEMPLATE("a range with gaps is refused", T, IndexedRow, EigenRow) {
    on_each_device([](Device device) {
        std::vector<float> matrix{1, 4, 2, 5, 3, 6};
        T row{{matrix.data(), 2}};
        CHECK_ERROR(LaunchError, this_line() + ": this range is not contiguous", borrow(row, device));
        CHECK_ERROR(LaunchError, "not contiguous", Buffer<float>(row, device));
        row.step = 1;
        CHECK_SAME(borrow(row, device).to_vector(), {1, 4, 2});
    });
}

TEST_CASE("a temporary may be given to a copy that does not wait") {
    static constexpr std::size_t size = 1 << 22;
    on_each_device([](Device device) {
        const Queue queue(device);
        Buffer<float> x(size, device), pair(2, device);
        if (device.route() != Route::evaluator) queue.run([&] { x = sin(x); });
        queue.write(x, std::vector<float>(size, 1));
        queue.write(pair, std::array{1.0F, 2.0F});
        const std::vector<float> in_its_place(size, 9);
        CHECK(std::ranges::count(x.to_vector(), 1.0F) == size);
        CHECK_SAME(pair.to_vector(), {1, 2});
        queue.write(pair, {3.0F, 4.0F});
        CHECK_SAME(pair.to_vector(), {3, 4});
    });
}

TEST_CASE("a mapped slice leaves the rest of its buffer to the device") {
    on_each_device([](Device device) {
        Buffer<int> x({1, 2, 3, 4}, device);
        {
            const Mapping<int> front = map_to_host(x.slice(0, 2));
            x.slice(2, 2) *= 10;
            front[0] += map_to_host(x.slice(1, 1))[0];
            if (has_driver(device)) CHECK_ERROR(LaunchError, "mapped to the host", x += 1);
        }
        CHECK_SAME(x.to_vector(), {3, 2, 30, 40});
    });
}

}  // namespace
}  // namespace kiln::test
