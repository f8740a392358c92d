#include "algorithm_peers.hpp"
#include "bench/race.hpp"
#include "device.hpp"

#include <kiln/kiln.hpp>

#include <algorithm>
#include <cmath>
#include <random>

namespace bench {
namespace {

using namespace kiln;
using Outputs = AlgorithmOutputs;

constexpr std::size_t size = std::size_t{1} << 28, side = AlgorithmInputs::side, bins = AlgorithmInputs::bins;

AlgorithmInputs make_inputs() {
    AlgorithmInputs in{
        Words(size), std::vector<std::uint8_t>(size), random_floats(size, 2), {0}, std::vector<int>(size)};
    // Pareto's distribution with exponent 1.25: rows have 4 entries or more, about 19 on average, and a few have
    // millions.
    std::mt19937 random(3);
    for (std::size_t end = 0; end < size; in.row_offsets.push_back(static_cast<int>(end)))
        end = std::min(
            size, end + static_cast<std::size_t>(4 * std::pow(1 - std::generate_canonical<double, 32>(random), -0.8)));
    const Words words = random_words(size, 1);
    std::uint32_t key = 0;
    for (std::size_t i = 0; i < size; ++i) {
        const std::uint32_t word = words[i];
        in.run_keys[i] = key += word % 16 == 0 ? 1 : 0;
        in.bytes[i] = static_cast<std::uint8_t>(word);
        in.columns[i] = static_cast<int>(word * (in.row_offsets.size() - 1) >> 32);
    }
    return in;
}

struct Data {
    template <class T>
    Buffer<T> on_gpu(const std::vector<T>& values) const {
        return Buffer<T>(values, gpu);
    }

    void restore() {
        fill(keys, 0U);
        fill(totals, -1.0F);
        count = 0;
    }

    Device gpu = nvidia_gpu();
    AlgorithmInputs in = make_inputs();
    std::size_t rows = in.row_offsets.size() - 1, count = 0;
    Buffer<std::uint32_t> run_keys = on_gpu(in.run_keys), keys = run_keys.clone();
    Buffer<std::uint8_t> bytes = on_gpu(in.bytes);
    Buffer<float> reals = on_gpu(in.reals), totals = reals.clone();
    Buffer<int> row_offsets = on_gpu(in.row_offsets), columns = on_gpu(in.columns);
    GpuAlgorithmPeers peers{in};
};

/// Total s is that of `term(i)` from `offsets[s]` up to `offsets[s + 1]`.
template <class Term>
bool are_totals(const Outputs& out, const std::vector<int>& offsets, const Term& term) {
    const std::vector<float> totals = out.totals(offsets.size() - 1);
    bool are_right = true;
#pragma omp parallel for reduction(&& : are_right)
    for (std::size_t segment = 0; segment < totals.size(); ++segment) {
        double exact = 0;
        for (int i = offsets[segment]; i < offsets[segment + 1]; ++i) exact += term(static_cast<std::size_t>(i));
        are_right = are_right && std::abs(totals[segment] - exact) <= 1e-3 * exact;
    }
    return are_right;
}

bool are_run_totals(const Outputs& out, const AlgorithmInputs& in) {
    Words keys;
    std::vector<int> offsets;
    for (std::size_t i = 0; i < size; ++i) {
        if (i > 0 && in.run_keys[i] == keys.back()) continue;
        keys.push_back(in.run_keys[i]);
        offsets.push_back(static_cast<int>(i));
    }
    offsets.push_back(size);
    return out.keys(out.count) == keys && are_totals(out, offsets, [&](std::size_t i) { return in.reals[i]; });
}

bool are_row_sums(const Outputs& out, const AlgorithmInputs& in) {
    std::vector<int> offsets;
    for (std::size_t first = 0; first <= size; first += side) offsets.push_back(static_cast<int>(first));
    return are_totals(out, offsets, [&](std::size_t i) { return in.reals[i]; });
}

bool is_sparse_product(const Outputs& out, const AlgorithmInputs& in) {
    return are_totals(out, in.row_offsets,
                      [&](std::size_t i) { return in.reals[i] * in.reals[static_cast<std::size_t>(in.columns[i])]; });
}

template <class T>
auto reader_of(const Buffer<T>& buffer) {
    return [&buffer](std::size_t count) { return buffer.slice(0, count).to_vector(); };
}

bool is_histogram(const Outputs& out, const AlgorithmInputs& in) {
    Words counts(bins);
    for (const std::uint8_t byte : in.bytes) ++counts[byte];
    return out.keys(bins) == counts;
}

using Check = std::function<bool(const Outputs&)>;

Race race(Data& data, const char* work, double goal, Call own, const std::vector<std::pair<const char*, Call>>& peers,
          const Check& is_right) {
    const auto runner = [&](const char* name, Call call, const Call& restore, Call wait,
                            const std::function<Outputs()>& read) {
        const auto check = [=](const Runner& self) {
            restore();
            self.call();
            return is_right(read());
        };
        return Runner{name, std::move(call), check, std::move(wait)};
    };
    Race made{work, goal, 10,
              runner(
                  "kiln", std::move(own), [&data] { data.restore(); }, [&data] { data.gpu.wait(); },
                  [&data] { return Outputs{reader_of(data.keys), reader_of(data.totals), data.count}; })};
    for (const auto& [name, call] : peers)
        made.peers.push_back(runner(
            name, call, [&data] { data.peers.restore(); }, [&data] { data.peers.wait(); },
            [&data] { return data.peers.read(); }));
    return made;
}

std::vector<Race> races() {
    // Never destroyed: CUDA's runtime may be gone by then.
    static Data& data = *new Data;
    static const AlgorithmInputs& in = data.in;
    return {
        race(
            data, "GPU, 2^28: reduce_by_key", 0.9,
            [] { data.count = reduce_by_key(data.run_keys, data.reals, data.keys, data.totals); },
            {{"cub::DeviceReduce::ReduceByKey", [] { data.peers.reduce_by_key(); }}},
            [](const Outputs& out) { return are_run_totals(out, in); }),
        race(
            data, "GPU, 2^28: histogram of bytes", 0.9, [] { histogram(data.bytes, data.keys.slice(0, bins)); },
            {{"cub::DeviceHistogram::HistogramEven", [] { data.peers.histogram(); }}},
            [](const Outputs& out) { return is_histogram(out, in); }),
        race(
            data, "GPU, 16384^2: row sums", 1,
            [] { reduce_into(data.totals.slice(0, side), reshape(data.reals, {side, side}), Axis{1}, 0.0F); },
            {{"cub::DeviceSegmentedReduce::Sum", [] { data.peers.row_sums(); }}},
            [](const Outputs& out) { return are_row_sums(out, in); }),
        race(
            data, "GPU, 2^28: sparse matrix times vector", 0.8,
            [] {
                segmented_reduce(data.reals * gather(data.reals.slice(0, data.rows), data.columns), data.row_offsets,
                                 data.totals.slice(0, data.rows), 0.0F);
            },
            {{"cusparseSpMV, algorithm 1", [] { data.peers.sparse_product(0); }},
             {"cusparseSpMV, algorithm 2", [] { data.peers.sparse_product(1); }}},
            [](const Outputs& out) { return is_sparse_product(out, in); }),
    };
}

const Entry entry{{"gpu/keys-and-segments", races}};

}  // namespace
}  // namespace bench
