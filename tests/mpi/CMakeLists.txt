add_executable(kiln_mpi_tests main.cpp algorithms.cpp arrays.cpp failures.cpp memory.cpp programs.cpp)
target_include_directories(kiln_mpi_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_mpi_tests PRIVATE kiln::mpi doctest::doctest)
target_compile_options(kiln_mpi_tests PRIVATE -O0)
set_target_properties(kiln_mpi_tests PROPERTIES ENABLE_EXPORTS ON)

# For the linter, which reads each file's command.
add_library(mpi_user OBJECT EXCLUDE_FROM_ALL ../system/package/mpi_user.cpp)
target_link_libraries(mpi_user PRIVATE kiln::mpi)

add_script_cases(mpi $<TARGET_FILE:kiln_mpi_tests> ${PROJECT_BINARY_DIR}/examples)
get_directory_property(cases TESTS)
set_tests_properties(${cases} PROPERTIES PROCESSORS 2 TIMEOUT 900)
list(REMOVE_ITEM cases mpi.two_devices_on_one_machine)
set_tests_properties(${cases} PROPERTIES LABELS no_device)
set_property(TEST mpi.one_two_and_four_ranks APPEND PROPERTY LABELS soak)
