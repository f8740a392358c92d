// GPT-2 on a device. `T` is the type of its weights and of what passes between its steps.
#pragma once

#include "attention.hpp"
#include "weights.hpp"

#include <kiln/kiln.hpp>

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
        read(length, [&](const Layer& layer, const Array& x, const Array& projected, const Array& out) {
            matmul(x, layer.projections.weight, projected,
                   [&](auto total, Index, Index column) { return total + layer.projections.bias[column]; });
            sliced(layer.earlier, Slice{}, Slice{0, length}) =
                sliced(reshape(projected, {batch_, length, -1}), Slice{}, Slice{}, Slice{width_});
            attend_within(projected, out);
        });
    }

    void read_next_token() {
        read(1, [&](const Layer& layer, const Array& x, const Array& projected, const Array& out) {
            matmul(x, layer.projections.weight, projected, [&](auto total, Index text, Index column) {
                const auto result = cast<T>(total + layer.projections.bias[column]);
                if_(column >= width_, [&] { layer.earlier(text, read_[0], column - width_) = result; });
                return result;
            });
            if (depth_ <= 64) attend_to_earlier<64>(projected, layer.earlier, out);
            else attend_to_earlier<128>(projected, layer.earlier, out);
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
            attend(layer, normal, projected, attended);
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

    /// A group takes one head of one text. Each row of its tiles keeps sums of its own, which meet only at the end.
    template <std::size_t Depth>
    void attend_to_earlier(const Array& projected, const Array& earlier, const Array& out) const {
        constexpr std::size_t together = 8192 / Depth;
        const Array queries = reshape(projected, {batch_, -1, 1, depth_}),
                    results = reshape(out, {batch_, heads_, 1, depth_}),
                    by_head = transposed(reshape(earlier, {batch_, -1, 2 * heads_, depth_}), {0, 2, 1, 3});
        launch(Grid{.groups = {heads_, batch_}, .group = 256}, [&] {
            const Index text = group_id(1), head = group_id(0), count = read_[0] + 1;
            const auto query = load_tile<1, Depth>(queries, text, head, 0, 0) * scale();
            Tile<float, together, 1> largest = std::numeric_limits<float>::lowest(), total;
            Tile<float, together, Depth> sums;
            for (const Index first : range(0, count, together)) {
                const auto keys = load_tile<together, Depth>(by_head, text, head, first, 0),
                           values = load_tile<together, Depth>(by_head, text, heads_ + head, first, 0);
                const auto scores =
                    select(row_numbers(total) + first < count, sum(keys * query, KeepAxis{1}), -INFINITY);
                const auto next = max(largest, scores), kept = exp(largest - next), share = exp(scores - next);
                sums = sums * kept + share * values;
                total = total * kept + share;
                largest = next;
            }
            const auto weight = exp(largest - max(largest, KeepAxis{0}));
            store_tile(results, text, head, 0, 0, sum(sums * weight, KeepAxis{0}) / sum(total * weight, KeepAxis{0}));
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
