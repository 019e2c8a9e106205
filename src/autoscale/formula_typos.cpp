// A variable is suspect if it is never read, and resembles a writable service variable that is never set.
#include "autoscale/formula_typos.hpp"

#include <fmt/format.h>

#include <set>

#include "autoscale/formula_program.hpp"
#include "text/wording.hpp"

namespace drover::detail::formula {

std::vector<std::string> likely_typos(std::string_view text) {
  const FormulaProgram program(text);
  const auto name_of = [&](VariableSlot slot) { return program.variables[static_cast<std::size_t>(slot)]; };
  std::set<std::string_view> in_use;
  for (const Instruction& instruction : program.code) {
    if (const auto* load = std::get_if<step::Load<VariableSlot>>(&instruction.action)) {
      in_use.insert(name_of(load->source));
    } else if (const auto* store = std::get_if<step::Store<TargetName>>(&instruction.action)) {
      in_use.insert(target_names.at(static_cast<std::size_t>(store->destination.target)));
    } else if (std::holds_alternative<step::Store<DeallocationName>>(instruction.action)) {
      in_use.insert(deallocation_name);
    }
  }

  constexpr std::array writable{target_names[0], target_names[1], deallocation_name};
  std::vector<std::string> typos;
  for (const Instruction& instruction : program.code) {
    const auto* store = std::get_if<step::Store<VariableSlot>>(&instruction.action);
    if (store == nullptr) continue;
    const std::string_view name = name_of(store->destination);
    const std::string_view meant = nearest(name, writable);
    if (!resembles(name, meant) || in_use.contains(meant) || !in_use.insert(name).second) continue;
    typos.push_back(fmt::format("Line {}, Col {}: {} is a new variable, and has no effect; did you mean {}?",
                                instruction.at.line, instruction.at.column, name, meant));
  }
  return typos;
}

}  // namespace drover::detail::formula
