// A count or an index is returned, or left in a buffer. Each algorithm that has one is written once, as its `_into`
// form: the other form passes `Returned` for the buffer.
#pragma once

#include <kiln/algorithm/cores.hpp>

namespace kiln {

/// An array of integers.
template <class T>
concept IndexArray = ArrayLike<T> && std::integral<detail::ElementOf<T>>;

/// A buffer or span of 32- or 64-bit integers that can be written.
template <class T>
concept CountArray = WritableArray<T> && IndexArray<T> && sizeof(detail::ElementOf<T>) >= 4;

namespace detail {

struct Returned {};

/// Stands for the first argument in the form that returns its answer.
template <class T>
concept IsReturned = std::same_as<std::remove_cvref_t<T>, Returned>;

}  // namespace detail

/// The first argument of an `_into` form.
template <class T>
concept AnswerArray = CountArray<T> || detail::IsReturned<T>;

namespace detail {

/// Two indices or counts.
using IndexPair = std::pair<std::size_t, std::size_t>;

/// `void` for an `_into` form. The other form returns the count or the index.
template <AnswerArray Answer, class Type = std::size_t>
using Answered = std::conditional_t<IsReturned<Answer>, Type, void>;

/// While calls are recorded, throws a `LaunchError` that names this form.
void expect_no_recording(const char* form_to_use, Location where);

template <class Body>
struct Returning {
#define KILN_X(types, parameters, ...)                                                                                 \
    template <BOOST_PP_REMOVE_PARENS(types)>                                                                           \
    auto operator()(BOOST_PP_REMOVE_PARENS(parameters), const Plan& plan = {}, Location where = here())                \
        const->decltype(std::declval<const Body&>()(Returned{}, __VA_ARGS__, plan, where)) {                           \
        expect_no_recording(name_of_body, where);                                                                      \
        return at_line(where, [&] { return body(Returned{}, __VA_ARGS__, plan, where); });                             \
    }
    KILN_X((class A), (A && a), a)
    KILN_X((class A, class B), (A && a, B&& b), a, b)
    KILN_X((class A, class B, class C), (A && a, B&& b, C&& c), a, b, c)
    KILN_X((class A, class B, class C, class D), (A && a, B&& b, C&& c, D&& d), a, b, c, d)
    KILN_X((class A, class B, class C, class D, class E), (A && a, B&& b, C&& c, D&& d, E&& e), a, b, c, d, e)
    KILN_X((class A, class B, class C, class D, class E, class F), (A && a, B&& b, C&& c, D&& d, E&& e, F&& f), a, b, c,
           d, e, f)
#undef KILN_X

    const char* name_of_body;
    Body body;
};

/// The form without the first argument.
template <class Body>
constexpr Returning<Body> returning(const char* name, Body body) {
    return {name, body};
}

/// Throws a `LaunchError` unless it has so many elements, and those can hold `largest`.
template <AnswerArray Answer>
void expect_answer(const Answer& answer, std::size_t largest, std::size_t count = 1) {
    if constexpr (!IsReturned<Answer>) {
        constexpr const char* kind = "the first argument of an _into form";
        detail::destination(answer).expect_size(kind, count);
        expect_room_for_index<ElementOf<Answer>>(kind, largest);
    }
}

template <CountArray Answer, ArrayOperand Source>
void write_answer(const Answer& answer, const Source& source, Plan plan, Location where) {
    plan.items_per_work_item = 1;
    write_elements<ElementOf<Answer>>(detail::as_expression(source), detail::destination(answer), plan, where);
}

/// One that the sizes alone give.
template <AnswerArray Answer>
Answered<Answer> known_answer(const Answer& answer, std::size_t value, const Plan& plan, Location where) {
    expect_answer(answer, value);
    if constexpr (IsReturned<Answer>) return value;
    else write_answer(answer, std::uint64_t{value}, plan, where);
}

template <AnswerArray Answer>
Answered<Answer> compact(const Answer& answer, const AlgorithmCall& call, const Compaction& request) {
    expect_answer(answer, call.size);
    if constexpr (IsReturned<Answer>) return run_compaction(call, request);
    else write_answer(answer, start_compaction(call, request, answer.device()), call.plan, call.where);
}

}  // namespace detail
}  // namespace kiln
