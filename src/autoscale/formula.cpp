// The public face of the formula language: the handle of a program, and errors in Azure's words.
#include <fmt/format.h>

#include <drover/formula.hpp>

#include "autoscale/formula_program.hpp"

namespace drover {

std::string_view FormulaError::code() const {
  constexpr std::array<std::string_view, 4> codes{
      "AutoScalingFormulaSyntaxError", "AutoScalingFormulaTooLong", "AutoScalingFormulaEvaluationError",
      "InsufficientSampleData"};
  return codes.at(static_cast<std::size_t>(kind));
}

std::string FormulaError::text() const { return fmt::format("Line {}, Col {}: {}", line, column, cause); }

InvalidFormula::InvalidFormula(FormulaError error)
    : InvalidRequest(error.hint.empty() ? error.text() : error.text() + "; " + error.hint),
      error_(std::make_shared<const FormulaError>(std::move(error))) {}

Formula::Formula(std::string_view text) : program_(std::make_shared<const detail::FormulaProgram>(text)) {}

FormulaResult Formula::evaluate(const FormulaInputs& inputs) const {
  std::string results;
  FormulaDecision decision = program_->run(inputs, &results);
  return {std::move(decision), std::move(results)};
}

FormulaDecision Formula::decide(const FormulaInputs& inputs) const { return program_->run(inputs, nullptr); }

std::span<const Metric> Formula::metrics() const { return program_->metrics; }

}  // namespace drover
