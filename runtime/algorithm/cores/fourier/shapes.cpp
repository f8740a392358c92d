#include <kiln/algorithm/fourier.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {

FourierTransform::FourierTransform(Kind which, const Shape& input, const Shape& output, bool is_output_shaped,
                                   const Axes& along, Location where)
    : kind(which), from(input), to(input) {
    std::vector<std::size_t> order;
    for (const std::int64_t number : along.numbers.each()) {
        const std::size_t axis = Axis(number, where).in(from);
        if (std::ranges::count(order, axis) != 0)
            throw SizeError(fmt::format("kiln: {}: the axis {} is named twice.", name(), axis));
        if (from[axis] == 0)
            throw SizeError(fmt::format("kiln: {}: an array of shape {} has no points along the axis {}.", name(),
                                        to_string(from), axis));
        order.push_back(axis);
    }
    const std::size_t real_axis = order.back(), given = from[real_axis];
    if (kind != Kind::irfft) std::ranges::reverse(order);
    for (const std::size_t axis : order) axes.append(axis);

    if (kind == Kind::rfft) to = with_axis_replaced(from, real_axis, given / 2 + 1);
    if (kind == Kind::irfft) {
        const Shape even = with_axis_replaced(from, real_axis, std::max<std::size_t>(2 * given - 2, 1)),
                    odd = with_axis_replaced(from, real_axis, 2 * given - 1);
        to = (is_output_shaped ? output == odd : output.size() == odd.size()) ? odd : even;
    }
    if (is_output_shaped ? output != to : output.size() != to.size()) throw_wrong_output(name(), to, output);
}

const char* FourierTransform::name() const {
    return std::array{"fft", "ifft", "rfft", "irfft"}[static_cast<std::size_t>(kind)];
}

}  // namespace kiln::detail
