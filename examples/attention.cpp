#include "attention.hpp"
#include "reference/reference.hpp"
#include "support/example.hpp"

using namespace kiln;

namespace {

template <TileElement T>
void attend(const Shape& shape) {
    const auto random = [&](std::uint64_t seed) {
        return eval_shaped(reshape(cast<T>(normal<float>(shape.size(), seed)), shape));
    };
    const ShapedSpan<T> queries = random(1), keys = random(2), values = random(3), out = zeros<T>(shape);
    const double time = example::milliseconds([&] { attention::causal(queries, keys, values, out); });
    fmt::print("{:.3f} ms, {:.1f} GFLOP/s\n", time, 2e-6 * static_cast<double>(shape.size() * shape[2]) / time);
    if (!example::checks()) return;
    const auto floats = [](const ShapedSpan<T>& x) { return cast<float>(x).to_vector(); };
    example::compare("attention", floats(out),
                     reference::causal_attention(floats(queries), floats(keys), floats(values), shape[2], shape[3]),
                     std::same_as<T, float> ? 1e-5 : 1e-2);
}

}  // namespace

int main(int argc, char** argv) {
    std::size_t heads = 8, positions = 1024, depth = 64;
    std::string type = "bfloat16";
    const std::vector<example::Flag> flags{{"--heads", &heads, "That attend apart"},
                                           {"--positions", &positions, "Of the text"},
                                           {"--depth", &depth, "Numbers in a head, up to 128"},
                                           {"--type", &type, "Of those", {"float", "bfloat16"}}};
    return example::run(argc, argv, "Computes causal attention with tiles, and never stores the scores.", flags,
                        [&] { (type == "float" ? attend<float> : attend<bfloat16>)({1, heads, positions, depth}); });
}
