#include "jit/dump.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace kiln::detail {

bool Dump::is_asked_for() {
    const char* folder = std::getenv("KILN_DUMP");
    return folder != nullptr && *folder != '\0';
}

Dump::Dump(std::string_view route) {
    if (!is_asked_for()) return;
    const char* folder = std::getenv("KILN_DUMP");
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) throw Error(fmt::format("kiln: KILN_DUMP: cannot make the folder \"{}\": {}", folder, error.message()));
    static std::atomic<unsigned> compilations;
    stem_ = std::filesystem::path(folder) / fmt::format("{}-{:04}-{}", getpid(), ++compilations, route);
}

void Dump::write(std::string_view suffix, std::string_view bytes) const {
    if (!is_on()) return;
    const std::string path = stem_ + std::string(suffix);
    std::ofstream file(path, std::ios::binary);
    if (!(file << bytes << std::flush))
        throw Error(
            fmt::format("kiln: KILN_DUMP: cannot write \"{}\": {}", path, std::generic_category().message(errno)));
}

}  // namespace kiln::detail
