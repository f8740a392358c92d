// Each side of a race has its own arrays, since the OpenCL routes share no memory with CUDA.
#pragma once

#include "bench/kernels.hpp"
#include "bench/race.hpp"
#include "device.hpp"
#include "peers.hpp"

namespace bench {

enum class Side : std::uint8_t { kiln, peer };

constexpr std::size_t largest_size = std::size_t{1} << 28;

/// Memory of the host for results to be checked in. There are two places, each for the largest array.
inline void* place_on_host(std::size_t place) {
    static std::array<std::unique_ptr<std::uint64_t[]>, 2> places;
    if (!places.at(place)) places.at(place) = std::make_unique_for_overwrite<std::uint64_t[]>(largest_size);
    return places.at(place).get();
}

template <ScalarType T>
class Twin {
public:
    explicit Twin(std::size_t size, std::uint64_t seed = 0, Device device = nvidia_gpu())
        : own(Buffer<T>(size, uninitialized, device).slice(0, size)), memory_(nvidia::allocate(size * sizeof(T))) {
        for (const Side side : {Side::kiln, Side::peer}) fill(side, seed);
    }

    /// The seed 0 gives each element its index.
    void fill(Side side, std::uint64_t seed) const {
        if (side == Side::peer) nvidia::fill(peer(), size(), seed);
        else if (seed == 0) own = iota<T>(own.size());
        else own = elements<T>(own.size(), seed);
    }

    void spoil(Side side) const {
        if (side == Side::peer) nvidia::set_all_bits(peer(), own.size() * sizeof(T));
        else kiln::fill(own, T(-1));
    }

    std::span<T> read(Side side, std::size_t count, std::size_t place = 0) const {
        const std::span result(static_cast<T*>(place_on_host(place)), count);
        if (side == Side::peer) nvidia::copy(result.data(), peer(), result.size_bytes());
        else own.slice(0, count).read(result);
        return result;
    }

    T* peer() const { return static_cast<T*>(memory_.get()); }
    int size() const { return static_cast<int>(own.size()); }

    const Span<T> own;

private:
    std::shared_ptr<void> memory_;
};

struct Sides {
    Call own;
    const char* peer_name;
    Call peer;
    /// Spoils the output, or restores an input that the call changes.
    std::function<void(Side)> reset;
    std::function<bool(Side)> is_right;
    bool resets_for_each_call = false;
};

inline Race gpu_race(const std::string& work, double goal, int calls_per_wait, const Sides& sides,
                     Device gpu = nvidia_gpu()) {
    const auto runner = [&](Side side, const char* name, const Call& call, const Call& wait) {
        const Call reset = [=] { sides.reset(side); };
        return Runner{name, call, checked_by(reset, [=] { return sides.is_right(side); }), wait,
                      sides.resets_for_each_call ? reset : Call()};
    };
    return {work,
            goal,
            calls_per_wait,
            runner(Side::kiln, "kiln", sides.own, [gpu] { gpu.wait(); }),
            {runner(Side::peer, sides.peer_name, sides.peer, nvidia::wait)}};
}

}  // namespace bench
