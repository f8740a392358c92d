#include "jit/lang/kernel_log.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/args.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace kiln::detail::kernel_log {
namespace {

using Words = std::span<const std::uint32_t>;
using FormatArguments = fmt::dynamic_format_arg_store<fmt::format_context>;

class Catalogue {
public:
    std::uint32_t number_of(Message message) {
        const std::scoped_lock lock(mutex_);
        const auto [entry, is_new] =
            numbers_.try_emplace(std::move(message), static_cast<std::uint32_t>(messages_.size() + 1));
        if (is_new) messages_.push_back(&entry->first);
        return entry->second;
    }

    const Message& operator[](std::uint32_t number) {
        const std::scoped_lock lock(mutex_);
        if (number - 1 >= messages_.size())
            throw KernelFault("kiln: the log of print and check is damaged; a kernel may have written out of bounds.");
        return *messages_[number - 1];
    }

private:
    std::mutex mutex_;
    std::map<Message, std::uint32_t> numbers_;
    std::vector<const Message*> messages_;
};

// Never destroyed, since a global's destructor may still launch.
Catalogue& catalogue() {
    static auto* const instance = new Catalogue;
    return *instance;
}

/// Zeros once the words run out.
std::uint64_t take_bits(Words& words, Type type) {
    std::uint64_t bits = 0;
    for (unsigned shift = 0; shift < 8 * size_of(type) && !words.empty(); shift += 32, words = words.subspan(1))
        bits |= std::uint64_t{words.front()} << shift;
    return bits;
}

void push_number(FormatArguments& arguments, Type type, std::uint64_t bits) {
    const unsigned unused = 64 - 8 * size_of(type);
    if (type == Type::boolean) arguments.push_back(bits != 0);
    else if (type == Type::f32) arguments.push_back(from_bits<float>(bits));
    else if (type == Type::f64) arguments.push_back(from_bits<double>(bits));
    else if (is_signed(type)) arguments.push_back(static_cast<std::int64_t>(bits << unused) >> unused);
    else arguments.push_back(bits);
}

std::string format_line(const Message& message, Words& words) {
    FormatArguments arguments;
    auto type = message.types.begin();
    for (const std::string& pattern : message.patterns) {
        FormatArguments parts;
        const bool is_number = pattern == "{}";
        for (auto count = std::ranges::count(pattern, '{'); count > 0; --count, ++type)
            push_number(is_number ? arguments : parts, *type, take_bits(words, *type));
        if (!is_number) arguments.push_back(fmt::vformat(pattern, parts));
    }
    return fmt::vformat(message.text, arguments) + '\n';
}

}  // namespace

std::uint32_t number_of_print(Message message) {
    try {
        Words none;
        format_line(message, none);
    } catch (const fmt::format_error& error) {
        throw TraceError(fmt::format("kiln: {}: print's format \"{}\" does not fit its {} arguments: {}.",
                                     message.where, message.text, message.patterns.size(), error.what()));
    }
    return catalogue().number_of(std::move(message));
}

std::uint32_t number_of_check(Message message) { return catalogue().number_of(std::move(message)); }

std::string format_records(Words words) {
    std::string text;
    while (!words.empty() && words.front() != 0) {
        const Message& message = catalogue()[static_cast<std::uint32_t>(take_bits(words, Type::u32))];
        try {
            text += format_line(message, words);
        } catch (const fmt::format_error& error) {
            text += fmt::format("kiln: {}: cannot format this print: {}.\n", message.where, error.what());
        }
    }
    return text;
}

std::string describe_failure(std::span<const std::uint32_t, header_words> header) {
    const Message& message = catalogue()[header[failure_word]];
    Words words = header.subspan(failed_id_word);
    const std::array id{take_bits(words, Type::u64), take_bits(words, Type::u64), take_bits(words, Type::u64)};
    return fmt::format("kiln: a check failed at {}, in work-item {}: {}", message.where,
                       describe_work_item(id, id[1] == 0 && id[2] == 0), message.text);
}

}  // namespace kiln::detail::kernel_log
