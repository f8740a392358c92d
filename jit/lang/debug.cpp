#include "jit/lang/collectives.hpp"
#include "jit/lang/kernel_log.hpp"
#include "jit/tree/builder.hpp"

#include <kiln/lang/debug.hpp>

namespace kiln::detail {
namespace {

using namespace kernel_log;
using Word = Value<std::uint32_t>;

// An argument, so that a kernel's shape does not depend on which messages the process has met.
Word number_as_argument(std::uint32_t number) {
    return Access::adopt<Word>(record::hidden_argument(Type::u32, {nullptr, number, 0}));
}

void append_words(std::vector<Word>& words, Operand number) {
    const std::array leaf{Leaf{number.type}};
    const Layout layout{leaf, size_of(number.type)};
    for (const Word& piece : AnyValue(layout, {number}).to_pieces()) words.push_back(piece);
}

void store_all(const GlobalPointer<std::uint32_t>& first, std::span<const Word> words) {
    for (std::size_t k = 0; k < words.size(); ++k) first[k] = words[k];
}

}  // namespace

void record_print(const Text& format, const Printed& arguments) {
    if (Builder::current(format.where).omits_reports) return;
    const auto log =
        Access::adopt<GlobalPointer<std::uint32_t>>(record::log(ArgumentRole::log_for_prints, format.where));
    Message message{std::string(format.text), describe(format.where), arguments.patterns};
    for (const Operand& number : arguments.numbers) message.types.push_back(number.type);
    std::vector<Word> words{number_as_argument(number_of_print(std::move(message)))};
    for (const Operand& number : arguments.numbers)
        append_words(words, {record::copy(number, number.type, format.where), number.type});

    const ConstantLiterals constants;
    const auto count = static_cast<std::uint32_t>(words.size());
    // The first test keeps the counter from wrapping round.
    if_(atomic_load(log[used_word]) <= record_words, [&] {
        const Word first = atomic_add(log[used_word], count);
        if_(first + count <= record_words, [&] {
            store_all(log + header_words + first, words);
        }).else_if(first < record_words, [&] { log[header_words + first] = 0; });
    });
}

void record_check(Operand condition, const Text& message) {
    if (Builder::current(message.where).omits_reports) return;
    const auto holds = Access::adopt<Value<bool>>(record::copy(condition, Type::boolean, message.where));
    const auto log =
        Access::adopt<GlobalPointer<std::uint32_t>>(record::log(ArgumentRole::log_for_checks, message.where));
    const Word number = number_as_argument(number_of_check({std::string(message.text), describe(message.where)}));
    const ConstantLiterals constants;
    if_(!holds && atomic_compare_exchange(log[failure_word], 0, number) == 0, [&] {
        std::vector<Word> ids;
        for (unsigned d = 0; d < 3; ++d) append_words(ids, Access::operand(global_id(d)));
        store_all(log + failed_id_word, ids);
    });
}

}  // namespace kiln::detail
