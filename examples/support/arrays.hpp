// An example that is built a second time, to run on several ranks, differs in nothing but this type.
#pragma once

#ifdef EXAMPLE_IS_SPREAD
#include "support/mpi_session.hpp"

#include <kiln/mpi.hpp>
#else
#include <kiln/kiln.hpp>
#endif

namespace example {

#ifdef EXAMPLE_IS_SPREAD
template <class T>
using Array = kiln::mpi::Array<T>;
using Session = MpiSession;
#else
template <class T>
using Array = kiln::Buffer<T>;
struct Session {
    Session(int& /*argc*/, char**& /*argv*/) {}
};
#endif

}  // namespace example
