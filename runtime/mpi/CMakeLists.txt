file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(kiln_mpi SHARED ${sources})
add_library(kiln::mpi ALIAS kiln_mpi)
set_target_properties(kiln_mpi PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME mpi
                                          VISIBILITY_INLINES_HIDDEN ON INSTALL_RPATH $ORIGIN)
target_include_directories(kiln_mpi PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_mpi PUBLIC kiln::kiln MPI::MPI_CXX PRIVATE fmt::fmt)
# MPI has dropped its C++ bindings, and what is left of them warns.
target_compile_definitions(kiln_mpi PUBLIC OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_precompile_headers(kiln_mpi PRIVATE <kiln/mpi.hpp> <fmt/core.h>)
# The core keeps a pointer into this library.
target_link_options(kiln_mpi PRIVATE LINKER:-z,nodelete LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                                     $<$<BOOL:${KILN_WARNINGS_AS_ERRORS}>:LINKER:-z,defs>)

install(TARGETS kiln_mpi EXPORT kiln_mpi)
install(EXPORT kiln_mpi NAMESPACE kiln:: FILE kilnMpiTargets.cmake DESTINATION ${package_folder})
