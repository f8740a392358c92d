// The inputs that each algorithm is compared with its `std::` counterpart on.
#pragma once

#include "tests/support/support.hpp"

#include <algorithm>
#include <numeric>

namespace kiln::test {

using Ints = std::vector<int>;

/// Sizes around the rows, tiles and groups of the default plans, and one with several groups on every device.
inline const std::vector<std::size_t> core_sizes{0,     1,     2,     15,    16,    17,    33,    255,
                                                 257,   1024,  1025,  1408,  2729,  4097,  8064,  8065,
                                                 11263, 11264, 11265, 32768, 32769, 70001, 300007};
/// For what is a few lines on top of a core.
inline const std::vector<std::size_t> few_sizes{0, 1, 2, 33, 1025, 4099, 70001};

/// Small tiles, so that the evaluator reaches many groups; groups that are no whole subgroups; and several launches.
inline const std::vector<Plan> odd_plans{{.group_size = 64, .items_per_work_item = 1},
                                         {.group_size = 12, .items_per_work_item = 3},
                                         {.group_size = 32, .items_per_work_item = 4, .deterministic = true}};

/// A copy of the values, `offset` elements into a buffer. It checks at its end that its neighbours are untouched.
template <StorableType T>
class Guarded {
public:
    Guarded(const std::vector<T>& values, Device device, std::size_t offset = 0)
        : whole_(values.size() + offset + 1, guard(), device), offset_(offset),
          span(whole_.slice(offset, values.size())) {
        span.write(values);
    }
    Guarded(const Guarded&) = delete;
    Guarded& operator=(const Guarded&) = delete;

    ~Guarded() {
        if (std::uncaught_exceptions() != 0) return;
        CHECK(whole_.get(whole_.size() - 1) == guard());
        if (offset_ > 0) CHECK(whole_.get(offset_ - 1) == guard());
    }

    std::vector<T> first(std::size_t count) const { return span.slice(0, count).to_vector(); }

private:
    static T guard() { return T(-77); }

    Buffer<T> whole_;
    std::size_t offset_;

public:
    const Span<T> span;
};

/// One input on one device.
struct Case {
    Guarded<int> copy() const { return {values, device, offset}; }
    Guarded<int> output(std::size_t size) const { return {Ints(size, -1), device, offset}; }

    Device device;
    const Ints& values;
    std::size_t offset;
    Span<const int> x;
};

/// Calls `body` with random, run-filled, equal, sorted and reversed inputs, every other one an unaligned slice. The
/// evaluator gets one kind for each size but the smallest, and nothing large.
void on_each_input(const std::vector<std::size_t>& sizes, const std::function<void(const Case&)>& body,
                   const std::vector<Device>& devices = test_devices());

/// Cuts `values` to what an algorithm of the standard library wrote.
template <class T>
std::vector<T> up_to(const std::vector<T>& values, typename std::vector<T>::const_iterator end) {
    return {values.begin(), end};
}

template <class Range>
std::size_t index_in(const Range& values, typename Range::const_iterator place) {
    return static_cast<std::size_t>(place - values.begin());
}

}  // namespace kiln::test
