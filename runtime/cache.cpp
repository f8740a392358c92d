#include "runtime/cache.hpp"

#include "jit/counters.hpp"
#include "jit/dump.hpp"
#include "jit/tree/builder.hpp"
#include "runtime/bundle.hpp"
#include "runtime/disk_cache.hpp"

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

/// A literal is compiled in until it is seen to change, in this process or an earlier one.
Binding binding_after(const Binding* last, std::span<const std::uint64_t> literals, bool takes_all) {
    Binding binding{std::vector<bool>(literals.size(), takes_all), {literals.begin(), literals.end()}};
    if (last != nullptr && last->values.size() == literals.size() && !takes_all)
        for (std::size_t k = 0; k < literals.size(); ++k)
            binding.is_argument[k] = last->is_argument[k] || literals[k] != last->values[k];
    return binding;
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
    CacheEntry& entry = find_or_add(builder, signature, options, kind, complete);
    if (profile::is_on()) profile::add("trace", entry.name(), builder.started, profile::Clock::now() - builder.started);
    return entry;
}

CacheEntry& CacheEntry::find_or_add(Builder& builder, TypeSignature signature, Options options, const char* kind,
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

const CacheEntry::Version& CacheEntry::version_for(Backend& backend, const GroupShape& group,
                                                   std::span<const std::uint64_t> literals) {
    // Held while compiling, so that threads which all make a kernel's first call share one compilation.
    const std::scoped_lock lock(mutex_);
    auto target =
        std::ranges::find_if(targets_, [&](const Target& t) { return t.backend == &backend && t.group == group; });
    if (target == targets_.end()) target = targets_.insert(target, {&backend, group, {}});
    for (const Version& version : target->versions)
        if (version.binding.accepts(literals)) return version;
    return target->versions.emplace_back(obtain(*target, literals));
}

CacheEntry::Version CacheEntry::obtain(const Target& target, std::span<const std::uint64_t> literals) const {
    const Backend& backend = *target.backend;
    const DiskCache disk;
    const bool uses_disk = backend.compiler() != nullptr && disk.obstacle().empty();
    StoredKernel wanted{.name = name_, .binding = binding_after(nullptr, literals, false)};
    std::optional<Version> loaded;
    if (uses_disk || (backend.compiler() != nullptr && has_bundles())) {
        wanted.fingerprint = fingerprint_of(tree_, target.group, options_);
        wanted.target = backend.compiler()->target();
        load_from_bundles(wanted, [&](const StoredKernel& stored) { loaded = load(target, stored); });
        if (loaded) return std::move(*loaded);
    }

    // The name keeps two kernels that differ only in their literals from making arguments of each other's.
    const std::string key = fmt::format("{}\n{}\n{}\n{}\n{}", name_, wanted.fingerprint, wanted.target,
                                        backend.info.name, backend.info.driver);
    std::vector<StoredKernel> known = uses_disk ? disk.read(key) : std::vector<StoredKernel>{};
    std::erase_if(known, [&](const StoredKernel& stored) {
        if (stored.fingerprint != wanted.fingerprint || stored.target != wanted.target) return true;
        if (loaded || !stored.binding.accepts(literals) || Dump::is_asked_for()) return false;
        try {
            loaded = load(target, stored);
        } catch (const BuildError&) {
            return true;
        }
        return false;
    });
    if (loaded) return std::move(*loaded);

    constexpr std::size_t most_versions = 3;
    const Binding* last = !target.versions.empty() ? &target.versions.back().binding
                          : !known.empty()         ? &known.back().binding
                                                   : nullptr;
    wanted.binding = binding_after(last, literals, target.versions.size() + 1 >= most_versions);
    Version version = compile(target, wanted);
    if (uses_disk) {
        if (std::optional<Code> binary = version.program->driver_binary()) wanted.code = std::move(*binary);
        known.push_back(std::move(wanted));
        disk.write(key, std::span(known).last(std::min(known.size(), most_versions)));
    }
    return version;
}

KernelSource CacheEntry::source_for(const Target& target, const Binding& binding) const {
    const DeviceInfo& device = target.backend->info;
    KernelSource kernel{name_, bind_literals(tree_, binding.values, binding.is_argument), target.group, options_,
                        Needs(tree_, target.group.subgroups(device.subgroup_size))};
    check_device_can_run(kernel, device);
    return kernel;
}

CacheEntry::Version CacheEntry::load(const Target& target, const StoredKernel& stored) const {
    const profile::Interval interval("load", name_);
    KernelSource kernel = source_for(target, stored.binding);
    Version version{stored.binding, kernel.needs.shared_bytes, target.backend->load(std::move(kernel), stored.code)};
    ++counters.disk_hits;
    return version;
}

CacheEntry::Version CacheEntry::compile(const Target& target, StoredKernel& stored) const try {
    const profile::Interval interval("compile", name_);
    KernelSource kernel = source_for(target, stored.binding);
    if (const Compiler* compiler = target.backend->compiler()) stored.code = compiler->compile(kernel);
    Version version{stored.binding, kernel.needs.shared_bytes, target.backend->load(std::move(kernel), stored.code)};
    ++counters.compiles;
    return version;
} catch (const BuildError& error) {
    throw BuildError(
        fmt::format("kiln: cannot build {} for \"{}\": {}", name_, target.backend->info.name, error.what()));
}

std::vector<StoredKernel> CacheEntry::compile_all_again(FunctionRef<const Compiler*(Backend&)> compiler_for) {
    std::vector<StoredKernel> kernels;
    const std::shared_lock lock(cache().mutex);
    for (auto& [hash, entry] : cache().entries) {
        const std::scoped_lock entry_lock(entry.mutex_);
        for (const Target& target : entry.targets_)
            if (const Compiler* compiler = compiler_for(*target.backend))
                for (const Version& version : target.versions)
                    kernels.push_back({entry.name_, fingerprint_of(entry.tree_, target.group, entry.options_),
                                       compiler->target(), version.binding,
                                       compiler->compile(entry.source_for(target, version.binding))});
    }
    return kernels;
}

}  // namespace kiln::detail
