#include <kiln/mpi.hpp>

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const bool is_right = kiln::sum(kiln::mpi::Array<int>(kiln::iota<int>(100))) == 4950;
    MPI_Finalize();
    return is_right ? 0 : 1;
}
