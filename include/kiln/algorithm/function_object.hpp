// An algorithm is a lambda, or several. Each states its result's type, so that choosing among them compiles no body.
#pragma once

#include <kiln/array/plan.hpp>
#include <kiln/runtime/right_side.hpp>

#include <boost/preprocessor/punctuation/remove_parens.hpp>

namespace kiln::detail {

/// Adds a form of `Body` without its last functor, which has `Count` arguments before it.
template <std::size_t Count, class Default, class Body>
struct WithDefault;

#define KILN_X(count, types, parameters, ...)                                                                          \
    template <class Default, class Body>                                                                               \
    struct WithDefault<count, Default, Body> : Body {                                                                  \
        using Body::operator();                                                                                        \
                                                                                                                       \
        template <BOOST_PP_REMOVE_PARENS(types)>                                                                       \
        auto operator()(BOOST_PP_REMOVE_PARENS(parameters), const Plan& plan = {}, Location where = here()) const      \
            -> decltype(std::declval<const Body&>()(__VA_ARGS__, Default{}, plan, where)) {                            \
            return at_line(where, [&] { return Body::operator()(__VA_ARGS__, Default{}, plan, where); });              \
        }                                                                                                              \
    };
KILN_X(1, (class A), (A && a), a)
KILN_X(2, (class A, class B), (A && a, B&& b), a, b)
KILN_X(3, (class A, class B, class C), (A && a, B&& b, C&& c), a, b, c)
KILN_X(4, (class A, class B, class C, class D), (A && a, B&& b, C&& c, D&& d), a, b, c, d)
KILN_X(5, (class A, class B, class C, class D, class E), (A && a, B&& b, C&& c, D&& d, E&& e), a, b, c, d, e)
KILN_X(6, (class A, class B, class C, class D, class E, class F), (A && a, B&& b, C&& c, D&& d, E&& e, F&& f), a, b, c,
       d, e, f)
#undef KILN_X

template <std::size_t Count, class Default, class Body>
constexpr WithDefault<Count, Default, Body> with_default(Body body) {
    return {body};
}

template <class... Bodies>
struct Overloads : Bodies... {
    using Bodies::operator()...;
};

template <class... Bodies>
constexpr Overloads<Bodies...> overloads(Bodies... bodies) {
    return {bodies...};
}

}  // namespace kiln::detail
