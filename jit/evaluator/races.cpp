#include "jit/evaluator/races.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

constexpr std::uint64_t whole_device = ~std::uint64_t{0};
constexpr std::array scopes{Scope::group, Scope::device};

std::size_t index_of(Scope scope) { return static_cast<std::size_t>(scope); }
bool acquires(Order order) { return order == Order::acquire || order == Order::acquire_release; }
bool releases(Order order) { return order == Order::release || order == Order::acquire_release; }

void learn(Knowledge& known, const Knowledge& more) {
    for (const auto& [chain, length] : more) known[chain] = std::max(known[chain], length);
}

Release release_now(Agent& agent) {
    Release release{agent.now, agent.known};
    ++agent.now.releases;
    return release;
}

bool conflict(const Touch& a, const Touch& b) {
    const bool in_one_scope =
        a.moment.group == b.moment.group || (a.scope == Scope::device && b.scope == Scope::device);
    return (a.writes || b.writes) && !(a.is_atomic && b.is_atomic && in_one_scope);
}

bool same_kind(const Touch& a, const Touch& b) {
    return a.writes == b.writes && a.is_atomic == b.is_atomic && a.scope == b.scope;
}

/// Whether one of the first `length` links has a count of at least `needed`. Their counts rise.
template <class Links, class Key>
bool reaches(const Links& all, const Key& key, std::uint32_t needed, std::uint32_t length) {
    const auto links = all.find(key);
    if (links == all.end()) return false;
    const auto first =
        std::ranges::partition_point(links->second, [&](const auto& link) { return link.count < needed; });
    return first != links->second.end() && first->position < length;
}

}  // namespace

std::optional<Touch> RaceDetector::touch(Shadow& shadow, const std::byte* address, const Touch& touch,
                                         const Agent& agent) const {
    auto& earlier = shadow[address];
    for (const Touch& other : earlier)
        if (conflict(other, touch) && !happened_before(other.moment, agent)) return other;

    if (touch.writes && !touch.is_atomic) earlier.clear();
    const auto is_superseded = [&](const Touch& other) {
        return same_kind(other, touch) && happened_before(other.moment, agent);
    };
    earlier.erase(std::remove_if(earlier.begin(), earlier.end(), is_superseded), earlier.end());

    // Of two, one from another group is worth more: no barrier can order it.
    const auto is_alike = [&](const Touch& other) { return same_kind(other, touch); };
    const auto first = std::find_if(earlier.begin(), earlier.end(), is_alike);
    const auto second = first == earlier.end() ? first : std::find_if(first + 1, earlier.end(), is_alike);
    if (second == earlier.end()) earlier.push_back(touch);
    else if (second->moment.group == first->moment.group) *second = touch;
    return std::nullopt;
}

bool RaceDetector::happened_before(const Moment& earlier, const Agent& agent) const {
    if (earlier.group == agent.now.group && (earlier.item == agent.now.item || earlier.barriers < agent.now.barriers))
        return true;
    return std::ranges::any_of(agent.known, [&](const auto& entry) {
        const Chain& chain = chains_[entry.first];
        return reaches(chain.by_item, std::pair(earlier.group, earlier.item), earlier.releases, entry.second) ||
               reaches(chain.by_group, earlier.group, earlier.barriers + 1, entry.second);
    });
}

void RaceDetector::synchronise(Agent& agent, const Node& node, const std::byte* address, bool is_shared, bool writes) {
    const auto reached = std::span(scopes).first(node.scope == Scope::device && !is_shared ? 2 : 1);
    const auto key = [&](Scope scope) {
        return std::pair(address, scope == Scope::group ? agent.now.group : whole_device);
    };
    for (const Scope scope : reached) {
        const auto found = chain_at_.find(key(scope));
        if (found == chain_at_.end()) continue;
        if (node.op == Op::atomic_store) {
            chain_at_.erase(found);
            continue;
        }
        Knowledge& into = acquires(node.order) ? agent.known : agent.seen[index_of(scope)];
        learn(into, chains_[found->second].carried);
    }
    if (!writes) return;
    const std::optional<Release> own = releases(node.order) ? std::optional(release_now(agent)) : std::nullopt;
    for (const Scope scope : reached) {
        const std::optional<Release>& release = own ? own : agent.fenced[index_of(scope)];
        if (!release) continue;
        const auto [entry, is_new] = chain_at_.try_emplace(key(scope), static_cast<std::uint32_t>(chains_.size()));
        if (is_new) chains_.emplace_back();
        append(entry->second, *release);
    }
}

void RaceDetector::append(std::uint32_t chain, const Release& release) {
    Chain& target = chains_[chain];
    const auto link = [&](std::vector<Chain::Link>& links, std::uint32_t count) {
        if (links.empty() || links.back().count < count) links.push_back({count, target.length});
    };
    link(target.by_item[{release.moment.group, release.moment.item}], release.moment.releases);
    link(target.by_group[release.moment.group], release.moment.barriers);
    learn(target.carried, release.known);
    target.carried[chain] = ++target.length;
}

void RaceDetector::fence(Agent& agent, Order order, Scope scope) {
    const std::size_t reached = index_of(scope) + 1;
    for (std::size_t k = 0; k < reached && acquires(order); ++k) learn(agent.known, agent.seen[k]);
    if (releases(order)) std::fill_n(agent.fenced.begin(), reached, release_now(agent));
}

void RaceDetector::pass_barrier(std::span<Agent* const> group) {
    Knowledge all;
    for (const Agent* agent : group) learn(all, agent->known);
    for (Agent* agent : group) {
        agent->known = all;
        ++agent->now.barriers;
    }
}

}  // namespace kiln::detail
