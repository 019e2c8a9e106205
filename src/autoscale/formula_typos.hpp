// Finds assignments that were meant for a service variable. The language takes any unknown name for a new
// variable, so such a slip is no error, and the pool just does not follow it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drover::detail::formula {

/// One sentence for each, with its line and column. Throws InvalidFormula.
[[nodiscard]] std::vector<std::string> likely_typos(std::string_view text);

}  // namespace drover::detail::formula
