// Shows the pictures that kernels draw: in a window, or with --png or no display in a file.
#pragma once

#include "support/example.hpp"
#include "support/window.hpp"

namespace example {

class Viewer {
public:
    struct Settings {
        const char* name;
        const char* description;
        std::size_t width, height;
        /// How many come before the picture that is written to a file.
        std::size_t frames_in_file;
    };

    /// As `example::run`.
    static int run(int argc, char** argv, Settings settings, std::vector<Flag> flags,
                   const std::function<void(Viewer&)>& body);

    /// Buffers must be made on this: to share memory with OpenGL it may be in a context of its own.
    kiln::Device device() const { return pixels_.device(); }
    /// Rows from the top. Only `draw` may write them.
    const kiln::Span<kiln::uchar4>& pixels() const { return pixels_; }
    std::size_t width() const { return settings_.width; }
    std::size_t height() const { return settings_.height; }

    /// Calls `draw` for each frame. Returns the last one's pixels, from the window if there is one.
    std::vector<kiln::uchar4> show(const std::function<void()>& draw);

    /// Stands in the title, before the frame rate.
    std::string status;
    std::function<void(char)> on_key = [](char) {};

private:
    Viewer(const Settings& settings, std::size_t frames, std::string file);

    Settings settings_;
    /// 0 leaves the end to the user.
    std::size_t frames_;
    std::string file_;
    std::unique_ptr<Window> window_;
    kiln::Span<kiln::uchar4> pixels_;
};

}  // namespace example
