#include "jit/targets/ptx/for_cuda.hpp"

#include "jit/targets/opencl_abi.hpp"
#include "jit/targets/ptx/ptx.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

#include <algorithm>

namespace kiln::detail {
namespace {

std::size_t end_of_parameters(const std::string& ptx) { return ptx.find(')', ptx.find(".entry ")); }

// Earlier versions allow only the 4 KB that the kernel may have had already.
std::string with_room_for_parameters(const std::string& ptx) {
    return llvm::Regex("\\.version ([67]\\.[0-9]|8\\.0)").sub(".version 8.1", ptx);
}

}  // namespace

std::size_t dynamic_shared_bytes(const Needs& needs) {
    return needs.shared_bytes > max_static_shared_bytes || needs.squads ? needs.shared_bytes : 0;
}

std::string with_dynamic_shared_arguments(std::string ptx, std::span<const Type> arguments) {
    if (std::ranges::count(arguments, Type::shared_pointer) == 0) return ptx;
    if (ptx.find(dynamic_shared_name) == std::string::npos)
        ptx = llvm::Regex("\n\\.address_size 64\n")
                  .sub(fmt::format("\\0.extern .shared .align {} .b8 {}[];\n", array_alignment, dynamic_shared_name),
                       ptx);
    unsigned parameter = 0;
    for (const Type type : arguments) {
        if (!is_pointer(type)) continue;
        const std::string name = fmt::format("{}_param_{}", OpenClAbi::kernel_name, parameter++);
        if (type != Type::shared_pointer) continue;
        ptx = llvm::Regex(fmt::format("\\.ptr \\.shared \\.align [0-9]+ ({}[,\n])", name)).sub("\\1", ptx);
        // A load that has been changed has no space after its comma.
        const llvm::Regex load(fmt::format("ld\\.param\\.[ub](32|64)[ \t]+(%[a-z0-9]+), \\[{}\\];", name));
        while (load.match(ptx))
            ptx = load.sub(
                fmt::format(
                    "{{ .reg .u\\1 base; mov.u\\1 base, {}; ld.param.u\\1 \\2,[{}]; add.u\\1 \\2, \\2, base; }}",
                    dynamic_shared_name, name),
                ptx);
    }
    return ptx;
}

std::string with_target(std::string ptx, unsigned compute_capability) {
    struct Known {
        unsigned architecture;
        const char* first_version;
    };
    constexpr std::array<Known, 11> newest_first{{{121, "8.8"},
                                                  {120, "8.7"},
                                                  {110, "9.0"},
                                                  {103, "8.8"},
                                                  {100, "8.6"},
                                                  {90, "7.8"},
                                                  {89, "7.8"},
                                                  {87, "7.5"},
                                                  {86, "7.5"},
                                                  {80, "7.5"},
                                                  {75, "7.5"}}};
    for (const auto [architecture, version] : newest_first)
        if (architecture <= compute_capability)
            return llvm::Regex("\\.version [0-9.]+\n\\.target sm_[0-9]+")
                .sub(fmt::format(".version {}\n.target sm_{}", version, architecture), ptx);
    return ptx;
}

std::string for_hopper_alone(std::string ptx) {
    boost::replace_first(ptx, ".version 7.8\n.target sm_90", ".version 8.0\n.target sm_90a");
    return ptx;
}

std::string with_tensor_maps(std::string ptx, std::size_t count) {
    if (count == 0) return ptx;
    ptx.insert(end_of_parameters(ptx),
               fmt::format(", .param .align 64 .b8 {}[{}]", tensor_maps_name, count * tensor_map_bytes));
    return with_room_for_parameters(ptx);
}

std::string as_link_of_chain(std::string ptx, bool overlaps) {
    constexpr const char* start = R"(
    {{
        .reg .pred early, late, stops;
        .reg .b64 place, mark, left;
        ld.param.u64 place, [kiln_trips_left];
        and.b64 mark, place, 1;
        sub.u64 place, place, mark;
        setp.ne.u64 late, mark, 0;
        setp.ne.and.u64 early, place, 0, !late;
        mov.u64 left, 1;
        @early ld.relaxed.gpu.global.s64 left, [place];
        {}
        @late ld.relaxed.gpu.global.s64 left, [place];
        setp.le.s64 stops, left, 0;
        @stops ret;
    }})";
    // In this order, a kernel that has started knows that all but the one before it have ended.
    constexpr const char* wait = "griddepcontrol.wait; griddepcontrol.launch_dependents;";
    ptx.insert(ptx.find('{', end_of_parameters(ptx)) + 1, fmt::format(start, overlaps ? wait : ""));
    ptx.insert(end_of_parameters(ptx), ", .param .u64 kiln_trips_left");
    // The assembler would take such a load for one of a constant, and move it above the wait.
    if (overlaps) boost::replace_all(ptx, "ld.global.nc", "ld.global");
    return with_room_for_parameters(ptx);
}

}  // namespace kiln::detail
