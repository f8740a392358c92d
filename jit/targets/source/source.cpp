// Prints a tree as statements. A value that is used once stands where it is used, unless a statement comes between.
#include "jit/targets/source/source.hpp"

#include "jit/dump.hpp"
#include "jit/passes/passes.hpp"
#include "jit/targets/opencl_abi.hpp"
#include "jit/targets/source/expression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

namespace kiln::detail {
namespace {

using namespace source;

/// A file's name may hold anything, and this goes into a comment.
std::string harmless(std::string text) {
    const auto is_harmful = [](char c) { return c < ' ' || c > '~' || c == '\\' || c == '?'; };
    std::ranges::replace_if(text, is_harmful, '_');
    return text;
}

bool is_copy(Op op) { return op == Op::copy || op == Op::pass || op == Op::likely_consecutive; }
bool is_exchange(Op op) { return op >= Op::shuffle && op <= Op::match; }

/// How each register is used.
struct Usage {
    explicit Usage(const Tree& tree)
        : reads(tree.size()), is_variable(tree.size()), pointee(tree.size()), original(tree.size()) {
        for (const Node& node : tree.nodes)
            if (node.op == Op::set) is_variable[node.a] = true;
        std::vector<NodeId> root(tree.size());
        for (NodeId id = 0; id < tree.size(); ++id) {
            const Node& node = tree[id];
            original[id] = is_copy(node.op) && !is_variable[id] && !is_variable[node.a] ? original[node.a] : id;
            root[id] = is_copy(node.op) || node.op == Op::offset || node.op == Op::member ? root[node.a] : id;
            if (node.op < Op::load || node.op > Op::atomic_compare_exchange || pointee[root[node.a]] != Type::none)
                continue;
            const NodeId typed = node.op == Op::store ? node.b : node.op == Op::store_pack ? id - 1 : id;
            pointee[root[node.a]] = stored_type(tree[typed].type);
        }
        for (NodeId id = tree.size(); id-- > 0;) {
            const Node& node = tree[id];
            if (original[id] != id || (has_no_effect(node.op) && reads[id] == 0 && !is_variable[id])) continue;
            const unsigned count = node.op != Op::leave ? operand_count(node.op) : 0;
            for (unsigned k = 0; k < count; ++k) ++reads[original[node.operands()[k]]];
            for (NodeId k = 1; node.op == Op::store_pack && k <= node.data; ++k) ++reads[original[id - k]];
        }
    }

    static bool has_no_effect(Op op) { return op <= Op::load || op == Op::pass || op == Op::result || is_exchange(op); }

    std::vector<unsigned> reads;
    std::vector<bool> is_variable;
    /// Of an argument or an array: the type of its first access.
    std::vector<Type> pointee;
    /// The register that this one is a lasting copy of, or itself.
    std::vector<NodeId> original;
};

class Printer {
public:
    Printer(const KernelSource& kernel, const OpenClAbi& abi, const Target& target)
        : kernel_(kernel), tree_(kernel.tree), abi_(abi), target_(target), outline_(tree_), usage_(tree_),
          operations_(target.features.divides_in_double(kernel.options.math), has_too_much_math_to_inline(tree_)),
          has_orders_(target.features.language > 1 && target.features.memory.orders_the_device()),
          values_(tree_.size()), has_label_(tree_.size()) {}

    std::string print() && {
        for (NodeId id = 1; id + 1 < tree_.size(); ++id) visit(id);
        std::string text = fmt::format("// {}\n", harmless(kernel_.name));
        if (kernel_.needs.doubles) text += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
        if (kernel_.needs.wide_atomics)
            for (const char* kind : {"base", "extended"})
                text += fmt::format("#pragma OPENCL EXTENSION cl_khr_int64_{}_atomics : enable\n", kind);
        if (kernel_.options.math == Math::strict) text += "#pragma OPENCL FP_CONTRACT OFF\n";
        text += alias_definitions(tree_);
        for (const std::string& definition : operations_.definitions()) text += "\n" + definition;
        text += "\n" + heading() + " {\n";
        for (const auto& [name, declaration] : prologue_) text += fmt::format("    {};\n", declaration);
        // A Range is rounded up to whole groups.
        if (!kernel_.group.is_grid())
            text += fmt::format("    if ({} >= size_x ||\n        {} >= size_y ||\n        {} >= size_z) return;\n",
                                global_id(0), global_id(1), global_id(2));
        return text + body_ + "}\n";
    }

private:
    static constexpr std::string_view axes = "xyz";

    std::string heading() const {
        std::vector<std::string> parameters;
        for (std::size_t k = 0; k < tree_.arguments.size(); ++k)
            if (is_pointer(tree_.arguments[k]))
                parameters.push_back(fmt::format(
                    "{} memory{}", is_buffer(tree_.arguments[k]) ? "__global uchar*" : "__local uint4*", k));
        for (std::size_t k = 0; k < abi_.direct_words; ++k) parameters.push_back("ulong " + word(k));
        if (abi_.has_word_buffer()) parameters.emplace_back("__global const ulong* more_words");
        std::string attributes;
        if (const GroupShape group = launched_group(kernel_.group, target_); group.is_grid())
            attributes = fmt::format("__attribute__((reqd_work_group_size({})))\n", fmt::join(group.size, ", "));
        if (target_.has_opencl_subgroups())
            attributes += fmt::format("__attribute__((intel_reqd_sub_group_size({})))\n", target_.subgroup_size);
        return fmt::format("{}__kernel void {}(\n    {})", attributes, OpenClAbi::kernel_name,
                           fmt::join(parameters, ",\n    "));
    }

    std::string word(std::size_t k) const {
        if (k < OpenClAbi::launch_words)
            return fmt::format("{}_{}", k < OpenClAbi::first_group_word ? "size" : "first_group", axes[k % 3]);
        return k < abi_.direct_words ? fmt::format("word{}", k - OpenClAbi::launch_words)
                                     : fmt::format("more_words[{}]", k - abi_.direct_words);
    }

    static std::string global_id(unsigned d) {
        return fmt::format("first_group_{0} * get_local_size({1}) + get_global_id({1})", axes[d], d);
    }

    void visit(NodeId id) {
        const Node& node = tree_[id];
        if (usage_.original[id] != id || node.op == Op::result || node.op == Op::pause ||
            (node.op == Op::fence && node.order == Order::relaxed))
            return;
        if (Usage::has_no_effect(node.op)) {
            if (usage_.reads[id] == 0 && !usage_.is_variable[id]) return;
            // Where it is used, an exchange might stand in a `?:` that only some lanes evaluate.
            if (is_exchange(node.op))
                declare(id,
                        operations_.exchange(node, operands_of(node, operand_count(node.op)), target_.subgroup_size));
            else define(id, value_of(id));
        } else if (node.op >= Op::block || node.op == Op::set) {
            control(id);
        } else {
            access(id);
        }
    }

    Expression value_of(NodeId id) {
        const Node& node = tree_[id];
        switch (node.op) {
        case Op::constant: return constant(node.type, node.data);
        case Op::argument: return argument(id);
        case Op::position: return position(node);
        case Op::shared_array:
            return array(id, fmt::format("shared{}", node.a), kernel_.needs.shared_arrays[node.a].bytes);
        case Op::private_array: return array(id, fmt::format("private{}", node.a), node.data);
        case Op::load: {
            Expression element = as({element_at(read(node.a), node.type), stored_type(node.type)}, node.type);
            element.is_volatile = true;
            return element;
        }
        default: break;
        }
        const std::vector<Expression> operands = operands_of(node, operand_count(node.op));
        Expression value = operations_.compute(node, tree_[node.operands()[operands.size() - 1]].type, operands);
        value.is_volatile = std::ranges::any_of(operands, &Expression::is_volatile);
        return value;
    }

    /// Declared once, before the body.
    Expression named(const std::string& name, Type type, Type pointee, const std::string& declaration) {
        prologue_.try_emplace(name, declaration);
        const Type declared = pointees_.try_emplace(name, pointee).first->second;
        return {.text = name, .type = type, .is_constant = true, .pointee = declared};
    }

    Type pointee_of(NodeId id) const { return usage_.pointee[id] == Type::none ? Type::u8 : usage_.pointee[id]; }

    Expression argument(NodeId id) {
        const Node& node = tree_[id];
        const auto before = std::span(tree_.arguments).first(node.data);
        const std::string own = word(OpenClAbi::launch_words + before.size() -
                                     static_cast<std::size_t>(std::ranges::count(before, Type::shared_pointer)));
        const std::string name = fmt::format("arg{}", node.data), type = type_name(node.type, pointee_of(id));
        std::string value = fmt::format("({}){}", type, own);
        if (node.type == Type::shared_pointer) value = fmt::format("({})memory{}", type, node.data);
        if (is_buffer(node.type)) value = fmt::format("({})(memory{} + {})", type, node.data, own);
        if (is_floating(node.type))
            value = fmt::format("as_{}({}{})", type, node.type == Type::f32 ? "(uint)" : "", own);
        return named(name, node.type, pointee_of(id), fmt::format("{} const {} = {}", type, name, value));
    }

    Expression array(NodeId id, const std::string& name, std::uint64_t bytes) {
        const Type type = tree_[id].type, element = pointee_of(id);
        return named(name, type, element,
                     fmt::format("{}{} {}[{}] __attribute__((aligned({})))",
                                 type == Type::shared_pointer ? "__local " : "", type_name(element), name,
                                 std::max<std::uint64_t>(divide_up(bytes, size_of(element)), 1), array_alignment));
    }

    Expression position(const Node& node) {
        const unsigned d = node.a;
        const auto along_axis = [&](const char* kind, const std::string& value) {
            const std::string name = fmt::format("{}_{}", kind, axes[d]);
            return named(name, node.type, Type::u8, fmt::format("const long {} = {}", name, value));
        };
        switch (static_cast<Position>(node.data)) {
        case Position::global_id: return along_axis("global_id", global_id(d));
        case Position::global_size: return along_axis("global_size", word(d));
        case Position::local_id: return along_axis("local_id", fmt::format("get_local_id({})", d));
        case Position::group_id:
            return along_axis("group_id", fmt::format("first_group_{} + get_group_id({})", axes[d], d));
        case Position::group_size: return constant(node.type, kernel_.group.size[d]);
        case Position::group_count:
            return along_axis("group_count", fmt::format("{} / {}", word(d), kernel_.group.size[d]));
        case Position::subgroup_id:
            if (target_.has_opencl_subgroups())
                return named("subgroup_id", node.type, Type::u8, "const int subgroup_id = get_sub_group_id()");
            return named("subgroup_id", node.type, Type::u8,
                         "const int subgroup_id = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * "
                         "get_local_size(0) + get_local_id(0)");
        case Position::lane_id:
            if (!target_.has_opencl_subgroups()) return constant(node.type, 0);
            return named("lane_id", node.type, Type::u8, "const int lane_id = get_sub_group_local_id()");
        default: return constant(node.type, target_.subgroup_size);
        }
    }

    void access(NodeId id) {
        constexpr const char* both_spaces = "(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";
        const Node& node = tree_[id];
        // An atomic operation's own order holds only within its address space.
        if (is_atomic(node.op) && (node.order == Order::release || node.order == Order::acquire_release))
            statement(id, fmt::format("mem_fence{}", both_spaces));
        const std::vector<Expression> operands = operands_of(node, operand_count(node.op));
        const auto count = static_cast<NodeId>(node.data);
        const auto pack_at = [&](Type type) {
            if (count == 1) return element_at(operands[0], type);
            return fmt::format("*({} {}{}*){}", space_name(operands[0].type), type_name(stored_type(type)), count,
                               operands[0].operand());
        };
        const auto pack_type = [&](Type type) {
            return type_name(stored_type(type)) + (count > 1 ? std::to_string(count) : "");
        };
        if (node.has(FenceHint::obstacle)) {
            // PoCL 3.1 drops a fence.
            statement(id, "for (volatile int obstacle = 0; obstacle < 1; ++obstacle) {}");
        } else if (node.op == Op::fence && has_orders_) {
            statement(id, ordered_fence(node));
        } else if (node.op == Op::barrier || node.op == Op::fence) {
            statement(id, fmt::format("{}{}", node.op == Op::barrier ? "barrier" : "mem_fence", both_spaces));
        } else if (node.op == Op::store) {
            statement(id, fmt::format("{} = {};", element_at(operands[0], tree_[node.b].type), operands[1].text));
        } else if (node.op == Op::store_pack) {
            const Type type = tree_[id - 1].type;
            std::vector<std::string> items;
            for (NodeId item = id - count; item < id; ++item) items.push_back(as(read(item), stored_type(type)).text);
            statement(id, fmt::format("{} = ({})({});", pack_at(type), pack_type(type), fmt::join(items, ", ")));
        } else if (node.op == Op::load_pack) {
            const std::string pack = fmt::format("pack{}", ++names_);
            line(id, fmt::format("const {} {} = {};", pack_type(node.type), pack, pack_at(node.type)));
            for (NodeId k = 0; k < count; ++k) {
                Expression item =
                    as({count > 1 ? fmt::format("{}.s{:x}", pack, k) : pack, stored_type(node.type)}, node.type);
                item.is_constant = true;
                define(id + 1 + k, item);
            }
        } else {
            const Expression old = operations_.atomic(node, operands, has_orders_);
            settle(&Expression::is_volatile);
            if (usage_.reads[id] > 0 || usage_.is_variable[id]) declare(id, old);
            else line(id, fmt::format("(void){};", old.text));
            if (node.order == Order::acquire || node.order == Order::acquire_release)
                line(id, fmt::format("mem_fence{}", both_spaces));
        }
    }

    void control(NodeId id) {
        const Node& node = tree_[id];
        const std::vector<Expression> operands = operands_of(node, node.op == Op::leave ? 0 : operand_count(node.op));
        if (node.op == Op::set) {
            statement(
                id,
                fmt::format(
                    "{} = {};", operands[0].text,
                    (is_pointer(operands[1].type) ? pointing_at(operands[1], operands[0].pointee) : operands[1]).text));
            return;
        }
        settle([](const Expression&) { return true; });
        const NodeId around = outline_.parent[id];
        if (node.op == Op::leave) {
            line(id, jump(id));
        } else if (node.op == Op::end && tree_[around].op == Op::block) {
            if (has_label_[around]) line(id, fmt::format("done{}:;", around));
        } else if (node.op != Op::block) {
            if (node.op == Op::end || node.op == Op::else_) --depth_;
            line(id, node.op == Op::end     ? "}"
                     : node.op == Op::else_ ? "} else {"
                     : node.op == Op::loop  ? "for (;;) {"
                                            : fmt::format("if ({}) {{", operands[0].text));
            if (node.op != Op::end) ++depth_;
        }
    }

    std::string jump(NodeId id) {
        const NodeId target = tree_[id].a;
        if (target == 0) return "return;";
        NodeId loop = outline_.parent[id];
        while (loop != target && tree_[loop].op != Op::loop) loop = outline_.parent[loop];
        if (outline_.end[loop] + 1 == outline_.end[target]) return "break;";
        has_label_[target] = true;
        return fmt::format("goto done{};", target);
    }

    void define(NodeId id, const Expression& value) {
        constexpr std::size_t longest_inlined = 60;
        const bool waits = usage_.reads[id] == 1 && value.text.size() <= longest_inlined;
        if (usage_.is_variable[id] || !(value.is_constant || waits)) {
            declare(id, value);
            return;
        }
        values_[id] = value;
        if (!value.is_constant) waiting_.insert(id);
    }

    void declare(NodeId id, const Expression& value) {
        const bool is_variable = usage_.is_variable[id];
        const Type type = tree_[id].type;
        const std::string name = fmt::format("{}{}", is_variable ? 'v' : 't', ++names_);
        line(id, fmt::format("{} {} = {};", type_name(type, value.pointee), name, value.text));
        values_[id] = {.text = name, .type = type, .is_volatile = is_variable, .pointee = value.pointee};
    }

    Expression read(NodeId id) {
        waiting_.erase(usage_.original[id]);
        return values_[usage_.original[id]];
    }

    std::vector<Expression> operands_of(const Node& node, unsigned count) {
        std::vector<Expression> operands;
        for (unsigned k = 0; k < count; ++k) operands.push_back(read(node.operands()[k]));
        return operands;
    }

    /// Gives names to those of the waiting values that can wait no longer.
    template <class Predicate>
    void settle(Predicate must) {
        for (auto id = waiting_.begin(); id != waiting_.end();) {
            if (!std::invoke(must, values_[*id])) {
                ++id;
                continue;
            }
            declare(*id, Expression(values_[*id]));
            id = waiting_.erase(id);
        }
    }

    void statement(NodeId id, const std::string& text) {
        settle(&Expression::is_volatile);
        line(id, text);
    }

    void line(NodeId id, const std::string& text) {
        const Location where = tree_.locations[id];
        const bool is_new_place =
            text.front() != '}' && (where.file != last_place_.file || where.line != last_place_.line);
        body_ +=
            fmt::format("{:{}}{}{}\n", "", 4 * depth_, text, is_new_place ? "  // " + harmless(describe(where)) : "");
        if (is_new_place) last_place_ = where;
    }

    const KernelSource& kernel_;
    const Tree& tree_;
    const OpenClAbi& abi_;
    const Target& target_;
    Outline outline_;
    Usage usage_;
    Operations operations_;
    bool has_orders_;
    std::vector<Expression> values_;
    /// Values that have not been printed yet, and will be where they are used.
    std::set<NodeId> waiting_;
    std::vector<bool> has_label_;
    std::map<std::string, std::string> prologue_;
    std::map<std::string, Type> pointees_;
    std::string body_;
    Location last_place_;
    unsigned depth_ = 1, names_ = 0;
};

}  // namespace

std::string compile_to_source(KernelSource kernel, const Target& target) {
    const OpenClAbi abi(kernel, target.convention);
    kernel.tree = tree_for_opencl(std::move(kernel.tree), kernel.group, target);
    // A guess serves only lanes that share an instruction stream.
    for (Node& node : kernel.tree.nodes)
        if (node.is_shortcut()) node = {.op = Op::copy, .type = node.type, .a = node.c};
    kernel.needs.doubles |= target.features.divides_in_double(kernel.options.math);
    std::string text = Printer(kernel, abi, target).print();
    Dump("source").write(".cl", text);
    return text;
}

}  // namespace kiln::detail
