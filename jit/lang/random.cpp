#include "jit/lang/hints.hpp"

#include <kiln/lang/random.hpp>

namespace kiln::detail {

Value<float> known_as_quantile(const Value<float>& probability, const Value<float>& quantile) {
    return hinted<float>(SelectHint::lower_quantile, Value<bool>(false), probability, quantile);
}

}  // namespace kiln::detail
