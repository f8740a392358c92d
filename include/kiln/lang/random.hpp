// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): each number is a function of its seed, stream and position.
#pragma once

#include <kiln/lang/elementwise.hpp>

namespace kiln {

/// What random bits can be drawn as.
template <class T>
concept RandomNumber = std::floating_point<T> || std::same_as<T, std::uint32_t> || std::same_as<T, std::uint64_t>;

namespace detail {

/// `Wide` is `uint64_t` or its `Value`. The block is the counter's low half, the stream its high half, and the seed
/// the key.
template <class Wide>
auto philox(const Wide& seed, const Wide& stream, const Wide& block) {
    [[maybe_unused]] const ConstantsIfTraced<Wide> constants{};
    const auto low = [](const Wide& wide) { return kiln::cast<std::uint32_t>(wide); };
    const auto high = [](const Wide& wide) { return kiln::cast<std::uint32_t>(wide >> 32); };
    auto a = low(block), b = high(block), c = low(stream), d = high(stream), key0 = low(seed), key1 = high(seed);
    for (int round = 0; round < 10; ++round) {
        const Wide first = a * std::uint64_t{0xD2511F53}, second = c * std::uint64_t{0xCD9E8D57};
        a = high(second) ^ b ^ key0;
        b = low(second);
        c = high(first) ^ d ^ key1;
        d = low(first);
        key0 += 0x9E3779B9U;
        key1 += 0xBB67AE85U;
    }
    return kiln::make<uint4>(a, b, c, d);
}

template <RandomNumber T, class Bits>
auto uniform_from(const Bits& bits) {
    [[maybe_unused]] const ConstantsIfTraced<Bits> constants{};
    if constexpr (std::same_as<T, float>) return kiln::cast<float>(kiln::cast<int>(bits >> 8)) * 0x1p-24F;
    else if constexpr (std::same_as<T, double>)
        return kiln::cast<double>(kiln::cast<std::int64_t>(bits >> 11)) * 0x1p-53;
    else return bits;
}

/// `quantile`. A route may work it out from the probability in a quicker way, which differs only by rounding.
Value<float> known_as_quantile(const Value<float>& probability, const Value<float>& quantile);

// One bit is the sign. The rest make a probability up to 1/2, where floating values are dense enough for the tail.
template <std::floating_point T, class Bits>
auto normal_from(const Bits& bits) {
    [[maybe_unused]] const ConstantsIfTraced<Bits> constants{};
    using Signed = std::make_signed_t<Plain<Bits>>;
    constexpr T step = sizeof(T) == 4 ? T(0x1p-32) : T(0x1p-64);
    const auto probability = (kiln::cast<T>(kiln::cast<Signed>(bits >> 1)) + T(0.5)) * step;
    auto x = kiln::normal_quantile(probability);
    if constexpr (std::same_as<decltype(x), Value<float>>) x = known_as_quantile(probability, x);
    return kiln::select((bits & 1U) == 0U, x, -x);
}

/// What `Rng` and `HostRng` are.
template <class Wide>
class PhiloxStream {
public:
    /// `offset` skips so many 32-bit words.
    explicit PhiloxStream(const Wide& seed, const Wide& stream = 0U, const Wide& offset = 0U)
        : seed_(seed), stream_(stream), position_(offset) {
        [[maybe_unused]] const ConstantsIfTraced<Wide> constants{};
        when((position_ & 3U) != 0U, [&] { refill(); });
    }

    /// In [0, 1) for a floating `T`, and of any value for an integer. A `T` of 64 bits takes two words, low half first.
    template <RandomNumber T = float>
    auto uniform() {
        return uniform_from<T>(bits<T>());
    }

    /// With mean 0 and variance 1. It takes as many words as `uniform`.
    template <std::floating_point T = float>
    auto normal() {
        return normal_from<T>(bits<T>());
    }

private:
    void refill() { words_ = philox<Wide>(seed_, stream_, position_ >> 2); }

    template <class T>
    auto bits() {
        [[maybe_unused]] const ConstantsIfTraced<Wide> constants{};
        if constexpr (sizeof(T) == 8) {
            const Wide low = bits<std::uint32_t>(), high = bits<std::uint32_t>();
            return high << 32 | low;
        } else {
            when((position_ & 3U) == 0U, [&] { refill(); });
            return std::remove_cvref_t<decltype(words_.x)>(words_[position_++ & 3U]);
        }
    }

    Wide seed_, stream_, position_;
    std::conditional_t<TracedData<Wide>, Value<uint4>, uint4> words_{};
};

}  // namespace detail

/// Random numbers inside a kernel: `Rng g(seed, stream); g.normal();`. Streams are independent, so give each work-item
/// its own.
using Rng = detail::PhiloxStream<Value<std::uint64_t>>;
/// The numbers of `Rng`, on the host.
using HostRng = detail::PhiloxStream<std::uint64_t>;

}  // namespace kiln
