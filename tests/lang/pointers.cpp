#include "tests/support/support.hpp"

namespace kiln::test {
namespace {

Value<int> sum_of(GenericPointer<const int> first, const GenericPointer<const int>& last) {
    Value<int> total = 0;
    while_([&] { return first != last; }, [&] { total += *first++; });
    return total;
}

TEST_CASE("one routine reads memory of every space") {
    check_everywhere<int>(
        {6, 30, 300, 3000},
        [](Device device) {
            const Buffer<int> global({1, 2, 3}, device), fixed({10, 20}, device);
            Buffer<int> out(4, device);
            launch(
                Grid{},
                [&](GlobalSpan<const int> g, ConstantPointer<int> c) {
                    const auto tile = shared<int>(2);
                    const auto own = private_array<int>(2);
                    tile[0] = 100, tile[1] = 200, own[0] = 1000, own[1] = 2000;
                    out[0] = sum_of(g, g + g.size());
                    out[1] = sum_of(c, c + 2);
                    out[2] = sum_of(tile, tile + 2);
                    out[3] = sum_of(own, own + 2);
                },
                global, fixed);
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE("a generic pointer's space can be chosen at run time, by each work-item and in each trip") {
    constexpr std::int64_t size = 40;
    const auto expected = tabulate(size, [](std::int64_t i) {
        std::array<std::int64_t, 3> cells{1, 10, 100};
        for (std::int64_t trip = 0; trip < 4; ++trip)
            cells[static_cast<std::size_t>(trip == 0 ? 2 : (i + trip) % 3)] *= trip + 2;
        return cells[0] + 1000 * cells[1] + 1'000'000 * cells[2];
    });
    check_everywhere(
        expected,
        [&](Device device) {
            Buffer<long2> cells(size, long2{1, 0}, device);
            Buffer<std::int64_t> out(size, device);
            launch(Grid{.group = size}, [&] {
                const Index i = global_id();
                const auto global = cells.pointer() + i;
                const auto tile = shared<long2>(size) + i;
                const auto own = private_array<long2>(1);
                *tile = long2{10, 0};
                *own = long2{100, 0};
                GenericPointer<long2> chosen = own;
                for (Index trip : range(4)) {
                    *chosen *= trip + 2;
                    chosen = select((i + trip + 1) % 3 == 0, global, select((i + trip + 1) % 3 == 1, tile, own));
                }
                out[i] = global->x + 1000 * tile->x + 1'000'000 * own->x;
            });
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE("atomics go through a generic pointer") {
    check_everywhere<int>({10, 20}, [](Device device) {
        Buffer<int> out(2, device);
        launch(Grid{.group = 30}, [&] {
            const auto tile = shared<int>(1);
            if_(local_id() == 0, [&] { *tile = 0; });
            barrier();
            atomic_add(*select(local_id() < 10, out.pointer(), tile), 1);
            barrier();
            if_(local_id() == 0, [&] { out[1] = *tile; });
        });
        return out.to_vector();
    });
}

TEST_CASE("pointers compare and subtract as in C++") {
    check_everywhere(
        tabulate(20,
                 [](std::int64_t i) { return (i - 5) * 1000 + (i % 4) * 100 + (i < 5 ? 10 : 0) + (i == 5 ? 1 : 0); }),
        [](Device device) {
            Buffer<float3> data(20, device);
            Buffer<std::int64_t> out(20, -1, device);
            launch(
                Grid{.group = 20},
                [&](GlobalPointer<float3> all, GlobalPointer<const float3> from_five) {
                    const auto p = all + global_id();
                    const auto own = private_array<float3>(4);
                    const GenericPointer<float3> tile = shared<float3>(1), null;
                    if_(tile != own && tile != all && null != tile && null == GenericPointer<float3>() && p >= all,
                        [&] {
                            out[global_id()] = (p - from_five) * 1000 + ((own + global_id() % 4) - own) * 100 +
                                               (p < from_five) * 10 + (p == from_five);
                        });
                },
                data, data.slice(5, 1));
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE("a GlobalSpan knows its size, and a constant buffer can change between launches") {
    check_everywhere<int>({0, 0, 32, 32, 32, 0}, [](Device device) {
        const Kernel add{[](GlobalSpan<int> all, ConstantPointer<int> step) {
            const GlobalSpan<int> rest = all.slice(1, all.size() - 1);
            if_(global_id() < rest.size(), [&] { rest[global_id()] += *step; });
        }};
        Buffer<int> x(6, device), step({2}, device);
        launch(Range{64}, add, x.slice(1, 4), step);
        step.write(std::array{30});
        launch(Range{64}, add, x.slice(1, 4), step);
        return x.to_vector();
    });
}

TEST_CASE("no array is taken for null, wherever the device puts it") {
    check_everywhere<int>({0, 15, 0, 15}, [](Device device) {
        Buffer<int> out(4, device);
        launch(Grid{.group = 4}, [&] {
            const auto in_group = shared<int>(4), other = shared<int>(4);
            const auto own = private_array<int>(4);
            SharedPointer<int> p;
            PrivatePointer<int> q;
            if_(local_id() % 2 == 1, [&] { p = select(local_id() == 1, in_group, other), q = own; });
            out[local_id()] = (p != SharedPointer<int>()) + 2 * (q != PrivatePointer<int>()) +
                              4 * (GenericPointer<int>(p) != GenericPointer<int>()) +
                              8 * (q + 1 - own == 1 && q == own);
        });
        return out.to_vector();
    });
}

}  // namespace
}  // namespace kiln::test
