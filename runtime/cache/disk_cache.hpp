// Compiled kernels, kept between runs. Whatever goes wrong here costs only a compilation.
#pragma once

#include "runtime/cache/stored_kernel.hpp"

namespace kiln::detail {

class DiskCache {
public:
    /// As the environment asks. Throws an `Error` for a bad value there.
    DiskCache();

    const std::filesystem::path& folder() const { return folder_; }
    std::uint64_t max_bytes() const { return max_bytes_; }
    /// Why it is not used, or nothing. This makes the folder.
    std::string obstacle() const;

    /// `key` has all that the code depends on, but for the build of kiln. The latest comes last.
    std::vector<StoredKernel> read(std::string_view key) const;
    void write(std::string_view key, std::span<const StoredKernel> kernels) const;

    struct File {
        std::filesystem::file_time_type last_use;
        std::uint64_t bytes;
        std::filesystem::path path;
    };
    /// Only kiln's own, whatever else is in the folder.
    std::vector<File> files() const;
    /// Removes those that were used longest ago.
    void shrink_to(std::uint64_t bytes) const;

private:
    std::filesystem::path path_of(std::string_view key) const;

    bool is_off_;
    std::filesystem::path folder_;
    std::uint64_t max_bytes_;
};

}  // namespace kiln::detail
