// GPT-2's byte-pair encoding, from the published vocab.json and merges.txt.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gpt2 {

class Tokenizer {
public:
    explicit Tokenizer(const std::filesystem::path& folder);

    /// Throws unless the text is UTF-8.
    std::vector<int> encode(const std::string& text) const;
    std::string decode(const std::vector<int>& tokens) const;

private:
    void append_word(std::string_view word, std::vector<int>& tokens) const;

    /// The files spell each byte as a character that can be seen.
    std::array<std::string, 256> spellings_;
    std::map<std::string, int> numbers_;
    std::map<int, std::string> pieces_;
    /// Of "left right".
    std::map<std::string, std::size_t> ranks_;
};

}  // namespace gpt2
