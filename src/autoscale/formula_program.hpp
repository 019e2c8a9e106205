// A parsed formula: instructions for a stack machine, with every name already looked up. Jumps only go
// forward, so an evaluation takes at most one step for each instruction, and needs no recursion.
#pragma once

#include "autoscale/formula_functions.hpp"
#include "autoscale/formula_lexer.hpp"
#include "autoscale/formula_names.hpp"
#include "autoscale/formula_operators.hpp"
#include "autoscale/formula_samples.hpp"

namespace drover::detail::formula {

/// An index into `FormulaProgram::variables`.
enum class VariableSlot : std::uint32_t {};

namespace step {
/// Pushes a constant, or the value of a name.
template <class Source>
struct Load {
  Source source;
};
/// Pops a value into a name.
template <class Destination>
struct Store {
  Destination destination;
};
struct Discard {};
struct Negate {};
struct Not {};
struct Call {
  const Function* function;
  std::size_t arguments;
};
struct CallMethod {
  const Method* method;
  Metric metric;
  std::size_t arguments;
};
struct Jump {
  enum class When : std::uint8_t { always, if_false, if_true };
  /// A condition is popped.
  When when;
  std::size_t to = 0;
};
struct Stop {};
/// A fault that shows in the text, but that Azure reports only when it is reached.
struct Fail {
  Failure failure;
};
}  // namespace step

struct Instruction {
  std::variant<step::Load<Operand>, step::Load<VariableSlot>, step::Load<TargetName>,
               step::Load<DeallocationName>, step::Load<Metric>, step::Store<VariableSlot>,
               step::Store<TargetName>, step::Store<DeallocationName>, step::Discard, step::Negate, step::Not,
               Operator, TimeMember, step::Call, step::CallMethod, step::Jump, step::Stop, step::Fail>
      action;
  Position at;
};

}  // namespace drover::detail::formula

namespace drover::detail {

struct FormulaProgram {
  /// Throws InvalidFormula.
  explicit FormulaProgram(std::string_view source);
  // Names and strings are views of `text`.
  FormulaProgram(const FormulaProgram&) = delete;
  FormulaProgram& operator=(const FormulaProgram&) = delete;

  /// Writes the results string to `results`, unless that is null.
  [[nodiscard]] FormulaDecision run(const FormulaInputs& inputs, std::string* results) const;

  std::string text;
  std::vector<formula::Instruction> code;
  /// The user's.
  std::vector<std::string_view> variables;
  std::vector<Metric> metrics;
};

}  // namespace drover::detail
