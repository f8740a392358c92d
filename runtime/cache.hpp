#pragma once

#include "runtime/backend.hpp"
#include "runtime/stored_kernel.hpp"

#include <kiln/runtime/traced_kernel.hpp>

#include <list>
#include <mutex>

namespace kiln::detail {

/// The code for every trace of one type signature, options and shape.
class CacheEntry {
public:
    /// One compilation.
    struct Version {
        Binding binding;
        std::uint64_t static_shared_bytes = 0;
        std::unique_ptr<Program> program;
    };

    /// Finds the entry for the open trace as it stands. If there is none, `complete` records the rest of the kernel,
    /// which must follow from the shape so far, and may add neither literals nor arguments.
    static CacheEntry& find(Builder& builder, TypeSignature signature, Options options, const char* kind,
                            FunctionRef<void()> complete);

    /// If no version fits, one comes from a bundle, from the disk cache or from the compiler. The result lives as long
    /// as the process.
    const Version& version_for(Backend& backend, const GroupShape& group, std::span<const std::uint64_t> literals);

    /// Every version of every entry, by the compiler for its device. Those that get none are left out.
    static std::vector<StoredKernel> compile_all_again(FunctionRef<const Compiler*(Backend&)> compiler_for);

    const std::string& name() const { return name_; }
    std::span<const Type> argument_types() const { return tree_.arguments; }

    LogUse log_use() const { return log_use_; }
    std::size_t log_argument() const { return log_argument_; }

    CacheEntry(Tree tree, NodeId shape_size, TypeSignature signature, Options options, std::string_view kind);

private:
    struct Target {
        Backend* backend;
        GroupShape group;
        std::list<Version> versions;
    };

    bool has_shape(const Tree& tree, NodeId size, TypeSignature signature, Options options,
                   std::string_view kind) const;
    static CacheEntry& find_or_add(Builder& builder, TypeSignature signature, Options options, const char* kind,
                                   FunctionRef<void()> complete);
    Version obtain(const Target& target, std::span<const std::uint64_t> literals) const;
    KernelSource source_for(const Target& target, const Binding& binding) const;
    Version load(const Target& target, const StoredKernel& stored) const;
    /// Leaves the code in `stored`.
    Version compile(const Target& target, StoredKernel& stored) const;

    Tree tree_;
    NodeId shape_size_;
    TypeSignature signature_;
    Options options_;
    std::string_view kind_;
    std::string name_;
    LogUse log_use_ = LogUse::none;
    std::size_t log_argument_ = 0;
    std::mutex mutex_;
    std::list<Target> targets_;
};

void check_shared_memory(const std::string& kernel, std::uint64_t bytes, const DeviceInfo& device);

}  // namespace kiln::detail
