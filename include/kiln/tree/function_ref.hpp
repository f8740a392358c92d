#pragma once

#include <type_traits>
#include <utility>

namespace kiln::detail {

template <class Signature>
class FunctionRef;

/// A borrowed callable: C++26's std::function_ref. It lets templates hand lambdas to the compiled library.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
public:
    template <class F>
        requires(!std::is_same_v<F, FunctionRef>)
    FunctionRef(const F& callable)
        : callable_(&callable), call_([](const void* erased, Parameters... arguments) -> Result {
              return (*static_cast<const F*>(erased))(std::forward<Parameters>(arguments)...);
          }) {}

    Result operator()(Parameters... arguments) const {
        return call_(callable_, std::forward<Parameters>(arguments)...);
    }

private:
    const void* callable_;
    Result (*call_)(const void*, Parameters...);
};

}  // namespace kiln::detail
