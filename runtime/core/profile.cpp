#include "runtime/core/profile.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <fstream>
#include <map>
#include <mutex>

namespace kiln::detail::profile {
namespace {

using nlohmann::json;

class File {
public:
    explicit File(const char* path) : stream_(path) {
        if (!(stream_ << "[\n]" << std::flush))
            throw Error(fmt::format("kiln: KILN_PROFILE: cannot write \"{}\": {}", path,
                                    std::generic_category().message(errno)));
    }

    void add(json event, const std::string& track) {
        const std::scoped_lock lock(mutex_);
        const auto [known, is_new] = tracks_.try_emplace(track, tracks_.size() + 1);
        if (is_new) append({{"ph", "M"}, {"name", "thread_name"}, {"args", {{"name", track}}}}, known->second);
        append(std::move(event), known->second);
    }

private:
    // The closing bracket follows each event, so the file is whole however the process ends.
    void append(json event, std::size_t track) {
        event["pid"] = getpid();
        event["tid"] = track;
        stream_.seekp(-2, std::ios::end);
        stream_ << std::exchange(separator_, ",\n") << event.dump(-1, ' ', false, json::error_handler_t::replace)
                << "\n]" << std::flush;
    }

    std::mutex mutex_;
    std::ofstream stream_;
    const char* separator_ = "\n";
    std::map<std::string, std::size_t> tracks_;
};

// Never destroyed, since a global's destructor may still launch.
File* file() {
    static File* const instance = []() -> File* {
        const char* path = std::getenv("KILN_PROFILE");
        return path != nullptr && *path != '\0' ? new File(path) : nullptr;
    }();
    return instance;
}

}  // namespace

bool is_on() { return file() != nullptr; }

void add(std::string_view category, std::string_view name, Clock::time_point start, Clock::duration duration,
         std::string_view track) {
    using Microseconds = std::chrono::duration<double, std::micro>;
    file()->add({{"ph", "X"},
                 {"cat", category},
                 {"name", name},
                 {"ts", Microseconds(start.time_since_epoch()).count()},
                 {"dur", Microseconds(duration).count()}},
                track.empty() ? fmt::format("thread {}", gettid()) : std::string(track));
}

}  // namespace kiln::detail::profile
