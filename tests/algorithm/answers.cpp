// The other suites hold each call's returned answer to the standard library's. This one holds its `_into` form to that.
#include "tests/support/inputs.hpp"

namespace kiln::test {
namespace {

struct Arrays {
    Arrays(Device device, std::size_t size)
        : x(random_numbers<int>(size, 0, 5, 1), device), a(sorted(size, 2), device), b(sorted(size / 2, 3), device),
          out(2 * size, -1, device), more(size, -1, device), pattern({1, 2}, device) {}

    static Ints sorted(std::size_t size, unsigned seed) {
        Ints values = random_numbers<int>(size, 0, static_cast<int>(size / 3), seed);
        std::ranges::sort(values);
        return values;
    }

    Ints written() const {
        Ints all;
        for (const Buffer<int>* each : {&x, &out, &more}) std::ranges::copy(each->to_vector(), std::back_inserter(all));
        return all;
    }

    Buffer<int> x, a, b, out, more, pattern;
};

using Answers = std::vector<std::size_t>;

Answers as_answers(std::size_t one) { return {one}; }
Answers as_answers(std::pair<std::size_t, std::size_t> two) { return {two.first, two.second}; }

template <class T>
void compare(const std::string& form, std::size_t answer_size, const std::function<Answers(Arrays&)>& returning,
             const std::function<void(Buffer<T>&, Arrays&)>& into) {
    on_each_device([&](Device device) {
        for (const std::size_t size : {0U, 1U, 2U, device.route() == Route::evaluator ? 77U : 40'009U}) {
            INFO(form, " of ", size);
            Arrays called(device, size), recorded(device, size);
            Buffer<T> answer(answer_size, T{99}, device);
            Answers expected = returning(called);
            expected.resize(answer_size);
            launch(Recording{[&] { into(answer, recorded); }});
            CHECK_SAME(eval(cast<std::size_t>(answer)).to_vector(), expected);
            CHECK_SAME(recorded.written(), called.written());
            CHECK_ERROR(LaunchError, form, Recording{[&] { returning(called); }});
        }
    });
}

#define COMPARE(T, answer_size, name, ...)                                                                             \
    compare<T>(                                                                                                        \
        #name "_into", answer_size, [](Arrays& v) { return as_answers(name(__VA_ARGS__)); },                           \
        [](Buffer<T>& answer, Arrays& v) { name##_into(answer, __VA_ARGS__); })

constexpr auto is_high = [](auto value) { return value > 3; };
constexpr auto is_low = [](auto value) { return value < 7; };

TEST_CASE("a selection's count can stay on the device") {
    COMPARE(int, 1, copy_if, v.x, v.out, is_high);
    COMPARE(std::size_t, 1, copy_if, v.a, v.x, v.more, is_high);
    COMPARE(int, 1, transform_if, v.x, v.out, std::negate<>{}, is_high);
    COMPARE(int, 1, remove, v.x, 2);
    COMPARE(int, 1, remove_if, v.x, is_high);
    COMPARE(int, 1, unique, v.x);
    COMPARE(int, 1, unique_copy, v.a, v.out);
    COMPARE(int, 1, partition_copy, v.x, v.out, v.more, is_high);
    COMPARE(unsigned, 1, partition, v.x, is_high);
    COMPARE(unsigned, 1, stable_partition, v.x, is_high);
    COMPARE(int, 1, reduce_by_key, v.a, v.x, v.out, v.more);
    COMPARE(int, 1, run_length_encode, v.x, v.out, v.more);
    COMPARE(int, 1, set_intersection, v.a, v.b, v.out);
    COMPARE(int, 1, set_difference, v.a, v.b, v.out);
    COMPARE(int, 1, set_union, v.b, v.a, v.out);
    COMPARE(int, 1, set_symmetric_difference, v.a, v.b, v.out);
}

TEST_CASE("a search's answer can stay on the device") {
    COMPARE(int, 1, count, v.x, 2);
    COMPARE(std::size_t, 1, count_if, v.x, is_high);
    COMPARE(std::size_t, 1, find, v.x, 9);
    COMPARE(int, 1, find_if, v.a, is_high);
    COMPARE(unsigned, 1, find_if_not, v.a, is_low);
    COMPARE(int, 1, mismatch, v.a, v.b);
    COMPARE(int, 1, adjacent_find, v.x);
    COMPARE(int, 1, is_sorted_until, v.x);
    COMPARE(int, 1, is_sorted_until, v.a);
    COMPARE(int, 1, search, v.x, v.pattern);
    COMPARE(int, 1, find_end, v.x, v.pattern);
    COMPARE(int, 1, search_n, v.x, 3, 4);
    COMPARE(int, 1, min_element, v.x);
    COMPARE(std::size_t, 1, max_element, v.a);
    COMPARE(int, 2, minmax_element, v.x);
    COMPARE(int, 1, lower_bound, v.a, 7);
    COMPARE(int, 1, upper_bound, v.a, 7);
    COMPARE(int, 2, equal_range, v.a, 7);
    COMPARE(int, 1, partition_point, v.a, is_low);
}

TEST_CASE("an _into form refuses a buffer that cannot hold its answer, and reports an output that is too small") {
    on_each_device([](Device device) {
        Buffer<int> x({5, 1, 5, 5}, device), out(3, -1, device), one(1, device), two(2, device);
        CHECK_ERROR(LaunchError, "first argument of an _into form", remove_into(two, x, 5));
        CHECK_ERROR(LaunchError, "first argument of an _into form", minmax_element_into(one, x));
        CHECK_ERROR(LaunchError, "cannot hold the index 3000000000", count_into(one, repeat(1, 3'000'000'000), 1));
        CHECK_SAME(x.to_vector(), {5, 1, 5, 5});

        CHECK_ERROR(KernelFault, "has room", copy_if_into(one, x, out.slice(0, 2), is_high), device.wait());
        CHECK_SAME(out.to_vector(), {5, 5, -1});
        CHECK_ERROR(KernelFault, "has room", partition_copy_into(one, x, out, two.slice(0, 0), is_high), device.wait());
        copy_if_into(one, x, out, is_high);
        CHECK(one.get(0) == 3);
    });
}

TEST_CASE("top_k and a scatter_reduce that sorts can be recorded") {
    on_each_device([](Device device) {
        Buffer<int> x(iota<int>(9000), device), best(2, device);
        const Buffer<int> keys({1, 0, 1, 7}, device);
        const auto larger = [](auto a, auto b) { return select(a * a < b * b, b, a); };
        launch(Recording{[&] {
            top_k(x, best);
            scatter_reduce(keys, -3000 * x.slice(1, 4), best, larger);
        }});
        CHECK_SAME(best.to_vector(), {8999, -9000});
    });
}

}  // namespace
}  // namespace kiln::test
