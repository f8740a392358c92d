#pragma once

#include <string>
#include <string_view>

namespace kiln::detail {

/// The files that `KILN_DUMP=folder` asks for, for one compilation.
class Dump {
public:
    explicit Dump(std::string_view route);

    static bool is_asked_for();
    bool is_on() const { return !stem_.empty(); }
    void write(std::string_view suffix, std::string_view bytes) const;

private:
    std::string stem_;
};

}  // namespace kiln::detail
