#pragma once

#include "runtime/mpi/ranks.hpp"

namespace kiln::detail {

/// Messages that travel while the ranks compute. Each waits whole in the host's memory, so they should be few, as halos
/// are. It can be recorded, and looks for no failure, so a rank waits only for those that it hears from.
class Flight {
public:
    Flight(Ranks& ranks, const Transfers& transfers);

    std::size_t bytes() const;
    /// MPI moves long messages only during its own calls.
    void push_on() const;
    void land() const;

private:
    struct Messages;

    std::shared_ptr<Messages> messages_;
    std::vector<MemoryRange> destinations_;
};

}  // namespace kiln::detail
