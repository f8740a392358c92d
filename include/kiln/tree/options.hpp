#pragma once

#include <cstdint>

namespace kiln {

/// How exactly a kernel's floating-point arithmetic must round.
enum class Math : std::uint8_t {
    strict,    ///< `+ - * /`, `sqrt`, `fma` and conversions round as IEEE 754 says.
    standard,  ///< May fuse a multiply and an add; keeps OpenCL's error bounds.
    fast,      ///< May approximate and reorder.
};

/// How a kernel is compiled.
struct Options {
    /// The mode of all its floating-point arithmetic.
    Math math = Math::standard;

    friend bool operator==(const Options&, const Options&) = default;
};

/// Which other accesses an atomic operation or a fence orders, as `std::memory_order` says for threads.
enum class Order : std::uint8_t {
    relaxed,          ///< Nothing else.
    acquire,          ///< This work-item's later accesses see what came before the release that it reads from.
    release,          ///< This work-item's earlier accesses are seen by whoever acquires what it writes.
    acquire_release,  ///< Both.
};

/// The work-items among which an atomic operation or a fence takes effect.
enum class Scope : std::uint8_t {
    group,   ///< Those of one group.
    device,  ///< All of the launch.
};

}  // namespace kiln
