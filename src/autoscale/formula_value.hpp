// The values that a formula computes with, and the state of one evaluation that operators, functions and
// methods share. A value owns nothing: vectors live in the evaluation, and strings in the program.
#pragma once

#include <drover/formula.hpp>
#include <variant>

#include "autoscale/formula_time.hpp"
#include "workload/chance.hpp"

namespace drover::detail::formula {

/// A stretch of `Evaluation::elements`.
struct Vector {
  std::uint32_t begin = 0;
  std::uint32_t size = 0;
};

struct Operand {
  std::variant<double, Vector, std::string_view, Timestamp, Interval> value{};
  /// How much it grows with each step of the clock: 1 for `time()`, and 0 for all that stands still.
  /// It foretells when a comparison will come out the other way.
  double drift = 0;

  template <class Type>
  [[nodiscard]] const Type* as() const {
    return std::get_if<Type>(&value);
  }
  /// As Azure's documentation has it: "doubleVec".
  [[nodiscard]] std::string_view type_name() const;
};

using Arguments = std::span<const Operand>;

/// Thrown to end an evaluation. The evaluator adds the place.
struct Failure {
  std::string cause;
  std::string hint{};
  FormulaError::Kind kind = FormulaError::Kind::evaluation;
};

/// Throws the Failure for a call that no overload takes. `usage` lists the overloads.
[[noreturn]] void refuse_arguments(std::string_view name, Arguments given, std::string_view usage);

class Evaluation {
 public:
  /// Of vector elements, made or read. A formula can double a vector with each statement.
  static constexpr std::uint64_t most_work = 10'000'000;

  explicit Evaluation(const FormulaInputs& inputs);

  [[nodiscard]] const FormulaInputs& inputs() const { return inputs_; }
  [[nodiscard]] Timestamp now() const { return now_; }
  [[nodiscard]] const FormulaOutlook& outlook() const { return outlook_; }

  /// Of zeros. It moves all elements, so take spans afterwards.
  [[nodiscard]] Vector make_vector(std::uint64_t size);
  [[nodiscard]] std::span<double> elements(Vector vector) {
    return std::span(elements_).subspan(vector.begin, vector.size);
  }
  [[nodiscard]] double random_fraction();
  /// As the results string has it.
  [[nodiscard]] std::string text(const Operand& operand);

  void note_look_back(Interval reach);
  void note_calendar_cycle(Duration cycle);
  /// A comparison will come out the other way after this many steps of the clock.
  void note_reversal(double steps);

 private:
  const FormulaInputs& inputs_;
  Timestamp now_;
  Chance chance_;
  std::vector<double> elements_;
  FormulaOutlook outlook_;
};

}  // namespace drover::detail::formula
