#pragma once

#include <kiln/lang/pointer.hpp>
#include <kiln/lang/signature.hpp>
#include <kiln/lang/tuple.hpp>

#include <functional>

namespace kiln {
namespace detail {

/// From some leaves to others, which come in with their types set.
using OnLeaves = FunctionRef<void(std::span<const Operand> in, std::span<Operand> out)>;

/// `rule` gets the parameters and then the results' adjoints, and gives the parameters' adjoints.
void record_own_derivative(std::span<const Operand> parameters, std::span<Operand> results, OnLeaves value,
                           OnLeaves rule, Location where);

template <class T>
void put_operands(const T& value, std::span<Operand> out) {
    Operand* next = out.data();
    Access::put(value, next);
}

}  // namespace detail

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

    /// Inside a kernel: calls it.
    Result operator()(const Parameters&... arguments, detail::Location where = detail::here()) const {
        using namespace detail;
        const Routine routine = record::define_once(identity_, [this] { trace(); }, where);
        const auto call = [&](std::span<Operand> results) {
            record::call(routine, operands_of(arguments...), results);
        };
        if constexpr (std::is_void_v<Result>) call({});
        else return build<Result>(call);
    }

    /// The same function, but `grad` and `launch_adjoint` use `rule` instead of looking into it. `rule` takes the
    /// parameters, and then the derivative of the final result by this one's. It returns the derivative of the final
    /// result by the parameter, or a std::tuple of those for several.
    template <class Rule>
        requires(TracedData<Result> && ... && TracedData<Parameters>) &&
                std::invocable<const Rule&, Parameters..., Result>
    Function with_derivative(Rule rule, detail::Location where = detail::here()) const {
        using namespace detail;
        const auto body = [plain = *this, rule = std::move(rule), where](const Parameters&... parameters) {
            const auto value = [&](std::span<const Operand> in, std::span<Operand> out) {
                put_operands(call_with<Parameters...>(plain, in.data()), out);
            };
            const auto pull_back = [&](std::span<const Operand> in, std::span<Operand> out) {
                const auto pulled = call_with<Parameters..., Result>(rule, in.data());
                if constexpr (sizeof...(Parameters) == 1) put_operands(Parameters(pulled)..., out);
                else put_operands(Value<Tuple<Plain<Parameters>...>>(as_data(pulled)), out);
            };
            return build<Result>([&](std::span<Operand> results) {
                record_own_derivative(operands_of(parameters...), results, value, pull_back, where);
            });
        };
        return Function(body, where);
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
