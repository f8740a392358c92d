#pragma once

#include <kiln/kiln.hpp>

#include <functional>
#include <memory>

namespace example {

class Window {
public:
    Window() = default;
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;
    virtual ~Window() = default;

    /// On the default device, or on its twin that shares memory with OpenGL.
    virtual kiln::Span<kiln::uchar4> pixels() const = 0;
    /// Lets `draw` write the pixels, and shows them.
    virtual void present(const std::function<void()>& draw) = 0;
    /// The last picture, as OpenGL draws it.
    virtual std::vector<kiln::uchar4> read_back() = 0;
    /// Returns whether the window stays open.
    virtual bool handle_events(const std::function<void(char)>& on_key) = 0;
    virtual void set_title(const std::string& title) = 0;
};

/// Where there can be none, it says why and returns null.
std::unique_ptr<Window> open_window(const char* title, std::size_t width, std::size_t height);

}  // namespace example
