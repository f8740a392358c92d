// Running a kernel backward.
#pragma once

#include <kiln/runtime/kernel.hpp>

namespace kiln {
namespace detail {

constexpr bool has_floating_leaf(const Layout& layout) {
    bool has_one = false;
    for (const Leaf& leaf : layout.leaves) has_one |= is_floating(leaf.type);
    return has_one;
}

}  // namespace detail

/// An argument of `launch_adjoint`. It keeps both buffers alive.
template <KernelElement T>
struct WithGradient {
    /// What the kernel reads or writes.
    Span<T> values;
    /// The derivative of the final result by each of those.
    Span<std::remove_const_t<T>> gradient;
};

/// `gradient` has an element for each of the `values`.
template <BufferOrSpan Values, BufferOrSpan Gradient, class T = typename std::remove_cvref_t<Values>::value_type>
WithGradient<std::conditional_t<detail::is_read_only<Values>, const T, T>> with_gradient(Values&& values,
                                                                                         Gradient&& gradient) {
    static_assert(std::same_as<T, typename std::remove_cvref_t<Gradient>::value_type> &&
                      !detail::is_read_only<Gradient>,
                  "kiln: a gradient is a writable buffer with the element type of its values");
    static_assert(detail::has_floating_leaf(detail::layout_of<T>),
                  "kiln: only float and double have gradients; pass this buffer as it is");
    return {values, gradient};
}

namespace detail {

/// `gradients` has one for each of the kernel's parameters, or null.
void launch_adjoint_of(const KeptKernel& kernel, const Geometry& geometry, std::span<const ParameterType> types,
                       std::span<const Argument> leaves, std::span<const MemoryRange* const> gradients);

template <class T>
inline constexpr bool has_gradient = false;
template <class T>
inline constexpr bool has_gradient<WithGradient<T>> = true;

template <class Given>
decltype(auto) without_gradient(Given&& argument) {
    if constexpr (has_gradient<std::remove_cvref_t<Given>>) return (argument.values);
    else return std::forward<Given>(argument);
}

template <class Given>
using WithoutGradient = decltype(detail::without_gradient(std::declval<Given>()));

template <class Given>
const MemoryRange* gradient_in(const Given& argument) {
    if constexpr (has_gradient<Given>) return &Storage::of(argument.gradient);
    else return nullptr;
}

template <class Result, class... Parameters, class... Arguments>
void launch_backward(const Geometry& geometry, const Kernel<Result(Parameters...)>& kernel, Arguments&&... arguments) {
    constexpr void (*signature)(Parameters...) = nullptr;
    if constexpr (arguments_fit<WithoutGradient<Arguments>...>(signature))
        launch_adjoint_of(kept_by(Kernel<void>(kernel)), geometry, parameter_types<Parameters...>,
                          to_arguments(signature, geometry.where, detail::without_gradient(arguments)...),
                          std::array<const MemoryRange*, sizeof...(Arguments)>{detail::gradient_in(arguments)...});
}

}  // namespace detail

/// Takes what `launch` takes, with some buffers in `with_gradient`. From the gradients of those that the kernel writes,
/// it adds to the gradients of those that it reads. A plain store leaves its element's gradient 0. No value changes.
template <class F, class... Arguments>
void launch_adjoint(detail::Geometry geometry, F&& kernel, Arguments&&... arguments) {
    using namespace detail;
    using Given = std::remove_cvref_t<F>;
    static_assert((has_gradient<std::remove_cvref_t<Arguments>> || ...),
                  "kiln: launch_adjoint needs an argument that is with_gradient(values, gradient)");
    static_assert(!std::same_as<Given, Kernel<void>>, "kiln: launch_adjoint takes a Kernel that has a signature");
    if constexpr (is_kernel<Given>) launch_backward(geometry, kernel, arguments...);
    else if constexpr (HasSignature<F>)
        launch_backward(geometry, Kernel<SignatureOf<F>>(std::ref(kernel), {}, geometry.where), arguments...);
    else
        launch_backward(
            geometry,
            Kernel<void(NaturalParameter<WithoutGradient<Arguments>>...)>(std::ref(kernel), {}, geometry.where),
            arguments...);
}

}  // namespace kiln
