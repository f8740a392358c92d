#include "reference/gpt2.hpp"
#include "gpt2/model.hpp"
#include "gpt2/tokenizer.hpp"
#include "support/example.hpp"

#include <fmt/format.h>

#include <algorithm>

using namespace kiln;

namespace {

struct Request {
    std::string folder = "distilgpt2", prompt = "The best way to write a compute kernel is", type = "float", logits;
    std::size_t tokens = 30, batch = 1;
};

template <StorableType T>
void continue_text(const Request& request) {
    const gpt2::Tokenizer tokenizer(request.folder);
    const gpt2::Weights weights(request.folder);
    const std::vector<int> prompt = tokenizer.encode(request.prompt);
    const std::size_t length = prompt.size() + request.tokens;
    if (prompt.empty() || length > weights.positions)
        throw std::runtime_error(
            fmt::format("The prompt has {} tokens. It needs one, and with the {} new ones the model allows {}.",
                        prompt.size(), request.tokens, weights.positions));
    if (std::ranges::any_of(prompt,
                            [&](int token) { return std::cmp_greater_equal(token, weights.vocabulary) || token < 0; }))
        throw std::runtime_error("vocab.json has tokens that the model lacks.");

    gpt2::Model<T> model(weights, request.batch, length);
    sliced(model.tokens, Slice{}, Slice{0, prompt.size()}) = reshape(Buffer<int>(prompt), {1, -1});
    const Recording start{[&] { model.read_prompt(prompt.size()); }}, step{[&] { model.read_next_token(); }};
    const double for_the_prompt = example::milliseconds([&] { launch(start); });
    const double for_all = example::milliseconds([&] {
        launch(start);
        launch(step, request.tokens - 1);
    });

    std::vector<int> text = sliced(model.tokens, 0).to_vector();
    fmt::print("{}\n{} x {} tokens of the prompt: {:.3f} ms\n", tokenizer.decode(text), request.batch, prompt.size(),
               for_the_prompt);
    if (request.tokens > 1)
        fmt::print("each further token: {:.3f} ms\n",
                   (for_all - for_the_prompt) / static_cast<double>(request.tokens - 1));
    if (!request.logits.empty()) save_npy(request.logits, model.logits);
    text.pop_back();
    if (example::checks())
        example::compare("the last logits", sliced(model.logits, -1).to_vector(), reference::gpt2_logits(weights, text),
                         std::same_as<T, float> ? 1e-5 : 3e-2);
}

}  // namespace

int main(int argc, char** argv) {
    Request request;
    const std::vector<example::Flag> flags{
        {"--model", &request.folder, "A folder with config.json, model.safetensors, vocab.json and merges.txt"},
        {"--prompt", &request.prompt, "The text to continue"},
        {"--tokens", &request.tokens, "To add"},
        {"--batch", &request.batch, "Copies of the prompt that are continued together"},
        {"--type", &request.type, "Of the weights", {"float", "bfloat16"}},
        {"--logits", &request.logits, "A .npy file, which gets those of the last token"}};
    return example::run(argc, argv, "Continues a text with GPT-2, always by the likeliest token.", flags,
                        [&] { (request.type == "float" ? continue_text<float> : continue_text<bfloat16>)(request); });
}
