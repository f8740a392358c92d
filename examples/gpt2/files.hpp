#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

namespace gpt2 {

inline std::ifstream open(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("Cannot read " + path.string() + ".");
    return file;
}

inline nlohmann::json read_json(const std::filesystem::path& path) try {
    return nlohmann::json::parse(open(path));
} catch (const nlohmann::json::parse_error& error) {
    throw std::runtime_error(path.string() + " is no JSON: " + error.what());
}

}  // namespace gpt2
