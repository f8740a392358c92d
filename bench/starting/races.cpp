// What takes a new process: a first call with every cache off, and compiling a user's file.
#include "bench/race.hpp"

#include <fmt/core.h>

#include <chrono>
#include <filesystem>

namespace bench {
namespace {

/// The program prints its own seconds, and fails if its result is wrong.
Runner first_call(const char* name, const std::string& program) {
    const auto measure = [=] {
        const std::string command =
            fmt::format("KILN_CACHE=off POCL_KERNEL_CACHE=0 CUDA_CACHE_DISABLE=1 '{}'/{}",
                        std::filesystem::read_symlink("/proc/self/exe").parent_path().string(), program);
        std::FILE* output = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
        std::array<char, 64> line{};
        const bool has_line = output != nullptr && std::fgets(line.data(), line.size(), output) != nullptr;
        if (!has_line || pclose(output) != 0) throw std::runtime_error(command + " failed");
        return std::stod(line.data());
    };
    return {.name = name, .is_right = [=](const Runner&) { return measure() > 0; }, .measure = measure};
}

Runner compiling(const char* name, const std::string& command) {
    const auto succeeds = [=] { return std::system(command.c_str()) == 0; };  // NOLINT(bugprone-command-processor)
    const auto measure = [=] {
        const auto start = std::chrono::steady_clock::now();
        succeeds();
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    return {.name = name, .is_right = [=](const Runner&) { return succeeds(); }, .measure = measure};
}

std::vector<Race> against_pocl() {
    return {{"CPU: first call of a fused map",
             10,
             1,
             first_call("kiln on host", "first_call host"),
             {first_call("PoCL, from OpenCL C", "first_call opencl")}}};
}

std::vector<Race> against_nvrtc() {
    return {{"GPU: first call of a fused map",
             1,
             1,
             first_call("kiln on ptx", "first_call ptx"),
             {first_call("NVRTC", "first_call_by_nvrtc")}}};
}

std::vector<Race> against_nvcc() {
    const std::string rest = "-std=c++20 -O2 -c -o /dev/null '" KILN_SOURCE_DIR "'/bench/starting/";
    return {{"compiling a program of fused maps, reductions and scans",
             2,
             1,
             compiling("kiln, g++", "g++ -I'" KILN_SOURCE_DIR "'/include " + rest + "fusion.cpp"),
             {compiling("Thrust, nvcc", "nvcc -arch=sm_90 " + rest + "fusion.cu")}}};
}

const Entry entry{
    {"spirv/first-call", against_pocl}, {"gpu/first-call", against_nvrtc}, {"nvcc/compiling", against_nvcc}};

}  // namespace
}  // namespace bench
