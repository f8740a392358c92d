find_package(doctest REQUIRED)
find_package(Threads REQUIRED)

set(KILN_TEST_SUITES "" CACHE STRING "The suites, or folders of them, to build, and no other test; empty for everything")
file(GLOB suite_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     lang/*.cpp jit/*.cpp runtime/*.cpp array/*.cpp algorithm/*.cpp)
list(REMOVE_ITEM suite_sources jit/random_kernel.cpp)
if(KILN_TEST_SUITES)
    list(JOIN KILN_TEST_SUITES "|" chosen)
    list(FILTER suite_sources INCLUDE REGEX "(^|/)(${chosen})[./]")
endif()
add_executable(kiln_tests support/inputs.cpp support/support.cpp jit/random_kernel.cpp ${suite_sources} add_to_first.spv)
target_precompile_headers(kiln_tests PRIVATE support/inputs.hpp)
target_include_directories(kiln_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_tests PRIVATE kiln::kiln doctest::doctest TBB::tbb Threads::Threads OpenCL::OpenCL
                                         ${CMAKE_DL_LIBS})
if(runtime/interop.cpp IN_LIST suite_sources)
    find_package(CLBlast REQUIRED)
    target_link_libraries(kiln_tests PRIVATE clblast)
endif()
if(array/everyday.cpp IN_LIST suite_sources)
    find_path(KILN_EIGEN Eigen/Core PATH_SUFFIXES eigen3 REQUIRED NO_CMAKE_FIND_ROOT_PATH)
    target_include_directories(kiln_tests SYSTEM PRIVATE ${KILN_EIGEN})
endif()
add_custom_command(
    OUTPUT add_to_first.spv
    COMMAND spirv-as --target-env spv1.0 ${CMAKE_CURRENT_SOURCE_DIR}/runtime/add_to_first.spvasm -o add_to_first.spv
    DEPENDS runtime/add_to_first.spvasm
    VERBATIM)
set_source_files_properties(runtime/interop.cpp PROPERTIES
    COMPILE_DEFINITIONS KILN_TEST_SPIRV="${CMAKE_CURRENT_BINARY_DIR}/add_to_first.spv")
# Plain C++ is the oracle for rounding, so it must not fuse. Optimising the tests would only slow the build.
target_compile_options(kiln_tests PRIVATE -ffp-contract=off -O0)
set_source_files_properties(algorithm/large_arrays.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(support/support.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_target_properties(kiln_tests PROPERTIES ENABLE_EXPORTS ON)
set(timeout 1800)
if(CMAKE_CROSSCOMPILING)
    set(timeout 14400)
endif()
foreach(source IN LISTS suite_sources)
    cmake_path(GET source STEM suite)
    add_test(NAME ${suite} COMMAND kiln_tests --source-file=*/${source})
    set_tests_properties(${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 " TIMEOUT ${timeout} LABELS suite)
    # Their kernels are the same on each OpenCL route, so scripts/test runs them on one, and scripts/soak on the other.
    if(source MATCHES "^(algorithm|array)/" AND NOT suite MATCHES "^(every_core|effects|expressions|reductions)$")
        set_property(TEST ${suite} APPEND PROPERTY LABELS one_opencl_route)
    endif()
    if(suite STREQUAL large_arrays)
        set_property(TEST ${suite} APPEND PROPERTY LABELS soak)
    endif()
endforeach()
if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    add_test(NAME orders_on_arm COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/system/orders_on_arm.sh
                                        ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:kiln_tests>)
endif()
if(KILN_BUILD_FUZZERS)
    add_subdirectory(system/fuzz)
endif()
if(KILN_TEST_SUITES)
    return()
endif()

set_tests_properties(checker PROPERTIES ENVIRONMENT KILN_DEVICE=evaluator)
add_test(NAME oclgrind COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/system/under_oclgrind.sh $<TARGET_FILE:kiln_tests>)
add_test(NAME layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/system/layers.sh ${PROJECT_SOURCE_DIR})
add_test(NAME portable_gpu COMMAND kiln_tests --source-file=*/every_core.cpp,*/effects.cpp)
set_tests_properties(portable_gpu PROPERTIES ENVIRONMENT "KILN_TEST_DEVICES=portable;KILN_TEST_WITHOUT_EVALUATOR=1")
set_property(TEST amd checker evaluator kernel_keys layers oclgrind orders portable_gpu ptx verifier
             APPEND PROPERTY LABELS no_device)
# Debian 13 has no Oclgrind.
find_program(KILN_OCLGRIND oclgrind)
if(NOT KILN_OCLGRIND)
    set_tests_properties(oclgrind PROPERTIES DISABLED ON)
endif()

set(mistakes ${CMAKE_CURRENT_SOURCE_DIR}/lang/compile_errors/mistakes.cpp)
add_library(without_mistakes OBJECT ${mistakes})
target_link_libraries(without_mistakes PRIVATE kiln::kiln)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${mistakes})
file(STRINGS ${mistakes} cases REGEX "^#ifdef ")
foreach(case IN LISTS cases)
    string(REGEX MATCH "^#ifdef ([A-Z_]+) +// (.+)$" matched "${case}")
    string(TOLOWER ${CMAKE_MATCH_1} name)
    set(compile ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
                -idirafter ${Boost_INCLUDE_DIRS} -D${CMAKE_MATCH_1} ${mistakes})
    add_test(NAME does_not_compile.${name}
             COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${compile}" "-DEXPECTED=${CMAKE_MATCH_2}"
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/lang/compile_errors/expect_error.cmake)
    set_tests_properties(does_not_compile.${name} PROPERTIES LABELS no_device)
endforeach()

set(porting_page ${PROJECT_SOURCE_DIR}/docs/porting.md)
add_custom_command(
    OUTPUT porting.cpp
    COMMAND sed -n -e "/^```cpp/,/^```/ {" -e "/^```/!w porting.cpp" -e "}" ${porting_page}
    DEPENDS ${porting_page}
    VERBATIM)
add_executable(porting porting.cpp)
target_link_libraries(porting PRIVATE kiln::kiln)
target_compile_options(porting PRIVATE -O0)
add_test(NAME porting COMMAND porting)
set_tests_properties(porting PROPERTIES ENVIRONMENT KILN_DEVICE=evaluator)

# Each function case_* of this folder's cases.sh becomes a test, and gets these arguments.
function(add_script_cases prefix)
    set(script ${CMAKE_CURRENT_SOURCE_DIR}/cases.sh)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
    file(STRINGS ${script} cases REGEX "^case_")
    foreach(case IN LISTS cases)
        string(REGEX MATCH "^case_([a-z_]+)" function "${case}")
        add_test(NAME ${prefix}.${CMAKE_MATCH_1} COMMAND ${script} ${function} ${ARGN})
    endforeach()
endfunction()

add_subdirectory(system/processes)
add_subdirectory(system/numpy)
if(KILN_BUILD_MPI AND KILN_BUILD_EXAMPLES)
    add_subdirectory(mpi)
endif()
if(KILN_BUILD_COMMAND)
    add_subdirectory(system/stored)
endif()
if(KILN_BUILD_EXAMPLES)
    add_subdirectory(system/examples)
endif()
