#include "runtime/algorithm/group/look_back.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

// In nanoseconds. Looking too early only slows the stores that it waits for. On an H200 these pauses make a large scan
// 5% faster and a selection 10%. A sort gains nothing from them.
constexpr unsigned before_first_look = 600, before_each_look = 350;

}  // namespace

LookBack::LookBack(const Team& team, const Combiner& op, const TaggedWords& words, Order order)
    : team_(team), wide_(op), words_(words), pieces_(static_cast<std::int64_t>(AnyValue::piece_count(op_.type()))),
      order_(order) {}

std::size_t LookBack::most_words_per_group(const Layout& type, bool operator_rounds) {
    const auto floats = static_cast<std::size_t>(std::ranges::count(type.leaves, Type::f32, &Leaf::type));
    return AnyValue::piece_count(type) + (operator_rounds ? floats : 0);
}

AnyValue LookBack::exchange(const Index& group, const AnyValue& own_total, const Total& initial,
                            const Value<bool>& has_successor) const {
    const auto look_back = [&](const AnyValue& own, Total before) {
        if_(group > 0, [&] {
            if_(has_successor, [&] { publish(group, own, false); });
            before = total_before(group);
        });
        if_(has_successor, [&] {
            Total through = before;
            through.append(own);
            publish(group, through.value, true);
        });
        return std::move(before.value);
    };
    if (!wide_.is_wider()) return look_back(own_total, initial);
    Total wide_initial(op_);
    wide_initial.value = wide_.widened(initial.value);
    wide_initial.exists = initial.exists;
    return wide_.narrowed(look_back(wide_.widened(own_total), wide_initial));
}

void LookBack::wait_for(const Index& group) const { words_.wait_for(words_[group * pieces_]); }

void LookBack::publish(const Index& group, const AnyValue& value, bool is_complete) const {
    if_(team_.lane == 0, [&] {
        std::int64_t k = 0;
        for (const auto& piece : value.to_pieces())
            words_.publish(words_[group * pieces_ + k++], piece, is_complete, order_);
    });
}

// Pieces with different tags were read while the group was replacing its own total with the complete one.
LookBack::Published LookBack::peek(const Index& group) const {
    const TaggedWords::Word first = TaggedWords::peek(words_[group * pieces_]);
    std::vector<Value<std::uint32_t>> pieces{first.payload};
    Value<bool> is_there = words_.is_there(first);
    for (std::int64_t k = 1; k < pieces_; ++k) {
        const TaggedWords::Word next = TaggedWords::peek(words_[group * pieces_ + k]);
        pieces.push_back(next.payload);
        is_there &= next.tag == first.tag;
    }
    return {is_there, is_there & words_.is_complete(first), AnyValue::from_pieces(pieces, op_.type())};
}

// The lanes look at a window of groups, which slides back until it holds a complete value. Group 0's always is one.
Total LookBack::total_before(const Index& group) const {
    const int width = static_cast<int>(team_.tiling.width);
    Total before(op_);
    Index window = group - width;
    record::pause(before_first_look);
    Value<bool> is_done = false;
    while_([&] { return !is_done; },
           [&] {
               record::pause(before_each_look);
               const Published seen = peek(max(window + team_.lane, 0));
               const Value<std::uint64_t> complete = team_.ballot(seen.is_complete),
                                          missing = team_.ballot(!seen.is_there);
               const Value<int> first_needed = max(63 - countl_zero(complete), 0);
               if_((missing >> first_needed) == 0, [&] {
                   const AnyValue needed = team_.from_lane(seen.value, team_.lane + first_needed);
                   before.prepend(team_.combine_lanes(needed, op_, team_.first_lanes(width - first_needed)));
                   is_done = complete != 0;
                   window -= width;
               });
           });
    return before;
}

}  // namespace kiln::detail
