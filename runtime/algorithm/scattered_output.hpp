// A core writes contiguous elements. For a view with gaps or another order, it gets scratch memory instead.
#pragma once

#include <kiln/array/fusion.hpp>

namespace kiln::detail {

class ScatteredOutput {
public:
    /// Whether the core may read some elements, or leave them as they were.
    enum class Needs : std::uint8_t { nothing, its_elements };

    ScatteredOutput(const Destination& out, Needs needs, const Plan& plan, Location where);

    const Destination& contiguous() const { return contiguous_; }
    void write_back() const;

private:
    const Destination& out_;
    Destination contiguous_;
    Plan plan_;
    Location where_;
};

}  // namespace kiln::detail
