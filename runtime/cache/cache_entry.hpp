#pragma once

#include "runtime/cache/stored_kernel.hpp"
#include "runtime/core/backend.hpp"
#include "runtime/core/plain_state.hpp"

#include <kiln/runtime/traced_kernel.hpp>

#include <atomic>
#include <list>
#include <mutex>

namespace kiln::detail {

/// The code for every trace of one type signature, options and shape.
class CacheEntry {
public:
    /// One compilation.
    struct Version {
        Backend* backend;
        GroupShape group;
        Binding binding;
        std::uint64_t static_shared_bytes = 0;
        std::shared_ptr<Program> program;
    };

    /// If no version fits, one comes from a bundle, from the disk cache or from the compiler. The result lives as long
    /// as the entry.
    const Version& version_for(Backend& backend, const GroupShape& group, std::span<const std::uint64_t> literals);

    /// Adds each version, compiled again for the target that its device is given. Those that get none are left out.
    void compile_again(FunctionRef<const Target*(Backend&)> target_for, std::vector<StoredKernel>& kernels);

    bool has_shape(const Tree& tree, NodeId size, TypeSignature signature, Options options, std::string_view kind,
                   std::span<const std::uint64_t> key) const;
    /// Against the cache's bound: one for each version, and more for a long kernel's.
    std::size_t weight() const;

    const std::string& name() const { return name_; }
    const Tree& tree() const { return tree_; }
    Options options() const { return options_; }
    /// No other entry ever has it.
    std::uint64_t serial() const { return serial_; }
    std::span<const Type> argument_types() const { return tree_.arguments; }

    const std::vector<bool>& written_arguments();

    CacheEntry(Tree tree, NodeId shape_size, TypeSignature signature, Options options, std::string_view kind,
               std::span<const std::uint64_t> key);

    CheckedNumbers checked_numbers;

private:
    /// The versions for one device and one shape of group.
    struct VersionSet {
        Backend* backend;
        GroupShape group;
        std::list<Version> versions;
    };

    const Version& find_or_obtain(Backend& backend, const GroupShape& group, std::span<const std::uint64_t> literals);
    Version obtain(const VersionSet& set, std::span<const std::uint64_t> literals) const;
    /// Drops from `known` what does not belong to this kernel, or does not load.
    std::optional<Version> load_any(const VersionSet& set, const StoredKernel& wanted,
                                    std::vector<StoredKernel>& known) const;
    KernelSource source_for(const VersionSet& set, const Binding& binding) const;
    Version load(const VersionSet& set, const StoredKernel& stored) const;
    /// Leaves the code in `stored`.
    Version compile(const VersionSet& set, StoredKernel& stored) const;

    Tree tree_;
    NodeId shape_size_;
    TypeSignature signature_;
    Options options_;
    std::string_view kind_;
    std::string name_;
    std::vector<std::uint64_t> key_;
    std::uint64_t serial_;
    std::once_flag finds_written_;
    std::atomic<bool> knows_written_;
    std::vector<bool> is_written_;
    std::mutex mutex_;
    std::list<VersionSet> sets_;
    std::atomic<std::size_t> version_count_;
    std::atomic<const Version*> last_used_;
};

void check_shared_memory(const std::string& kernel, std::uint64_t bytes, const Backend& device);

}  // namespace kiln::detail
