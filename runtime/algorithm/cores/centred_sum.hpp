// A sum of (v - c)² or exp(v - c), where the centre c is known only once all the values v have been read. Each block of
// values is summed about a centre of its own, and that *summary* is moved to other centres later.
#pragma once

#include "runtime/algorithm/group/team.hpp"

namespace kiln::detail {

struct CentredSum {
    enum class Of : std::uint8_t { squares, exponentials };

    const Layout& summary_type() const;
    AnyValue summary_of(const Items& values) const;
    Combiner define_merge() const;
    AnyValue total_about(const AnyValue& centre, const AnyValue& summary) const;

    Of of;
    /// `f32` or `f64`.
    Type type;
    /// In the function of the terms.
    NodeId value_node, centre_node;
};

}  // namespace kiln::detail
