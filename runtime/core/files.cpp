#include "runtime/core/files.hpp"

#include <boost/scope_exit.hpp>
#include <fmt/core.h>

#include <fstream>
#include <random>

namespace kiln::detail {

std::error_code replace_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write) {
    namespace fs = std::filesystem;
    std::error_code error, ignored;
    const fs::file_status old = fs::status(path, ignored);
    if (fs::exists(old) && !fs::is_regular_file(old))
        return std::make_error_code(fs::is_directory(old) ? std::errc::is_a_directory : std::errc::not_supported);
    const fs::path target = fs::is_symlink(path, ignored) && fs::exists(old) ? fs::canonical(path, ignored) : path;
    std::random_device random;
    const fs::path partial = fmt::format("{}.{:08x}{:08x}.partial", target.string(), random(), random());
    BOOST_SCOPE_EXIT_ALL(&) { fs::remove(partial, ignored); };
    std::ofstream file(partial, std::ios::binary);
    if (file && fs::exists(old)) fs::permissions(partial, old.permissions(), ignored);
    if (file) write(file);
    if (file) file.close();
    if (!file) return {errno, std::generic_category()};
    fs::rename(partial, target, error);
    return error;
}

}  // namespace kiln::detail
