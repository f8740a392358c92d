#include "jit/environment.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#include <llvm/Support/Program.h>

#include <charconv>
#include <cstdlib>

namespace kiln::detail {

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

std::uint32_t number_in_variable(const char* name, std::uint32_t otherwise, const char* units) {
    const std::string_view text = variable(name);
    std::uint32_t number = otherwise;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (!text.empty() && (error != std::errc() || end != text.data() + text.size()))
        throw Error(fmt::format("kiln: {} is \"{}\"; it takes a whole number of {}.", name, text, units));
    return number;
}

bool is_on_path(const char* program) { return static_cast<bool>(llvm::sys::findProgramByName(program)); }

}  // namespace kiln::detail
