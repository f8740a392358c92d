#pragma once

#include <kiln/lang/pointer.hpp>
#include <kiln/lang/signature.hpp>

#include <functional>

namespace kiln {

template <class Signature>
class Function;

/// A routine that each kernel traces once, however many places call it. It takes its parameters by value.
template <class Result, Traced... Parameters>
    requires std::is_void_v<Result> || Traced<Result>
class Function<Result(Parameters...)> {
public:
    template <std::invocable<Parameters...> F>
        requires(!std::same_as<F, Function>)
    Function(F body) : body_(std::move(body)) {}

    Result operator()(const Parameters&... arguments, detail::Location where = detail::here()) const {
        using namespace detail;
        const Routine routine = record::define_once(identity_, [this] { return trace(); }, where);
        const std::array<Operand, sizeof...(Parameters)> operands{Access::operand(arguments)...};
        [[maybe_unused]] const Ref result = record::call(routine, operands);
        if constexpr (!std::is_void_v<Result>) return Access::adopt<Result>(result);
    }

private:
    detail::Operand trace() const {
        using namespace detail;
        // Braces, since parameters are numbered in the order of these calls.
        [[maybe_unused]] const std::array<Ref, sizeof...(Parameters)> registers{
            record::function_parameter(Access::type<Parameters>)...};
        return [&]<std::size_t... K>(std::index_sequence<K...>) {
            if constexpr (std::is_void_v<Result>) {
                body_(Access::adopt<Parameters>(registers[K])...);
                return Operand{};
            } else {
                return Access::operand(body_(Access::adopt<Parameters>(registers[K])...));
            }
        }(std::index_sequence_for<Parameters...>{});
    }

    std::function<Result(Parameters...)> body_;
    std::uint64_t identity_ = detail::record::new_identity();
};

template <detail::HasSignature F>
Function(F) -> Function<detail::SignatureOf<F>>;

}  // namespace kiln
