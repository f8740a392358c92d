#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace example {

/// Rows from the top, each pixel's channels together.
struct Picture {
    std::size_t width, height, channels;
    std::vector<std::uint8_t> bytes;
};

/// As red, green and blue.
Picture read_png(const std::string& path);
void write_png(const std::string& path, const Picture& picture);

}  // namespace example
