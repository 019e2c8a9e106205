// The functions of the formula language, and the members of a timestamp.
#pragma once

#include "autoscale/formula_value.hpp"

namespace drover::detail::formula {

struct Function {
  std::string_view name;
  /// The arguments that it takes, for messages.
  std::string_view usage;
  /// Gives nothing if the arguments are of the wrong types.
  std::optional<Operand> (*call)(Arguments, Evaluation&);
};

/// All but `stop`, which is an instruction.
[[nodiscard]] std::span<const Function> functions();

enum class TimeMember : std::uint8_t { year, month, day, weekday, hour, minute, second };
inline constexpr std::array<std::string_view, 7> time_member_names{"year", "month",  "day",   "weekday",
                                                                   "hour", "minute", "second"};

[[nodiscard]] Operand member_of(const Operand& timestamp, TimeMember member, Evaluation& evaluation);

}  // namespace drover::detail::formula
