#include "jit/tree/builder.hpp"

#include <kiln/tree/error.hpp>

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <atomic>

namespace kiln::detail {
namespace {

// A thread reuses one builder, so a warm trace allocates nothing. The pointer has no destructor, and so stays usable
// when a global's destructor launches a kernel after this thread's other variables are gone.
thread_local Builder* reusable = nullptr;

constinit std::atomic<std::uint64_t> traces;

struct FreeAtThreadExit {
    FreeAtThreadExit() = default;
    FreeAtThreadExit(const FreeAtThreadExit&) = delete;
    FreeAtThreadExit& operator=(const FreeAtThreadExit&) = delete;
    ~FreeAtThreadExit() { delete std::exchange(reusable, nullptr); }
};

[[noreturn]] void throw_trace_error(const char* mistake, Location where) {
    if (where.file == nullptr) throw TraceError(fmt::format("kiln: {}", mistake));
    throw TraceError(fmt::format("kiln: {}: {}", describe(where), mistake));
}

constexpr const char* unbalanced = "a block was left before its end. Do not catch an exception from inside if_, "
                                   "while_, range or a Function within the kernel.";

}  // namespace

constinit thread_local Builder* Builder::active = nullptr;

Trace::Trace(Location where) {
    Builder::expect_no_trace(where);
    if (reusable == nullptr) {
        thread_local const FreeAtThreadExit free_at_exit;
        reusable = new Builder;
    }
    builder_ = reusable;
    builder_->start(where);
    Builder::active = builder_;
}

Trace::~Trace() {
    Builder::active = nullptr;
    builder_->clear();
}

void Trace::declare(Type type, Argument value) { builder_->add_argument(type, std::move(value)); }

SideTrace::SideTrace() {
    const Builder& outer = Builder::current();
    builder_->open_kernel(outer.tree.locations.front());
    builder_->part = outer.part;
    builder_->omits_reports = outer.omits_reports;
    builder_->user_code.first_argument = outer.user_code.first_argument;
    for (std::size_t k = 0; k < outer.user_code.first_argument; ++k)
        builder_->add_argument(outer.tree.arguments[k], outer.arguments[k]);
    Builder::active = builder_.get();
}

SideTrace::SideTrace(const Tree& rewritten) {
    builder_->open_kernel(rewritten.locations.front());
    builder_->tree.arguments = rewritten.arguments;
    builder_->literals_are_constant = true;
    Builder::active = builder_.get();
}

void Builder::throw_outside_trace(Location where) {
    throw_trace_error("a Value, a Pointer or buffer[i] was used outside a kernel. On the host, read a buffer with "
                      "get(i) or to_vector().",
                      where);
}

void Builder::expect_no_trace(Location where) {
    if (active != nullptr)
        throw_trace_error("a kernel cannot be built or launched while another is being traced.", where);
}

std::uint64_t Builder::traces_so_far() { return traces; }

void Builder::start(Location where) {
    serial_ = static_cast<std::uint32_t>(traces.fetch_add(1, std::memory_order_relaxed) + 1);
    open_kernel(where);
}

void Builder::open_kernel(Location where) {
    location_ = where;
    tree.append({.op = Op::block}, where);
    region_of_node_.push_back(0);
    enter(0, Role::function);
}

void Builder::check_complete() const {
    if (noted_mistake_ != nullptr) throw_noted_mistake();
    if (open_blocks.size() != 1) refuse(unbalanced);
}

void Builder::finish() {
    check_complete();
    add({.op = Op::end});
    check_inlined_size(tree);
}

void Builder::clear() {
    forget_all_but(0);
    part.reset();
    omits_reports = false;
}

// These traces are not counted, so they take their numbers from the other end.
void Builder::restart() {
    static std::atomic<std::uint32_t> last_serial;
    const Location where = tree.locations.front();
    forget_all_but(user_code.first_argument);
    serial_ = --last_serial;
    open_kernel(where);
}

void Builder::forget_all_but(std::size_t declared) {
    rewind({.arguments = declared});
    open_blocks.clear();
    being_defined.clear();
    trips.clear();
    user_code = {.first_argument = declared};
    probe = nullptr;
    arena_.release();
    noted_mistake_ = nullptr;
}

Builder::Mark Builder::mark() const {
    return {tree.nodes.size(),    tree.literals.size(), arguments.size(), region_is_open_.size(), defined.size(),
            chosen_places.size(), private_bytes,        shared_arrays,    private_arrays};
}

void Builder::rewind(const Mark& mark) {
    tree.nodes.resize(mark.nodes);
    tree.locations.resize(mark.nodes);
    region_of_node_.resize(mark.nodes);
    tree.literals.resize(mark.literals);
    tree.arguments.resize(mark.arguments);
    arguments.resize(mark.arguments);
    while (!captures.empty() && captures.back() >= mark.arguments) captures.pop_back();
    region_is_open_.resize(mark.regions);
    defined.resize(mark.functions);
    chosen_places.resize(mark.chosen_places);
    if (!homes.empty()) {
        homes.clear();
        for (NodeId id = 0; id < tree.size(); ++id)
            if (tree[id].op == Op::home) homes[tree[id].a] = id;
    }
    private_bytes = mark.private_bytes;
    shared_arrays = mark.shared_arrays;
    private_arrays = mark.private_arrays;
}

void Builder::throw_noted_mistake() const { throw_trace_error(noted_mistake_, noted_location_); }

void Builder::refuse_use(Ref ref) const {
    if (ref.trace != serial_) refuse("a Value or Pointer from another kernel was used. Pass it through a buffer.");
    if (ref.node >= tree.size())
        refuse("a Value was kept from one trip of a traced loop to the next. Declare it before the loop.");
    refuse(fmt::format("a Value made at {} was used outside the block that made it. Declare it before the block, and "
                       "assign to it inside.",
                       describe(tree.locations[ref.node]))
               .c_str());
}

void Builder::note_use_of(std::uint32_t region) {
    for (Definition& function : being_defined)
        if (region < function.region) function.outer_region = std::max(function.outer_region, region);
}

NodeId Builder::read_otherwise(Operand operand, Type type) {
    NodeId id = 0;
    if (operand.traced) {
        id = use(operand.ref());
        if (tree[id].op == Op::nothing) id = read_chosen(id, operand.type);
        else if (is_pointer(tree[id].type) && !is_pointer(operand.type))
            id = add({.op = Op::load, .type = operand.type, .a = id});
    } else if (literals_are_constant) {
        id = add({.op = Op::constant, .type = operand.type, .data = operand.bits});
    } else {
        id = add({.op = Op::literal, .type = operand.type, .data = tree.literals.size()});
        tree.literals.push_back(operand.bits);
    }
    return operand.type == type ? id : add({.op = Op::convert, .type = type, .a = id});
}

NodeId Builder::read_chosen(NodeId place, Type type) {
    const ChosenPlace& chosen = chosen_places[tree[place].data];
    NodeId value = add({.op = Op::copy, .type = type, .a = read(chosen.candidates.front(), type)});
    for (std::size_t k = 1; k < chosen.candidates.size(); ++k) {
        const NodeId is_this = is_index(chosen.index, k);
        value = add({.op = Op::select, .type = type, .a = is_this, .b = read(chosen.candidates[k], type), .c = value});
    }
    return value;
}

NodeId Builder::is_index(NodeId index, std::size_t k) {
    const NodeId number = add({.op = Op::constant, .type = Type::i64, .data = k});
    return add({.op = Op::equal, .type = Type::boolean, .a = index, .b = number});
}

void Builder::write(Operand place, NodeId source) {
    const NodeId target = use(place.ref());
    if (tree[target].op != Op::nothing) {
        add({.op = tree[target].type != place.type ? Op::store : Op::set, .a = target, .b = source});
        return;
    }
    const ChosenPlace& chosen = chosen_places[tree[target].data];
    for (std::size_t k = 0; k < chosen.candidates.size(); ++k) {
        open({.op = Op::if_, .a = is_index(chosen.index, k)}, Role::branch);
        write(chosen.candidates[k], source);
        close(Role::branch);
    }
}

void Builder::pass(std::span<const Operand> values) {
    boost::container::small_vector<NodeId, 16> registers;
    for (const Operand& value : values) registers.push_back(read(value, value.type));
    for (const NodeId id : registers) add({.op = Op::pass, .type = tree[id].type, .a = id});
}

std::size_t Builder::add_argument(Type type, Argument value) {
    tree.arguments.push_back(type);
    arguments.push_back(std::move(value));
    return arguments.size() - 1;
}

void Builder::enter(NodeId node, Role role) {
    if (open_blocks.size() == max_nesting) refuse(fmt::format("blocks nest more than {} deep.", max_nesting).c_str());
    open_blocks.push_back({node, static_cast<std::uint32_t>(region_is_open_.size()), role});
    region_is_open_.push_back(1);
}

NodeId Builder::open(const Node& node, Role role) {
    const NodeId id = add(node);
    enter(id, role);
    return id;
}

void Builder::close(Role role) {
    add({.op = Op::end});
    if (open_blocks.size() == 1 || open_blocks.back().role != role) refuse(unbalanced);
    region_is_open_[open_blocks.back().region] = 0;
    open_blocks.pop_back();
}

void Builder::close_function(NodeId function) {
    if (open_blocks.back().node != function) refuse(unbalanced);
    close(Role::function);
}

void Builder::reopen_as_else(NodeId end, unsigned depth) {
    const std::uint32_t outside = open_blocks.back().region;
    tree.nodes[end].op = Op::else_;
    for (NodeId id = end + 1; id <= end + depth; ++id) tree.nodes[id].op = Op::nothing;
    for (unsigned level = 0; level <= depth; ++level) enter(end, Role::branch);
    for (NodeId id = end + 1; id < tree.size(); ++id)
        if (region_of_node_[id] == outside) region_of_node_[id] = open_blocks.back().region;
}

void Builder::refuse(const char* mistake) const { throw_trace_error(mistake, location_); }

void Builder::refuse_later(const char* mistake, Location where) noexcept {
    if (noted_mistake_ != nullptr) return;
    noted_mistake_ = mistake;
    noted_location_ = where;
}

}  // namespace kiln::detail
