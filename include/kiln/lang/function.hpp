#pragma once

#include <kiln/lang/pointer.hpp>
#include <kiln/lang/signature.hpp>

#include <functional>

namespace kiln {

template <class Signature>
class Function;

/// A routine that stands once in a kernel's trace, however many places call it. It takes its parameters by value.
template <class Result, TracedType... Parameters>
    requires std::is_void_v<Result> || TracedType<Result>
class Function<Result(Parameters...)> {
public:
    template <std::invocable<Parameters...> F>
        requires(!std::same_as<F, Function>)
    Function(F body, detail::Location where = detail::here())
        : body_(std::move(body)), identity_(detail::record::new_identity(where)) {}

    Result operator()(const Parameters&... arguments, detail::Location where = detail::here()) const {
        using namespace detail;
        const Routine routine = record::define_once(identity_, [this] { trace(); }, where);
        const auto call = [&](std::span<Operand> results) {
            record::call(routine, operands_of(arguments...), results);
        };
        if constexpr (std::is_void_v<Result>) call({});
        else return build<Result>(call);
    }

private:
    void trace() const {
        using namespace detail;
        const auto parameters = function_parameters<Parameters...>();
        if constexpr (std::is_void_v<Result>) call_with<Parameters...>(body_, parameters.data());
        else record::yield(operands_of(call_with<Parameters...>(body_, parameters.data())));
    }

    std::function<Result(Parameters...)> body_;
    std::uint64_t identity_;
};

template <detail::HasSignature F>
Function(F) -> Function<detail::SignatureOf<F>>;

}  // namespace kiln
