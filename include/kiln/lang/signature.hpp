// The signature of a callable that has only one.
#pragma once

#include <type_traits>

namespace kiln::detail {

template <class F>
struct SignatureTraits {};

template <class Result, class... Parameters, bool NoExcept>
struct SignatureTraits<Result (*)(Parameters...) noexcept(NoExcept)> {
    using Signature = std::remove_cvref_t<Result>(std::remove_cvref_t<Parameters>...);
};

template <class Result, class Class, class... Parameters, bool NoExcept>
struct SignatureTraits<Result (Class::*)(Parameters...) noexcept(NoExcept)>
    : SignatureTraits<Result (*)(Parameters...)> {};

template <class Result, class Class, class... Parameters, bool NoExcept>
struct SignatureTraits<Result (Class::*)(Parameters...) const noexcept(NoExcept)>
    : SignatureTraits<Result (*)(Parameters...)> {};

template <class F>
    requires requires { &F::operator(); }
struct SignatureTraits<F> : SignatureTraits<decltype(&F::operator())> {};

template <class F>
using SignatureOf = typename SignatureTraits<std::decay_t<F>>::Signature;

/// False for a lambda with `auto` parameters.
template <class F>
concept HasSignature = requires { typename SignatureOf<F>; };

}  // namespace kiln::detail
