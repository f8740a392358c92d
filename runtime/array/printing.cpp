#include <kiln/array/printing.hpp>

#include <fmt/format.h>

#include <sstream>

namespace kiln::detail {
namespace {

constexpr std::size_t at_each_end = 3, line_width = 80;

bool is_shortened(const Shape& shape, std::size_t axis) {
    return shape.size() > longest_printed_whole && shape[axis] > 2 * at_each_end;
}

void write_number(std::ostream& out, Operand number) {
    const unsigned spare_bits = 64 - 8 * size_of(number.type);
    if (number.type == Type::boolean) out << (number.bits != 0 ? "true" : "false");
    else if (number.type == Type::f32) out << from_bits<float>(number.bits);
    else if (number.type == Type::f64) out << from_bits<double>(number.bits);
    else if (is_signed(number.type)) out << (static_cast<std::int64_t>(number.bits << spare_bits) >> spare_bits);
    else out << number.bits;
}

std::string text_of(const std::byte* element, const Layout& type, const std::ostream& format) {
    std::vector<std::string> numbers;
    for (const Leaf& leaf : type.leaves) {
        std::ostringstream text;
        text.flags(format.flags());
        text.precision(format.precision());
        text.imbue(format.getloc());
        write_number(text, plain_operand(leaf.type, element + leaf.offset));
        numbers.push_back(text.str());
    }
    return numbers.size() == 1 ? numbers.front() : fmt::format("({})", fmt::join(numbers, ", "));
}

struct Printer {
    std::string block(std::size_t axis) {
        if (axis == shape.rank()) return fmt::format("{:>{}}", texts[next++], width);
        const bool is_cut = is_shortened(shape, axis), is_last = axis + 1 == shape.rank();
        std::vector<std::string> parts;
        for (std::size_t k = 0; k < (is_cut ? 2 * at_each_end : shape[axis]); ++k) {
            if (is_cut && k == at_each_end) parts.emplace_back("...");
            parts.push_back(block(axis + 1));
        }
        const std::string new_line =
            "," + std::string(is_last ? 1 : shape.rank() - axis - 1, '\n') + std::string(axis + 1, ' ');
        const std::size_t in_a_line = !is_last ? 1
                                      : is_cut ? parts.size()
                                               : std::max((line_width - shape.rank()) / (width + 2), std::size_t{1});
        std::string text = "[";
        for (std::size_t k = 0; k < parts.size(); ++k)
            text += (k == 0 ? "" : k % in_a_line == 0 ? new_line : ", ") + parts[k];
        return text + "]";
    }

    const Shape& shape;
    std::vector<std::string> texts = {};
    std::size_t width = 0, next = 0;
};

}  // namespace

std::vector<std::int64_t> shown_indices(const Shape& shape) {
    std::vector<std::int64_t> indices{0};
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
        const auto length = static_cast<std::int64_t>(shape[axis]), end = static_cast<std::int64_t>(at_each_end);
        std::vector<std::int64_t> longer;
        for (const std::int64_t outer : indices)
            for (std::int64_t k = 0; k < length; k = k + 1 == end && is_shortened(shape, axis) ? length - end : k + 1)
                longer.push_back(outer * length + k);
        indices = std::move(longer);
    }
    return indices;
}

void print_shown(std::ostream& out, const Shape& shape, const MemoryRange& shown, const Layout& type) {
    if (shape.size() == 0) {
        out << "[]";
        return;
    }
    std::vector<std::byte> bytes(shown.bytes);
    read(shown, bytes.data(), bytes.size(), 1);
    Printer printer{shape};
    for (std::size_t first = 0; first < bytes.size(); first += type.size)
        printer.width = std::max(printer.width, printer.texts.emplace_back(text_of(&bytes[first], type, out)).size());
    out << printer.block(0);
}

}  // namespace kiln::detail
