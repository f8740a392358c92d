#include "weights.hpp"

#include "files.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace gpt2 {
namespace {

using Lengths = std::vector<std::size_t>;

/// The length of a header in 8 bytes, that header in JSON, and the tensors' bytes.
class SafeTensors {
public:
    explicit SafeTensors(const std::filesystem::path& path)
        : path_(path.string()), file_(open(path)), size_(std::filesystem::file_size(path)) {
        std::uint64_t length = 0;
        file_.read(reinterpret_cast<char*>(&length), sizeof length);
        if (!file_ || length > size_ - sizeof length) fail("it is no safetensors file");
        std::string text(length, ' ');
        file_.read(text.data(), static_cast<std::streamsize>(length));
        header_ = nlohmann::json::parse(text, nullptr, false);
        if (!header_.is_object()) fail("its header is damaged");
        start_ = sizeof length + length;
    }

    std::vector<float> read(const std::string& name, const Lengths& shape) {
        const auto entry = header_.find(header_.contains(name) ? name : "transformer." + name);
        if (entry == header_.end()) fail("it lacks " + name);
        if (entry->at("dtype") != "F32")
            fail(fmt::format("{} has the type {}, and F32 is needed", name, entry->at("dtype").dump()));
        if (entry->at("shape") != shape)
            fail(fmt::format("{} has the shape {}, and config.json gives [{}]", name, entry->at("shape").dump(),
                             fmt::join(shape, ",")));
        const auto [begin, end] = entry->at("data_offsets").get<std::pair<std::uint64_t, std::uint64_t>>();
        double bytes = sizeof(float);
        for (const std::size_t length : shape) bytes *= static_cast<double>(length);
        if (begin > end || end > size_ - start_ || static_cast<double>(end - begin) != bytes)
            fail("it does not hold all of " + name);
        std::vector<float> numbers((end - begin) / sizeof(float));
        file_.seekg(static_cast<std::streamoff>(start_ + begin));
        if (!file_.read(reinterpret_cast<char*>(numbers.data()), static_cast<std::streamsize>(end - begin)))
            fail("reading it has failed");
        return numbers;
    }

private:
    [[noreturn]] void fail(const std::string& cause) const {
        throw std::runtime_error(fmt::format("{}: {}.", path_, cause));
    }

    std::string path_;
    std::ifstream file_;
    std::uint64_t size_, start_ = 0;
    nlohmann::json header_;
};

}  // namespace

Weights::Weights(const std::filesystem::path& folder) {
    const nlohmann::json config = read_json(folder / "config.json");
    const auto count = [&](const char* name) {
        const auto found = config.find(name);
        if (found == config.end() || !found->is_number_unsigned() || *found == 0)
            throw std::runtime_error(fmt::format("config.json needs a positive whole number \"{}\".", name));
        return found->get<std::size_t>();
    };
    layers = count("n_layer");
    heads = count("n_head");
    width = count("n_embd");
    positions = count("n_positions");
    vocabulary = count("vocab_size");
    epsilon = config.value("layer_norm_epsilon", 1e-5F);
    if (width % heads != 0) throw std::runtime_error("In config.json, n_embd is no multiple of n_head.");

    SafeTensors file(folder / "model.safetensors");
    const auto read = [&](const std::string& name, const Lengths& shape) { tensors[name] = file.read(name, shape); };
    const auto read_with_bias = [&](const std::string& name, const Lengths& shape) {
        read(name + ".weight", shape);
        read(name + ".bias", {shape.back()});
    };
    read("wte.weight", {vocabulary, width});
    read("wpe.weight", {positions, width});
    read_with_bias("ln_f", {width});
    for (std::size_t k = 0; k < layers; ++k) {
        const std::string layer = fmt::format("h.{}.", k);
        read_with_bias(layer + "ln_1", {width});
        read_with_bias(layer + "attn.c_attn", {width, 3 * width});
        read_with_bias(layer + "attn.c_proj", {width, width});
        read_with_bias(layer + "ln_2", {width});
        read_with_bias(layer + "mlp.c_fc", {width, 4 * width});
        read_with_bias(layer + "mlp.c_proj", {4 * width, width});
    }
}

}  // namespace gpt2
