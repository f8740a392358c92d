// Each mistake must fail to compile, and its first error must hold the text on its `#if` line.
// One whose name starts with BRIEF may take 25 lines. Without a mistake, the file must compile.
#include <kiln/kiln.hpp>

#include <vector>

using namespace kiln;

struct Point {
    float x, y;
};
#ifdef MEMBER_LEFT_OUT  // must list every member
KILN_STRUCT(Point, x);
#endif
#ifdef MEMBERS_OUT_OF_ORDER  // in the order of their declaration
KILN_STRUCT(Point, y, x);
Buffer<Point> points;
#endif
#ifdef POINTER_MEMBER  // each member must be a number
struct Link {
    Link* next;
};
KILN_STRUCT(Link, next);
#endif

int main() {
    Buffer<float> x(4);
    const Buffer<float> fixed(4);
    Buffer<int> ints(4);
    Buffer<std::int64_t> wide(4);
    std::vector<float> host(4);
    const auto scale = [](GlobalPointer<float> p, Value<float> factor) { p[global_id()] *= factor; };
    const Kernel typed{scale};
    launch(Range{4}, scale, x, 2.0F);
    launch(Range{4}, typed, x.slice(0, 4), 2);

#ifdef TOO_FEW_ARGUMENTS  // more or fewer arguments
    launch(Range{4}, scale, x);
#endif
#ifdef TOO_MANY_ARGUMENTS_FOR_A_KERNEL  // more or fewer arguments
    launch(Range{4}, typed, x, 2.0F, 3.0F);
#endif
#ifdef WRONG_COUNT_FOR_A_GENERIC_LAMBDA  // check their number
    launch(Range{4}, [](auto p, auto v) { *p = v; }, x);
#endif
#ifdef WRONG_ELEMENT_TYPE  // element type differs
    launch(Range{4}, typed, ints, 2.0F);
#endif
#ifdef BUFFER_FOR_SHARED_POINTER  // wrong address space
    launch(Grid{}, [](SharedPointer<float>) {}, x);
#endif
#ifdef SHARED_SIZE_FOR_GLOBAL_POINTER  // wrong address space
    launch(Grid{}, scale, shared_size<float>(4), 2.0F);
#endif
#ifdef CONST_BUFFER  // a const buffer cannot be passed for a writable pointer
    launch(Range{4}, scale, fixed, 2.0F);
#endif
#ifdef CONST_SPAN  // a const buffer cannot be passed for a writable pointer
    launch(Range{4}, typed, fixed.slice(0, 4), 2.0F);
#endif
#ifdef DOUBLE_FOR_FLOAT  // would narrow
    launch(Range{4}, scale, x, 2.0);
#endif
#ifdef FLOAT_FOR_INTEGER  // would narrow
    launch(Range{4}, [](Value<std::int64_t>) {}, 2.0F);
#endif
#ifdef HOST_POINTER  // cannot take a host pointer
    launch(Range{4}, scale, host.data(), 2.0F);
#endif
#ifdef HOST_POINTER_FOR_A_GENERIC_LAMBDA  // cannot take a host pointer
    launch(Range{4}, [](auto) {}, host.data());
#endif
#ifdef HOST_CONTAINER  // cannot take a host pointer or container
    launch(Range{4}, scale, host, 2.0F);
#endif
#ifdef BUFFER_FOR_NUMBER  // a Value parameter takes a number
    launch(Range{4}, scale, x, x);
#endif
#ifdef PLAIN_PARAMETER  // must be a Value<T> or a Pointer
    launch(Range{4}, [](float) {}, 2.0F);
#endif
#ifdef LAMBDA_RETURNS_A_VALUE  // a kernel cannot return a value
    launch(Range{4}, [](GlobalPointer<float> p) { return p[0]; }, x);
#endif
#ifdef KERNEL_RETURNS_A_VALUE  // a kernel cannot return a value
    const Kernel returns{[](Value<int> v) { return v; }};
#endif
#ifdef BODY_RETURNS_A_VALUE  // a kernel cannot return a value
    parallel_for(4, [&](Index i) { return x[i]; });
#endif
#ifdef STORE_THROUGH_CONSTANT  // cannot store through a ConstantPointer
    launch(Range{4}, [](ConstantPointer<float> p) { p[0] = 1; }, x);
#endif
#ifdef STORE_TO_CONST_BUFFER  // cannot store through
    parallel_for(4, [&](Index i) { fixed[i] = 1; });
#endif
#ifdef CONVERSION_BETWEEN_SPACES  // conver
    launch(Grid{}, [](GlobalPointer<float> p) { const SharedPointer<float> q = p; }, x);
#endif
#ifdef PLAIN_IF  // write if_(condition
    parallel_for(4, [&](Index i) {
        if (i > 1) x[i] = 1;
    });
#endif
#ifdef PLAIN_LOOP_WITH_A_TRACED_BOUND  // or range
    parallel_for(4, [&](Index i) {
        for (int j = 0; j < i; ++j) x[i] += 1;
    });
#endif
#ifdef PLAIN_CONDITIONAL  // or select
    parallel_for(4, [&](Index i) { x[i] = i > 1 ? 1.0F : 2.0F; });
#endif
#ifdef STATIC_CAST  // cast<T>(value)
    parallel_for(4, [&](Index i) { x[i] = static_cast<float>(i); });
#endif
#ifdef PLAIN_VARIABLE_FROM_A_VALUE  // conver
    parallel_for(4, [&](Index i) {
        float total = x[i];
        x[i] = total;
    });
#endif
#ifdef PLAIN_INDEX  // as in [&](Index i)
    parallel_for(4, [&](int i) { x[i] = 1; });
#endif
#ifdef CAPTURE_BY_VALUE  // must capture by reference
    parallel_for(4, [&](Index i) { if_(i > 1, [=] { i = 0; }); });
#endif
#ifdef VALUE_RETURNED_FROM_A_BRANCH  // cannot return a value
    parallel_for(4, [&](Index i) { if_(i > 1, [&] { return i; }); });
#endif
#ifdef UNNAMED_STRUCT  // name its members with KILN_STRUCT
    parallel_for(4, [&](Index) { Value<Point> point; });
#endif
#ifdef VECTORS_OF_TWO_SIZES  // different sizes
    static_cast<void>(float2{} + float3{});
#endif
#ifdef CONSTANT_TO_WRITABLE_GENERIC  // conver
    launch(Grid{}, [](ConstantPointer<float> p) { const GenericPointer<float> q = p; }, x);
#endif
#ifdef PLAIN_BOOL_ON_THE_LEFT  // write Value<bool>(flag)
    parallel_for(4, [&](Index i) { ints[i] = host.empty() && i > 1; });
#endif
#ifdef SPAN_ASSIGNED_TO_NAMED_SPAN  // copy or re-point
    auto front = x.slice(0, 2);
    front = x.slice(2, 2);
#endif
#ifdef INT_INIT_FOR_FLOATS  // would narrow the elements
    reduce(x, 0);
#endif
#ifdef INT_INIT_FOR_A_WIDE_SCAN  // would narrow the elements
    exclusive_scan(wide, wide, 0);
#endif
#ifdef NARROW_OUTPUT_FOR_SCATTER_REDUCE  // would narrow the elements
    scatter_reduce(ints, x, ints);
#endif
#ifdef VIEW_OF_A_CONST_BUFFER  // that is not const can be written
    reshape(fixed, {2, 2}) = x;
#endif
#ifdef VIEW_ASSIGNED_TO_NAMED_VIEW  // copy or re-point
    auto square = reshape(x, {2, 2});
    square = transposed(square);
#endif
#ifdef UNSIGNED_INIT_FOR_A_SIGNED_MINIMUM  // may be negative
    reduce(ints, ~0U, minimum{});
#endif
#ifdef RANGE_THAT_MAY_HAVE_GAPS  // nothing shows that this range is contiguous
    struct {
        float* data() const { return nullptr; }
        std::size_t size() const { return 0; }
    } row;
    borrow(row);
#endif
#ifdef TILES_THAT_DO_NOT_MULTIPLY  // as many columns in the first tile
    matmul(Tile<float, 4, 8>(), Tile<float, 4, 8>());
#endif
#ifdef BORROWED_TEMPORARY  // a temporary cannot be borrowed
    borrow(std::vector<float>(4));
#endif
#ifdef BRIEF_PLAIN_TOTAL  // declare it as in Value<float> s = 0
    parallel_for(4, [&](Index i) {
        float s = 0;
        s += x[i];
    });
#endif
#ifdef BRIEF_MATH_OF_STD  // leave out std::
    parallel_for(4, [&](Index i) { x[i] = std::sqrt(x[i]); });
#endif
#ifdef BRIEF_ARRAY_PLUS_VECTOR  // write borrow(v)
    x = x + host;
#endif
    parallel_for(4, [&](Index i) {
        using std::pow, std::sqrt;
        x[i] = sqrt(x[i]) + pow(x[i], 2) * std::sqrt(2) * std::abs(-1) * std::sqrt(half(2.0F));
    });
#ifdef PLAIN_FUNCTOR  // cannot be called with traced values
    transform(x, x, [](float v) { return v; });
#endif
}
