// The tests verify each tree after each pass. These show that the verifier can refuse one.
#include "tests/support/support.hpp"

#include "jit/passes/rewriter.hpp"
#include "jit/tree/builder.hpp"

namespace kiln::test {
namespace {

using detail::Node, detail::NodeId, detail::Op, detail::Tree, detail::Type;

Tree traced_sample() {
    Buffer<float> x(8, evaluator_device());
    const Buffer<half> small(8, evaluator_device());
    const detail::Trace trace(detail::here());
    const Function twice{[](Value<float> a) { return a + a; }};
    Value<float> total = small[0];
    for (const Index k : range(4)) if_(x[k] > 0, [&] { total = twice(total); }).else_([&] { x[k] = sqrt(total); });
    store_pack(x.pointer(), load_pack<4>(x.pointer() + 4));
    trace.builder().finish();
    return trace.builder().tree;
}

NodeId first_of(const Tree& tree, Op op) {
    return static_cast<NodeId>(std::ranges::find(tree.nodes, op, &Node::op) - tree.nodes.begin());
}

TEST_CASE("the verifier accepts a trace, and names each kind of flaw") {
    const Tree sound = traced_sample();
    REQUIRE(!first_flaw(sound));
    const auto check_flaw = [&](const std::string& expected, Op op, const auto& spoil) {
        Tree tree = sound;
        spoil(tree.nodes.at(first_of(tree, op)));
        const std::string flaw = first_flaw(tree).value_or("none");
        CHECK_MESSAGE(flaw.find(expected) != std::string::npos, name_of(op), ": ", flaw);
    };
    check_flaw("defined after", Op::sqrt, [&](Node& node) { node.a = sound.size() - 1; });
    check_flaw("has no value", Op::sqrt, [](Node& node) { node.a = 0; });
    check_flaw("block has ended", Op::sqrt, [&](Node& node) { node.a = first_of(sound, Op::result); });
    check_flaw("types do not fit", Op::sqrt, [](Node& node) { node.type = Type::f64; });
    check_flaw("types do not fit", Op::sqrt, [](Node& node) { node.op = Op::popcount; });
    check_flaw("types do not fit", Op::argument, [](Node& node) { node.data = 99; });
    check_flaw("types do not fit", Op::convert, [](Node& node) { node.type = Type::f64; });
    check_flaw("types do not fit", Op::store, [](Node& node) { node.a = node.b; });
    check_flaw("leaves no block", Op::leave, [&](Node& node) { node.a = first_of(sound, Op::loop); });
    check_flaw("no finished function", Op::call, [](Node& node) { node.a = 0; });
    check_flaw("row", Op::store_pack, [](Node& node) { ++node.data; });
    check_flaw("row", Op::load_pack, [](Node& node) { ++node.data; });
    check_flaw("no first branch", Op::load_pack, [](Node& node) { node = {.op = Op::else_}; });
    check_flaw("whole kernel", Op::load_pack, [](Node& node) { node = {.op = Op::end}; });

    Tree unfinished = sound;
    unfinished.nodes.back().op = Op::nothing;
    CHECK(first_flaw(unfinished) == "a block has no end");
}

TEST_CASE("a pass that makes a flawed tree is named") {
    const Tree sound = traced_sample();
    detail::Rewriter pass(sound);
    for (NodeId id = 0; id < sound.size(); ++id)
        if (sound[id].op != Op::sqrt) pass.copy(id);
    CHECK_ERROR(BuildError, "dropping roots failed (a fault in kiln)", pass.finish("dropping roots"));
}

TEST_CASE("a 16-bit float stays a type of the tree for a target that has it") {
    const auto halves = [](const Tree& tree) { return std::ranges::count(tree.nodes, Type::f16, &Node::type); };
    CHECK(halves(flatten(traced_sample(), {.half = true})) == 1);
    CHECK(halves(flatten(traced_sample(), {.bfloat16 = true})) == 0);
}

}  // namespace
}  // namespace kiln::test
