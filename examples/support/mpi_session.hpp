#pragma once

#include <mpi.h>

#include <cstdio>

namespace example {

/// MPI, from the start of `main` to its end. Only the first rank's output is shown.
class MpiSession {
public:
    MpiSession(int& argc, char**& argv) {
        // Only this thread calls MPI, but `host` and the OpenCL drivers have others.
        int provided = 0, rank = 0;
        MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        if (rank != 0 && std::freopen("/dev/null", "w", stdout) == nullptr) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MpiSession(const MpiSession&) = delete;
    MpiSession& operator=(const MpiSession&) = delete;
    ~MpiSession() { MPI_Finalize(); }
};

}  // namespace example
