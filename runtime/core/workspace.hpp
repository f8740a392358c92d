#pragma once

#include "runtime/core/backend.hpp"

#include <exception>

namespace kiln::detail {

/// Scratch memory for one call of an algorithm, on loan from its device's pool, so that a warm call allocates nothing.
///
/// It goes back as soon as the call's launches are queued: the queue runs in order, so the next borrower's come later.
/// After an exception it is dropped instead, since a kernel may have stopped halfway.
class Workspace {
public:
    explicit Workspace(Backend& backend);
    Workspace(const Workspace&) = delete;
    Workspace& operator=(const Workspace&) = delete;
    ~Workspace();

    /// Of one device, or of all for null.
    static void release_idle(Backend* backend);

    /// A `uint32_t` that is 0 before each launch. A kernel that counts with it sets it back.
    MemoryRange ticket() const;
    /// Room for a reduction's result.
    MemoryRange result(std::size_t bytes);
    /// Holds whatever earlier calls left.
    MemoryRange partials(std::size_t bytes);

    /// `uint64_t`s whose upper halves are all below `2 * epoch`. A kernel can so tell what it has written itself from
    /// what earlier ones left, and nothing needs clearing between launches.
    struct Tagged {
        MemoryRange words;
        std::uint32_t epoch;
    };
    Tagged tagged_words(std::size_t count);

    struct Buffers {
        MemoryRange ticket, result, partials, tagged;
        std::uint32_t epoch = 0;
    };

private:
    Backend& backend_;
    Buffers buffers_;
    int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace kiln::detail
