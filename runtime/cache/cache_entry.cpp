#include "runtime/cache/cache_entry.hpp"

#include "jit/dump.hpp"
#include "jit/gradients/gradients.hpp"
#include "jit/passes/passes.hpp"
#include "jit/tiles/expand.hpp"
#include "jit/tree/tile_instruction.hpp"
#include "runtime/cache/bundle.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/core/counters.hpp"
#include "runtime/core/floating_point.hpp"
#include "runtime/core/profile.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace kiln::detail {
namespace {

void check_device_can_run(const KernelSource& kernel, const Backend& backend) {
    const Capabilities& device = backend.capabilities;
    if (kernel.needs.groups && !kernel.group.is_grid())
        throw LaunchError(fmt::format("kiln: {} uses groups at {}, so it needs a Grid, not a Range.", kernel.name,
                                      describe(*kernel.needs.groups)));
    const auto refuse = [&](const char* need) {
        throw Unsupported(
            fmt::format("kiln: {} needs {}, which \"{}\" does not have.", kernel.name, need, backend.info.name));
    };
    if (kernel.needs.doubles && !device.has_doubles) refuse("double (perhaps for a literal: 0.5 instead of 0.5f)");
    if (kernel.needs.wide_atomics && !device.has_wide_atomics) refuse("64-bit atomics");
    if (!device.orders_between_groups && orders_between_groups(kernel.tree))
        refuse("acquires and releases between groups (within one, pass Scope::group)");
    if (kernel.options.math == Math::strict && !device.has_strict_math) refuse("IEEE 754 rounding for Math::strict");
    check_shared_memory(kernel.name, kernel.needs.shared_bytes, backend);
}

TileDevice for_tiles(const Backend& backend) {
    const Capabilities& device = backend.capabilities;
    const Family family = backend.info.family;
    return {device.subgroup_size, device.max_shared_bytes, device.matrix_instructions,
            family != Family::simd_cpu && family != Family::opencl_cpu};
}

/// Tiles are written out for one kind of device, so their code serves no other.
std::string fingerprint_on(const Backend& backend, const Tree& tree, const GroupShape& group, Options options) {
    const std::string of_tree = fingerprint_of(tree, group, options);
    return has_tiles(tree) ? hash_of(of_tree + describe(for_tiles(backend))) : of_tree;
}

std::atomic<bool> compilers_are_gone;
std::atomic<std::uint64_t> last_serial;

// LLVM, kiln's or a driver's, makes statics as it works, and they die before any global that is older. An exit handler
// that is registered after a compilation runs just before them. A process's early compilations make them all.
void note_compilation() {
    constexpr unsigned most_handlers = 1024;
    static std::atomic<std::uint64_t> compilations;
    if (++compilations <= most_handlers) std::atexit([] { compilers_are_gone = true; });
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

void check_shared_memory(const std::string& kernel, std::uint64_t bytes, const Backend& device) {
    if (bytes > device.capabilities.max_shared_bytes)
        throw LaunchError(fmt::format("kiln: {} needs {} bytes of shared memory; \"{}\" has {}.", kernel, bytes,
                                      device.info.name, device.capabilities.max_shared_bytes));
}

CacheEntry::CacheEntry(Tree tree, NodeId shape_size, TypeSignature signature, Options options, std::string_view kind,
                       std::span<const std::uint64_t> key)
    : tree_(std::move(tree)), shape_size_(shape_size), signature_(signature), options_(options), kind_(kind),
      name_(fmt::format("{} ({})", kind, describe(tree_.locations.front()))), key_(key.begin(), key.end()),
      serial_(++last_serial) {}

bool CacheEntry::has_shape(const Tree& tree, NodeId size, TypeSignature signature, Options options,
                           std::string_view kind, std::span<const std::uint64_t> key) const {
    return signature == signature_ && kind == kind_ && options == options_ && size == shape_size_ &&
           tree.arguments == tree_.arguments && std::ranges::equal(key, key_) &&
           std::memcmp(tree.nodes.data(), tree_.nodes.data(), size * sizeof(Node)) == 0;
}

const std::vector<bool>& CacheEntry::written_arguments() {
    if (!knows_written_.load(std::memory_order_acquire))
        std::call_once(finds_written_, [&] {
            is_written_ = detail::written_arguments(tree_);
            knows_written_.store(true, std::memory_order_release);
        });
    return is_written_;
}

std::size_t CacheEntry::weight() const {
    constexpr std::size_t nodes_of_a_long_kernel = 16'384;
    return std::max<std::size_t>(version_count_, 1) * divide_up(tree_.nodes.size(), nodes_of_a_long_kernel);
}

const CacheEntry::Version& CacheEntry::version_for(Backend& backend, const GroupShape& group,
                                                   std::span<const std::uint64_t> literals) {
    const Version* version = last_used_;
    if (version == nullptr || version->backend != &backend || version->group != group ||
        !version->binding.accepts(literals))
        last_used_ = version = &find_or_obtain(backend, group, literals);
    return *version;
}

const CacheEntry::Version& CacheEntry::find_or_obtain(Backend& backend, const GroupShape& group,
                                                      std::span<const std::uint64_t> literals) {
    // Held while compiling, so that threads which all make a kernel's first call share one compilation.
    const std::scoped_lock lock(mutex_);
    auto set =
        std::ranges::find_if(sets_, [&](const VersionSet& t) { return t.backend == &backend && t.group == group; });
    if (set == sets_.end()) set = sets_.insert(set, {&backend, group, {}});
    for (const Version& version : set->versions)
        if (version.binding.accepts(literals)) return version;
    if (compilers_are_gone && backend.target() != nullptr)
        throw BuildError(fmt::format("kiln: cannot build {}: the process is ending. A global's destructor can launch "
                                     "only kernels that have run before.",
                                     name_));
    const DefaultFloatingPoint mode;
    set->versions.push_back(obtain(*set, literals));
    note_compilation();
    ++version_count_;
    return set->versions.back();
}

CacheEntry::Version CacheEntry::obtain(const VersionSet& set, std::span<const std::uint64_t> literals) const {
    const Backend& backend = *set.backend;
    const DiskCache disk;
    const bool uses_disk = backend.target() != nullptr && disk.obstacle().empty();
    StoredKernel wanted{.name = name_, .binding = binding_after(nullptr, literals, false)};
    if (uses_disk || (backend.target() != nullptr && has_bundles())) {
        wanted.fingerprint = fingerprint_on(backend, tree_, set.group, options_);
        wanted.target = name_of(backend.target()->narrowed_to(tree_));
        std::optional<Version> loaded;
        load_from_bundles(wanted, [&](const StoredKernel& stored) { loaded = load(set, stored); });
        if (loaded) return std::move(*loaded);
    }

    // The name keeps two kernels that differ only in their literals from making arguments of each other's.
    const std::string key = fmt::format("{}\n{}\n{}\n{}\n{}", name_, wanted.fingerprint, wanted.target,
                                        backend.info.name, backend.info.driver);
    std::vector<StoredKernel> known = uses_disk ? disk.read(key) : std::vector<StoredKernel>{};
    if (std::optional<Version> version = load_any(set, wanted, known)) return std::move(*version);

    constexpr std::size_t most_versions = 3;
    const Binding* last = !set.versions.empty() ? &set.versions.back().binding
                          : !known.empty()      ? &known.back().binding
                                                : nullptr;
    wanted.binding = binding_after(last, literals, set.versions.size() + 1 >= most_versions);
    Version version = compile(set, wanted);
    if (uses_disk) {
        if (std::optional<Code> binary = version.program->driver_binary()) wanted.code = std::move(*binary);
        known.push_back(std::move(wanted));
        disk.write(key, std::span(known).last(std::min(known.size(), most_versions)));
    }
    return version;
}

std::optional<CacheEntry::Version> CacheEntry::load_any(const VersionSet& set, const StoredKernel& wanted,
                                                        std::vector<StoredKernel>& known) const {
    std::erase_if(known, [&](const StoredKernel& stored) {
        return stored.fingerprint != wanted.fingerprint || stored.target != wanted.target;
    });
    const auto fitting = std::ranges::find_if(
        known, [&](const StoredKernel& stored) { return stored.binding.accepts(wanted.binding.values); });
    if (fitting == known.end() || Dump::is_asked_for()) return {};
    try {
        return load(set, *fitting);
    } catch (const BuildError&) {
        known.erase(fitting);
        return {};
    }
}

KernelSource CacheEntry::source_for(const VersionSet& set, const Binding& binding) const {
    Tree tree =
        guard_selected_loads(move_variables_to_memory(bind_literals(tree_, binding.values, binding.is_argument)));
    tree = emulate_subgroup(expand_gradients(std::move(tree), set.group, set.backend->capabilities.subgroup_size));
    // Under a `Range` they stay, and are refused below.
    if (set.group.is_grid()) tree = expand_tiles(std::move(tree), set.group, for_tiles(*set.backend));
    Needs needs(tree, set.group.subgroups(set.backend->capabilities.subgroup_size));
    KernelSource kernel{name_, std::move(tree), set.group, options_, std::move(needs)};
    check_device_can_run(kernel, *set.backend);
    return kernel;
}

CacheEntry::Version CacheEntry::load(const VersionSet& set, const StoredKernel& stored) const {
    const profile::Interval interval("load", name_);
    KernelSource kernel = source_for(set, stored.binding);
    Version version{set.backend, set.group, stored.binding, kernel.needs.shared_bytes,
                    set.backend->load(std::move(kernel), stored.code)};
    ++counters.disk_hits;
    return version;
}

CacheEntry::Version CacheEntry::compile(const VersionSet& set, StoredKernel& stored) const try {
    const profile::Interval interval("compile", name_);
    KernelSource kernel = source_for(set, stored.binding);
    if (const Target* target = set.backend->target()) stored.code = detail::compile(kernel, *target);
    Version version{set.backend, set.group, stored.binding, kernel.needs.shared_bytes,
                    set.backend->load(std::move(kernel), stored.code)};
    ++counters.compiles;
    return version;
} catch (const BuildError& error) {
    throw BuildError(fmt::format("kiln: cannot build {} for \"{}\": {}", name_, set.backend->info.name, error.what()));
}

void CacheEntry::compile_again(FunctionRef<const Target*(Backend&)> target_for, std::vector<StoredKernel>& kernels) {
    const std::scoped_lock lock(mutex_);
    const DefaultFloatingPoint mode;
    for (const VersionSet& set : sets_)
        if (const Target* target = target_for(*set.backend))
            for (const Version& version : set.versions)
                kernels.push_back({name_, fingerprint_on(*set.backend, tree_, set.group, options_),
                                   name_of(target->narrowed_to(tree_)), version.binding,
                                   detail::compile(source_for(set, version.binding), *target)});
}

}  // namespace kiln::detail
