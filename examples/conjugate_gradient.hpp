#pragma once

#include "reference/laplacian.hpp"

#include <kiln/kiln.hpp>

namespace example {

/// The method's numbers stay on the device, as arrays of one element, so an iteration never waits.
class ConjugateGradients {
public:
    /// The vectors may be spread over ranks, each of which then has the numbers on its own device.
    ConjugateGradients(const reference::Laplacian& matrix, kiln::Device device,
                       kiln::Device own = kiln::default_device())
        : matrix_(stored(matrix, device)), x_(matrix_.shape()[0], device), r_(x_.size(), device), p_(x_.size(), device),
          q_(x_.size(), device), norm_(1, own), next_norm_(1, own), curvature_(1, own), small_enough_(1, own) {}

    /// Until the residual has shrunk by this factor. Returns the number of iterations.
    std::size_t solve(const kiln::Buffer<float>& b, float tolerance, std::size_t most) {
        kiln::tie(x_, r_, p_) = zip(0.0F, b, b);
        kiln::reduce_into(norm_, b * b, 0.0F);
        small_enough_ = tolerance * tolerance * norm_;
        return launch_while(iteration_, norm_ > small_enough_, most);
    }

    const kiln::Buffer<float>& solution() const { return x_; }

    void multiply(const kiln::Buffer<float>& vector, kiln::Buffer<float>& out) const {
        kiln::matmul(matrix_, vector, out);
    }

private:
    static kiln::SparseMatrix<float> stored(const reference::Laplacian& matrix, kiln::Device device) {
        const std::size_t size = matrix.offsets.size() - 1;
        return kiln::SparseMatrix<float>::from_csr(size, size, kiln::Buffer(matrix.offsets, device),
                                                   kiln::Buffer(matrix.columns, device),
                                                   kiln::Buffer(matrix.entries, device));
    }

    void iterate() {
        using namespace kiln;
        const auto ratio = [](const auto& above, const auto& below) {
            return select(scalar(below) > 0, scalar(above) / scalar(below), 0.0F);
        };
        const auto square = [](auto value) { return value * value; };
        multiply(p_, q_);
        reduce_into(curvature_, p_ * q_, 0.0F);
        const auto step = ratio(norm_, curvature_);
        reduce_into(next_norm_, map(square, store(r_, r_ - step * q_)), 0.0F);
        tie(x_, p_) = zip(x_ + step * p_, r_ + ratio(next_norm_, norm_) * p_);
        norm_ = next_norm_;
    }

    kiln::SparseMatrix<float> matrix_;
    kiln::Buffer<float> x_, r_, p_, q_, norm_, next_norm_, curvature_, small_enough_;
    kiln::Recording iteration_{[this] { iterate(); }};
};

}  // namespace example
