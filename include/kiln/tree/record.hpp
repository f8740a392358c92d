// What the language calls to add nodes to the trace that is open on this thread.
#pragma once

#include <kiln/tree/function_ref.hpp>
#include <kiln/tree/op.hpp>
#include <kiln/tree/options.hpp>
#include <kiln/tree/type.hpp>

#include <cstring>
#include <memory>
#include <span>

namespace kiln::detail {

using NodeId = std::uint32_t;

/// A line of C++. One without a file stands for the line last seen.
struct Location {
    const char* file = nullptr;
    unsigned line = 0;
};

/// As a default argument, the line of the call.
constexpr Location here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) { return {file, line}; }

/// A register, and the serial number of the trace that it belongs to.
struct Ref {
    NodeId node = 0;
    std::uint32_t trace = 0;
};

/// A plain number or a traced one. Where `type` is a number's and the register holds a pointer, the operand is the
/// element that it points at.
struct Operand {
    std::uint64_t bits = 0;
    Type type = Type::none;
    bool traced = false;

    Operand() = default;
    Operand(Ref ref, Type ref_type) : bits(std::bit_cast<std::uint64_t>(ref)), type(ref_type), traced(true) {}
    template <ScalarType T>
    explicit Operand(T plain) : bits(to_bits(plain)), type(type_of<T>) {}

    Ref ref() const { return std::bit_cast<Ref>(bits); }
};

/// The runtime's allocation. The tree only keeps it alive.
class Memory;

/// Where a range of a buffer was taken from, so that the runtime can tell when that has other memory. The addresses
/// only name objects, which may be gone.
struct Origin {
    const void* buffer = nullptr;
    /// The buffer, span or view through which a trace captured it.
    const void* captured_from = nullptr;
    Location where = {};
};

/// What a launch passes for one argument: a number, a range of a buffer, or an amount of shared memory.
struct Argument {
    std::shared_ptr<Memory> memory;
    std::uint64_t bits = 0;  ///< The number, or the range's offset in bytes.
    std::uint64_t bytes = 0;
    Origin origin = {};

    /// A copy that does not keep the memory alive, and so costs no atomic operation.
    Argument borrowed() const { return {{std::shared_ptr<Memory>(), memory.get()}, bits, bytes, origin}; }

    friend bool operator==(const Argument& a, const Argument& b) {
        return a.memory == b.memory && a.bits == b.bits && a.bytes == b.bytes;
    }
};

/// A function in the tree.
struct Routine {
    NodeId node = 0;
};

/// A number as an operand, from its bytes.
inline Operand plain_operand(Type type, const void* bytes) {
    Operand operand;
    operand.type = type;
    std::memcpy(&operand.bits, bytes, size_of(type));
    return operand;
}

namespace record {

// Values. Each returns a new register.
Ref constant(Type type, std::uint64_t bits, Location where = {});
Ref copy(Operand source, Type type, Location where = {});
Ref bit_cast(Operand source, Type type, Location where = {});
Ref position(Position which, unsigned dimension, Location where);
/// Converts the operands to `type` first, apart from the condition of a `select`.
Ref compute(Op op, Type type, Location where, Operand a, Operand b = {}, Operand c = {});
/// A `select` whose derivative is that of the `usual` side throughout.
Ref special_case(Operand condition, Operand special, Operand usual);
void assign(Operand place, Operand value, Location where = {});

// Values of any type, as an operand for each leaf.
/// Replaces each operand with a new register.
void copy_leaves(const Layout& layout, std::span<Operand> leaves, Location where = {});
void assign_leaves(const Layout& layout, std::span<const Operand> places, std::span<const Operand> values);
void zero_leaves(const Layout& layout, std::span<Operand> out, Location where = {});
void leaves_at(Operand pointer, const Layout& layout, std::span<Operand> out);
/// The element with a traced index among the `elements` of an array, which may be variables. It is a place.
void leaves_of_element(const Layout& element, std::span<const Operand> elements, Operand index, std::span<Operand> out,
                       Location where);
/// Sets whether plain numbers are recorded as constants, which never become arguments. Returns the old setting.
bool set_literals_constant(bool are_constant) noexcept;
/// Whether they are, as in kiln's own code.
bool is_own_code();

// Arguments.
Ref parameter(std::size_t index, Type type);
Ref hidden_argument(Type type, Argument value, ArgumentRole role = ArgumentRole::plain);
/// A hidden argument that every use of the same range shares.
Ref capture(const Argument& range, Location where);
Ref log(ArgumentRole role, Location where);

// Memory.
Ref shared_array(std::size_t count, std::size_t element_size, Location where);
Ref shared_array_by_subgroup(std::size_t element_size);
Ref private_array(std::size_t count, std::size_t element_size, Location where);
Ref offset(Operand pointer, Operand index, std::size_t element_size, Location where);
Ref address(Operand pointer, Location where);
/// Returns the first of `count` consecutive registers.
Ref load_pack(Operand pointer, Type type, unsigned count, Location where);
/// A `streaming` store tells the device that nothing will read the values soon.
void store_pack(Operand pointer, std::span<const Operand> values, bool streaming, Location where);
Ref atomic(Op op, Operand place, Operand value, Operand expected, Order order, Scope scope, Location where);
void fence(Order order, Scope scope, Location where);
/// Storage that lasts as long as the trace, and whose objects are never destroyed.
void* arena(std::size_t bytes);

// Groups.
void barrier(Location where);
Ref shuffle(Operand value, Operand lane, Location where);
Ref ballot(Operand condition, Location where);
Ref match(Operand value, unsigned bits, Location where);
void treat_group_as_subgroup(unsigned work_items);
void ask_for_resident_groups(unsigned count);
void pause(unsigned nanoseconds);
/// The loads so far are safe, so no later `select` need become a branch for them.
void keep_loads_unguarded();

// Control flow.
NodeId size();
void begin_if(Operand condition, Location where);
void end_if();
/// Turns `end`, which closed an `if`, into its `else`, and reopens the `depth` blocks that were closed right after it.
/// What has been recorded since, which is the condition of an `else_if`, so comes to stand inside.
void reopen_as_else(NodeId end, unsigned depth);
/// The user's C++ that stands in a branch or loop goes between these two. If the first returns false, this trace leaves
/// it out.
bool begin_body(Location where);
void end_body();
void begin_loop(Location where);
/// Leaves the loop unless `condition` holds, and starts the part that `continue_` skips.
void begin_loop_body(Operand condition);
void end_loop_body();
/// What is recorded between `begin_loop` and this runs once, and its registers live until the loop ends.
void begin_repeating();
/// Called at the end of what `begin_repeating` began. Where it returns true, that part has been taken back.
bool must_trace_again();
void end_loop();
enum class Jump : std::uint8_t { break_, continue_, return_ };
void jump(Jump kind, Location where);

// Functions.
/// `body` ends with `yield`, if the function has results.
Routine define(FunctionRef<void()> body);
/// Defines the function the first time that this trace meets `identity`.
Routine define_once(std::uint64_t identity, FunctionRef<void()> body, Location where);
/// For a `Function` that is made at this line.
std::uint64_t new_identity(Location where);
void function_parameters(const Layout& layout, std::span<Operand> out);
void yield(std::span<const Operand> results);
/// The `results` come in with their types set.
void call(Routine routine, std::span<const Operand> arguments, std::span<Operand> results);

// Mistakes.
[[noreturn]] void refuse(const char* mistake, Location where = {});
/// For destructors: the trace throws when it next records or ends.
void refuse_later(const char* mistake, Location where) noexcept;

}  // namespace record

/// While this lives, plain numbers are recorded as constants: those in kiln's own code cannot change.
class ConstantLiterals {
public:
    ConstantLiterals() = default;
    ConstantLiterals(const ConstantLiterals&) = delete;
    ConstantLiterals& operator=(const ConstantLiterals&) = delete;
    ~ConstantLiterals() { record::set_literals_constant(before_); }

private:
    bool before_ = record::set_literals_constant(true);
};

class Builder;

/// Opens a trace on this thread for as long as it lives.
class Trace {
public:
    explicit Trace(Location where);
    Trace(const Trace&) = delete;
    Trace& operator=(const Trace&) = delete;
    ~Trace();

    /// Makes `value` the next of the kernel's arguments. Call it for the declared parameters, before any capture.
    void declare(Type type, Argument value);
    Builder& builder() const { return *builder_; }

private:
    Builder* builder_;
};

}  // namespace kiln::detail
