// KILN_FUZZ names the reader. Whatever the bytes, it must give an answer or a kiln::Error.
#include "jit/environment.hpp"
#include "runtime/array/npy_header.hpp"
#include "runtime/cache/disk_cache.hpp"

#include <kiln/runtime/bundle.hpp>
#include <kiln/tree/error.hpp>

#include <algorithm>
#include <cstdlib>
#include <sstream>

namespace {

using namespace kiln;
using namespace kiln::detail;

/// A fuzzer cannot guess a checksum, so a body gets its right one.
std::string as_file(const std::string& bytes) {
    return bytes.starts_with("kiln") ? bytes : "kiln bundle 1\n" + hash_of(bytes) + "\n" + bytes;
}

void read_bundle(const std::string& bytes) try {
    const std::string again = encode(decode(as_file(bytes)));
    if (encode(decode(again)) != again) std::abort();
} catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with("it")) std::abort();
}

// Nothing may be thrown here.
void read_cache_entry(const std::string& bytes) {
    const DiskCache cache;
    if (!cache.obstacle().empty()) std::abort();
    if (cache.files().empty()) cache.write("key", {});
    replace_file(cache.files().front().path, as_file(bytes));
    const std::array<std::uint64_t, 2> literals{};
    for (const StoredKernel& kernel : cache.read("key")) static_cast<void>(kernel.binding.accepts(literals));
}

void read_npy_header(const std::string& bytes) {
    std::istringstream file(bytes);
    NpyHeader header;
    try {
        header = NpyHeader::read(file);
    } catch (const Error&) {
        return;
    }
    std::istringstream again(header.encoded());
    if (NpyHeader::read(again).encoded() != again.str()) std::abort();
}

void read_selector(const std::string& bytes) try {
    if (std::ranges::count(devices(), find_device(bytes)) != 1) std::abort();
} catch (const Unsupported& error) {
    if (!std::string_view(error.what()).starts_with("kiln: find_device: ")) std::abort();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view reader = variable("KILN_FUZZ");
    (reader == "bundle"     ? read_bundle
     : reader == "npy"      ? read_npy_header
     : reader == "selector" ? read_selector
                            : read_cache_entry)({data, data + size});
    return 0;
}
