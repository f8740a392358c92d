// Seeded random kernels with nested, divergent control flow. Every route must agree with the evaluator.
#include "support.hpp"

#include <cstdlib>
#include <deque>

namespace kiln::test {
namespace {

constexpr int table_size = 64, outputs = 4, scratch_size = 4;

class RandomKernel {
public:
    RandomKernel(unsigned seed, GlobalPointer<const int> table, GlobalPointer<int> out, bool has_groups)
        : random_(seed), table_(table), out_(out + global_id() * outputs), scratch_(private_array<int>(scratch_size)),
          tile_(has_groups ? std::optional(shared<int>(table_size)) : std::nullopt) {}

    void trace() {
        for (int k = 0; k < scratch_size; ++k) scratch_[k] = k;
        variables_.emplace_back(table_[0]);
        variables_.emplace_back(cast<int>(global_id()));
        variables_.emplace_back(1);
        block({.depth = 4, .is_converged = tile_.has_value()});
        out_[0] += variables_[pick(3)];
    }

private:
    struct Context {
        int depth;
        bool is_converged;  ///< The whole group is here, and will stay together.
        bool is_in_loop = false;
    };

    unsigned pick(std::size_t choices) { return static_cast<unsigned>(random_() % choices); }
    int small() { return static_cast<int>(pick(9)) - 2; }
    Value<int>& variable() { return variables_[pick(variables_.size())]; }

    Value<int> expression(int depth) {
        if (depth == 0) return pick(4) == 0 ? Value<int>(small()) : Value<int>(variable());
        const Value<int> a = expression(depth - 1),
                         b = expression(static_cast<int>(pick(static_cast<std::size_t>(depth))));
        switch (pick(14)) {
        case 0: return a - b;
        case 1: return a * small();
        case 2: return a ^ b;
        case 3: return a >> b;
        case 4: return a / (b | 1);
        case 5: return table_[a & (table_size - 1)];
        case 6: return table_[cast<std::uint8_t>(a) / 4];
        case 7: return scratch_[a & (scratch_size - 1)];
        case 8: return select(a < b, a, b * b);
        case 9: return cast<int>(cast<float>(a) * 0.37F - cast<float>(b));
        case 10: return cast<int>((cast<std::int64_t>(cast<short>(a)) * 40'001 + b) >> 3);
        default: return a + b;
        }
    }

    Value<bool> condition() {
        const Value<int> a = expression(1), b = expression(1);
        switch (pick(5)) {
        case 0: return a < b;
        case 1: return a >= 0 && a < table_size && table_[a] > b;
        case 2: return (a & 3) == 0 || (variable() += 1) > b;
        default: return (a & 1) == 0;
        }
    }

    void block(Context context) {
        const std::size_t visible = variables_.size();
        for (unsigned count = 2 + pick(4); count > 0; --count) statement(context);
        out_[1 + pick(outputs - 1)] += variable();
        if (context.depth < 4) variables_.resize(visible);
    }

    void statement(Context context) {
        const Context inner{context.depth - 1, false, context.is_in_loop}, loop{context.depth - 1, false, true};
        switch (pick(context.depth > 0 ? 12 : 6)) {
        case 0: variables_.emplace_back(expression(2)); break;
        case 1: scratch_[pick(scratch_size)] = variable(); break;
        case 2: jump(context); break;
        case 3: exchange(context); break;
        case 6: if_(condition(), [&] { block(inner); }); break;
        case 7:
            if_(condition(), [&] { block(inner); }).else_if(condition(), [&] { jump(inner); }).else_([&] {
                block(inner);
            });
            break;
        case 8:
            for (const Index j : range(expression(1) & 3)) with_variable(cast<int>(j), loop);
            break;
        case 9: {
            Value<int> fuel = 3;
            while_([&] { return fuel-- > 0 && condition(); }, [&] { block(loop); });
            break;
        }
        case 10:
            for (const Index j : range(2))
                with_variable(cast<int>(j), context.is_converged ? Context{context.depth - 1, true} : loop);
            break;
        case 11:
            if_(table_[pick(table_size)] > 0,
                [&] { block({context.depth - 1, context.is_converged, context.is_in_loop}); });
            break;
        default: variable() = expression(2);
        }
    }

    void with_variable(const Value<int>& value, Context context) {
        variables_.emplace_back(value);
        block(context);
        variables_.pop_back();
    }

    void jump(Context context) {
        if (!context.is_in_loop && tile_) return;
        const unsigned kind = context.is_in_loop ? pick(tile_ ? 2 : 3) : 2;
        if_(condition(), [&] {
            if (kind == 0) break_();
            else if (kind == 1) continue_();
            else if_(condition(), [] { return_(); });
        });
    }

    void exchange(Context context) {
        if (!context.is_converged || !tile_) return;
        (*tile_)[local_id()] = variable();
        barrier();
        variable() = (*tile_)[(expression(1) & 0xffff) % group_size()];
        barrier();
    }

    std::mt19937 random_;
    GlobalPointer<const int> table_;
    GlobalPointer<int> out_;
    PrivatePointer<int> scratch_;
    std::optional<SharedPointer<int>> tile_;
    std::deque<Value<int>> variables_;
};

std::vector<int> run(unsigned seed, Device device) {
    constexpr std::size_t group = 21, groups = 3;
    const bool has_groups = seed % 3 == 0;
    const Buffer<int> table(random_numbers<int>(table_size, -50, 50, seed), device);
    Buffer<int> out(group * groups * outputs, device);
    const Kernel kernel(
        [&](GlobalPointer<const int> t, GlobalPointer<int> o) { RandomKernel(seed, t, o, has_groups).trace(); },
        {.math = Math::strict});
    if (has_groups) launch(Grid{.groups = groups, .group = group}, kernel, table, out);
    else launch(Range{group * groups}, kernel, table, out);
    return out.to_vector();
}

TEST_CASE("random kernels give what the evaluator gives") {
    const char* asked = std::getenv("KILN_TEST_SEEDS");
    const unsigned long seeds = asked != nullptr ? std::stoul(asked) : 30;
    for (unsigned seed = 0; seed < seeds; ++seed) {
        CAPTURE(seed);
        check_everywhere(
            run(seed, evaluator_device({.subgroup_size = 1, .seed = seed})),
            [&](Device device) { return run(seed, device); }, test_devices_and_widths());
    }
}

}  // namespace
}  // namespace kiln::test
