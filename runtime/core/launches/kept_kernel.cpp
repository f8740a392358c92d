#include "runtime/core/launches/kept_kernel.hpp"

#include "jit/targets/source/expression.hpp"
#include "jit/tree/builder.hpp"
#include "runtime/core/launches/launch.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {
namespace {

/// g++ and Clang both end a signature with "T = Body]".
std::string name_in(std::string_view signature) {
    signature.remove_prefix(signature.find("T = ") + std::string_view("T = ").size());
    signature.remove_suffix(1);
    return std::string(signature);
}

std::string element_name(const ParameterType& type) {
    std::string name = name_in(type.signature);
    constexpr std::array keywords{"bool", "char", "signed", "unsigned", "short", "int", "long", "float", "double"};
    if (std::ranges::count(keywords, name.substr(0, name.find(' '))) != 0)
        name = source::type_name(type.layout->leaves.front().type);
    if (name == name_in(signature_naming<half>())) name = "half";
    if (name == name_in(signature_naming<bfloat16>())) name = "bfloat16";
    return type.components != 0 ? name + std::to_string(type.components) : name;
}

std::string to_text(const ArgumentInfo& argument) {
    constexpr std::array spaces{"global ", "shared ", "constant ", "", "generic "};
    return fmt::format("{}{}{}", spaces.at(static_cast<std::size_t>(argument.space)), argument.is_const ? "const " : "",
                       argument.type_name);
}

}  // namespace

ArgumentInfo describe(const ParameterType& type) {
    return {.type_name = element_name(type) + (type.is_pointer() ? "*" : ""),
            .space = type.space,
            .is_const = type.is_const};
}

const ArgumentInfo& parameter_at(const KeptKernel& kernel, std::span<const ArgumentInfo> parameters,
                                 std::size_t index) {
    if (index >= parameters.size())
        throw LaunchError(
            fmt::format("kiln: {} has {} parameters, so none at index {}.", kernel.name(), parameters.size(), index));
    return parameters[index];
}

void check_fit(const KeptKernel& kernel, std::size_t index, const ArgumentInfo& wanted, const ArgumentInfo& given,
               bool types_differ) {
    const auto kind = [](AddrSpace space) { return space == AddrSpace::Constant ? AddrSpace::Global : space; };
    const bool may_write = !wanted.is_const && wanted.space != AddrSpace::Constant;
    if (kind(wanted.space) != kind(given.space) || (given.is_const && may_write) || types_differ)
        throw LaunchError(fmt::format("kiln: {}: its parameter at index {} is \"{} {}\", and it is given \"{}\".",
                                      kernel.name(), index, to_text(wanted), wanted.name, to_text(given)));
}

void KeptKernel::check_signature(std::span<const ParameterType> types) const {
    if (const std::size_t count = arguments().size(); count != types.size())
        throw LaunchError(
            fmt::format("kiln: {} has {} parameters, and this signature {}.", name(), count, types.size()));
    for (std::size_t index = 0; index < types.size(); ++index) check_argument(index, types[index]);
}

void SetArguments::set(const KeptKernel& kernel, std::size_t index, const ParameterType& type,
                       std::span<const Argument> leaves) {
    kernel.check_argument(index, type);
    if (given_.empty()) given_.resize(kernel.arguments().size());
    given_[index] = {type, {leaves.begin(), leaves.end()}};
}

void SetArguments::launch(const KeptKernel& kernel, const Geometry& geometry) const {
    std::vector<ParameterType> types;
    std::vector<Argument> leaves;
    for (const std::optional<Given>& given : given_) {
        if (!given) break;
        types.push_back(given->type);
        leaves.insert(leaves.end(), given->leaves.begin(), given->leaves.end());
    }
    if (types.size() != (given_.empty() ? kernel.arguments().size() : given_.size()))
        throw LaunchError(fmt::format("kiln::launch ({}): {} has no argument at index {}. Give it one with set_arg.",
                                      describe(geometry.where), kernel.name(), types.size()));
    kernel.launch(geometry, types, leaves);
}

std::shared_ptr<const KeptKernel> keep_trace(Trace& trace, TypeSignature signature, FunctionRef<void()> body,
                                             Options options, std::span<const ParameterType> types) {
    trace_user_code(trace, signature, body);
    return std::make_shared<TracedKernel>(entry_for(trace, signature, body, options), trace.builder(), types);
}

TracedKernel::TracedKernel(std::shared_ptr<CacheEntry> entry, const Builder& builder,
                           std::span<const ParameterType> types)
    : entry_(std::move(entry)), arguments_(builder.arguments), literals_(builder.tree.literals), types_(types),
      takes_only_leaves_(builder.user_code.first_argument == arguments_.size() &&
                         std::ranges::none_of(types, &ParameterType::has_size)) {
    for (const Argument& captured : arguments_)
        if (captured.memory) captured.memory->owners.watch(captured);
}

std::vector<ArgumentInfo> TracedKernel::arguments() const {
    std::vector<ArgumentInfo> all;
    for (const ParameterType& type : types_) {
        const std::string name = fmt::format("arg{}", all.size());
        all.emplace_back(describe(type)).name = name;
    }
    return all;
}

void TracedKernel::check_argument(std::size_t index, const ParameterType& given) const {
    const std::vector<ArgumentInfo> parameters = arguments();
    const ArgumentInfo &wanted = parameter_at(*this, parameters, index), actual = describe(given);
    check_fit(*this, index, wanted, actual,
              wanted.type_name != actual.type_name || types_[index].layout->size != given.layout->size);
}

void TracedKernel::launch(const Geometry& geometry, std::span<const ParameterType> types,
                          std::span<const Argument> leaves) const {
    Builder::expect_no_trace(geometry.where);
    if (takes_only_leaves_ && leaves.size() == arguments_.size()) {
        launch_on_its_device(*entry_, geometry, leaves, literals_);
        return;
    }
    const BorrowedArguments arguments = arguments_for(types, leaves, geometry.where);
    launch_on_its_device(*entry_, geometry, {arguments.data(), arguments.size()}, literals_);
}

BorrowedArguments TracedKernel::arguments_for(std::span<const ParameterType> types, std::span<const Argument> leaves,
                                              Location where) const {
    BorrowedArguments arguments;
    for (std::size_t index = 0; index < types.size(); ++index) {
        const ParameterType& own = types_[index];
        arguments.append(leaves.first(own.is_pointer() ? 1 : own.leaves()));
        if (own.has_size) arguments.push_back({nullptr, leaves.front().bytes / own.layout->size, 0});
        leaves = leaves.subspan(types[index].leaves());
    }
    const std::span captures = std::span(arguments_).subspan(arguments.size());
    for (const Argument& captured : captures) expect_current(captured, Purpose::kept_by_kernel, where);
    arguments.append(captures);
    return arguments;
}

Backend& TracedKernel::backend_or_default(std::optional<Device> device) const {
    return backend_for(arguments_, device ? &backend_of(*device) : nullptr, "kernel", {});
}

const CacheEntry::Version& TracedKernel::version_for(Backend& backend, std::optional<Range> group) const {
    if (group) check_group(*group, backend, "kernel", {});
    return entry_->version_for(backend, group ? shape_of(*group) : GroupShape{}, literals_);
}

KernelInfo TracedKernel::info(std::optional<Device> device, std::optional<Range> group) const {
    Backend& backend = backend_or_default(device);
    WorkGroupInfo limits = version_for(backend, group).program->group_info();
    limits.required_size = group;
    return {name(), group ? fmt::format("reqd_work_group_size({},{},{})", group->x, group->y, group->z) : "",
            Device(backend), arguments(), limits};
}

}  // namespace kiln::detail
