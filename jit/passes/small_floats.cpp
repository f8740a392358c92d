// The formulas of kiln/lang/half.hpp, as nodes.
#include "jit/passes/rewriter.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

class Expander : Rewriter {
public:
    Expander(const Tree& tree, NativeSmallFloats native) : Rewriter(tree), native_(native) {}

    bool is_expanded(Type type) const {
        return (type == Type::f16 && !native_.half) || (type == Type::bf16 && !native_.bfloat16);
    }

    Tree run() {
        for (NodeId id = 0; id < source.size(); ++id) {
            move_to(id);
            Node node = with_operands_renamed(source[id], renamed);
            const Type from = node.op == Op::convert ? source[source[id].a].type : Type::none;
            if (is_expanded(from)) {
                const NodeId bits = unary(Op::convert, Type::u32, node.a);
                node = {.op = Op::bit_cast,
                        .type = Type::f32,
                        .a = from == Type::f16 ? widened_half(bits) : with(bits, Op::shift_left, 16)};
            } else if (from == Type::f32 && is_expanded(node.type)) {
                const NodeId bits = unary(Op::bit_cast, Type::u32, node.a);
                node.a = node.type == Type::f16 ? rounded_to_half(bits) : rounded_to_bfloat(bits);
            }
            if (is_expanded(node.type)) node.type = Type::u16;
            renamed[id] = add(node);
        }
        return finish("expand_small_floats");
    }

private:
    NodeId unary(Op op, Type type, NodeId a) { return add({.op = op, .type = type, .a = a}); }
    NodeId both(NodeId a, Op op, NodeId b) {
        return add({.op = op, .type = is_comparison(op) ? Type::boolean : Type::u32, .a = a, .b = b});
    }
    NodeId word(std::uint32_t bits) { return constant(Type::u32, bits); }
    NodeId with(NodeId a, Op op, std::uint32_t number) { return both(a, op, word(number)); }
    NodeId bit(NodeId bits, std::uint32_t place) { return with(with(bits, Op::shift_right, place), Op::bit_and, 1); }

    NodeId if_below(NodeId a, std::uint32_t limit, const std::array<NodeId, 2>& sides) {
        return add({.op = Op::select, .type = Type::u32, .a = with(a, Op::less, limit), .b = sides[0], .c = sides[1]});
    }

    /// The bits of the result.
    NodeId in_float(NodeId real, Op op, float number) {
        return unary(Op::bit_cast, Type::u32,
                     add({.op = op, .type = Type::f32, .a = real, .b = constant(Type::f32, to_bits(number))}));
    }

    NodeId rounded_to_bfloat(NodeId bits) {
        const NodeId magnitude = with(bits, Op::bit_and, 0x7fffffff), is_odd = bit(bits, 16);
        const NodeId number = both(with(bits, Op::add, 0x7fff), Op::add, is_odd);
        return with(if_below(magnitude, first_nan, {number, with(bits, Op::bit_or, 0x400000)}), Op::shift_right, 16);
    }

    NodeId rounded_to_half(NodeId bits) {
        const NodeId magnitude = with(bits, Op::bit_and, 0x7fffffff), is_odd = bit(magnitude, 13);
        const NodeId normal =
            with(both(with(magnitude, Op::add, 0xfffU - (112U << 23)), Op::add, is_odd), Op::shift_right, 13);
        const NodeId subnormal =
            with(in_float(unary(Op::bit_cast, Type::f32, magnitude), Op::add, 0.5F), Op::subtract, 0x3f000000);
        const NodeId finite = if_below(magnitude, 0x38800000, {subnormal, with(normal, Op::min, 0x7c00)});
        const NodeId sign = with(with(bits, Op::shift_right, 16), Op::bit_and, 0x8000);
        return both(sign, Op::bit_or, if_below(magnitude, first_nan, {finite, word(0x7e00)}));
    }

    NodeId widened_half(NodeId bits) {
        const NodeId magnitude = with(bits, Op::bit_and, 0x7fff);
        const NodeId bias = if_below(magnitude, 0x7c00, {word(112U << 23), word(224U << 23)});
        const NodeId normal = both(with(magnitude, Op::shift_left, 13), Op::add, bias);
        const NodeId whole = unary(Op::convert, Type::f32, unary(Op::convert, Type::i32, magnitude));
        const NodeId subnormal = in_float(whole, Op::multiply, 0x1p-24F);
        const NodeId sign = with(with(bits, Op::bit_and, 0x8000), Op::shift_left, 16);
        return both(sign, Op::bit_or, if_below(magnitude, 0x400, {subnormal, normal}));
    }

    static constexpr std::uint32_t first_nan = 0x7f800001;

    NativeSmallFloats native_;
};

}  // namespace

Tree expand_small_floats(Tree tree, NativeSmallFloats native) {
    return std::ranges::any_of(tree.nodes, is_small_float, &Node::type) ? Expander(tree, native).run()
                                                                        : std::move(tree);
}

}  // namespace kiln::detail
