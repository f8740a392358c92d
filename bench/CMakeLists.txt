find_package(benchmark REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

add_executable(kiln_bench main.cpp race.cpp cpu.cpp cpu_algorithms.cpp cpu_classics.cpp cpu_peers.cpp
                          cpu_peers_fast_math.cpp)
target_include_directories(kiln_bench PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(kiln_bench PRIVATE kiln::kiln benchmark::benchmark OpenMP::OpenMP_CXX TBB::tbb fmt::fmt
                                         PkgConfig::highway PkgConfig::openblas)
# A peer is asked to vectorise. Whether it can is its own affair, and no warning.
target_compile_options(kiln_bench PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
set_source_files_properties(cpu_peers.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native")
set_source_files_properties(cpu_peers_fast_math.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native;-ffast-math")

# The n-body peer comes from each compiler, at each width: neither uses 512 bits unless it is told to.
find_program(KILN_PEER_gcc g++ REQUIRED)
find_program(KILN_PEER_clang NAMES clang++-19 clang++ REQUIRED)
foreach(compiler gcc clang)
    foreach(bits 256 512)
        set(peer nbody_by_${compiler}_${bits})
        add_custom_command(
            OUTPUT ${peer}.o
            COMMAND ${KILN_PEER_${compiler}} -std=c++20 -O3 -march=native -ffast-math -mprefer-vector-width=${bits} -fPIC
                    -Dnbody_peer=${peer} -I${PROJECT_SOURCE_DIR} -c ${CMAKE_CURRENT_SOURCE_DIR}/nbody_peer.cpp -o ${peer}.o
            DEPENDS nbody_peer.cpp nbody_peer.hpp ${PROJECT_SOURCE_DIR}/examples/reference/nbody.hpp
            VERBATIM)
        target_sources(kiln_bench PRIVATE ${peer}.o)
    endforeach()
endforeach()

option(KILN_BENCHMARK_CUDA "Race Thrust, CUB, cuBLAS and cuSPARSE too. Needs the CUDA toolkit" OFF)
if(KILN_BENCHMARK_CUDA)
    set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "The GPUs that the peers are compiled for")
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
    add_library(gpu_peers STATIC gpu_peers.cu gpu_algorithm_peers.cu gpu_classic_peers.cu)
    target_include_directories(gpu_peers PRIVATE ${PROJECT_SOURCE_DIR})
    set_source_files_properties(gpu_classic_peers.cu PROPERTIES COMPILE_OPTIONS --use_fast_math)
    target_compile_features(gpu_peers PRIVATE cuda_std_17)
    target_compile_options(gpu_peers PRIVATE -O3)
    target_link_libraries(gpu_peers PRIVATE CUDA::cublas CUDA::cusparse CUDA::cudart_static)
    target_link_libraries(kiln_bench PRIVATE gpu_peers)
    target_sources(kiln_bench PRIVATE gpu.cpp gpu_algorithms.cpp gpu_classics.cpp)
    set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS KILN_BENCHMARK_CUDA)
endif()
