// An error about sizes or shapes is found far from the user's line, and gains that on its way out.
#pragma once

#include <kiln/tree/error.hpp>
#include <kiln/tree/record.hpp>

namespace kiln::detail {

class SizeError : public LaunchError {
public:
    using LaunchError::LaunchError;
};

/// With this line, if there is one, in the place of an earlier one: that may be of kiln's own headers.
[[noreturn]] void rethrow_at(const SizeError& error, Location where);

template <std::invocable Work>
decltype(auto) at_line(Location where, const Work& work) try {
    return work();
} catch (const SizeError& error) {
    rethrow_at(error, where);
}

/// Of an assignment. An operator cannot have a default argument, but the conversion of its operand can.
template <class Out, class How>
class RightSide {
public:
    template <class Source>
        requires(How::template takes<Source>)
    RightSide(const Source& source, Location where = here())
        : source_(std::addressof(source)), where_(where),
          assign_([](Out& out, const void* from) { How::assign(out, *static_cast<const Source*>(from)); }) {}

    void assign_to(Out& out) const {
        at_line(where_, [&] { assign_(out, source_); });
    }

private:
    const void* source_;
    Location where_;
    void (*assign_)(Out&, const void*);
};

}  // namespace kiln::detail
