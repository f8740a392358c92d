#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::detail {

/// Empty if it is not set.
std::string_view variable(const char* name);
/// Throws an `Error` unless the variable is empty or a whole number of `units`.
std::uint32_t number_in_variable(const char* name, std::uint32_t otherwise, const char* units);
bool is_on_path(const char* program);

}  // namespace kiln::detail
