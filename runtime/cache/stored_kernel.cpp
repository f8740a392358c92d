#include "runtime/cache/stored_kernel.hpp"

#include "runtime/core/files.hpp"
#include <kiln/tree/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <xxhash.h>

#include <fstream>

namespace kiln::detail {
namespace {

using nlohmann::json;

constexpr std::string_view magic = "kiln bundle ", version = "1";
constexpr std::size_t largest_file = std::size_t{1} << 30;

std::string_view take_line(std::string_view& bytes) {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
    return line;
}

/// The parser recurses, so a file that nests deeper than the format must not reach it.
struct DepthCheck : nlohmann::detail::json_sax_acceptor<json> {
    // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser is a template, and calls these
    bool start_array(std::size_t /*size*/) { return ++depth <= deepest; }
    bool start_object(std::size_t size) { return start_array(size); }
    bool end_array() { return --depth >= 0; }
    bool end_object() { return end_array(); }
    // NOLINTEND(bugprone-derived-method-shadowing-base-method)

    static constexpr int deepest = 3;
    int depth = 0;
};

std::span<const json> as_array(const json& value) {
    if (!value.is_array()) throw Error("it is damaged: a list is missing");
    return value.get_ref<const json::array_t&>();
}

json binary(std::string_view bytes) { return json::binary({bytes.begin(), bytes.end()}); }

std::string bytes_of(const json& value) { return {value.get_binary().begin(), value.get_binary().end()}; }

}  // namespace

bool Binding::accepts(std::span<const std::uint64_t> literals) const {
    if (literals.size() != values.size()) return false;
    for (std::size_t k = 0; k < literals.size(); ++k)
        if (literals[k] != values[k] && !is_argument[k]) return false;
    return true;
}

std::string hash_of(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string fingerprint_of(const Tree& tree, const GroupShape& group, Options options) {
    std::string text = fmt::format("{} {}", fmt::join(group.size, " "), static_cast<int>(options.math));
    for (const Type type : tree.arguments) text += fmt::format(" {}", static_cast<int>(type));
    for (const Node& node : tree.nodes)
        fmt::format_to(std::back_inserter(text), "\n{} {} {} {} {} {} {} {}", name_of(node.op),
                       static_cast<int>(node.type), static_cast<int>(node.order), static_cast<int>(node.scope), node.a,
                       node.b, node.c, node.data);
    return hash_of(text);
}

std::string encode(std::span<const StoredKernel> kernels) {
    json list = json::array();
    for (const StoredKernel& kernel : kernels) {
        json literals = json::array();
        for (std::size_t k = 0; k < kernel.binding.values.size(); ++k)
            literals.push_back(kernel.binding.is_argument[k] ? json() : json(kernel.binding.values[k]));
        list.push_back({{"name", binary(kernel.name)},
                        {"fingerprint", kernel.fingerprint},
                        {"target", kernel.target},
                        {"literals", literals},
                        {"code", binary(kernel.code.bytes)},
                        {"is_driver_binary", kernel.code.is_driver_binary},
                        {"frame_bytes", kernel.code.frame_bytes}});
    }
    std::string body;
    json::to_msgpack(list, body);
    return fmt::format("{}{}\n{}\n{}", magic, version, hash_of(body), body);
}

std::vector<StoredKernel> decode(std::string_view bytes) try {
    const std::string_view heading = take_line(bytes), checksum = take_line(bytes);
    if (!heading.starts_with(magic)) throw Error("it is no bundle of kiln's");
    if (heading.substr(magic.size()) != version)
        throw Error(fmt::format("its format is version {}, and this kiln reads version {}",
                                heading.substr(magic.size(), 20), version));
    if (checksum != hash_of(bytes)) throw Error("it is damaged: its checksum is wrong");

    if (DepthCheck check; !json::sax_parse(bytes, &check, json::input_format_t::msgpack))
        throw Error("it is damaged: its contents are not in the format");

    const json list = json::from_msgpack(bytes);
    std::vector<StoredKernel> kernels;
    for (const json& item : as_array(list)) {
        Binding binding;
        for (const json& literal : as_array(item.at("literals"))) {
            binding.is_argument.push_back(literal.is_null());
            binding.values.push_back(literal.is_null() ? 0 : literal.get<std::uint64_t>());
        }
        kernels.push_back({bytes_of(item.at("name")),
                           item.at("fingerprint"),
                           item.at("target"),
                           std::move(binding),
                           {bytes_of(item.at("code")), item.at("is_driver_binary"), item.at("frame_bytes")}});
    }
    return kernels;
} catch (const json::exception& error) {
    throw Error(fmt::format("it is damaged: {}", error.what()));
}

std::string read_file(const std::filesystem::path& path) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (error) throw Error(error.message());
    if (size > largest_file) throw Error("it is larger than the limit of 1 GB");
    std::string bytes(size, '\0');
    if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
        throw Error(std::generic_category().message(errno));
    return bytes;
}

void replace_file(const std::filesystem::path& path, std::string_view bytes) {
    if (bytes.size() > largest_file) throw Error("it would be larger than the limit of 1 GB");
    if (const std::error_code error = replace_file(path, [&](std::ostream& file) { file << bytes; }))
        throw Error(error.message());
}

}  // namespace kiln::detail
