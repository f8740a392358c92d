#include "support/viewer.hpp"

#include "support/png.hpp"

#include <chrono>
#include <cstring>

namespace example {

using namespace kiln;

int Viewer::run(int argc, char** argv, Settings settings, std::vector<Flag> flags,
                const std::function<void(Viewer&)>& body) {
    std::size_t frames = 0;
    std::string file;
    flags.insert(flags.end(), {{"--width", &settings.width, "In pixels"},
                               {"--height", &settings.height, "In pixels"},
                               {"--frames", &frames, "Stop after so many"},
                               {"--png", &file, "Open no window, and write the last frame to this file"}});
    return example::run(argc, argv, settings.description, flags, [&] {
        if (std::max(settings.width, settings.height) > 16384)
            throw std::invalid_argument("--width, --height: a side has at most 16384 pixels");
        Viewer viewer(settings, frames, file);
        body(viewer);
    });
}

Viewer::Viewer(const Settings& settings, std::size_t frames, std::string file)
    : settings_(settings), frames_(frames), file_(std::move(file)),
      window_(file_.empty() ? open_window(settings.name, settings.width, settings.height) : nullptr),
      pixels_(window_ ? window_->pixels() : Buffer<uchar4>(width() * height()).slice(0, width() * height())) {
    if (file_.empty()) file_ = fmt::format("{}.png", settings.name);
}

std::vector<uchar4> Viewer::show(const std::function<void()>& draw) {
    using Clock = std::chrono::steady_clock;
    if (!window_) {
        repeat(frames_ != 0 ? frames_ : settings_.frames_in_file, draw);
        std::vector<uchar4> last = pixels_.to_vector();
        std::vector<std::uint8_t> bytes(last.size() * sizeof(uchar4));
        std::memcpy(bytes.data(), last.data(), bytes.size());
        write_png(file_, {settings_.width, settings_.height, 4, bytes});
        return last;
    }
    std::size_t frames = 0, timed_frames = 0;
    auto timed_since = Clock::now();
    do {
        window_->present(draw);
        ++frames;
        const std::chrono::duration<double> seconds = Clock::now() - timed_since;
        if (seconds.count() < 0.5) continue;
        window_->set_title(
            fmt::format("{}: {}{}{:.1f} frames/s", settings_.name, status, status.empty() ? "" : ", ",
                        static_cast<double>(frames - std::exchange(timed_frames, frames)) / seconds.count()));
        timed_since = Clock::now();
    } while (frames != frames_ && window_->handle_events(on_key));
    return window_->read_back();
}

}  // namespace example
