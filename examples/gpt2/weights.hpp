// A folder with GPT-2's published config.json and model.safetensors.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gpt2 {

struct Weights {
    /// Throws where a file is missing or damaged, or a tensor has not the size that the configuration gives it.
    explicit Weights(const std::filesystem::path& folder);

    /// Such as "h.0.ln_1.weight". Its rows follow each other.
    const std::vector<float>& operator[](const std::string& name) const { return tensors.at(name); }

    std::size_t layers, heads, width, positions, vocabulary;
    float epsilon;
    std::map<std::string, std::vector<float>> tensors;
};

}  // namespace gpt2
