#include "support/glow.hpp"

namespace example {

using namespace kiln;

namespace {

constexpr float one = 1024;
constexpr std::size_t channels = 3;

}  // namespace

Glow::Glow(const Viewer& viewer)
    : height_(viewer.height()), width_(viewer.width()), pixels_(reshape(viewer.pixels(), {height_, width_})),
      light_(channels * pixels_.size(), viewer.device()) {}

void Glow::draw(const Camera& camera, std::size_t count, const std::function<Speck(Index)>& speck_at) {
    const float3 back = float3(std::sin(camera.azimuth), std::tan(camera.elevation), std::cos(camera.azimuth)) *
                        std::cos(camera.elevation);
    const float3 right = normalize(cross(float3(0, 1, 0), back)), up = cross(back, right);
    const auto light = reshape(light_, {channels, height_, width_});
    fill(light_, 0U);

    // A speck is a small tent, three pixels wide.
    parallel_for(count, [&](Index i) {
        const Speck speck = speck_at(i);
        const auto depth = camera.distance - dot(speck.position, back), scale = 1.2F * float(height_) / depth;
        const auto x = float(width_) / 2 + scale * dot(speck.position, right),
                   y = float(height_) / 2 - scale * dot(speck.position, up);
        if_(depth > 0.1F && x >= 1 && x < float(width_) - 1 && y >= 1 && y < float(height_) - 1, [&] {
            for (const Index row : range(cast<int>(y) - 1, cast<int>(y) + 2))
                for (const Index column : range(cast<int>(x) - 1, cast<int>(x) + 2)) {
                    const auto tent = [](const auto& pixel, const auto& centre) {
                        return 1 - abs(cast<float>(pixel) + 0.5F - centre) / 1.5F;
                    };
                    const auto share = cast<uint3>(speck.colour * (one * tent(row, y) * tent(column, x)));
                    for (std::size_t k = 0; k < channels; ++k) atomic_add(light(k, row, column), share[k]);
                }
        });
    });

    parallel_for(Range{width_, height_},
                 [&](Index x, Index y) {
                     const auto total =
                         cast<float3>(make<uint3>(light(0, y, x), light(1, y, x), light(2, y, x))) / one +
                         float3(0.002F, 0.003F, 0.008F);
                     const auto shown = 255 * sqrt(total / (total + 1));
                     pixels_(y, x) = cast<uchar4>(make<float4>(shown.x, shown.y, shown.z, 255));
                 },
                 {.math = Math::fast});
}

}  // namespace example
