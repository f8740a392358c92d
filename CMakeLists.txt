cmake_minimum_required(VERSION 3.22)
project(kiln VERSION 0.1.0 DESCRIPTION "Compute kernels as C++ lambdas" LANGUAGES C CXX)

option(KILN_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(KILN_BUILD_COMMAND "Build the command kiln" ${PROJECT_IS_TOP_LEVEL})
option(KILN_BUILD_MPI "Build kiln::mpi. Needs MPI" OFF)
option(KILN_BUILD_TESTS "Build the tests" OFF)
option(KILN_BUILD_FUZZERS "With the tests, build the fuzzers. Needs Clang" OFF)
option(KILN_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(KILN_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)

# A designated initialiser leaves members out on purpose.
add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wconversion;-Wno-missing-field-initializers>"
    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${KILN_WARNINGS_AS_ERRORS}>>:-Werror>")

file(GLOB_RECURSE kiln_jit_sources CONFIGURE_DEPENDS jit/*.cpp)
if(kiln_translator)
    list(FILTER kiln_jit_sources EXCLUDE REGEX "jit/targets/spirv/without_translator.cpp$")
else()
    list(FILTER kiln_jit_sources EXCLUDE REGEX "jit/targets/spirv/(spirv|translatable).cpp$")
endif()
add_library(kiln_jit OBJECT ${kiln_jit_sources} ${kiln_libclc_math})
target_link_libraries(kiln_jit PRIVATE kiln_llvm)
# Clang cannot precompile LLVM 15's headers.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_precompile_headers(kiln_jit PRIVATE <llvm/IR/IRBuilder.h> <llvm/IR/Module.h> <llvm/Target/TargetMachine.h>)
endif()

file(GLOB_RECURSE kiln_sources CONFIGURE_DEPENDS runtime/*.cpp)
list(FILTER kiln_sources EXCLUDE REGEX "runtime/mpi/[^/]*$")
add_library(kiln SHARED ${kiln_sources} $<TARGET_OBJECTS:kiln_jit>)
add_library(kiln::kiln ALIAS kiln)
set_target_properties(kiln PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_libraries(kiln PRIVATE kiln_llvm OpenCL::OpenCL TBB::tbb PkgConfig::highway)

foreach(part kiln kiln_jit)
    set_target_properties(${part} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
    target_compile_features(${part} PUBLIC cxx_std_20)
    target_include_directories(${part}
        PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
        PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${part}
        PUBLIC Boost::headers
        PRIVATE PkgConfig::sleef PkgConfig::xxhash fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
    target_compile_definitions(${part} PRIVATE KILN_VERSION="${PROJECT_VERSION}")
    # The evaluator is the reference for rounding, so no multiply and add of its own may fuse.
    target_compile_options(${part} PRIVATE -ffp-contract=off -fno-semantic-interposition)
    target_precompile_headers(${part} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory>
                                              <mutex> <optional> <span> <boost/hana.hpp> <fmt/format.h>)
endforeach()
# Compiled kernels and worker threads outlive a dlclose, so the library stays loaded.
target_link_options(kiln PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                                 $<$<BOOL:${KILN_WARNINGS_AS_ERRORS}>:LINKER:-z,defs>)
# The build id is part of the disk cache's keys.
target_link_options(kiln PRIVATE LINKER:--build-id LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(kiln PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_source_files_properties(jit/targets/ptx/libclc.cpp PROPERTIES
    COMPILE_DEFINITIONS KILN_LIBCLC_BITCODE="${kiln_libclc_math}"
    OBJECT_DEPENDS ${kiln_libclc_math})

include(cmake/Install.cmake)
if(KILN_BUILD_MPI)
    find_package(MPI REQUIRED COMPONENTS CXX)
    add_subdirectory(runtime/mpi)
endif()

# Clang would warn of what libstdc++ 12's own std::stable_sort calls.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)

if(KILN_BUILD_COMMAND)
    add_subdirectory(tools)
endif()
if(KILN_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(KILN_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(KILN_BUILD_BENCHMARKS)
    add_subdirectory(bench)
endif()
