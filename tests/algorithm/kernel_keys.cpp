// A core of the test's own, which does nothing to have its choices noticed.
#include "tests/support/support.hpp"

#include "runtime/algorithm/cores/fused_call.hpp"

namespace kiln::test {
namespace {

struct Choices {
    struct Inner {
        bool negates = false;
        std::optional<int> term = {};
    };

    void operator()() const {
        *out = (inner.negates ? -factor : factor) * number + inner.term.value_or(0) + static_cast<int>(type->size);
    }

    int factor;
    Inner inner;
    const detail::Layout* type;
    Value<int> number;
    GlobalPointer<int> out;
};

TEST_CASE("each plain member of a core's kernel is in its key, and no traced one") {
    using namespace detail;
    Buffer<int> out(1, find_device("host"));
    const auto result = [&](int factor, Choices::Inner inner, const Layout& type, int number) {
        {
            const Plan plan;
            const auto call = call_on<int>(out, plan, here());
            FusedCall fused("a test", call, {});
            fused.launch(
                1, 1, Choices{factor, inner, &type, as_argument(number), FusedCall::pointer_to<int>(Storage::of(out))});
        }
        return out.get(0);
    };
    const std::uint64_t before = stats().compiles;
    CHECK(result(2, {}, layout_of<char>, 10) == 21);
    CHECK(result(3, {}, layout_of<char>, 10) == 31);
    CHECK(result(3, {.negates = true}, layout_of<char>, 10) == -29);
    CHECK(result(3, {.term = 5}, layout_of<char>, 10) == 36);
    CHECK(result(3, {.term = 6}, layout_of<char>, 10) == 37);
    CHECK(result(3, {.term = 6}, layout_of<int>, 10) == 40);
    CHECK(result(2, {}, layout_of<char>, 100) == 201);
    CHECK(stats().compiles - before == 6);
}

}  // namespace
}  // namespace kiln::test
