// GPT-2 on a device. `T` is the type of its weights and of what passes between its steps.
#pragma once

#include "attention.hpp"
#include "weights.hpp"

#include <kiln/kiln.hpp>

#include <numeric>

namespace gpt2 {

using namespace kiln;

template <StorableType T>
class Model {
public:
    /// It continues `batch` texts at once, each up to `longest` tokens.
    Model(const Weights& weights, std::size_t batch, std::size_t longest)
        : tokens(zeros<int>({batch, longest})), logits(zeros<float>({batch, weights.vocabulary})), batch_(batch),
          heads_(weights.heads), width_(weights.width), depth_(width_ / heads_), epsilon_(weights.epsilon),
          meanings_(stored(weights["wte.weight"], width_)), places_(stored(weights["wpe.weight"], width_)),
          last_norm_(affine(weights, "ln_f")) {
        for (std::size_t k = 0; k < weights.layers; ++k) {
            const auto part = [&](const char* name) { return affine(weights, "h." + std::to_string(k) + "." + name); };
            layers_.push_back({part("ln_1"), part("attn.c_attn"), part("attn.c_proj"), part("ln_2"), part("mlp.c_fc"),
                               part("mlp.c_proj"), zeros<T>({batch, longest, 2 * width_})});
        }
    }

    /// Each of these reads so many more `tokens`, sets the `logits`, and writes the likeliest token after them. Neither
    /// needs anything of the host, so both can be recorded.
    void read_prompt(std::size_t length) {
        fill(read_, 0);
        read(length, [&](const Layer&, const Array& all, const Array& out) { attend_within(all, out); });
    }

    void read_next_token() {
        read(1, [&](const Layer& layer, const Array& all, const Array& out) {
            attend_to_earlier(all, layer.earlier, out);
        });
    }

    const ShapedSpan<int> tokens;
    const ShapedSpan<float> logits;

private:
    using Array = ShapedSpan<T>;

    struct Affine {
        Array weight;
        Buffer<float> bias;
    };

    struct Layer {
        Affine first_norm, projections, merging, second_norm, widening, narrowing;
        /// Each position's keys and values.
        Array earlier;
    };

    static Array stored(const std::vector<float>& numbers, std::size_t columns) {
        return eval_shaped(reshape(cast<T>(Buffer<float>(numbers)), {-1, columns}));
    }

    static Affine affine(const Weights& weights, const std::string& name) {
        return {stored(weights[name + ".weight"], weights[name + ".bias"].size()),
                Buffer<float>(weights[name + ".bias"])};
    }

    static Array room_for(const Shape& shape) { return reshape(Buffer<T>(shape.size(), uninitialized), shape); }

    void normalise(const Array& x, const Affine& by, const Array& out) const {
        const auto centred = cast<float>(x) - mean(cast<float>(x), KeepAxis{-1});
        out = centred * rsqrt(mean(centred * centred, KeepAxis{-1}) + epsilon_) * cast<float>(by.weight) + by.bias;
    }

    /// `out = residual + x * weight + bias`.
    static void add_product(const Array& residual, const Array& x, const Affine& by, const Array& out) {
        matmul(x, by.weight, out, [&](auto total, Index row, Index column) {
            return total + by.bias[column] + cast<float>(residual(row, column));
        });
    }

    void read(std::size_t length, const auto& attend) {
        const auto rows_of = [&](std::size_t columns) { return room_for({batch_ * length, columns}); };
        const Array x = rows_of(width_), y = rows_of(width_), normal = rows_of(width_), attended = rows_of(width_),
                    projected = rows_of(3 * width_), wide = rows_of(4 * width_);
        parallel_for(Range{width_, length, batch_}, [&](Index column, Index place, Index text) {
            const Index position = read_[0] + place;
            x(text * length + place, column) = cast<T>(cast<float>(meanings_(tokens(text, position), column)) +
                                                       cast<float>(places_(position, column)));
        });
        for (const Layer& layer : layers_) {
            normalise(x, layer.first_norm, normal);
            matmul(reshape(normal, {batch_, length, width_}), layer.projections.weight,
                   reshape(projected, {batch_, length, -1}), [&](auto total, Index text, Index place, Index column) {
                       const auto result = cast<T>(total + layer.projections.bias[column]);
                       if_(column >= width_, [&] { layer.earlier(text, read_[0] + place, column - width_) = result; });
                       return result;
                   });
            attend(layer, projected, attended);
            add_product(x, attended, layer.merging, y);
            normalise(y, layer.second_norm, normal);
            matmul(normal, layer.widening.weight, wide, [&](auto total, Index, Index column) {
                const auto v = total + layer.widening.bias[column];
                return v / (1 + exp(-1.5957691F * (v + 0.044715F * v * v * v)));
            });
            add_product(y, wide, layer.narrowing, x);
        }
        const Array last = room_for({batch_, width_});
        normalise(sliced(reshape(x, {batch_, length, width_}), Slice{}, -1), last_norm_, last);
        matmul(last, transposed(meanings_), logits);
        choose_next(length);
    }

    void choose_next(std::size_t length) {
        const ShapedSpan<std::int64_t> likeliest = max_element(logits, Axis{-1});
        parallel_for(1, [&](Index) {
            read_[0] += length;
            for (const Index text : range(batch_)) tokens(text, read_[0]) = cast<int>(likeliest(text));
        });
    }

    float scale() const { return 1 / std::sqrt(static_cast<float>(depth_)); }

    /// Each head's part of the queries, keys and values is a view.
    void attend_within(const Array& projected, const Array& out) const {
        const std::size_t length = projected.shape()[0] / batch_;
        const auto part = [&](int k) {
            return transposed(sliced(reshape(projected, {batch_, length, 3, heads_, depth_}), Slice{}, Slice{}, k),
                              {0, 2, 1, 3});
        };
        attention::causal(part(0), part(1), part(2),
                          transposed(reshape(out, {batch_, length, heads_, depth_}), {0, 2, 1, 3}));
    }

    /// A group takes one head of one text. Each subgroup takes a few positions at a time, with its lanes along the
    /// head.
    void attend_to_earlier(const Array& projected, const Array& earlier, const Array& out) const {
        constexpr std::size_t together = 4;
        const Device device = earlier.device();
        const std::size_t lanes = device.subgroup_size(),
                          subgroups = device.is_gpu() ? std::min<std::size_t>(32, device.max_group_size() / lanes) : 2,
                          pieces = (depth_ + lanes - 1) / lanes;
        launch(Grid{.groups = {heads_, batch_}, .group = subgroups * lanes}, [&] {
            const Index text = group_id(1), head = group_id(0) * depth_, count = read_[0] + 1;
            const auto own = [&](std::size_t piece) { return cast<std::int64_t>(piece * lanes + lane_id()); };
            const auto of_head = [&](const auto& element) {
                std::vector<Value<float>> numbers(pieces);
                for (std::size_t k = 0; k < pieces; ++k)
                    if_(own(k) < depth_, [&] { numbers[k] = element(head + own(k)); });
                return numbers;
            };
            const auto query = of_head([&](Index k) { return cast<float>(projected(text, k)) * scale(); });
            Value<float> largest = std::numeric_limits<float>::lowest(), total;
            std::vector<Value<float>> sums(pieces);
            for (const Index first : range(subgroup_id() * together, count, subgroups * together)) {
                std::array<std::vector<Value<float>>, 2 * together> loaded;
                for (std::size_t j = 0; j < loaded.size(); ++j)
                    loaded[j] = of_head(
                        [&](Index k) { return earlier(text, min(first + j / 2, count - 1), j % 2 * width_ + k); });
                for (std::size_t j = 0; j < together; ++j) {
                    const auto product = subgroup_reduce(
                        std::inner_product(query.begin(), query.end(), loaded[2 * j].begin(), Value<float>()));
                    const auto score = select(first + j < count, product, -INFINITY), top = max(largest, score);
                    const auto kept = exp(largest - top), share = exp(score - top);
                    for (std::size_t k = 0; k < pieces; ++k) sums[k] = sums[k] * kept + share * loaded[2 * j + 1][k];
                    total = total * kept + share;
                    largest = top;
                }
            }
            const auto kept = exp(largest - group_reduce(largest, maximum{}));
            const auto weight = kept / group_reduce(select(lane_id() == 0, total * kept, 0.0F));
            const auto all = shared<float>(subgroups * pieces * lanes);
            for (std::size_t k = 0; k < pieces; ++k) all[subgroup_id() * pieces * lanes + own(k)] = sums[k] * weight;
            barrier();
            for (const Index k : range(local_id(), depth_, subgroups * lanes)) {
                Value<float> result;
                for (std::size_t part = 0; part < subgroups; ++part) result += all[part * pieces * lanes + k];
                out(text, head + k) = cast<T>(result);
            }
        });
    }

    std::size_t batch_, heads_, width_, depth_;
    float epsilon_;
    Array meanings_, places_;
    Affine last_norm_;
    std::vector<Layer> layers_;
    /// How many tokens of each text it has read.
    Buffer<std::int64_t> read_ = Buffer<std::int64_t>(1);
};

}  // namespace gpt2
