// Cuts the text of a formula into tokens, each with its line and column.
#pragma once

#include <drover/formula.hpp>

namespace drover::detail::formula {

/// Both count from 1. A column is a character, not a byte.
struct Position {
  std::uint32_t line = 1;
  std::uint32_t column = 1;
};

[[noreturn]] void refuse_syntax(Position at, std::string cause, std::string hint = {},
                                FormulaError::Kind kind = FormulaError::Kind::syntax);

struct Token {
  enum class Kind : std::uint8_t { number, string, name, symbol, end };

  Kind kind = Kind::end;
  /// A view of the formula. A string is without its quotes.
  std::string_view text{};
  double number = 0;
  Position at{};

  [[nodiscard]] bool is(std::string_view symbol) const { return kind == Kind::symbol && text == symbol; }
};

/// The last token is the end. Throws InvalidFormula.
[[nodiscard]] std::vector<Token> tokenize(std::string_view text);

}  // namespace drover::detail::formula
