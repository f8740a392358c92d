// The format of bundles, which the disk cache uses too. docs/caching.md describes it.
#pragma once

#include "jit/targets/target.hpp"

#include <filesystem>

namespace kiln::detail {

/// Which of a shape's literals a compilation takes as arguments, and the values of the rest.
struct Binding {
    std::vector<bool> is_argument;
    std::vector<std::uint64_t> values;

    bool accepts(std::span<const std::uint64_t> literals) const;
};

struct StoredKernel {
    std::string name, fingerprint, target;
    Binding binding;
    Code code;
};

/// 32 hexadecimal digits.
std::string hash_of(std::string_view bytes);
/// It does not depend on the literals' values, on source lines, or on how the operations are numbered.
std::string fingerprint_of(const Tree& tree, const GroupShape& group, Options options);

std::string encode(std::span<const StoredKernel> kernels);
/// Throws an `Error` that says what is wrong, to follow the file's name.
std::vector<StoredKernel> decode(std::string_view bytes);

// Each throws an `Error` with the cause alone.
std::string read_file(const std::filesystem::path& path);
/// Readers see the old file or the new one, never a part.
void replace_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace kiln::detail
