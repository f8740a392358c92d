#pragma once

#include <cstdint>

namespace kiln {

enum class Math : std::uint8_t {
    strict,    ///< `+ - * /`, `sqrt`, `fma` and conversions round as IEEE 754 says.
    standard,  ///< May fuse a multiply and an add; keeps OpenCL's error bounds.
    fast,      ///< May approximate and reorder.
};

struct Options {
    Math math = Math::standard;

    friend bool operator==(const Options&, const Options&) = default;
};

enum class Order : std::uint8_t { relaxed, acquire, release, acquire_release };

/// The work-items among which an atomic operation or a fence takes effect.
enum class Scope : std::uint8_t { group, device };

}  // namespace kiln
