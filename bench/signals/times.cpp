// For each line "WORK TYPE BATCH LENGTH..." it prints the seconds of kiln and of the peer, and for a transform perhaps
// kiln's error over the peer's. race.py draws the lines.
#include "bench/turns.hpp"
#include "peer.hpp"

#include <kiln/cuda.hpp>
#include <kiln/kiln.hpp>

#include <fmt/core.h>

#include <iostream>
#include <map>
#include <numbers>
#include <sstream>

namespace {

using namespace kiln;
using Exact = std::complex<long double>;

Device device() { return default_device(); }
CUstream_st* stream() { return device().is_gpu() ? cu::native(device().queue()) : nullptr; }

template <class T>
T* address(Buffer<T>& elements) {
    return device().is_gpu() ? cu::native(elements) : map_to_host(elements).data();
}

void race(const bench::Call& own, const std::vector<bench::Call>& peers) {
    std::array<double, 2> worst{0, 1};
    for (const bench::Call& peer : peers)
        if (const auto seconds = bench::median_seconds({own, peer}, device());
            seconds[0] / seconds[1] > worst[0] / worst[1])
            worst = seconds;
    fmt::print("{} {}", worst[0], worst[1]);
}

template <class T>
void expect_alike(const Buffer<T>& own, const Buffer<T>& theirs) {
    if (const double error = std::sqrt(sum(norm(own - theirs)) / sum(norm(theirs))); !(error < 1e-4))
        throw std::runtime_error(fmt::format("The two results differ by {}.", error));
}

template <class T, bool IsReal>
void race_transform(int batch, const std::vector<int>& lengths) {
    using In = std::conditional_t<IsReal, T, std::complex<T>>;
    Shape from{batch}, to{batch};
    for (const int& length : lengths) {
        from.append(static_cast<std::size_t>(length));
        to.append(static_cast<std::size_t>(IsReal && &length == &lengths.back() ? length / 2 + 1 : length));
    }
    Buffer<In> x(from.size(), device());
    Buffer<std::complex<T>> own(to.size(), device()), theirs(to.size(), device());
    const bench::Call peer =
        bench::transform_call({sizeof(T) == 8, IsReal, batch, lengths}, address(x), address(theirs), stream());
    if constexpr (IsReal) x = uniform<T>(x.size(), 1) - T{0.5};
    else x = polar(uniform<T>(x.size(), 1), uniform<T>(x.size(), 2) * 2 * std::numbers::pi_v<T>);
    const Axes axes = lengths.size() == 1 ? Axes{1} : lengths.size() == 2 ? Axes{1, 2} : Axes{1, 2, 3};
    const auto shaped = reshape(x, from);
    const auto transform = [&] {
        if constexpr (IsReal) rfft(shaped, own, axes);
        else fft(shaped, own, axes);
    };
    race(transform, {peer});
    expect_alike(own, theirs);

    if (device().is_gpu() || lengths.size() > 1) return;
    const std::vector<In> first = x.slice(0, from[1]).to_vector();
    const std::vector<Exact> exact = bench::exact_transform(lengths, {first.begin(), first.end()});
    const auto error_of = [&](const Buffer<std::complex<T>>& results) {
        long double squares = 0;
        for (std::size_t k = 0; const std::complex<T>& each : results.slice(0, to[1]).to_vector())
            squares += std::norm(Exact(each) - exact[k++]);
        return std::sqrt(squares);
    };
    fmt::print(" {}", error_of(own) / error_of(theirs));
}

/// The peer has one of kiln's maps before it and one after it.
void race_spectrogram(int batch, const std::vector<int>& lengths) {
    const int length = lengths.front(), half = length / 2 + 1;
    const auto x = eval_shaped(reshape(
        uniform<float>(static_cast<std::size_t>(batch) * static_cast<std::size_t>(length), 1) - 0.5F, {batch, length}));
    const Buffer<float> window =
        0.5F - 0.5F * cos(iota<int>(x.shape()[1]) * (2 * std::numbers::pi_v<float> / static_cast<float>(length)));
    Buffer<float> windowed(x.size()), own(Shape{batch, half}.size()), theirs(own.size());
    Buffer<std::complex<float>> spectrum(own.size());
    const bench::Call transform =
        bench::transform_call({false, true, batch, lengths}, address(windowed), address(spectrum), stream());
    const auto decibels = [](auto value) { return 10 * log10(norm(value) + 1e-6F); };
    const auto in_steps = [&] {
        windowed = x * window;
        transform();
        theirs = map(decibels, spectrum);
    };
    race([&] { rfft(x * window, own, decibels); }, {in_steps});
    expect_alike(own, theirs);
}

/// With a batch of 2, the weights are separable. The peer is a copy.
void race_blur(int passes, const std::vector<int>& lengths) {
    const Shape shape{lengths[0], lengths[0]};
    const int taps = lengths[1];
    const auto image = eval_shaped(reshape(uniform<float>(shape.size(), 1), shape)), between = zeros<float>(shape),
               out = zeros<float>(shape);
    const Buffer<float> weights = uniform<float>(Shape{taps, passes == 1 ? taps : 1}.size(), 2);
    const auto blur = [&] {
        if (passes == 2) between = convolve(image, reshape(weights, {1, taps}), Boundary::mirror);
        out = convolve(passes == 2 ? between : image, reshape(weights, {taps, -1}), Boundary::mirror);
    };
    race(blur, {[&] { out = map([](auto v) { return v; }, image); }});
}

/// The columns are random but for the stencil's, whose grid wraps around.
void race_sparse(std::string_view kind, int rows) {
    const auto count = static_cast<std::size_t>(rows);
    Buffer<int> offsets(count + 1);
    if (kind == "stencil") fill(offsets, 5);
    else if (kind == "long") offsets = cast<int>(400 + 200 * uniform<float>(count + 1, 1));
    else offsets = cast<int>(min(4 * pow(1 - uniform<double>(count + 1, 1), -1 / 1.25), rows));
    exclusive_scan(offsets, offsets, 0);
    const auto entries = static_cast<std::size_t>(offsets.get(count));
    const int side = static_cast<int>(std::sqrt(rows));
    const auto k = iota<int>(entries);
    Buffer<int> columns = cast<int>(uniform<double>(entries, 2) * rows);
    if (kind == "stencil") columns = (k / 5 + rows + (k % 5 - 2) % 2 + (k % 5 - 2) / 2 * side) % rows;
    Buffer<float> values = uniform<float>(entries, 3), x = uniform<float>(count, 4), own(count), theirs(count);
    const auto matrix = SparseMatrix<float>::from_csr(count, count, offsets, columns, values);
    race([&] { matmul(matrix, x, own); },
         bench::sparse_calls({count, entries, address(offsets), address(columns), address(values)}, address(x),
                             address(theirs), stream()));
    expect_alike(own, theirs);
}

}  // namespace

int main() try {
    setenv("KILN_DEVICE", bench::peers_route(), 0);
    const std::map<std::string, void (*)(int, const std::vector<int>&)> races{
        {"complex float", race_transform<float, false>}, {"complex double", race_transform<double, false>},
        {"real float", race_transform<float, true>},     {"real double", race_transform<double, true>},
        {"spectrogram float", race_spectrogram},         {"blur float", race_blur}};
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream words(line);
        std::string work, type;
        int batch = 1;
        words >> work >> type >> batch;
        const std::vector<int> lengths(std::istream_iterator<int>{words}, {});
        if (const auto found = races.find(fmt::format("{} {}", work, type)); found != races.end())
            found->second(batch, lengths);
        else race_sparse(work, lengths.at(0));
        std::cout << '\n' << std::flush;
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
