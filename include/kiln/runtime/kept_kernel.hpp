// What a `Kernel` refers to: a finished trace with the captures of that moment, or a kernel of OpenCL's.
#pragma once

#include <kiln/lang/vec.hpp>
#include <kiln/runtime/kernel_info.hpp>
#include <kiln/runtime/traced_kernel.hpp>

namespace kiln::detail {

/// A kernel's parameter, at run time.
struct ParameterType {
    /// Of the value, or of what it points at.
    const Layout* layout;
    /// `signature_naming` that type, or its component if it is a `Vec`.
    const char* signature;
    std::size_t components;
    AddrSpace space;
    bool is_const, has_size;

    bool is_pointer() const { return space != AddrSpace::Private; }
    /// The `Argument`s that it takes.
    std::size_t leaves() const { return is_pointer() ? (has_size ? 2 : 1) : layout->leaves.size(); }
};

template <class T>
constexpr const char* signature_naming() {
    return __PRETTY_FUNCTION__;
}

template <class Parameter>
constexpr ParameterType parameter_type() {
    const auto of = []<class T>(AddrSpace space, bool is_const, bool has_size) -> ParameterType {
        if constexpr (AnyVec<T>)
            return {&layout_of<T>, signature_naming<typename T::component_type>(), T::size(), space, is_const,
                    has_size};
        else return {&layout_of<T>, signature_naming<T>(), 0, space, is_const, has_size};
    };
    if constexpr (TracedData<Parameter>)
        return of.template operator()<Plain<Parameter>>(AddrSpace::Private, false, false);
    else
        return of.template operator()<typename Parameter::value_type>(Parameter::space, !Parameter::is_writable,
                                                                      (leaf_count<Parameter> > 1));
}

template <class... Parameters>
inline constexpr std::array<ParameterType, sizeof...(Parameters)> parameter_types{parameter_type<Parameters>()...};

class KeptKernel {
public:
    KeptKernel() = default;
    KeptKernel(const KeptKernel&) = delete;
    KeptKernel& operator=(const KeptKernel&) = delete;
    virtual ~KeptKernel() = default;

    virtual const std::string& name() const = 0;
    virtual std::vector<ArgumentInfo> arguments() const = 0;
    virtual KernelInfo info(std::optional<Device> device, std::optional<Range> group) const = 0;
    /// Throws a `LaunchError` unless there is such a parameter, and it takes this.
    virtual void check_argument(std::size_t index, const ParameterType& given) const = 0;
    /// The types have been checked.
    virtual void launch(const Geometry& geometry, std::span<const ParameterType> types,
                        std::span<const Argument> leaves) const = 0;

    void check_signature(std::span<const ParameterType> types) const;
};

/// The types must outlive the result.
std::shared_ptr<const KeptKernel> keep_trace(Trace& trace, TypeSignature signature, FunctionRef<void()> body,
                                             Options options, std::span<const ParameterType> types);

/// The arguments that an untyped kernel has been given so far.
class SetArguments {
public:
    void set(const KeptKernel& kernel, std::size_t index, const ParameterType& type, std::span<const Argument> leaves);
    void launch(const KeptKernel& kernel, const Geometry& geometry) const;

private:
    struct Given {
        ParameterType type;
        std::vector<Argument> leaves;
    };

    std::vector<std::optional<Given>> given_;
};

}  // namespace kiln::detail
