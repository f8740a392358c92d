#pragma once

#include <kiln/lang/group.hpp>
#include <kiln/lang/signature.hpp>
#include <kiln/runtime/arguments.hpp>
#include <kiln/runtime/kept_kernel.hpp>

namespace kiln {

template <class Signature>
class Kernel;

namespace detail {

template <class T>
inline constexpr bool is_kernel = false;
template <class Signature>
inline constexpr bool is_kernel<Kernel<Signature>> = true;

/// Declares the parameters, and returns what traces the body with them.
template <class... Parameters, class F>
auto declare_parameters(Trace& trace, F& body, std::array<Argument, leaf_count<Parameters...>> arguments) {
    Operands<Parameters...> types;
    [[maybe_unused]] std::size_t next = 0;
    [[maybe_unused]] const auto declare = [&](std::span<const Leaf> leaves) {
        for (const Leaf& leaf : leaves) {
            trace.declare(leaf.type, std::move(arguments[next]));
            types[next++].type = leaf.type;
        }
    };
    (declare(leaves_of<Parameters>), ...);
    return [&body, types] {
        Operands<Parameters...> operands;
        for (std::size_t k = 0; k != operands.size(); ++k)
            operands[k] = {record::parameter(k, types[k].type), types[k].type};
        call_with<Parameters...>(body, operands.data());
    };
}

template <class F, class Result, class... Parameters, class... Arguments>
void launch_callable(Result (* /*signature*/)(Parameters...), const Geometry& geometry, F& body,
                     Arguments&&... arguments) {
    constexpr void (*signature)(Parameters...) = nullptr;
    if constexpr (!arguments_fit<Arguments...>(signature)) {
    } else if constexpr (!std::invocable<F&, Parameters...>) {
        static_assert(never<F>, "kiln: the kernel cannot be called with these arguments; check their number, and take "
                                "each parameter by value");
    } else {
        expect_no_result<std::invoke_result_t<F&, Parameters...>>();
        Trace trace(geometry.where);
        trace_and_launch(
            trace, type_signature<std::remove_cv_t<F>, Parameters...>(),
            declare_parameters<Parameters...>(trace, body, to_arguments(signature, geometry.where, arguments...)),
            geometry, {});
    }
}

}  // namespace detail

/// A kernel whose arguments are set one by one and checked at run time. A copy has arguments of its own.
template <>
class Kernel<void> {
public:
    /// @internal
    explicit Kernel(std::shared_ptr<const detail::KeptKernel> kept) : kept_(std::move(kept)) {}

    template <class... Parameters>
    Kernel(const Kernel<void(Parameters...)>& typed) : kept_(typed.kept_) {}

    Kernel(const Kernel&) = default;
    Kernel& operator=(const Kernel&) = default;
    ~Kernel() = default;

    /// Of a `Kernel<void>`. It takes a buffer, a span, a `shared_size`, or a value of just the parameter's type.
    template <class Given>
        requires BufferOrSpan<Given> || StorableType<std::remove_cvref_t<Given>> ||
                 detail::is_shared_size<std::remove_cvref_t<Given>>
    void set_arg(std::size_t index, Given&& value, detail::Location where = detail::here()) {
        using Parameter = detail::NaturalParameter<Given>;
        arguments_.set(*kept_, index, detail::parameter_type<Parameter>(),
                       detail::to_arguments(static_cast<void (*)(Parameter)>(nullptr), where, value));
    }

    /// Its parameters and limits. A traced kernel is compiled for this: for the device, or else that of its captures or
    /// the default one, and for a `Grid` with this group, or else a `Range`.
    KernelInfo info(std::optional<Device> device = {}, std::optional<Range> group = {}) const {
        return kept_->info(device, group);
    }

    /// @internal
    friend const detail::KeptKernel& kept_by(const Kernel& kernel) { return *kernel.kept_; }

private:
    template <class Signature>
    friend class Kernel;
    template <class F, class... Arguments>
    friend void launch(detail::Geometry geometry, F&& kernel, Arguments&&... arguments);

    template <class... Arguments>
    void launch_with(const detail::Geometry& geometry, Arguments&&... /*arguments*/) const {
        static_assert(sizeof...(Arguments) == 0,
                      "kiln: a Kernel<void> takes its arguments from set_arg, and none at its launch");
        arguments_.launch(*kept_, geometry);
    }

    std::shared_ptr<const detail::KeptKernel> kept_;
    detail::SetArguments arguments_;
};

/// A kernel that is traced when it is built, and keeps the captures of that moment. Copies share the trace.
template <class Result, class... Parameters>
class Kernel<Result(Parameters...)> {
public:
    template <class F>
        requires(!detail::is_kernel<F>)
    Kernel(F body, Options options = {}, detail::Location where = detail::here()) {
        using namespace detail;
        expect_no_result<Result>();
        if constexpr (refuse<(TracedType<Parameters> && ...) ? Mistake::none : Mistake::parameter>()) {
        } else if constexpr (!std::invocable<F&, Parameters...>) {
            static_assert(never<F>, "kiln: the lambda cannot be called with the parameters in this Kernel's signature");
        } else {
            expect_no_result<std::invoke_result_t<F&, Parameters...>>();
            Trace trace(where);
            kept_ =
                keep_trace(trace, type_signature<F, Parameters...>(),
                           declare_parameters<Parameters...>(trace, body, {}), options, parameter_types<Parameters...>);
        }
    }

    /// Throws a `LaunchError` unless the untyped kernel has this signature.
    explicit Kernel(const Kernel<void>& untyped) : kept_(untyped.kept_) {
        kept_->check_signature(detail::parameter_types<Parameters...>);
    }

    // It has no move, so that no Kernel is ever without a trace.
    Kernel(const Kernel&) = default;
    Kernel& operator=(const Kernel&) = default;
    ~Kernel() = default;

    /// A typed kernel gives the same as an untyped one.
    KernelInfo info(std::optional<Device> device = {}, std::optional<Range> group = {}) const {
        return kept_->info(device, group);
    }

private:
    friend Kernel<void>;
    template <class F, class... Arguments>
    friend void launch(detail::Geometry geometry, F&& kernel, Arguments&&... arguments);

    template <class... Arguments>
    void launch_with(const detail::Geometry& geometry, Arguments&&... arguments) const {
        constexpr void (*signature)(Parameters...) = nullptr;
        if constexpr (detail::arguments_fit<Arguments...>(signature))
            kept_->launch(geometry, detail::parameter_types<Parameters...>,
                          detail::to_arguments<false>(signature, geometry.where, arguments...));
    }

    std::shared_ptr<const detail::KeptKernel> kept_;
};

template <detail::HasSignature F>
Kernel(F) -> Kernel<detail::SignatureOf<F>>;
template <detail::HasSignature F>
Kernel(F, Options) -> Kernel<detail::SignatureOf<F>>;

/// Runs a lambda or a `Kernel` over a `Range` or a `Grid`, on the device of its buffers.
/// It is unconstrained on purpose: a mistake gets one sentence, instead of a list of failed constraints.
template <class F, class... Arguments>
void launch(detail::Geometry geometry, F&& kernel, Arguments&&... arguments) {
    using namespace detail;
    if constexpr (is_kernel<std::remove_cvref_t<F>>)
        kernel.launch_with(geometry, std::forward<Arguments>(arguments)...);
    else if constexpr (HasSignature<F>)
        launch_callable(static_cast<SignatureOf<F>*>(nullptr), geometry, kernel, std::forward<Arguments>(arguments)...);
    else
        launch_callable(static_cast<void (*)(NaturalParameter<Arguments>...)>(nullptr), geometry, kernel,
                        std::forward<Arguments>(arguments)...);
}

/// A callable that takes one, two or three indices.
template <class F>
concept IndexBody =
    std::invocable<F&, Index> || std::invocable<F&, Index, Index> || std::invocable<F&, Index, Index, Index>;

/// Calls `body` with the indices of each work-item: `parallel_for(n, [&](Index i) { ... })`.
template <IndexBody F>
void parallel_for(Range range, F&& body, Options options = {}, detail::Location where = detail::here()) {
    using namespace detail;
    constexpr unsigned indices = [] {
        if constexpr (std::invocable<F&, Index>) return 1U;
        else return std::invocable<F&, Index, Index> ? 2U : 3U;
    }();
    const auto trace_it = [&] {
        [&]<unsigned... D>(std::integer_sequence<unsigned, D...>) {
            expect_no_result<decltype(body(global_id(D, where)...))>();
            body(global_id(D, where)...);
        }(std::make_integer_sequence<unsigned, indices>{});
    };
    run_parallel_for({range, indices, trace_it, type_signature<std::remove_cvref_t<F>>(), options, where});
}

/// @internal
template <class F>
    requires(!IndexBody<F>)
void parallel_for(Range /*range*/, F&& /*body*/, Options /*options*/ = {}) {
    static_assert(
        detail::never<F>,
        "kiln: the body of parallel_for takes one, two or three indices, as in [&](Index i), not int or size_t");
}

}  // namespace kiln
