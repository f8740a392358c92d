#include "bench/race.hpp"
#include "peers.hpp"

#include <kiln/kiln.hpp>

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <numeric>

namespace bench {
namespace {

using namespace kiln;
using namespace cpu;

constexpr std::size_t size = std::size_t{1} << 25;

struct Data {
    Data() {
        std::ranges::copy(random_words(size, 1), words.begin());
        std::ranges::copy(random_floats(size, 2), reals.begin());
    }

    template <class T>
    Span<T> lent(std::span<T> memory) const {
        return borrow(memory, host);
    }

    void restore() {
        result = size;
        std::ranges::copy(words, keys.begin());
        std::iota(values.begin(), values.end(), 0U);
        for (std::uint32_t i = 0; i < size; ++i) pairs[i] = {words[i], i};
    }

    Device host = find_device("host");
    std::span<std::uint32_t> words = allocate<std::uint32_t>(size), keys = allocate<std::uint32_t>(size),
                             values = allocate<std::uint32_t>(size);
    std::span<float> reals = allocate<float>(size);
    std::span<KeyAndValue> pairs = allocate<KeyAndValue>(size);
    std::size_t result = 0;
};

std::vector<Race> races() {
    static Data data;
    const auto checked = [](auto is_right) { return checked_by([] { data.restore(); }, is_right); };
    const auto word = [](std::size_t i) { return data.words[i]; };
    const auto sorter = [&](const char* name, std::function<void()> call, auto is_right) {
        return Runner{
            .name = name, .call = std::move(call), .is_right = checked(is_right), .prepare = [] { data.restore(); }};
    };
    const auto keys_are_sorted = [=] { return is_sorted_from(data.keys, word); };
    const auto columns_are_sorted = [=] { return is_stably_sorted_from(data.keys, data.values, word); };
    const auto pairs_are_sorted = [=] {
        std::ranges::transform(data.pairs, data.keys.begin(), &KeyAndValue::key);
        std::ranges::transform(data.pairs, data.values.begin(), &KeyAndValue::value);
        return columns_are_sorted();
    };
    const auto odd = checked(
        [=] { return is_chosen_part(data.keys.first(data.result), size, word, [](auto w) { return w % 2 != 0; }); });
    const auto least = checked([] {
        return data.reals.begin() + static_cast<std::ptrdiff_t>(data.result) == std::ranges::min_element(data.reals);
    });
    return {
        {"CPU, 2^25: sort of uint32",
         1.3,
         1,
         sorter(
             "kiln", [] { sort(data.lent(data.keys)); }, keys_are_sorted),
         {sorter(
             "vqsort, one thread", [] { hwy::Sorter()(data.keys.data(), size, hwy::SortAscending()); },
             keys_are_sorted)}},
        {"CPU, 2^25: stable sort by key",
         2,
         1,
         sorter(
             "kiln", [] { stable_sort_by_key(data.lent(data.keys), data.lent(data.values)); }, columns_are_sorted),
         {sorter(
             "std::stable_sort(par_unseq)", [] { standard_stable_sort(data.pairs); }, pairs_are_sorted)}},
        {"CPU, 2^25: copy_if",
         2,
         1,
         {"kiln",
          [] { data.result = copy_if(data.lent(data.words), data.lent(data.keys), [](auto w) { return w % 2 != 0; }); },
          odd},
         {{"std::copy_if(par_unseq)", [] { data.result = standard_copy_odd(data.words, data.keys.data()); }, odd}}},
        {"CPU, 2^25: min_element",
         2,
         1,
         {"kiln", [] { data.result = min_element(data.lent(data.reals)); }, least},
         {{"std::min_element(par_unseq)", [] { data.result = standard_min_element(data.reals); }, least}}},
    };
}

const Entry entry{{"cpu/algorithms", races}};

}  // namespace
}  // namespace bench
