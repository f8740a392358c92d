find_package(benchmark REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(fftw REQUIRED IMPORTED_TARGET fftw3 fftw3f fftw3l)

set(KILN_BENCHMARK_CPU native CACHE STRING "The CPU that the peers are compiled for, as -march takes it")

add_executable(first_call starting/first_call.cpp)
target_link_libraries(first_call PRIVATE kiln::kiln)

add_executable(kiln_array_times arrays/times.cpp)
target_include_directories(kiln_array_times PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_array_times PRIVATE kiln::kiln fmt::fmt)
target_compile_options(kiln_array_times PRIVATE -O1)

add_executable(kiln_gradient_times gradients.cpp)
target_include_directories(kiln_gradient_times PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(kiln_gradient_times PRIVATE kiln::kiln fmt::fmt nlohmann_json::nlohmann_json)

add_executable(kiln_reproducible_times reproducible.cpp)
target_include_directories(kiln_reproducible_times PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_reproducible_times PRIVATE kiln::kiln fmt::fmt nlohmann_json::nlohmann_json)

add_library(product_times OBJECT products/times.cpp)
target_include_directories(product_times PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(product_times PUBLIC kiln::kiln fmt::fmt)
add_executable(kiln_against_openblas products/openblas.cpp)
target_link_libraries(kiln_against_openblas PRIVATE product_times PkgConfig::openblas)

add_library(signal_times OBJECT signals/times.cpp)
target_include_directories(signal_times PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(signal_times PUBLIC kiln::kiln fmt::fmt)
target_compile_options(signal_times PRIVATE -O1)
add_executable(kiln_against_fftw signals/fftw.cpp)
target_link_libraries(kiln_against_fftw PRIVATE signal_times fftw3_omp fftw3f_omp PkgConfig::fftw)

add_executable(kiln_bench main.cpp answers.cpp race.cpp growth.cpp opencl.cpp solvers.cpp starting/races.cpp
                          cpu/streams.cpp cpu/algorithms.cpp cpu/classics.cpp cpu/solver.cpp cpu/standard.cpp)
add_dependencies(kiln_bench first_call)
target_include_directories(kiln_bench PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples)
target_compile_definitions(kiln_bench PRIVATE KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(kiln_bench PRIVATE kiln::kiln benchmark::benchmark OpenMP::OpenMP_CXX TBB::tbb fmt::fmt
                                         nlohmann_json::nlohmann_json OpenCL::OpenCL PkgConfig::highway PkgConfig::openblas)
# A peer is asked to vectorise. Whether it can is its own affair, and no warning.
target_compile_options(kiln_bench PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
set_source_files_properties(cpu/standard.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=${KILN_BENCHMARK_CPU}")

# The loops come from each compiler, at each width: neither uses 512 bits unless it is told to. They are linked without
# -ffast-math, which would make the whole process flush subnormal numbers.
find_program(KILN_PEER_gcc g++ REQUIRED)
find_program(KILN_PEER_clang NAMES clang++-19 clang++ REQUIRED)
set(flags_for_clang -fveclib=libmvec -Wno-pass-failed)
foreach(compiler gcc clang)
    foreach(bits 256 512)
        set(peer by_${compiler}_${bits})
        add_custom_command(
            OUTPUT ${peer}.o
            COMMAND ${KILN_PEER_${compiler}} -std=c++20 -O3 -march=${KILN_BENCHMARK_CPU} -ffast-math -fopenmp-simd -fPIC
                    -mprefer-vector-width=${bits} ${flags_for_${compiler}} -DBENCH_COMPILED=${peer}
                    -I${PROJECT_SOURCE_DIR} -c ${CMAKE_CURRENT_SOURCE_DIR}/cpu/loops.cpp -o ${peer}.o
            DEPENDS cpu/loops.cpp cpu/peers.hpp formulas.hpp solvers.hpp ${PROJECT_SOURCE_DIR}/examples/reference/nbody.hpp
            VERBATIM)
        # A library of its own keeps each one's templates apart from the others'.
        add_library(${peer} SHARED ${peer}.o)
        set_target_properties(${peer} PROPERTIES LINKER_LANGUAGE CXX)
        target_link_libraries(${peer} PRIVATE TBB::tbb mvec)
        target_link_options(${peer} PRIVATE LINKER:-Bsymbolic-functions)
        target_link_libraries(kiln_bench PRIVATE ${peer})
    endforeach()
endforeach()
# For the linter, which reads each file's command.
add_library(only_linted OBJECT EXCLUDE_FROM_ALL cpu/loops.cpp starting/fusion.cpp)
target_include_directories(only_linted PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(only_linted PRIVATE BENCH_COMPILED=by_gcc_256)
target_link_libraries(only_linted PRIVATE kiln::kiln OpenMP::OpenMP_CXX)

if(KILN_BUILD_MPI)
    add_executable(kiln_bench_mpi mpi.cpp)
    add_executable(kiln_bench_network mpi_network.cpp)
    foreach(program kiln_bench_mpi kiln_bench_network)
        target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples)
        target_link_libraries(${program} PRIVATE kiln::mpi TBB::tbb fmt::fmt nlohmann_json::nlohmann_json)
    endforeach()
endif()

set(gpu_races gpu/streams.cpp gpu/algorithms.cpp gpu/classics.cpp gpu/solver.cpp)
option(KILN_BENCHMARK_CUDA "Race Thrust, CUB, cuBLAS, cuSPARSE and NVRTC too. Needs the CUDA toolkit" OFF)
if(KILN_BENCHMARK_CUDA)
    set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "The GPUs that the peers are compiled for")
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
    add_library(gpu_peers STATIC gpu/peers.cu gpu/pipeline_peers.cu gpu/algorithm_peers.cu gpu/classic_peers.cu
                                 gpu/solver_peers.cu)
    target_include_directories(gpu_peers PRIVATE ${PROJECT_SOURCE_DIR})
    set_source_files_properties(gpu/classic_peers.cu PROPERTIES COMPILE_OPTIONS --use_fast_math)
    target_compile_features(gpu_peers PRIVATE cuda_std_17)
    target_compile_options(gpu_peers PRIVATE -O3 --extended-lambda)
    target_link_libraries(gpu_peers PRIVATE CUDA::cublas CUDA::cusparse CUDA::cudart_static)
    target_link_libraries(kiln_bench PRIVATE gpu_peers)
    target_sources(kiln_bench PRIVATE ${gpu_races})

    add_executable(kiln_against_cublas products/cublas.cu)
    target_include_directories(kiln_against_cublas PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(kiln_against_cublas PRIVATE product_times CUDA::cublas CUDA::cudart_static)

    add_executable(kiln_against_cufft signals/cufft.cu)
    target_include_directories(kiln_against_cufft PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(kiln_against_cufft PRIVATE signal_times CUDA::cufft CUDA::cusparse CUDA::cudart_static)

    add_executable(first_call_by_nvrtc starting/first_call_by_nvrtc.cu)
    target_link_libraries(first_call_by_nvrtc PRIVATE CUDA::nvrtc)
    add_dependencies(kiln_bench first_call_by_nvrtc)
else()
    target_sources(only_linted PRIVATE ${gpu_races})
endif()
