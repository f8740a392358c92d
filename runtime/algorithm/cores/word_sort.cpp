#include "runtime/algorithm/cores/sort.hpp"

#include <kiln/algorithm/transform.hpp>

namespace kiln::detail {
namespace {

// The keys become unsigned numbers of the same order, and turn back afterwards. The NaNs that would come first wrap
// round to the end.
template <class Word>
void sort_as(const Sorting& sorting, const KeyBits& bits) {
    constexpr auto all = static_cast<Word>(~Word{0}), magnitude = static_cast<Word>(all >> 1),
                   sign = static_cast<Word>(~magnitude);
    const auto keys = Storage::view<Word>(sorting.keys.columns.front().elements);
    const auto always = static_cast<Word>((bits.is_signed ? sign : 0) ^ (bits.is_descending ? all : 0));
    const Word if_negative = bits.infinity != 0 ? magnitude : 0;
    const auto nans = static_cast<Word>(bits.infinity != 0 ? magnitude - bits.infinity : 0);
    const auto flip_negative = [&](const Value<Word>& key) {
        return key ^ select((key & sign) != 0U, as_argument(if_negative), Word{0});
    };

    if (always != 0) kiln::assign(keys, (kiln::map(flip_negative, keys) ^ always) - nans, sorting.plan, sorting.where);
    submit(command::SortWords{Storage::of(keys), sizeof(Word), sorting.where});
    if (always != 0)
        kiln::assign(keys, kiln::map(flip_negative, kiln::cast<Word>((keys + nans) ^ always)), sorting.plan,
                     sorting.where);
}

}  // namespace

void sort_as_words(const Sorting& sorting, const KeyBits& bits) {
    switch (sorting.keys.type->size) {
    case sizeof(std::uint16_t): sort_as<std::uint16_t>(sorting, bits); break;
    case sizeof(std::uint32_t): sort_as<std::uint32_t>(sorting, bits); break;
    default: sort_as<std::uint64_t>(sorting, bits);
    }
}

}  // namespace kiln::detail
