// Every operation of the tree, with its meaning.
//
// A tree is a register machine with structured control flow. Each node defines the register that has its index, and
// only `set` writes a register again. A node's operands are the registers `a`, `b` and `c`, read when it runs.
#pragma once

#include <cstdint>

// Math that each route takes from a library under this name: OpenCL's, libclc, SLEEF and, in the evaluator, <cmath>.
// clang-format off
#define KILN_UNARY_LIBRARY_MATH(X) \
    X(sin, 1) X(cos, 1) X(tan, 1) X(asin, 1) X(acos, 1) X(atan, 1) \
    X(sinh, 1) X(cosh, 1) X(tanh, 1) X(asinh, 1) X(acosh, 1) X(atanh, 1) \
    X(exp, 1) X(exp2, 1) X(expm1, 1) X(log, 1) X(log2, 1) X(log10, 1) X(log1p, 1) \
    X(cbrt, 1) X(erf, 1) X(erfc, 1) X(lgamma, 1) X(tgamma, 1)
#define KILN_BINARY_LIBRARY_MATH(X) X(pow, 2) X(atan2, 2) X(hypot, 2) X(fmod, 2) X(remainder, 2)

// Math of <cmath> that is one instruction, or a few.
#define KILN_UNARY_NATIVE_MATH(X) X(sqrt, 1) X(floor, 1) X(ceil, 1) X(trunc, 1) X(round, 1) X(rint, 1)
#define KILN_BINARY_NATIVE_MATH(X) X(copysign, 2)

#define KILN_UNARY_MATH(X) KILN_UNARY_NATIVE_MATH(X) KILN_UNARY_LIBRARY_MATH(X)
#define KILN_BINARY_MATH(X) KILN_BINARY_NATIVE_MATH(X) KILN_BINARY_LIBRARY_MATH(X)

// X(name, number of operands). The `is_...` functions below rely on the order.
#define KILN_OPS(X) \
    X(nothing, 0)           /* Does nothing, but its `data` is part of the tree's shape. */ \
    X(resident_groups, 0)   /* Asks a GPU's compiler to leave registers for `data` groups on each core. */ \
    X(wide_subgroups, 0)    /* Makes `host`'s subgroups twice as wide as the device says. */ \
    X(group_as_subgroup, 0) /* Each later shuffle and ballot is among all the group's `data` work-items. */ \
    X(constant, 0)          /* The bits in `data`. Part of the tree's shape. */ \
    X(literal, 0)           /* `Tree::literals[data]`. Becomes a constant or an argument before it is compiled. */ \
    X(argument, 0)          /* The kernel's argument number `data`. `a` is its `ArgumentRole`. */ \
    X(position, 0)          /* The `Position` in `data`, along dimension `a`. */ \
    /* Pure functions of their operands. */ \
    X(copy, 1) \
    X(convert, 1)           /* As in C++; floating to integer saturates, and NaN gives 0. Or to a generic pointer. */ \
    X(bit_cast, 1) \
    X(likely_consecutive, 1)  /* A copy of an integer that mostly counts up from lane to lane. */ \
    X(select, 3) \
    X(add, 2) X(subtract, 2) X(multiply, 2) X(negate, 1)  /* Integers wrap. */ \
    X(divide, 2) X(modulo, 2)                             /* An integer divided by 0 gives 0. */ \
    X(bit_and, 2) X(bit_or, 2) X(bit_xor, 2) X(bit_not, 1) \
    X(shift_left, 2) X(shift_right, 2)                    /* The count is taken modulo the width. */ \
    X(min, 2) X(max, 2)     /* The left of two equals; a NaN loses to any number. */ \
    X(abs, 1) X(fma, 3) X(popcount, 1) X(countl_zero, 1) X(countr_zero, 1) \
    X(equal, 2) X(not_equal, 2) X(less, 2) X(less_equal, 2) \
    KILN_UNARY_NATIVE_MATH(X) KILN_BINARY_NATIVE_MATH(X) \
    KILN_UNARY_LIBRARY_MATH(X) KILN_BINARY_LIBRARY_MATH(X) \
    /* Memory. */ \
    X(shared_array, 0)      /* Points at array number `a`, of `data` bytes; so many for each subgroup if `b` is 1. */ \
    X(private_array, 0)     /* Points at array number `a`, of `data` bytes, of this work-item's own. */ \
    X(offset, 2)            /* Pointer `a`, moved by `b` elements of `data` bytes. */ \
    X(member, 1)            /* Pointer `a`, moved by `data` bytes. */ \
    X(address, 1)           /* An integer that orders pointers into one array, and whose differences are bytes. */ \
    X(load, 1) \
    X(store, 2)             /* Stores `b` at `a`. */ \
    X(load_pack, 1)         /* Loads `data` neighbours, aligned to their joint size, into the `result`s after it. */ \
    X(store_pack, 1)        /* Stores the `data` registers passed before it likewise. */ \
    /* Each returns what was at `a`. */ \
    X(atomic_load, 1) X(atomic_store, 2) X(atomic_exchange, 2) \
    X(atomic_add, 2) X(atomic_min, 2) X(atomic_max, 2) X(atomic_and, 2) X(atomic_or, 2) X(atomic_xor, 2) \
    X(atomic_compare_exchange, 3)  /* Stores `b` if it finds `c`. */ \
    X(fence, 0)             /* A relaxed one only keeps a GPU's assembler from putting loads off. */ \
    X(pause, 0)             /* Lets a GPU's work-item sleep for about `data` nanoseconds. */ \
    X(barrier, 0)           /* Waits for the group, and orders its accesses to shared and global memory. */ \
    X(shuffle, 2)           /* `a` as lane `b`, modulo the subgroup's size, has it. */ \
    X(ballot, 1)            /* Bit k is lane k's `a`. */ \
    X(match, 1)             /* Bit k is set if lane k's `a` has the same low `data` bits as this lane's. */ \
    /* Control. Each of block, loop, if_ and function is closed by an end. */ \
    X(set, 2)               /* Writes `b` to register `a`. */ \
    X(home, 1)              /* Variable `a` lives `data` bytes into private array `b`, of `c` bytes. */ \
    X(address_of, 1)        /* Points at the home of variable `a`. */ \
    X(block, 0)             /* Node 0 is the block that holds the whole kernel. */ \
    X(loop, 0)              /* Repeats until a `leave` takes the work-item out. */ \
    X(if_, 1) X(else_, 0) X(end, 0) \
    X(leave, 1)             /* Goes on after the end of the enclosing block or function `a`. */ \
    X(function, 0)          /* Runs only when called. It ends by passing its `data` results. */ \
    X(parameter, 0)         /* Register number `data` of those passed to this call. */ \
    X(call, 1)              /* Runs function `a` on the `data` registers passed before it. `result`s follow. */ \
    X(pass, 1)              /* A copy of `a`, for the node that follows a row of these. */ \
    X(result, 0)            /* Written by the node that precedes a row of these. */ \
    X(matrix, 0)            /* The `MatrixInstruction` in `data`, between its `pass`es and its `result`s. */ \
    X(tile, 1)              /* The `TileInstruction` in `data`. It is written out before the kernel is compiled. */ \
    /* So is this call of the derivative of function `a`. The `result`s are its own, and one for each argument. Of a */ \
    /* function without a result it is the adjoint, and is passed each buffer, its gradient and a rank. Function `b` */ \
    /* is called with whether a loop has made too many trips. */ \
    X(gradient, 2)
// clang-format on

namespace kiln::detail {

enum class Op : std::uint8_t {
#define KILN_X(name, operands) name,
    KILN_OPS(KILN_X)
#undef KILN_X
};

const char* name_of(Op op);
unsigned operand_count(Op op);

constexpr bool is_pure(Op op) { return op >= Op::copy && op < Op::shared_array; }
constexpr bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }
constexpr bool is_library_math(Op op) { return op >= Op::sin && op < Op::shared_array; }
constexpr bool is_atomic(Op op) { return op >= Op::atomic_load && op <= Op::atomic_compare_exchange; }
constexpr bool opens_block(Op op) { return op == Op::block || op == Op::loop || op == Op::if_ || op == Op::function; }

/// The last three are `i32`, the others `i64`. All but the first two need a `Grid`.
enum class Position : std::uint8_t {
    global_id,
    global_size,
    local_id,
    group_id,
    group_size,
    group_count,
    lane_id,
    subgroup_id,
    subgroup_size,
};

/// What the runtime does with an argument each time that it submits a launch.
enum class ArgumentRole : std::uint8_t {
    plain,
    /// Becomes the device's log.
    log_for_checks,
    log_for_prints,
    /// Scratch memory that is cleared only when its tags cannot be trusted.
    tagged_words,
    /// Becomes the number of this launch, among those on the tagged words.
    epoch,
};

}  // namespace kiln::detail
