// Printing and checking inside a kernel.
#pragma once

#include <kiln/lang/vec.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace kiln {
namespace detail {

/// Text, with the line that it was written on.
struct Text {
    template <std::convertible_to<std::string_view> T>
    Text(const T& characters, Location line = here()) : text(characters), where(line) {}

    std::string_view text;
    Location where;
};

/// What `print` is given: all the numbers, and for each argument a pattern such as "({}, {})" that shows its own.
struct Printed {
    std::vector<Operand> numbers;
    std::vector<std::string> patterns;

    template <KernelData T>
    std::string add(const T& value) {
        if constexpr (KernelNumber<T>) {
            numbers.push_back(Access::operand(value));
            return "{}";
        } else if constexpr (Small<T>) {
            return add(kiln::cast<float>(value));
        } else if constexpr (Enum<Plain<T>>) {
            return add(kiln::cast<std::underlying_type_t<Plain<T>>>(value));
        } else {
            std::string pattern;
            Parts<Plain<T>>::unpack(
                value, [&](const auto&... part) { ((pattern += (pattern.empty() ? "(" : ", ") + add(part)), ...); });
            return pattern + ")";
        }
    }
};

void record_print(const Text& format, const Printed& arguments);
void record_check(Operand condition, const Text& message);

}  // namespace detail

/// Writes a line to standard output from each work-item that gets here. `format` is as for std::format.
/// A launch that prints waits for its kernel.
template <KernelData... Ts>
void print(detail::Text format, const Ts&... values) {
    detail::Printed arguments;
    (arguments.patterns.push_back(arguments.add(values)), ...);
    detail::record_print(format, arguments);
}

/// If `condition` fails, the next wait or read on the device throws a `KernelFault`. The work-item goes on.
template <KernelNumber Condition>
void check(const Condition& condition, detail::Text message) {
    detail::record_check(detail::operand_as<bool>(condition), message);
}

}  // namespace kiln
