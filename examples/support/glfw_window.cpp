// The pixels reach the screen through one of OpenGL's buffers, which the device shares if it can.
#include "support/window.hpp"

#include <kiln/opencl.hpp>

#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <GL/glx.h>
#include <GLFW/glfw3.h>
#include <fmt/core.h>

namespace example {
namespace {

using namespace kiln;

void expect_success(cl_int status, const char* call) {
    if (status != CL_SUCCESS) throw std::runtime_error(fmt::format("{} failed with status {}", call, status));
}

/// The default device in a context that shares memory with this thread's OpenGL, if its driver can do that.
std::optional<Device> sharing_device() {
    const Device device = default_device();
    if (device.route() == Route::host || device.route() == Route::cuda || device.route() == Route::evaluator ||
        glXGetCurrentContext() == nullptr)
        return {};
    cl_device_id id = opencl::native(device);
    std::size_t length = 0;
    expect_success(clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, 0, nullptr, &length), "clGetDeviceInfo");
    std::string extensions(length, '\0');
    expect_success(clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, length, extensions.data(), nullptr), "clGetDeviceInfo");
    if (extensions.find("cl_khr_gl_sharing") == std::string::npos) return {};

    cl_context_properties platform = 0;
    expect_success(clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof platform, &platform, nullptr), "clGetDeviceInfo");
    const std::array<cl_context_properties, 7> properties{CL_GL_CONTEXT_KHR,
                                                          std::bit_cast<cl_context_properties>(glXGetCurrentContext()),
                                                          CL_GLX_DISPLAY_KHR,
                                                          std::bit_cast<cl_context_properties>(glXGetCurrentDisplay()),
                                                          CL_CONTEXT_PLATFORM,
                                                          platform,
                                                          0};
    // It fails where another device drives the screen.
    cl_context context = clCreateContext(properties.data(), 1, &id, nullptr, nullptr, nullptr);
    if (context == nullptr) return {};
    const Device sharing = opencl::adopt(context, id);
    clReleaseContext(context);
    return sharing;
}

class GlfwWindow final : public Window {
public:
    GlfwWindow(GLFWwindow* window, int width, int height)
        : window_(window), width_(width), height_(height), pixels_(make_pixels()) {
        glfwSetWindowUserPointer(window, &keys_);
        glfwSetCharCallback(window, [](GLFWwindow* source, unsigned key) {
            if (key < 128)
                static_cast<std::string*>(glfwGetWindowUserPointer(source))->push_back(static_cast<char>(key));
        });
        glfwSetInputMode(window, GLFW_STICKY_KEYS, GLFW_TRUE);
        fmt::print("the window gets {}\n", shared_ != nullptr ? "the device's own memory" : "a copy of each frame");
    }

    Span<uchar4> pixels() const override { return pixels_; }

    void present(const std::function<void()>& draw) override {
        if (shared_ != nullptr) {
            cl_command_queue queue = opencl::native(pixels_.device().queue());
            glFinish();
            expect_success(clEnqueueAcquireGLObjects(queue, 1, &shared_, 0, nullptr, nullptr),
                           "clEnqueueAcquireGLObjects");
            draw();
            expect_success(clEnqueueReleaseGLObjects(queue, 1, &shared_, 0, nullptr, nullptr),
                           "clEnqueueReleaseGLObjects");
            pixels_.device().wait();
        } else {
            draw();
            pixels_.read({static_cast<uchar4*>(glMapBuffer(GL_PIXEL_UNPACK_BUFFER, GL_WRITE_ONLY)), pixels_.size()});
            glUnmapBuffer(GL_PIXEL_UNPACK_BUFFER);
        }
        int width = 0, height = 0;
        glfwGetFramebufferSize(window_.get(), &width, &height);
        paint(width, height);
        glfwSwapBuffers(window_.get());
    }

    std::vector<uchar4> read_back() override {
        paint(width_, height_);
        std::vector<uchar4> pixels(pixels_.size());
        for (int y = 0; y < height_; ++y)
            glReadPixels(0, height_ - 1 - y, width_, 1, GL_RGBA, GL_UNSIGNED_BYTE,
                         pixels.data() + std::ptrdiff_t{y} * width_);
        return pixels;
    }

    bool handle_events(const std::function<void(char)>& on_key) override {
        glfwPollEvents();
        for (const char key : std::exchange(keys_, {})) on_key(key);
        return glfwWindowShouldClose(window_.get()) == GLFW_FALSE &&
               glfwGetKey(window_.get(), GLFW_KEY_ESCAPE) != GLFW_PRESS;
    }

    void set_title(const std::string& title) override { glfwSetWindowTitle(window_.get(), title.c_str()); }

private:
    Span<uchar4> make_pixels() {
        const std::size_t count = Shape(height_, width_).size();
        glfwMakeContextCurrent(window_.get());
        glfwSwapInterval(1);
        GLuint buffer = 0;
        glGenBuffers(1, &buffer);
        glBindBuffer(GL_PIXEL_UNPACK_BUFFER, buffer);
        glBufferData(GL_PIXEL_UNPACK_BUFFER, static_cast<GLsizeiptr>(count * sizeof(uchar4)), nullptr, GL_STREAM_DRAW);
        const std::optional<Device> sharing = sharing_device();
        if (!sharing) return Buffer<uchar4>(count).slice(0, count);

        cl_int status = CL_SUCCESS;
        shared_ = clCreateFromGLBuffer(opencl::context(*sharing), CL_MEM_READ_WRITE, buffer, &status);
        expect_success(status, "clCreateFromGLBuffer");
        Span<uchar4> pixels = opencl::adopt<uchar4>(shared_, *sharing);
        clReleaseMemObject(shared_);
        return pixels;
    }

    // OpenGL counts rows from the bottom.
    void paint(int width, int height) const {
        glViewport(0, 0, width, height);
        glWindowPos2i(0, height);
        glPixelZoom(static_cast<float>(width) / static_cast<float>(width_),
                    -static_cast<float>(height) / static_cast<float>(height_));
        glDrawPixels(width_, height_, GL_RGBA, GL_UNSIGNED_BYTE, nullptr);
    }

    struct Close {
        void operator()(GLFWwindow* /*window*/) const { glfwTerminate(); }
    };

    std::unique_ptr<GLFWwindow, Close> window_;
    int width_, height_;
    /// Null if frames are copied. `pixels_` keeps it alive.
    cl_mem shared_ = nullptr;
    Span<uchar4> pixels_;
    std::string keys_;
};

}  // namespace

std::unique_ptr<Window> open_window(const char* title, std::size_t width, std::size_t height) {
    if (glfwInit() == GLFW_TRUE) {
        glfwWindowHint(GLFW_RESIZABLE, GLFW_FALSE);
        if (GLFWwindow* window =
                glfwCreateWindow(static_cast<int>(width), static_cast<int>(height), title, nullptr, nullptr))
            return std::make_unique<GlfwWindow>(window, static_cast<int>(width), static_cast<int>(height));
    }
    const char* cause = "";
    glfwGetError(&cause);
    fmt::print("no window: {}\n", cause);
    glfwTerminate();
    return nullptr;
}

}  // namespace example
