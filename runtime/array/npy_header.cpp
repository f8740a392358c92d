// The format is that of NumPy's `numpy.lib.format`.
#include "runtime/array/npy_header.hpp"

#include <kiln/tree/error.hpp>

#include <boost/spirit/home/x3.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <istream>

namespace kiln::detail {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::array<NpyType, 14> number_types{{{Type::boolean},
                                                {Type::i8},
                                                {Type::u8},
                                                {Type::i16},
                                                {Type::u16},
                                                {Type::i32},
                                                {Type::u32},
                                                {Type::i64},
                                                {Type::u64},
                                                {Type::f16},
                                                {Type::f32},
                                                {Type::f64},
                                                {Type::f32, true},
                                                {Type::f64, true}}};

// Its code is the name's first letter, and its bytes.
std::string code_of(NpyType type) { return fmt::format("{}{}", numpy_name_of(type).front(), type.size()); }

std::string take(std::istream& file, std::size_t count) {
    std::string bytes(count, '\0');
    if (!file.read(bytes.data(), std::ssize(bytes))) throw Error("it ends within its header");
    return bytes;
}

std::string header_text(std::istream& file) {
    std::string start(magic.size(), '\0');
    file.read(start.data(), std::ssize(start));
    if (start.starts_with("PK"))
        throw Error("it is an archive, such as numpy.savez writes. Unzip it, and load one of its files");
    if (start != magic) throw Error("it does not start as a .npy file does");
    const auto major = static_cast<unsigned char>(take(file, 2).front());
    if (major < 1 || major > 3) throw Error(fmt::format("its format has the version {}, and kiln knows 1 to 3", major));
    const std::size_t length =
        plain_operand(major == 1 ? Type::u16 : Type::u32, take(file, major == 1 ? 2 : 4).data()).bits;
    constexpr std::size_t longest = std::size_t{1} << 20;
    if (length > longest) throw Error(fmt::format("its header has {} bytes, and the limit is {}", length, longest));
    return take(file, length);
}

void read_type(const std::string& description, NpyHeader& header) {
    const std::string_view code = std::string_view(description).substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('O')) throw Error("it holds Python's objects");
    const auto* const found = std::ranges::find(number_types, code, code_of);
    if (found == number_types.end())
        throw Error(
            fmt::format("its elements have the type {:?}, which is none of kiln's numbers", description.substr(0, 20)));
    header.type = *found;
    header.is_big_endian = description.starts_with('>');
}

}  // namespace

std::string numpy_name_of(NpyType type) {
    if (type.part == Type::boolean) return "bool";
    return fmt::format("{}{}",
                       type.is_complex           ? "complex"
                       : type.part == Type::bf16 ? "bfloat"
                       : !is_integer(type.part)  ? "float"
                       : is_signed(type.part)    ? "int"
                                                 : "uint",
                       8 * type.size());
}

NpyHeader NpyHeader::read(std::istream& file) {
    namespace x3 = boost::spirit::x3;
    const std::string text = header_text(file);
    std::optional<std::string> description;
    std::optional<bool> order;
    std::vector<std::uint64_t> lengths;
    unsigned shapes = 0;
    bool has_fields = false;

    const auto quote = x3::omit[x3::char_("'\"")];
    const auto key = [&](const char* name) { return x3::lexeme[quote >> x3::lit(name) >> quote] >> ':'; };
    const auto type = x3::lexeme[quote >> x3::raw[*~x3::char_("'\"")][([&](auto& match) {
                                     description.emplace(_attr(match).begin(), _attr(match).end());
                                 })] >>
                                 quote] |
                      x3::lit('[')[([&] { has_fields = true; })];
    const auto truth = x3::lit("True")[([&] { order = true; })] | x3::lit("False")[([&] { order = false; })];
    // Python 2 wrote an L after a long number.
    const auto length = x3::uint64[([&](auto& match) { lengths.push_back(_attr(match)); })] >> -x3::lit('L');
    const auto shape = x3::lit('(')[([&] { ++shapes; })] >> -(length % ',') >> -x3::lit(',') >> ')';
    const auto entry = (key("descr") >> type) | (key("fortran_order") >> truth) | (key("shape") >> shape);
    const auto spaces = x3::char_(" \t\r\n");
    auto next = text.begin();
    const bool is_whole =
        x3::phrase_parse(next, text.end(), '{' >> (entry % ',') >> -x3::lit(',') >> '}' >> x3::eoi, spaces);
    if (has_fields) throw Error("its elements are records. Save each field by itself");
    if (!is_whole || !description || !order || shapes != 1) throw Error("its header is damaged");

    NpyHeader header{.is_fortran_order = *order};
    read_type(*description, header);
    if (lengths.size() > Shape::max_rank)
        throw Error(fmt::format("it has {} axes, and the limit is {}", lengths.size(), Shape::max_rank));
    for (const std::uint64_t each : lengths) header.shape.append(each);
    return header;
}

std::string NpyHeader::encoded() const {
    std::vector<std::size_t> lengths;
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) lengths.push_back(shape[axis]);
    std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}",
                                   type.size() == 1 ? '|'
                                   : is_big_endian  ? '>'
                                                    : '<',
                                   code_of(type), is_fortran_order ? "True" : "False", fmt::join(lengths, ", "),
                                   lengths.size() == 1 ? "," : "");
    constexpr std::size_t before_text = magic.size() + 4, alignment = 64;
    text.append(alignment - 1 - (before_text + text.size()) % alignment, ' ') += '\n';
    return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
           static_cast<char>(text.size() / 256) + text;
}

}  // namespace kiln::detail
