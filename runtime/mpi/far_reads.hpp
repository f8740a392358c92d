// The elements that an expression reads from other ranks' blocks, where no halo has them.
#pragma once

#include "runtime/mpi/spread_memory.hpp"

namespace kiln::detail {

/// Each rank gets a copy of a small array. For a larger one it has a hash table: a rehearsal of its kernel puts the
/// indices in, and their ranks send the elements. That is repeated while it finds new ones, since an index may come
/// from such an element.
class FarReads {
public:
    enum class Use : std::uint8_t { reads, asks };

    /// `share` is the most elements that a rank has of the call. Without `can_rehearse`, a large array is left out.
    void add(const MemoryRange& array, const Layout& type, std::size_t share, bool can_rehearse);
    bool has(const MemoryRange& array) const;
    /// Roughly, that the tables take.
    std::size_t bytes_for_each_element() const;

    // Collectives.
    void copy_small_arrays();
    /// Forgets what they had.
    void fill_tables(FunctionRef<void()> rehearse);

    /// In a trace: a pointer to the element.
    Ref element(const MemoryRange& array, Operand index, Use use) const;

private:
    using KeysAndSlots = std::vector<std::pair<std::uint64_t, std::int64_t>>;

    struct Source {
        void clear_table();
        /// Returns the slots with new indices. If the table is too full, it starts anew with a larger one.
        std::optional<KeysAndSlots> new_keys();
        void fetch(KeysAndSlots keys_and_slots) const;

        MemoryRange array;
        const Layout* type;
        bool is_copied;
        MemoryRange values = {};
        /// Each is 0, or one more than an index. The one after the table tells that an index has found no slot.
        MemoryRange keys = {};
        std::size_t slots = 1024;
        std::vector<bool> is_fetched = {};
    };

    std::vector<Source> sources_;
};

}  // namespace kiln::detail
