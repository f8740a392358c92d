// The evaluator's view of memory. A pointer is an array's number and an offset, so that each access can be checked
// against the array that its pointer came from.
#pragma once

#include "jit/evaluator/evaluator.hpp"
#include "jit/evaluator/races.hpp"

namespace kiln::detail {

class CheckedPointer {
public:
    explicit CheckedPointer(std::uint64_t bits) : bits_(bits) {}
    CheckedPointer(std::uint64_t array, std::int64_t offset);

    std::uint64_t bits() const { return bits_; }
    std::uint64_t array() const;
    std::int64_t offset() const;
    /// It saturates, so that a wild index cannot wrap back into the array.
    CheckedPointer moved(std::uint64_t index, std::uint64_t element_size) const;

private:
    std::uint64_t bits_;
};

/// Every array that a launch can point into. Number 0 is the null pointer's, and is empty.
struct ArrayTable {
    explicit ArrayTable(const Evaluation& launch);

    struct Array {
        Type space = Type::none;
        std::uint64_t bytes = 0;
        std::uint64_t offset = 0;  ///< Within the group's or the work-item's memory.
        const Evaluation::Argument* buffer = nullptr;

        const char* kind() const;
    };

    std::vector<Array> arrays;
    std::vector<std::uint32_t> of_node;
    std::uint64_t shared_bytes = 0, private_bytes = 0;
};

/// A group's or a work-item's own memory.
struct LocalMemory {
    struct Signal {
        unsigned needed_arrivals = 0, arrivals = 0, parity = 0;
        std::uint64_t missing_bytes = 0;
        /// The flags of the pieces that are on their way.
        std::vector<std::uint8_t*> pieces = {};
    };

    void reset(std::size_t size) {
        bytes.resize(size);
        written.assign(size, 0);
        shadow.clear();
        signals.clear();
    }

    std::vector<std::byte> bytes;
    std::vector<std::uint8_t> written;
    Shadow shadow;
    std::map<const std::byte*, Signal> signals;
};

}  // namespace kiln::detail
