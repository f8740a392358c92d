// What the algorithms' templates check before they launch anything.
#include "jit/tree/tree.hpp"
#include "runtime/core/command.hpp"

#include <kiln/algorithm/by_key.hpp>
#include <kiln/algorithm/matrix.hpp>
#include <kiln/algorithm/statistics.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln::detail {

void expect_no_recording(const char* form_to_use, Location where) {
    if (is_recording()) throw_result_in_recording(form_to_use, where);
}

void expect_elements(const char* kind, std::size_t count, Location where) {
    if (count == 0)
        throw LaunchError(fmt::format("kiln::{} ({}): there are no elements. Use reduce, with a first value.", kind,
                                      describe(where)));
}

void expect_within(const char* kind, std::size_t index, std::size_t size) {
    if (index > size)
        throw LaunchError(fmt::format("kiln: {}: {} is beyond an array of {} elements.", kind, index, size));
}

void expect_room(const char* kind, std::size_t results, std::size_t room, Location where) {
    if (results > room)
        throw LaunchError(fmt::format("kiln: {} ({}): there are {} results, and the output has room for {}.", kind,
                                      describe(where), results, room));
}

void throw_narrow_index(const char* kind, std::size_t largest) {
    throw LaunchError(fmt::format("kiln: {}: the output's element type cannot hold the index {}.", kind, largest));
}

void throw_wrong_output(const char* kind, const Shape& result, const Shape& output) {
    throw SizeError(fmt::format("kiln: {}: the result has the shape {}, and the output {}.", kind, to_string(result),
                                to_string(output)));
}

void expect_matrix(const char* kind, const Shape& shape) {
    if (shape.rank() != 2)
        throw SizeError(fmt::format(
            "kiln: {}: an array of shape {} is no matrix. Give it two axes with reshape(x, {{rows, columns}}).", kind,
            to_string(shape)));
}

Shape shape_of_product(const Shape& a, const Shape& b) {
    if (a.rank() == 0 || b.rank() == 0)
        throw SizeError(fmt::format("kiln: matmul: the factors have the shapes {} and {}, and each needs an axis.",
                                    to_string(a), to_string(b)));
    const std::size_t columns = a[a.rank() - 1], rows = b[b.rank() == 1 ? 0 : b.rank() - 2];
    if (columns != rows)
        throw SizeError(fmt::format("kiln: matmul: the shapes {} and {} do not fit: {} columns against {} rows.",
                                    to_string(a), to_string(b), columns, rows));
    Shape result;
    for (std::size_t from_end = std::max(a.rank(), b.rank()); from_end > 2; --from_end) {
        const auto length_of = [&](const Shape& shape) {
            return from_end <= shape.rank() ? shape[shape.rank() - from_end] : 1;
        };
        const std::size_t left = length_of(a), right = length_of(b);
        if (left != right && left != 1 && right != 1)
            throw SizeError(
                fmt::format("kiln: matmul: the shapes {} and {} do not fit: a batch of {} against one of {}.",
                            to_string(a), to_string(b), left, right));
        result.append(left == 1 ? right : left);
    }
    if (a.rank() > 1) result.append(a[a.rank() - 2]);
    if (b.rank() > 1) result.append(b[b.rank() - 1]);
    return result;
}

void expect_bins(bool are_bounds_sound, std::size_t bins, Location where) {
    if (!are_bounds_sound)
        throw LaunchError(fmt::format("kiln: histogram ({}): the bounds must be finite, and the low one below the high "
                                      "one by a distance that their type can hold.",
                                      describe(where)));
    if (bins > std::numeric_limits<int>::max())
        throw LaunchError(fmt::format("kiln: histogram ({}): {} bins are too many: there must be fewer than 2^31.",
                                      describe(where), bins));
}

}  // namespace kiln::detail
