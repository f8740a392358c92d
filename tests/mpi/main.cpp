#define DOCTEST_CONFIG_IMPLEMENT
#include "ranks.hpp"

#include <iostream>

namespace kiln::test {
namespace {

std::size_t communicated = 0;
std::uint64_t launches_at_wait = 0;

}  // namespace

int own_rank(MPI_Comm communicator) {
    int rank = 0;
    MPI_Comm_rank(communicator, &rank);
    return rank;
}

int rank_count() {
    int count = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    return count;
}

std::vector<std::size_t> spread_sizes() {
    return {0, 1, 2, 3, 10, 1001, mpi::local_device().route() == Route::evaluator ? 2503U : 300'007U};
}

std::size_t communications() { return communicated; }

std::uint64_t launches_at_last_wait() { return launches_at_wait; }

}  // namespace kiln::test

// MPI's profiling interface: the program's own definitions come before the library's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm ranks) {
    ++kiln::test::communicated;
    return PMPI_Allreduce(from, to, count, type, op, ranks);
}

int MPI_Allgather(const void* from, int sent, MPI_Datatype from_type, void* to, int count, MPI_Datatype type,
                  MPI_Comm ranks) {
    ++kiln::test::communicated;
    return PMPI_Allgather(from, sent, from_type, to, count, type, ranks);
}

int MPI_Sendrecv(const void* from, int sent, MPI_Datatype from_type, int receiver, int from_tag, void* to, int count,
                 MPI_Datatype type, int sender, int tag, MPI_Comm ranks, MPI_Status* status) {
    ++kiln::test::communicated;
    return PMPI_Sendrecv(from, sent, from_type, receiver, from_tag, to, count, type, sender, tag, ranks, status);
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
    ++kiln::test::communicated;
    kiln::test::launches_at_wait = kiln::stats().launches;
    return PMPI_Waitall(count, requests, statuses);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) try {
    using namespace kiln;
    const auto says = [](const char* part, const auto& action) {
        const std::string message = test::message_of<Error>(action);
        if (message.find(part) == std::string::npos) throw std::runtime_error("expected an error, and got: " + message);
    };
    says("has not called MPI_Init", [] { mpi::Array<int>(3); });
    MPI_Init(&argc, &argv);
    const mpi::Array<int> outliving{1, 2, 3};
    doctest::Context context(argc, argv);
    context.setOption("minimal", test::own_rank() != 0);
    context.setOption("no-colors", true);
    const int status = context.run();
    MPI_Finalize();
    says("has called MPI_Finalize", [&] { sum(outliving); });
    return status;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
