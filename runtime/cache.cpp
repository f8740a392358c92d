#include "runtime/cache.hpp"

#include "jit/counters.hpp"
#include "jit/tree/builder.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <shared_mutex>
#include <unordered_map>

namespace kiln::detail {
namespace {

struct Cache {
    std::shared_mutex mutex;
    std::unordered_multimap<std::uint64_t, CacheEntry> entries;
};

// Never destroyed: a global's destructor may still launch, and a driver may be gone by then.
Cache& cache() {
    static auto* const instance = new Cache;
    return *instance;
}

void check_device_can_run(const KernelSource& kernel, const DeviceInfo& device) {
    if (kernel.needs.groups && !kernel.group.is_grid())
        throw LaunchError(fmt::format("kiln: {} uses groups at {}, so it needs a Grid, not a Range.", kernel.name,
                                      describe(*kernel.needs.groups)));
    const auto refuse = [&](const char* need) {
        throw Unsupported(
            fmt::format("kiln: {} needs {}, which \"{}\" does not have.", kernel.name, need, device.name));
    };
    if (kernel.needs.doubles && !device.has_doubles) refuse("double (perhaps for a literal: 0.5 instead of 0.5f)");
    if (kernel.needs.wide_atomics && !device.has_wide_atomics) refuse("64-bit atomics");
    if (kernel.options.math == Math::strict && !device.has_strict_math) refuse("IEEE 754 rounding for Math::strict");
    check_shared_memory(kernel.name, kernel.needs.shared_bytes, device);
}

}  // namespace

void check_shared_memory(const std::string& kernel, std::uint64_t bytes, const DeviceInfo& device) {
    if (bytes > device.max_shared_bytes)
        throw LaunchError(fmt::format("kiln: {} needs {} bytes of shared memory; \"{}\" has {}.", kernel, bytes,
                                      device.name, device.max_shared_bytes));
}

CacheEntry::CacheEntry(Tree tree, NodeId shape_size, TypeSignature signature, Options options, std::string_view kind)
    : tree_(std::move(tree)), shape_size_(shape_size), signature_(signature), options_(options), kind_(kind),
      name_(fmt::format("{} ({})", kind, describe(tree_.locations.front()))) {
    for (const Node& node : tree_.nodes) {
        if (node.op != Op::argument || static_cast<LogUse>(node.a) == LogUse::none) continue;
        log_use_ = std::max(log_use_, static_cast<LogUse>(node.a));
        log_argument_ = node.data;
    }
}

bool CacheEntry::has_shape(const Tree& tree, NodeId size, TypeSignature signature, Options options,
                           std::string_view kind) const {
    return signature == signature_ && kind == kind_ && options == options_ && size == shape_size_ &&
           tree.arguments == tree_.arguments &&
           std::memcmp(tree.nodes.data(), tree_.nodes.data(), size * sizeof(Node)) == 0;
}

CacheEntry& CacheEntry::find(Builder& builder, TypeSignature signature, Options options, const char* kind,
                             FunctionRef<void()> complete) {
    builder.check_complete();
    const Tree& tree = builder.tree;
    const NodeId size = tree.size();
    const std::uint64_t hash =
        XXH3_64bits_withSeed(tree.nodes.data(), size * sizeof(Node), std::bit_cast<std::uintptr_t>(signature));
    const auto look_up = [&]() -> CacheEntry* {
        for (auto [entry, end] = cache().entries.equal_range(hash); entry != end; ++entry)
            if (entry->second.has_shape(tree, size, signature, options, kind)) return &entry->second;
        return nullptr;
    };
    {
        const std::shared_lock lock(cache().mutex);
        if (CacheEntry* entry = look_up()) return *entry;
    }
    {
        const ConstantLiterals constants;
        complete();
    }
    builder.finish();
    const std::unique_lock lock(cache().mutex);
    if (CacheEntry* made_meanwhile = look_up()) return *made_meanwhile;
    return cache()
        .entries
        .emplace(std::piecewise_construct, std::tuple(hash),
                 std::forward_as_tuple(tree, size, signature, options, kind))
        ->second;
}

bool CacheEntry::Version::accepts(std::span<const std::uint64_t> literals) const {
    for (std::size_t k = 0; k < literals.size(); ++k)
        if (literals[k] != values[k] && !is_argument[k]) return false;
    return true;
}

const CacheEntry::Version& CacheEntry::version_for(Backend& backend, const GroupShape& group,
                                                   std::span<const std::uint64_t> literals) {
    // Held while compiling, so that threads which all make a kernel's first call share one compilation.
    const std::scoped_lock lock(mutex_);
    auto target =
        std::ranges::find_if(targets_, [&](const Target& t) { return t.backend == &backend && t.group == group; });
    if (target == targets_.end()) target = targets_.insert(target, {&backend, group, {}});
    for (const Version& version : target->versions)
        if (version.accepts(literals)) return version;
    return target->versions.emplace_back(compile(*target, literals));
}

// The first version compiles every literal in, the second those that have not changed, and the third none.
CacheEntry::Version CacheEntry::compile(const Target& target, std::span<const std::uint64_t> literals) const {
    Version version{.is_argument = std::vector<bool>(literals.size()), .values{literals.begin(), literals.end()}};
    if (!target.versions.empty())
        for (std::size_t k = 0; k < literals.size(); ++k)
            version.is_argument[k] = target.versions.size() > 1 || literals[k] != target.versions.front().values[k];

    const DeviceInfo& device = target.backend->info;
    KernelSource kernel{name_, bind_literals(tree_, literals, version.is_argument), target.group, options_,
                        Needs(tree_, target.group.subgroups(device.subgroup_size))};
    check_device_can_run(kernel, device);
    version.static_shared_bytes = kernel.needs.shared_bytes;
    try {
        version.program = target.backend->build(std::move(kernel));
    } catch (const BuildError& error) {
        throw BuildError(fmt::format("kiln: cannot build {} for \"{}\": {}", name_, device.name, error.what()));
    }
    ++counters.compiles;
    return version;
}

}  // namespace kiln::detail
