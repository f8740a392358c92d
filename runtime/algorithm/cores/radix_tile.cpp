#include "runtime/algorithm/cores/radix_tile.hpp"

namespace kiln::detail {
namespace {

/// A payload that is one array of numbers passes through shared memory. Of any other, only its place does.
bool is_staged_by_place(const Destination& values) { return values.columns.size() > 1 || !is_one_number(*values.type); }

const Layout* staged_type_of(const Destination* values) {
    if (values == nullptr) return nullptr;
    return is_staged_by_place(*values) ? &layout_of<int> : values->type;
}

}  // namespace

std::size_t RadixTile::slot_bytes_of(const RadixPass& pass) {
    const Layout* staged = staged_type_of(pass.from.values_or_null());
    return std::max(pass.digits.type.size, staged != nullptr ? staged->size : 0);
}

std::size_t RadixTile::most_slots(const RadixPass& pass, std::size_t room) {
    return std::min(room / slot_bytes_of(pass), (std::size_t{1} << slot_bits) - 1);
}

RadixTile RadixTile::of(FusedCall& fused, const RadixPass& pass, std::size_t group_size, std::size_t items) {
    const Destination* values = pass.from.values_or_null();
    return {.traced = fused.traced(),
            .digits = pass.digits,
            .group_size = static_cast<int>(group_size),
            .items = static_cast<int>(items),
            .slot_bytes = slot_bytes_of(pass),
            .shift_type = layout_of_number(pass.from.keys.size() < std::size_t{1} << 30 ? Type::i32 : Type::i64),
            .staged_payload = staged_type_of(values),
            .stages_places = values != nullptr && is_staged_by_place(*values),
            .out = FusedCall::columns_of(pass.to.keys),
            .values = FusedCall::moved_columns(values, pass.to.values_or_null()),
            .shift = as_index(pass.number * digit_bits)};
}

Items RadixTile::load_keys(const Index& first, const Slots& slots, const Value<int>& count) const {
    Items keys(static_cast<std::size_t>(items), digits.last_key());
    for_each_item(slots, count,
                  [&](std::size_t k, std::int64_t step) { keys[k] = traced.peek(first + slots.first + step); });
    return keys;
}

Items RadixTile::load_payloads(const Index& first, const Slots& slots, const Value<int>& count) const {
    if (!values) return {};
    const Columns& from = values->from;
    Items payloads(static_cast<std::size_t>(items), AnyValue(*staged_payload));
    for_each_item(slots, count, [&](std::size_t k, std::int64_t step) {
        payloads[k] =
            stages_places ? AnyValue(*staged_payload, slots.first + step) : from.load(first + slots.first + step);
    });
    return payloads;
}

AnyPointer RadixTile::make_stage(std::size_t least_bytes) const {
    return AnyPointer::shared(std::max(static_cast<std::size_t>(size()), least_bytes / slot_bytes),
                              layout_of_number(integer_type(slot_bytes, false)));
}

void RadixTile::write_out(const Index& first, const Value<int>& count, const AnyPointer& stage,
                          const AnyPointer& shifts, const Items& payloads, const Packed& slots) const {
    const Value<int> id = cast<int>(local_id());
    const auto place = [&](const Value<int>& digit, std::int64_t step) {
        return AnyValue(shift_type, shifts.load(digit).as<std::int64_t>() + id).as<std::int64_t>() + step;
    };
    const AnyPointer staged_keys = stage.as_array_of(digits.type);
    Packed sorted_digits(digit_bits, static_cast<std::size_t>(items));
    for_each_item({id, group_size}, count, [&](std::size_t k, std::int64_t step) {
        const AnyValue key = staged_keys.load(Index(id) + step);
        const Value<int> digit = digit_of(key);
        out.store(place(digit, step), key);
        sorted_digits.add(k, digit);
    });
    if (!values) return;

    const MovedColumns& moved = *values;
    const AnyPointer staged_values = stage.as_array_of(*staged_payload);
    barrier();
    for (std::size_t k = 0; k < payloads.size(); ++k) staged_values[slots[k]] = payloads[k];
    barrier();
    for_each_item({id, group_size}, count, [&](std::size_t k, std::int64_t step) {
        const AnyValue payload = staged_values.load(Index(id) + step);
        moved.to.store(place(sorted_digits[k], step),
                       stages_places ? moved.from.load(first + payload.as<int>()) : AnyValue(payload));
    });
}

void RadixTile::for_each_item(const Slots& slots, const Value<int>& count,
                              FunctionRef<void(std::size_t k, std::int64_t step)> body) const {
    const auto unroll = [&](bool is_whole) {
        for (int k = 0; k < items; ++k) {
            const auto item = [&] { body(static_cast<std::size_t>(k), std::int64_t{k} * slots.stride); };
            if (is_whole) item();
            else if_(slots.first + k * slots.stride < count, item);
        }
    };
    if_(count == size(), [&] { unroll(true); }).else_([&] { unroll(false); });
}

}  // namespace kiln::detail
