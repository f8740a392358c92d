#include "tokenizer.hpp"

#include "files.hpp"

#include <boost/locale/encoding_utf.hpp>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <filesystem>
#include <memory>

namespace gpt2 {
namespace {

std::vector<std::string_view> words_of(std::string_view text) {
    constexpr std::string_view word = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
    const auto bytes = [](std::string_view all) { return reinterpret_cast<PCRE2_SPTR>(all.data()); };
    int error = 0;
    PCRE2_SIZE error_place = 0;
    const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
        pcre2_compile(bytes(word), word.size(), PCRE2_UTF | PCRE2_UCP, &error, &error_place, nullptr), pcre2_code_free);
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                    pcre2_match_data_free);
    std::vector<std::string_view> words;
    for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
        const std::uint32_t checks = start == 0 ? 0 : PCRE2_NO_UTF_CHECK;
        if (pcre2_match(pattern.get(), bytes(text), text.size(), start, checks, match.get(), nullptr) < 0)
            throw std::runtime_error("The prompt is not in UTF-8.");
        words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
    }
    return words;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& folder)
    : numbers_(read_json(folder / "vocab.json").get<std::map<std::string, int>>()) {
    char32_t stand_in = 256;
    for (char32_t byte = 0; byte < spellings_.size(); ++byte) {
        const bool is_seen = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
        spellings_[byte] = boost::locale::conv::utf_to_utf<char>(std::u32string{is_seen ? byte : stand_in++});
    }
    for (const auto& [piece, number] : numbers_) pieces_[number] = piece;
    std::ifstream merges = open(folder / "merges.txt");
    for (std::string line; std::getline(merges, line);) ranks_.emplace(line.substr(0, line.find('\r')), ranks_.size());
}

void Tokenizer::append_word(std::string_view word, std::vector<int>& tokens) const {
    std::vector<std::string> pieces;
    for (const char byte : word) pieces.push_back(spellings_[static_cast<unsigned char>(byte)]);
    while (true) {
        std::pair<std::size_t, std::size_t> first{SIZE_MAX, 0};
        for (std::size_t k = 1; k < pieces.size(); ++k)
            if (const auto merge = ranks_.find(pieces[k - 1] + ' ' + pieces[k]); merge != ranks_.end())
                first = std::min(first, {merge->second, k});
        if (first.second == 0) break;
        pieces[first.second - 1] += pieces[first.second];
        pieces.erase(pieces.begin() + static_cast<std::ptrdiff_t>(first.second));
    }
    for (const std::string& piece : pieces) {
        if (!numbers_.contains(piece)) throw std::runtime_error("vocab.json lacks \"" + piece + "\".");
        tokens.push_back(numbers_.at(piece));
    }
}

std::vector<int> Tokenizer::encode(const std::string& text) const {
    std::vector<int> tokens;
    for (const std::string_view word : words_of(text)) append_word(word, tokens);
    return tokens;
}

std::string Tokenizer::decode(const std::vector<int>& tokens) const {
    std::string text;
    for (const int token : tokens) {
        if (!pieces_.contains(token))
            throw std::runtime_error("vocab.json lacks the token " + std::to_string(token) + ".");
        for (std::string_view rest = pieces_.at(token); !rest.empty();) {
            const auto* const spelling =
                std::ranges::find_if(spellings_, [&](const std::string& each) { return rest.starts_with(each); });
            if (spelling == spellings_.end())
                throw std::runtime_error("vocab.json has a character that stands for no byte.");
            text += static_cast<char>(spelling - spellings_.begin());
            rest.remove_prefix(spelling->size());
        }
    }
    return text;
}

}  // namespace gpt2
