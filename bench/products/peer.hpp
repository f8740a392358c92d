// cuBLAS or OpenBLAS, on kiln's own memory.
#pragma once

#include <functional>
#include <string>

struct CUstream_st;

namespace bench {

struct Multiplication {
    std::string type;
    std::size_t batch = 1, rows = 1, depth = 1, columns = 1;
    bool is_a_transposed = false, is_b_transposed = false;
    /// Whether kiln's side is the example's short kernel.
    bool is_by_tiles = false;
};

const char* peers_route();
std::function<void()> peers_call(const Multiplication& what, const void* a, const void* b, void* out,
                                 CUstream_st* stream);

}  // namespace bench
