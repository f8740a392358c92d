#pragma once

#include "gpt2/weights.hpp"

namespace reference {

/// GPT-2's logits for the token after these.
std::vector<double> gpt2_logits(const gpt2::Weights& weights, const std::vector<int>& tokens);

}  // namespace reference
