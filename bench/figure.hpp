#pragma once

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace bench {

/// One line for run.py.
inline void print_figure(const std::string& group, const std::string& work, const std::string& peer, double seconds,
                         double peer_seconds) {
    const nlohmann::json figure{
        {"group", group}, {"work", work}, {"peer", peer}, {"kiln_seconds", seconds}, {"ratio", peer_seconds / seconds}};
    fmt::print("{}\n", figure.dump());
}

}  // namespace bench
