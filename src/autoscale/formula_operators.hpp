// The operators of the formula language. Each takes exactly the types that Azure documents, and throws a
// Failure for any others, so that a formula which works here does not rest on a guess.
#pragma once

#include "autoscale/formula_value.hpp"

namespace drover::detail::formula {

/// The binary operators that evaluate both sides.
enum class Operator : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  equal,
  not_equal,
};
inline constexpr std::array<std::string_view, 10> operator_symbols{"+",  "-", "*",  "/",  "<",
                                                                   "<=", ">", ">=", "==", "!="};

[[nodiscard]] Operand operate(Operator op, const Operand& left, const Operand& right, Evaluation& evaluation);
[[nodiscard]] Operand negated(const Operand& operand);
/// The double that `operand` must be. `role` says what it is wanted for: "A condition".
[[nodiscard]] double required_double(const Operand& operand, std::string_view role);

}  // namespace drover::detail::formula
