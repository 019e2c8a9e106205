// The methods of a metric, which read its history of samples.
#pragma once

#include "autoscale/formula_value.hpp"

namespace drover::detail::formula {

struct Method {
  std::string_view name;
  /// The arguments that it takes, for messages.
  std::string_view usage;
  /// Gives nothing if the arguments are of the wrong types.
  std::optional<Operand> (*call)(Metric, Arguments, Evaluation&);
};

[[nodiscard]] std::span<const Method> methods();

/// The field that a metric gives as a plain number. Null for a metric that gives its latest sample.
[[nodiscard]] std::uint32_t FormulaInputs::*present_value_field(Metric metric);
/// A metric as a plain number.
[[nodiscard]] double present_value(Metric metric, Evaluation& evaluation);

}  // namespace drover::detail::formula
