#pragma once

#include "runtime/cache/cache.hpp"
#include "runtime/core/command.hpp"

#include <kiln/runtime/kept_kernel.hpp>

namespace kiln::detail {

/// Without a name.
ArgumentInfo describe(const ParameterType& type);

/// Throws a `LaunchError` unless there is a parameter at the index.
const ArgumentInfo& parameter_at(const KeptKernel& kernel, std::span<const ArgumentInfo> parameters, std::size_t index);
/// Throws a `LaunchError` if the spaces differ, or a const buffer is given for a writable pointer, or else if
/// `types_differ`.
void check_fit(const KeptKernel& kernel, std::size_t index, const ArgumentInfo& wanted, const ArgumentInfo& given,
               bool types_differ);

class TracedKernel final : public KeptKernel {
public:
    TracedKernel(std::shared_ptr<CacheEntry> entry, const Builder& builder, std::span<const ParameterType> types);

    const std::string& name() const override { return entry_->name(); }
    std::vector<ArgumentInfo> arguments() const override;
    KernelInfo info(std::optional<Device> device, std::optional<Range> group) const override;
    void check_argument(std::size_t index, const ParameterType& given) const override;
    void launch(const Geometry& geometry, std::span<const ParameterType> types,
                std::span<const Argument> leaves) const override;

    CacheEntry& entry() const { return *entry_; }
    std::span<const std::uint64_t> literals() const { return literals_; }
    std::span<const ParameterType> parameter_types() const { return types_; }
    /// With its captures.
    BorrowedArguments arguments_for(std::span<const ParameterType> types, std::span<const Argument> leaves,
                                    Location where) const;

    /// Compiles it if need be.
    const CacheEntry::Version& version_for(Backend& backend, std::optional<Range> group) const;
    Backend& backend_or_default(std::optional<Device> device) const;

private:
    std::shared_ptr<CacheEntry> entry_;
    std::vector<Argument> arguments_;
    std::vector<std::uint64_t> literals_;
    std::span<const ParameterType> types_;
    /// It has no captures, and no parameter with a size.
    bool takes_only_leaves_;
};

}  // namespace kiln::detail
