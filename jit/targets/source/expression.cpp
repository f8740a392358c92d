#include "jit/targets/source/expression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace kiln::detail::source {
namespace {

Expression call(std::string_view name, Type result, Type parameters, std::span<const Expression> operands) {
    std::vector<std::string> texts;
    for (const Expression& operand : operands) texts.push_back(as(operand, parameters).text);
    return {fmt::format("{}({})", name, fmt::join(texts, ", ")), result};
}

Expression infix(const Expression& a, std::string_view symbol, const Expression& b, Type result) {
    return {fmt::format("{} {} {}", a.operand(), symbol, b.operand()), result, false};
}

const char* symbol_of(Op op) {
    switch (op) {
    case Op::add: return "+";
    case Op::subtract: return "-";
    case Op::multiply: return "*";
    case Op::divide: return "/";
    case Op::modulo: return "%";
    case Op::bit_and: return "&";
    case Op::bit_or: return "|";
    case Op::bit_xor: return "^";
    case Op::shift_left: return "<<";
    case Op::shift_right: return ">>";
    case Op::equal: return "==";
    case Op::not_equal: return "!=";
    case Op::less: return "<";
    default: return "<=";
    }
}

// Only a short binary fraction is written in decimal, so that no compiler has anything to round.
template <std::floating_point T>
std::string real_text(std::uint64_t bits, const char* suffix) {
    const T value = from_bits<T>(bits);
    if (!std::isfinite(value))
        return fmt::format("as_{}({:#x}{})", type_name(type_of<T>), bits, sizeof(T) == 4 ? "u" : "ul");
    const double scaled = double{value} * 256;
    if (std::abs(value) < 1e6 && scaled == std::trunc(scaled)) return fmt::format("{:#}{}", double{value}, suffix);
    // fmt's hexadecimal goes through snprintf, which writes the locale's decimal separator.
    std::array<char, 32> digits{};
    char* const end =
        std::to_chars(digits.data(), digits.data() + digits.size(), std::abs(double{value}), std::chars_format::hex)
            .ptr;
    return fmt::format("{}0x{}{}", value < 0 ? "-" : "", std::string(digits.data(), end), suffix);
}

Expression moved(const Expression& pointer, const Expression& index, std::uint64_t stride) {
    const Expression base = stride % size_of(pointer.pointee) == 0 ? pointer : pointing_at(pointer, Type::u8);
    const std::uint64_t factor = stride / size_of(base.pointee);
    const Expression steps =
        factor == 1 ? as(index, Type::i64) : infix(as(index, Type::i64), "*", {fmt::format("{}", factor)}, Type::i64);
    Expression sum = infix(base, "+", steps, pointer.type);
    sum.pointee = base.pointee;
    sum.base = base.operand();
    sum.index = steps.text;
    return sum;
}

Expression converted(const Expression& value, Type from, Type to) {
    if (to == Type::boolean) return infix(as(value, from), "!=", {"0"}, to);
    return as(as(value, from), to);
}

}  // namespace

std::string type_name(Type type, Type pointee) {
    constexpr std::array names{"void", "bool", "char", "uchar", "short", "ushort",
                               "int",  "uint", "long", "ulong", "float", "double"};
    if (is_pointer(type)) return fmt::format("{} any_{}*", space_name(type), type_name(stored_type(pointee)));
    return names.at(static_cast<std::size_t>(type));
}

const char* space_name(Type pointer) {
    return pointer == Type::global_pointer ? "__global" : pointer == Type::shared_pointer ? "__local" : "__private";
}

std::string alias_definitions(const Tree& tree) {
    std::set types{Type::u8};
    for (const Node& node : tree.nodes) {
        if (node.type != Type::none && !is_pointer(node.type)) types.insert(stored_type(node.type));
        if (is_atomic(node.op)) types.insert(unsigned_like(node.type));
    }
    std::string text;
    for (const Type type : types)
        text += fmt::format("typedef {0} __attribute__((may_alias)) any_{0};\n", type_name(type));
    return text;
}

Expression constant(Type type, std::uint64_t bits) {
    std::string text;
    if (is_pointer(type)) {
        text = fmt::format("({})0", type_name(type));
    } else if (is_floating(type)) {
        text = type == Type::f32 ? real_text<float>(bits, "f") : real_text<double>(bits, "");
    } else if (type == Type::boolean) {
        text = bits != 0 ? "true" : "false";
    } else {
        const unsigned unused = 64 - 8 * size_of(type);
        const auto value = static_cast<std::int64_t>(bits << unused) >> unused;
        const std::string cast = size_of(type) < 4 ? fmt::format("({})", type_name(type)) : "";
        const char* width = size_of(type) == 8 ? "l" : "";
        if (!is_signed(type)) text = fmt::format("{}{}u{}", cast, bits << unused >> unused, width);
        // C has no negative literals, and the lowest value's magnitude does not fit.
        else if (bits << unused == std::uint64_t{1} << 63) text = fmt::format("{}({}{} - 1)", cast, value + 1, width);
        else text = fmt::format("{}{}{}", cast, value, width);
    }
    return {.text = text, .type = type, .is_tight = text.front() != '-' && !is_pointer(type), .is_constant = true};
}

Expression as(const Expression& value, Type type) {
    if (value.type == type) return value;
    return {fmt::format("({}){}", type_name(type), value.operand()), type};
}

Expression pointing_at(const Expression& pointer, Type pointee) {
    if (pointer.pointee == stored_type(pointee)) return pointer;
    return {.text = fmt::format("({}){}", type_name(pointer.type, pointee), pointer.operand()),
            .type = pointer.type,
            .is_tight = false,
            .pointee = stored_type(pointee)};
}

std::string element_at(const Expression& pointer, Type type) {
    const Expression typed = pointing_at(pointer, type);
    if (!typed.base.empty()) return fmt::format("{}[{}]", typed.base, typed.index);
    return pointer.pointee == typed.pointee ? typed.operand() + "[0]" : "*" + typed.text;
}

void Operations::define(std::string function) {
    if (std::ranges::count(definitions_, function) == 0) definitions_.push_back(std::move(function));
}

Expression Operations::compute(const Node& node, Type from, std::span<const Expression> operands) {
    const Expression& a = operands.front();
    switch (node.op) {
    case Op::copy:
    case Op::pass:
    case Op::likely_consecutive: return a;
    case Op::convert:
        if (!is_floating(from) || !is_integer(node.type)) return converted(a, from, node.type);
        // NVIDIA's compiler does not turn a NaN into 0.
        return call(fmt::format("convert_{}_sat", type_name(node.type)), node.type, from,
                    std::array{call_helper("zero_if_nan", from, "a != a ? 0 : a", operands)});
    case Op::bit_cast:
        if (from == Type::boolean || node.type == Type::boolean) return converted(a, from, node.type);
        return call("as_" + type_name(node.type), node.type, from, operands);
    case Op::select: {
        const auto side = [&](const Expression& value) {
            return is_pointer(from) ? pointing_at(value, Type::u8) : as(value, from);
        };
        // C widens both sides to `int`.
        const Type type = size_of(from) < 4 ? Type::i32 : from;
        return as({fmt::format("{} ? {} : {}", a.operand(), side(operands[1]).operand(), side(operands[2]).operand()),
                   type, false},
                  from);
    }
    case Op::offset: return moved(a, as(operands[1], from), node.data);
    case Op::member: {
        const bool fits = node.data % size_of(a.pointee) == 0;
        const std::uint64_t stride = fits ? size_of(a.pointee) : 1;
        return node.data == 0 ? a : moved(a, {fmt::format("{}", node.data / stride), Type::i64}, stride);
    }
    case Op::address: return {fmt::format("(size_t){}", a.operand()), Type::u64};
    default: break;
    }
    if (is_comparison(node.op)) return infix(as(a, from), symbol_of(node.op), as(operands[1], from), Type::boolean);
    return is_floating(from) ? on_reals(node, from, operands) : on_integers(node, from, a, operands.back());
}

Expression Operations::on_integers(const Node& node, Type type, const Expression& a, const Expression& b) {
    const bool is_narrow = size_of(type) < 4;
    // Signed overflow is undefined, so what can overflow is computed unsigned.
    const Type wrapping = is_narrow ? Type::u32 : unsigned_like(type);
    const auto narrowed = [&](const Expression& wide) {
        if (type == Type::boolean) return as(infix(wide, "&", {"1"}, wrapping), type);
        return is_narrow ? as(wide, type) : wide;
    };
    const std::array both{a, b};
    const Expression count = is_narrow ? infix(b, "&", constant(Type::i32, 8 * size_of(type) - 1), Type::i32) : b;
    switch (node.op) {
    case Op::add:
    case Op::subtract:
    case Op::multiply:
        return narrowed(infix(b.type == wrapping ? a : as(a, wrapping), symbol_of(node.op), b, wrapping));
    case Op::negate: return narrowed({"-" + as(a, wrapping).operand(), wrapping, false});
    case Op::shift_left: return narrowed(infix(as(a, wrapping), "<<", count, wrapping));
    case Op::shift_right: return narrowed(infix(as(a, type), ">>", count, is_narrow ? Type::i32 : type));
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
        if (type == Type::boolean) return infix(a, symbol_of(node.op), b, type);
        return narrowed(infix(as(a, type), symbol_of(node.op), as(b, type), is_narrow ? Type::i32 : type));
    case Op::bit_not:
        if (type == Type::boolean) return {"!" + a.operand(), type};
        return narrowed({"~" + as(a, type).operand(), is_narrow ? Type::i32 : type});
    case Op::divide:
    case Op::modulo: {
        const bool is_positive = b.is_constant && b.type == type && b.text.front() >= '1' && b.text.front() <= '9';
        if (is_positive) return infix(as(a, type), symbol_of(node.op), b, type);
        const std::string by_minus_one = node.op == Op::modulo ? "0" : fmt::format("-({})a", type_name(wrapping));
        return call_helper(name_of(node.op), type,
                           fmt::format("b == 0 ? 0 : {}a {} b",
                                       is_signed(type) ? fmt::format("b == -1 ? {} : ", by_minus_one) : "",
                                       symbol_of(node.op)),
                           both);
    }
    case Op::min:
    case Op::max:
        if (type == Type::boolean) return infix(a, node.op == Op::min ? "&" : "|", b, type);
        return call(name_of(node.op), type, type, both);
    // PoCL takes the built-in one for undefined at the lowest value.
    case Op::abs: return call_helper("abs", type, fmt::format("a < 0 ? -({})a : a", type_name(wrapping)), {&a, 1});
    case Op::popcount: return call("popcount", type, type, {&a, 1});
    case Op::countl_zero: return call("clz", type, type, {&a, 1});
    default: return call_helper("ctz", type, fmt::format("popcount(({})(~a & (a - 1u)))", type_name(type)), {&a, 1});
    }
}

Expression Operations::on_reals(const Node& node, Type type, std::span<const Expression> operands) {
    const Expression &a = operands.front(), &b = operands.back();
    // A double has more than twice a float's digits, so rounding twice gives the same as rounding once.
    const Type exact = divides_in_double_ ? Type::f64 : type;
    switch (node.op) {
    case Op::add:
    case Op::subtract:
    case Op::multiply: return infix(a, symbol_of(node.op), b, type);
    case Op::divide: return as(infix(as(a, exact), "/", as(b, exact), exact), type);
    case Op::sqrt: return as(call("sqrt", exact, exact, operands), type);
    case Op::negate: return {"-" + a.operand(), type, false};
    // `fmin` and `fmax` may give either of -0 and 0.
    case Op::min: return call_helper("min", type, "b < a || a != a ? b : a", operands);
    case Op::max: return call_helper("max", type, "a < b || a != a ? b : a", operands);
    case Op::abs: return call("fabs", type, type, operands);
    default: break;
    }
    const char* name = name_of(node.op);
    if (!keeps_math_apart_ || !is_library_math(node.op)) return call(name, type, type, operands);
    return call_helper(name, type, fmt::format("{}(a{})", name, operands.size() > 1 ? ", b" : ""), operands,
                       "__attribute__((noinline)) ");
}

Expression Operations::call_helper(std::string_view name, Type type, std::string_view result,
                                   std::span<const Expression> operands, std::string_view attribute) {
    const std::string of = type_name(type), function = fmt::format("{}_{}", name, of);
    define(fmt::format("{4}{0} {1}({0} a{2}) {{ return {3}; }}\n", of, function,
                       operands.size() > 1 ? fmt::format(", {} b", of) : "", result, attribute));
    return call(function, type, type, operands);
}

Expression Operations::exchange(const Node& node, std::span<const Expression> operands, unsigned lanes) {
    const Expression& value = operands.front();
    if (node.op == Op::ballot) return {fmt::format("as_ulong(sub_group_ballot({}).xy)", value.text), node.type};
    if (node.op == Op::shuffle) {
        const Type type = size_of(node.type) < 4 ? Type::i32 : node.type;
        const std::string lane = fmt::format("{} & {}", operands[1].operand(), lanes - 1);
        return as({fmt::format("sub_group_shuffle({}, {})", as(value, type).text, lane), type}, node.type);
    }
    define("ulong lanes_with(uint value, int bits) {\n"
           "    ulong lanes = as_ulong(sub_group_ballot(1).xy);\n"
           "    for (; bits > 0; --bits, value >>= 1)\n"
           "        lanes &= as_ulong(sub_group_ballot(value & 1).xy) ^ ((value & 1) - 1ul);\n"
           "    return lanes;\n}\n");
    return {fmt::format("lanes_with({}, {})", value.text, node.data), node.type};
}

}  // namespace kiln::detail::source
