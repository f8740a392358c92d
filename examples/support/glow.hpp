#pragma once

#include "support/viewer.hpp"

namespace example {

/// Draws points as specks of light that add up, seen by a camera that looks at the origin with y upward.
class Glow {
public:
    struct Camera {
        float distance, elevation, azimuth;
    };

    struct Speck {
        kiln::Value<kiln::float3> position;
        /// About 1 lights a pixel well.
        kiln::Value<kiln::float3> colour;
    };

    explicit Glow(const Viewer& viewer);

    void draw(const Camera& camera, std::size_t count, const std::function<Speck(kiln::Index)>& speck_at);

private:
    std::size_t height_, width_;
    kiln::ShapedSpan<kiln::uchar4> pixels_;
    /// A plane for each channel, in fixed point, so that the order of the additions does not matter.
    kiln::Buffer<std::uint32_t> light_;
};

}  // namespace example
