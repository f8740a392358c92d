#include "runtime/cache/disk_cache.hpp"

#include "jit/environment.hpp"

#include <kiln/tree/error.hpp>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view suffix = ".kiln";
constexpr std::uint32_t default_megabytes = 256;

fs::path chosen_folder() {
    if (!variable("KILN_CACHE_DIR").empty()) return variable("KILN_CACHE_DIR");
    const fs::path xdg = variable("XDG_CACHE_HOME"), home = variable("HOME");
    if (xdg.is_absolute()) return xdg / "kiln" / "kernels";
    return home.empty() ? fs::path() : home / ".cache" / "kiln" / "kernels";
}

bool is_switched_off() {
    const std::string_view setting = variable("KILN_CACHE");
    if (setting.empty() || boost::iequals(setting, "on")) return false;
    if (boost::iequals(setting, "off")) return true;
    throw Error(fmt::format("kiln: KILN_CACHE is \"{}\"; it takes on or off.", setting));
}

/// The library's ELF notes, among which the linker has put its build id.
const std::string& build_id() {
    static const std::string* const notes = [] {
        const auto visit = [](dl_phdr_info* object, std::size_t, void* found) {
            const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
            const auto holds_this_code = [&](const ElfW(Phdr) & segment) {
                return segment.p_type == PT_LOAD &&
                       std::bit_cast<std::uintptr_t>(&build_id) - (object->dlpi_addr + segment.p_vaddr) <
                           segment.p_memsz;
            };
            if (std::ranges::none_of(segments, holds_this_code)) return 0;
            for (const ElfW(Phdr) & segment : segments)
                if (segment.p_type == PT_NOTE)
                    static_cast<std::string*>(found)->append(
                        std::bit_cast<const char*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz);
            return 1;
        };
        auto* found = new std::string;
        dl_iterate_phdr(visit, found);
        return found;
    }();
    return *notes;
}

}  // namespace

DiskCache::DiskCache()
    : is_off_(is_switched_off()), folder_(chosen_folder()),
      max_bytes_(std::uint64_t{number_in_variable("KILN_CACHE_MAX_MB", default_megabytes, "megabytes")} << 20) {}

std::string DiskCache::obstacle() const {
    if (is_off_) return "KILN_CACHE is off";
    if (folder_.empty()) return "none of KILN_CACHE_DIR, XDG_CACHE_HOME and HOME is set";
    std::error_code error;
    if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
    struct stat status{};
    if (error || stat(folder_.c_str(), &status) != 0)
        return fmt::format("its folder cannot be made: {}", error.message());
    // The files hold machine code.
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
        return "another user can write to its folder";
    return {};
}

fs::path DiskCache::path_of(std::string_view key) const {
    return folder_ / hash_of(build_id() + std::string(key)).append(suffix);
}

std::vector<StoredKernel> DiskCache::read(std::string_view key) const try {
    const fs::path path = path_of(key);
    std::vector<StoredKernel> kernels = decode(read_file(path));
    std::error_code ignored;
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return kernels;
} catch (const Error&) {
    return {};
}

void DiskCache::write(std::string_view key, std::span<const StoredKernel> kernels) const {
    const std::string bytes = encode(kernels);
    try {
        replace_file(path_of(key), bytes);
    } catch (const Error&) {
        return;
    }
    // Listing the folder is slow, so it is done at a process's first write, and when the room that it left is used up.
    static std::atomic<std::int64_t> room;
    room -= std::ssize(bytes);
    if (room >= 0) return;
    room = static_cast<std::int64_t>(max_bytes_ / 16);
    shrink_to(max_bytes_ - max_bytes_ / 16);
}

std::vector<DiskCache::File> DiskCache::files() const {
    const std::size_t digits = hash_of({}).size();
    std::vector<File> files;
    std::error_code error, gone;
    for (fs::directory_iterator entry(folder_, error), end; !error && entry != end; entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (name.find_first_not_of("0123456789abcdef") != digits || !name.substr(digits).starts_with(suffix)) continue;
        File file{entry->last_write_time(gone), entry->file_size(gone), entry->path()};
        if (!gone) files.push_back(std::move(file));
    }
    return files;
}

void DiskCache::shrink_to(std::uint64_t bytes) const {
    std::vector<File> all = files();
    std::ranges::sort(all, std::greater<>{}, &File::last_use);
    std::uint64_t total = 0;
    std::error_code ignored;
    for (const File& file : all) {
        total += std::max<std::uint64_t>(file.bytes, 1);
        if (total > bytes) fs::remove(file.path, ignored);
    }
}

}  // namespace kiln::detail
