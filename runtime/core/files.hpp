#pragma once

#include <kiln/tree/function_ref.hpp>

#include <filesystem>
#include <iosfwd>

namespace kiln::detail {

/// Readers see the old file or the new one, never a part. A link to the old one and its permissions stay.
[[nodiscard]] std::error_code replace_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write);

}  // namespace kiln::detail
