// The names that the formula language defines: service variables, their older aliases, and constants.
#pragma once

#include "autoscale/formula_value.hpp"

namespace drover::detail::formula {

enum class Target : std::uint8_t { dedicated, low_priority };

/// One of the two names of a target. An assignment to the full name overrules any to the alias.
struct TargetName {
  Target target;
  bool alias;
};
/// $NodeDeallocationOption.
struct DeallocationName {};

struct BuiltIn {
  std::string_view name;
  /// An Operand is a constant.
  std::variant<TargetName, DeallocationName, Metric, Operand> meaning;
};

[[nodiscard]] std::span<const BuiltIn> built_ins();
/// Null if the language does not define the name.
[[nodiscard]] const BuiltIn* find_built_in(std::string_view name);

inline constexpr std::array<std::string_view, 2> target_names{"$TargetDedicatedNodes",
                                                              "$TargetLowPriorityNodes"};
inline constexpr std::string_view deallocation_name = "$NodeDeallocationOption";
/// In the order of Deallocation.
inline constexpr std::array<std::string_view, 4> deallocation_words{"requeue", "terminate", "taskcompletion",
                                                                    "retaineddata"};

/// "did you mean X?", or nothing if no candidate is close to `name`.
[[nodiscard]] std::string suggestion(std::string_view name, std::span<const std::string_view> candidates);

}  // namespace drover::detail::formula
