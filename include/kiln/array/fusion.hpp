// Between array expressions and the compiled algorithms. Only the user's functors are templates: each algorithm
// traces them as functions, and calls them from a body that it traces once.
#pragma once

#include <kiln/array/plan.hpp>
#include <kiln/array/shape.hpp>
#include <kiln/runtime/span.hpp>
#include <kiln/runtime/traced_kernel.hpp>

namespace kiln::detail {

/// A buffer of an expression's or of an output.
struct Column {
    /// So many elements of a view that has gaps or another order, from its `first` on.
    struct Scattered {
        Strides strides;
        std::size_t first, count;
    };

    std::size_t size() const { return view ? view->count : elements.bytes / type->size; }

    MemoryRange elements;
    const Layout* type;
    /// A core never meets one: dispatch gives it scratch memory instead.
    std::shared_ptr<const Scattered> view = {};
};

/// Where elements are written. Each column takes as many of their leaves as its own type has.
struct Destination {
    Destination(const MemoryRange& elements, const Layout& element);
    /// A view of those.
    Destination(const MemoryRange& elements, const Layout& element, const Strides& strides);
    /// Throws a `LaunchError` unless the parts have one size.
    Destination(const Layout& element, std::initializer_list<Destination> parts);

    std::size_t size() const { return columns.front().size(); }
    bool is_scattered() const;
    Device device() const { return device_of(columns.front().elements); }
    Destination slice(std::size_t offset, std::size_t count) const;
    /// As many elements, spread in the same way, from the device's pool.
    Destination scratch() const;
    void expect_size(const char* kind, std::size_t expected) const;

    const Layout* type;
    std::vector<Column> columns;
};

class Accumulation;
struct AlgorithmCall;

/// A reduction along an axis that stands inside an expression.
class LineTotals : public std::enable_shared_from_this<LineTotals> {
public:
    LineTotals(const Shape& whole, Axis along, const Layout& result, std::optional<Device> device,
               TypeSignature own_type, Location line)
        : shape(whole), axis(along.in(whole)), lines(Lines::of(whole, axis)), type(result), home(device),
          signature(own_type), where(line) {}
    LineTotals(const LineTotals&) = delete;
    LineTotals& operator=(const LineTotals&) = delete;
    virtual ~LineTotals() = default;

    virtual void with_call(const Plan& plan,
                           FunctionRef<void(const AlgorithmCall&, const Accumulation&)> use) const = 0;
    /// True only if the two surely give the same totals.
    bool repeats(const LineTotals& other) const {
        return this == &other || (signature == other.signature && axis == other.axis && has_operands_of(other));
    }

    /// Of what is reduced.
    const Shape shape;
    const std::size_t axis;
    const Lines lines;
    const Layout& type;
    const std::optional<Device> home;
    TypeAnchor* const signature;
    const Location where;

private:
    /// `other` is of the same type.
    virtual bool has_operands_of(const LineTotals& other) const = 0;
};

struct Streams;
struct Strips;

/// The element that an expression is asked for.
class Cursor {
public:
    /// An element other than the one that the algorithm is at.
    explicit Cursor(const Index& index) : index_(index) {}
    /// The algorithm's own element.
    Cursor(const Index& index, Streams& streams) : index_(index), streams_(&streams) {}
    /// The element `distance` after that of `earlier`, which has this `index`.
    Cursor(const Index& index, const Cursor& earlier, std::size_t distance)
        : index_(index), streams_(earlier.streams_), distance_(earlier.distance_ + distance),
          start_of_part_(earlier.start_of_part_), stores_(earlier.stores_),
          reach_(distance == 0 ? earlier.reach_ : Reach{}) {}

    /// Stores are skipped in the first of two passes, and refused where only some elements may be read.
    enum class Stores : std::uint8_t { made, skipped, refused };

    Cursor with(Stores stores) const {
        Cursor same = *this;
        same.stores_ = stores_ == Stores::refused ? stores_ : stores;
        return same;
    }

    /// Of one rank's part of a call, which starts at that element.
    Cursor as_part_from(std::size_t first) const {
        Cursor same = *this;
        same.start_of_part_ = first;
        return same;
    }

    /// The element with this index, of an array that these strides broadcast.
    Cursor broadcast(const Index& index, const Strides& strides) const;

    /// The element with this index, which lies at most these distances from this one.
    Cursor near(const Index& index, const Shape& shape, const PerAxis& distances, bool wraps) const;

    const Index& index() const { return index_; }
    /// Only of the algorithm's own element.
    Streams& streams() const { return *streams_; }
    void read(const MemoryRange& elements, const Layout& type, std::span<Operand> out) const;
    void read(const LineTotals& totals, std::span<Operand> out) const;
    void store(const Destination& out, std::span<const Operand> leaves) const;
    /// Ends the expression's function.
    void yield(std::span<const Operand> leaves) const;

    /// The element's place along each axis. Views of one shape share the divisions.
    std::span<const Operand> coordinates(const Shape& shape) const;
    /// Lets the algorithm choose an order of elements that suits such a view.
    void tell_of_view(const Strides& strides) const;
    /// Null unless the algorithm takes strips along those lines, with at least that reach.
    const Strips* ask_for(const Strips& wanted) const;

private:
    struct Coordinates {
        Shape shape;
        std::array<Operand, Shape::max_rank> along;
    };

    /// The axis of this shape that the kernel's own lines lie along.
    std::optional<std::size_t> fused_axis_in(const Shape& shape) const;

    /// Makes the elements a stream, unless they are one already.
    static void read_stream(Streams& streams, const MemoryRange& elements, const Layout& type, std::span<Operand> out);

    const Index& index_;
    Streams* streams_ = nullptr;
    /// Of a cursor whose index is that of the algorithm's own element's line.
    Streams* line_of_ = nullptr;
    /// Of one whose index is that element's place along its line.
    Streams* along_line_of_ = nullptr;
    std::size_t distance_ = 0, start_of_part_ = 0;
    Stores stores_ = Stores::made;
    Reach reach_;
    mutable std::optional<Coordinates> known_;
};

// From an element of a view to that of its source.
Index source_index(const Strides& strides, const Cursor& cursor);
Index source_index(const Strides& strides, std::span<const Operand> coordinates, Location where);
/// Clears `is_inside`, if there is one, where the boundary's rule applies.
Index shifted_index(const Shape& shape, const Shift& shift, Boundary rule, const Cursor& cursor,
                    Value<bool>* is_inside);

struct PlaceOnLine {
    Index outer, along, inner;
};
PlaceOnLine place_on_line(const Lines& lines, const Cursor& cursor);
/// In an array whose lines have another length.
Index index_on_line(const Lines& lines, const PlaceOnLine& place, const Index& along);

/// Throws a `LaunchError` beyond 2^62, so that no sum of two lengths overflows.
std::size_t checked_length(std::size_t length);

/// Every length, step and distance of a built-in expression's views.
class ViewNumbers {
public:
    /// Marks the arguments that follow from those alone.
    static constexpr char origin = 0;

    ViewNumbers() {}  // NOLINT(*-member-init, modernize-use-equals-default): most calls use none of the words

    void add(std::int64_t number) {
        if (count_ < words_.size()) words_[count_] = number;
        ++count_;
    }

    void add(const Strides& strides) {
        add(static_cast<std::int64_t>(strides.shape.rank()));
        add(strides.offset);
        for (std::size_t axis = 0; axis < strides.shape.rank(); ++axis) {
            add(static_cast<std::int64_t>(strides.shape[axis]));
            add(strides.steps[axis]);
        }
        add(strides.inner != nullptr);
        if (strides.inner) add(*strides.inner);
    }

    bool are_complete() const { return count_ <= words_.size(); }
    std::span<const std::int64_t> all() const { return {words_.data(), count_}; }

private:
    std::array<std::int64_t, 160> words_;
    std::size_t count_ = 0;
};

template <std::integral T>
Value<T> as_view_number(T number) {
    return Access::adopt<Value<T>>(
        record::hidden_argument(type_of<T>, {nullptr, to_bits(number), 0, {.buffer = &ViewNumbers::origin}}));
}

/// One call of an algorithm.
struct AlgorithmCall {
    /// Covers every type that the call works on.
    TypeSignature signature;
    std::size_t size;
    const Layout& type;
    /// Yields the element.
    FunctionRef<void(const Cursor&)> element;
    const Plan& plan;
    Location where;
    /// The buffers and numbers of a built-in expression. Empty for any other.
    std::span<const Argument> operands = {};
    std::span<const std::int64_t> view_numbers = {};
    /// The first reduction that the expression has for its own element.
    const LineTotals* totals = nullptr;
};

/// Without an output, the elements are computed only for what they do on the way.
void run_map(const AlgorithmCall& call, const Destination* out);
/// An element is an `int64_t` and what to store at that index. One that lies outside `out` is passed over.
void run_scatter(const AlgorithmCall& call, const Destination& out);

}  // namespace kiln::detail
