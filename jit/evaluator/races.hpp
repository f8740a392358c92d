// Finds data races, by following what happens before what: program order, barriers, and release and acquire.
#pragma once

#include "jit/tree/tree.hpp"

#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>

namespace kiln::detail {

/// A point in one work-item's run.
struct Moment {
    std::uint64_t group = 0;
    std::uint32_t item = 0;      ///< Within the group.
    std::uint32_t barriers = 0;  ///< That it has passed.
    std::uint32_t releases = 0;  ///< That it has made.
};

/// For each chain of releases, how many of them have been acquired. A vector clock would have an entry for every
/// work-item; this has one for each atomic variable that was used to synchronise.
using Knowledge = boost::container::flat_map<std::uint32_t, std::uint32_t>;

struct Release {
    Moment moment;
    Knowledge known;
};

/// What the detector keeps for a work-item.
struct Agent {
    Moment now;
    Knowledge known;
    /// By `Scope`: what relaxed reads have seen, for a later fence to acquire, and what the last fence has prepared for
    /// later relaxed writes to release.
    std::array<Knowledge, 2> seen;
    std::array<std::optional<Release>, 2> fenced;
};

struct Touch {
    Moment moment;
    NodeId node = 0;
    bool writes = false, is_atomic = false;
    Scope scope = Scope::device;
};

/// The accesses to each address that a later one could still race with.
using Shadow = std::unordered_map<const std::byte*, boost::container::small_vector<Touch, 2>>;

class RaceDetector {
public:
    /// Notes an access, and returns an earlier one that races with it. It keeps two unordered accesses of each kind for
    /// an address, so it can miss a race among more, but never invents one.
    std::optional<Touch> touch(Shadow& shadow, const std::byte* address, const Touch& touch, const Agent& agent) const;

    /// What an atomic operation acquires and releases. It follows the `touch`.
    void synchronise(Agent& agent, const Node& node, const std::byte* address, bool is_shared, bool writes);
    static void fence(Agent& agent, Order order, Scope scope);
    static void pass_barrier(std::span<Agent* const> group);

    Shadow global_shadow;

private:
    /// The releases on one variable since it was last plainly stored to.
    struct Chain {
        struct Link {
            std::uint32_t count, position;
        };
        std::uint32_t length = 0;
        Knowledge carried;
        std::map<std::pair<std::uint64_t, std::uint32_t>, std::vector<Link>> by_item;
        std::unordered_map<std::uint64_t, std::vector<Link>> by_group;
    };

    bool happened_before(const Moment& earlier, const Agent& agent) const;
    void append(std::uint32_t chain, const Release& release);

    std::deque<Chain> chains_;
    /// By address and group. Releases that reach the whole device have a chain of their own.
    std::map<std::pair<const std::byte*, std::uint64_t>, std::uint32_t> chain_at_;
};

}  // namespace kiln::detail
