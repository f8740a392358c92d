#include "support/png.hpp"

#include <fmt/core.h>
#include <png.h>

#include <stdexcept>

namespace example {

Picture read_png(const std::string& path) {
    png_image image{.version = PNG_IMAGE_VERSION};
    Picture picture{.channels = 3};
    if (png_image_begin_read_from_file(&image, path.c_str()) != 0) {
        image.format = PNG_FORMAT_RGB;
        picture.width = image.width;
        picture.height = image.height;
        picture.bytes.resize(picture.width * picture.height * picture.channels);
        if (png_image_finish_read(&image, nullptr, picture.bytes.data(), 0, nullptr) != 0) return picture;
    }
    throw std::runtime_error(fmt::format("cannot read {}: {}", path, image.message));
}

void write_png(const std::string& path, const Picture& picture) {
    png_image image{.version = PNG_IMAGE_VERSION,
                    .width = static_cast<png_uint_32>(picture.width),
                    .height = static_cast<png_uint_32>(picture.height),
                    .format = picture.channels == 4 ? PNG_FORMAT_RGBA : PNG_FORMAT_RGB};
    if (png_image_write_to_file(&image, path.c_str(), 0, picture.bytes.data(), 0, nullptr) == 0)
        throw std::runtime_error(fmt::format("cannot write {}: {}", path, image.message));
    fmt::print("wrote {}\n", path);
}

}  // namespace example
