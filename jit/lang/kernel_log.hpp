// The buffer through which kernels print and report failed checks: 32-bit words, a header and then records.
#pragma once

#include "jit/tree/tree.hpp"

namespace kiln::detail::kernel_log {

/// The header's words: how many words of records were claimed, then the message of the first failed check and its
/// work-item's three ids, of two words each.
constexpr std::uint32_t used_word = 0, failure_word = 1, failed_id_word = 2, header_words = 8;
/// A record is a message's number and then its numbers, in one or two words each. Number 0 ends the records early.
constexpr std::uint32_t record_words = std::uint32_t{1} << 20;

/// One `print` or `check` in the source.
struct Message {
    std::string text;
    std::string where;
    std::vector<std::string> patterns;
    std::vector<Type> types;

    friend auto operator<=>(const Message&, const Message&) = default;
};

/// The same message gets the same number, from 1 on. Throws a `TraceError` for a format that does not fit.
std::uint32_t number_of_print(Message message);
std::uint32_t number_of_check(Message message);

std::string format_records(std::span<const std::uint32_t> words);
std::string describe_failure(std::span<const std::uint32_t, header_words> header);

}  // namespace kiln::detail::kernel_log
