// copy_npy TYPE FROM TO loads a file as that type, and saves it again.
#include <kiln/kiln.hpp>

#include <iostream>
#include <map>

namespace {

template <kiln::NpyElement T>
void copy(const char* from, const char* to) {
    kiln::save_npy(to, kiln::load_npy<T>(from));
}

}  // namespace

int main(int /*argc*/, char** argv) try {
    const std::map<std::string_view, void (*)(const char*, const char*)> by_type{
        {"b1", copy<bool>},          {"i1", copy<std::int8_t>},         {"u1", copy<std::uint8_t>},
        {"i2", copy<std::int16_t>},  {"u2", copy<std::uint16_t>},       {"i4", copy<std::int32_t>},
        {"u4", copy<std::uint32_t>}, {"i8", copy<std::int64_t>},        {"u8", copy<std::uint64_t>},
        {"f2", copy<kiln::half>},    {"bf", copy<kiln::bfloat16>},      {"f4", copy<float>},
        {"f8", copy<double>},        {"c8", copy<std::complex<float>>}, {"c16", copy<std::complex<double>>}};
    by_type.at(argv[1])(argv[2], argv[3]);
} catch (const std::exception& error) {
    std::cerr << error.what();
    return 1;
}
