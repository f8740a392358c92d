set(KILN_LLVM_VERSION "" CACHE STRING "The major version of LLVM. Empty: that of the SPIR-V translator, or else the newest")

find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenCL REQUIRED)
find_package(TBB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy-contrib libhwy)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(translator QUIET IMPORTED_TARGET LLVMSPIRVLib)

set(llvm_version ${KILN_LLVM_VERSION})
if(NOT llvm_version AND translator_FOUND)
    string(REGEX MATCH "^[0-9]+" llvm_version ${translator_VERSION})
endif()
file(GLOB llvm_folders /usr/lib/llvm-${llvm_version}*)
list(SORT llvm_folders COMPARE NATURAL ORDER DESCENDING)
find_package(LLVM REQUIRED CONFIG HINTS ${llvm_folders})

if(translator_VERSION MATCHES "^${LLVM_VERSION_MAJOR}\\.")
    set(kiln_translator PkgConfig::translator)
else()
    message(WARNING "No SPIR-V translator matches LLVM ${LLVM_PACKAGE_VERSION}, so the route spirv is switched off. "
                    "Its devices take the route source.")
endif()

# The shared LLVM: a static copy would clash with the one that an OpenCL driver loads.
add_library(kiln_llvm INTERFACE IMPORTED)
target_include_directories(kiln_llvm INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(kiln_llvm INTERFACE ${kiln_translator} LLVM)

# The route ptx embeds libclc's scalar math: 160 KB of its 8 MB.
find_file(KILN_LIBCLC nvptx64--nvidiacl.bc PATHS /usr/lib /usr/lib64 /usr/share PATH_SUFFIXES clc REQUIRED)
find_program(KILN_LLVM_EXTRACT llvm-extract HINTS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)
set(kiln_libclc_math ${PROJECT_BINARY_DIR}/libclc_math.bc)
add_custom_command(
    OUTPUT ${kiln_libclc_math}
    COMMAND ${KILN_LLVM_EXTRACT} --recursive "--rfunc=^_Z[0-9]+[a-z0-9]+(f+|d+)$" "--rglob=.*" ${KILN_LIBCLC}
            -o ${kiln_libclc_math}
    DEPENDS ${KILN_LIBCLC}
    VERBATIM)
