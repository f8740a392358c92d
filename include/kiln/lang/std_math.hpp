// `std::sqrt(x[i])` would otherwise end in a page of candidates, none of which says what to write.
#pragma once

#include <kiln/lang/math.hpp>

namespace kiln::detail {

/// It takes a conversion to get here, so any function that really fits is chosen first.
struct NotForStd {
    template <KernelNumber T>
    NotForStd(const T& /*number*/) {}
};

// Outside the macro, whose expansion the compiler would list.
template <class Never>
void refuse_std_math() {
    static_assert(never<Never>, "kiln: the math of std:: takes no traced Value; leave out std::, as in sqrt(x[i])");
}

}  // namespace kiln::detail

namespace std {

#define KILN_REFUSE(name, ...)                                                                                         \
    template <class Never = void>                                                                                      \
    float name(__VA_ARGS__) {                                                                                          \
        kiln::detail::refuse_std_math<Never>();                                                                        \
        return 0;                                                                                                      \
    }
#define KILN_UNARY(name, operands) KILN_REFUSE(name, kiln::detail::NotForStd)
#define KILN_BINARY(name, operands) KILN_REFUSE(name, kiln::detail::NotForStd, kiln::detail::NotForStd)
// clang-format off
KILN_UNARY_MATH(KILN_UNARY) KILN_UNARY(abs, 1) KILN_UNARY(fabs, 1)
KILN_BINARY_MATH(KILN_BINARY) KILN_BINARY(fmin, 2) KILN_BINARY(fmax, 2)
// clang-format on
#undef KILN_BINARY
#undef KILN_UNARY
#undef KILN_REFUSE

}  // namespace std
