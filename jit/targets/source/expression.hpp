// Expressions of OpenCL C, with the tree's rules for what C leaves undefined.
#pragma once

#include "jit/tree/tree.hpp"

#include <set>

namespace kiln::detail::source {

struct Expression {
    std::string text;
    /// The type that the text has in C, which for a wrapping sum is unsigned. For a pointer, its space.
    Type type = Type::none;
    /// It needs no parentheses as an operand.
    bool is_tight = true;
    /// It reads a variable or memory, so a statement may change its value.
    bool is_volatile = false;
    bool is_constant = false;
    /// Of a pointer: what it points at, and for `base + index` those two.
    Type pointee = Type::u8;
    std::string base = {}, index = {};

    std::string operand() const { return is_tight ? text : "(" + text + ")"; }
};

/// "float", "__local any_uint*". `bool` is stored as `uchar`.
std::string type_name(Type type, Type pointee = Type::u8);
const char* space_name(Type pointer);
/// Of the `any_` types. One memory may be reached as several types, which C allows only through such ones.
std::string alias_definitions(const Tree& tree);
inline Type stored_type(Type type) { return type == Type::boolean ? Type::u8 : type; }

Expression constant(Type type, std::uint64_t bits);
Expression as(const Expression& value, Type type);
Expression pointing_at(const Expression& pointer, Type pointee);
/// The element, as something that can be assigned to.
std::string element_at(const Expression& pointer, Type type);

/// A statement in OpenCL C 2 or later.
std::string ordered_fence(const Node& node);

/// Writes operations, and collects the functions and extensions that they need.
class Operations {
public:
    Operations(bool divides_in_double, bool keeps_math_apart)
        : divides_in_double_(divides_in_double), keeps_math_apart_(keeps_math_apart) {}

    /// Of a pure node, an `offset`, a `member` or an `address`. `from` is the type of its last operand.
    Expression compute(const Node& node, Type from, std::span<const Expression> operands);
    /// Only the functions of OpenCL C 2 and later take orders.
    Expression atomic(const Node& node, std::span<const Expression> operands, bool has_orders);
    /// A shuffle, a ballot or a match.
    Expression exchange(const Node& node, std::span<const Expression> operands, unsigned lanes);

    /// Each stands after those that it calls.
    const std::vector<std::string>& definitions() const { return definitions_; }

private:
    void define(std::string function);
    Expression on_integers(const Node& node, Type type, const Expression& a, const Expression& b);
    Expression on_reals(const Node& node, Type type, std::span<const Expression> operands);
    /// On integers. `expected` is empty but for a comparing exchange, and `value` for a load.
    std::string ordered_atomic(const Node& node, const Expression& place, const std::string& value,
                               const std::string& expected);
    /// Of a function with the parameters `a` and `b`.
    Expression call_helper(std::string_view name, Type type, std::string_view result,
                           std::span<const Expression> operands, std::string_view attribute = "");

    bool divides_in_double_;
    bool keeps_math_apart_;
    std::vector<std::string> definitions_;
};

}  // namespace kiln::detail::source
