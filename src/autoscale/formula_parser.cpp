// Turns tokens into instructions by recursive descent, with the precedence of C. It recurses only where the
// text nests, and chains of operators or conditions are loops, so `Formula::most_nesting` bounds the stack.
#include <fmt/format.h>

#include <algorithm>

#include "autoscale/formula_program.hpp"
#include "text/wording.hpp"

namespace drover::detail::formula {
namespace {

using When = step::Jump::When;

/// Higher binds tighter. 0 for a token that is no binary operator.
int precedence_of(const Token& token) {
  if (token.is("||")) return 1;
  if (token.is("&&")) return 2;
  if (token.is("==") || token.is("!=")) return 3;
  if (token.is("<") || token.is("<=") || token.is(">") || token.is(">=")) return 4;
  if (token.is("+") || token.is("-")) return 5;
  return token.is("*") || token.is("/") ? 6 : 0;
}

template <class Row>
std::vector<std::string_view> names_in(std::span<const Row> table) {
  std::vector<std::string_view> names;
  for (const Row& row : table) names.push_back(row.name);
  return names;
}

class FormulaParser {
 public:
  explicit FormulaParser(FormulaProgram& program) : program_(program), tokens_(tokenize(program.text)) {}

  void formula() {
    std::size_t statements = 0;
    while (peek().kind != Token::Kind::end) {
      if (accept(";")) continue;
      if (++statements > Formula::most_statements) {
        refuse_syntax(peek().at,
                      fmt::format("The formula has more than {} statements", Formula::most_statements), {},
                      FormulaError::Kind::too_long);
      }
      statement();
      if (peek().kind != Token::Kind::end && !accept(";")) refuse_token("';'");
    }
    if (statements == 0) refuse_syntax({}, "The formula is empty");
  }

 private:
  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  const Token& take() { return tokens_[next_++]; }
  bool accept(std::string_view symbol) {
    if (!peek().is(symbol)) return false;
    ++next_;
    return true;
  }

  [[noreturn]] void refuse_token(std::string_view expected) const {
    const Token& found = peek();
    std::string hint;
    if (found.is("=")) {
      hint = "== compares, and = only follows the name that starts a statement";
    } else if (expected == "';'" && found.at.line > tokens_[next_ - 1].at.line) {
      hint = fmt::format("a line break does not end a statement, so end line {} with ';'",
                         tokens_[next_ - 1].at.line);
    }
    refuse_syntax(found.at,
                  fmt::format("Expected {}, but found {}", expected,
                              found.kind == Token::Kind::end      ? "the end of the formula"
                              : found.kind == Token::Kind::string ? "a string"
                                                                  : in_quotes(found.text)),
                  hint);
  }

  template <class Action>
  void emit(Action action, Position at) {
    program_.code.push_back({std::move(action), at});
  }
  void emit_failure(Position at, std::string cause, std::string hint = {}) {
    emit(step::Fail{{std::move(cause), std::move(hint)}}, at);
  }
  /// Returns the jump, for `land`.
  std::size_t emit_jump(When when, Position at) {
    emit(step::Jump{when}, at);
    return program_.code.size() - 1;
  }
  void land(std::size_t jump) { std::get<step::Jump>(program_.code[jump].action).to = program_.code.size(); }

  VariableSlot slot_of(std::string_view name) {
    auto known = std::ranges::find(program_.variables, name);
    if (known == program_.variables.end()) known = program_.variables.insert(known, name);
    return static_cast<VariableSlot>(known - program_.variables.begin());
  }

  void note_history(Metric metric) {
    if (std::ranges::count(program_.metrics, metric) == 0) program_.metrics.push_back(metric);
  }

  void statement() {
    if (peek().kind != Token::Kind::name || !peek(1).is("=")) {
      expression();
      return emit(step::Discard{}, peek().at);
    }
    const Token& name = take();
    take();
    expression();
    const BuiltIn* built_in = find_built_in(name.text);
    if (built_in == nullptr) {
      emit(step::Store<VariableSlot>{slot_of(name.text)}, name.at);
    } else if (const auto* target = std::get_if<TargetName>(&built_in->meaning)) {
      emit(step::Store<TargetName>{*target}, name.at);
    } else if (std::holds_alternative<DeallocationName>(built_in->meaning)) {
      emit(step::Store<DeallocationName>{}, name.at);
    } else {
      emit_failure(name.at, fmt::format("{} is read-only", name.text));
    }
  }

  /// Parses something that stands inside what `opener` began.
  void nested(const Token& opener, void (FormulaParser::*parse)()) {
    if (++depth_ > Formula::most_nesting) {
      refuse_syntax(opener.at, fmt::format("The formula is nested more than {} deep", Formula::most_nesting));
    }
    (this->*parse)();
    --depth_;
  }

  void expression() {
    std::vector<std::size_t> exits;
    for (binary(1); peek().is("?"); binary(1)) {
      const Token& question = take();
      const std::size_t otherwise = emit_jump(When::if_false, question.at);
      nested(question, &FormulaParser::expression);
      if (!accept(":")) refuse_token("':'");
      exits.push_back(emit_jump(When::always, question.at));
      land(otherwise);
    }
    for (const std::size_t exit : exits) land(exit);
  }

  void binary(int least_precedence) {
    unary();
    for (int precedence = 0; (precedence = precedence_of(peek())) >= least_precedence;) {
      const Token& symbol = take();
      const auto known = std::ranges::find(operator_symbols, symbol.text);
      if (known == operator_symbols.end()) {
        short_circuit(symbol, precedence);
      } else {
        binary(precedence + 1);
        emit(static_cast<Operator>(known - operator_symbols.begin()), symbol.at);
      }
    }
  }

  /// The right side of `&&` or `||`.
  void short_circuit(const Token& symbol, int precedence) {
    const bool any = symbol.is("||");
    const When settled = any ? When::if_true : When::if_false;
    const std::size_t by_left = emit_jump(settled, symbol.at);
    binary(precedence + 1);
    const std::size_t by_right = emit_jump(settled, symbol.at);
    emit(step::Load<Operand>{{any ? 0.0 : 1.0}}, symbol.at);
    const std::size_t exit = emit_jump(When::always, symbol.at);
    land(by_left);
    land(by_right);
    emit(step::Load<Operand>{{any ? 1.0 : 0.0}}, symbol.at);
    land(exit);
  }

  void unary() {
    if (!peek().is("-") && !peek().is("!")) return postfix();
    const Token& sign = take();
    nested(sign, &FormulaParser::unary);
    if (sign.is("-")) return emit(step::Negate{}, sign.at);
    emit(step::Not{}, sign.at);
  }

  void postfix() {
    const std::size_t start = program_.code.size();
    primary();
    while (accept(".")) {
      if (peek().kind != Token::Kind::name) refuse_token("the name of a method or a member");
      const auto* load = std::get_if<step::Load<Metric>>(&program_.code.back().action);
      if (load != nullptr && program_.code.size() == start + 1) {
        const Metric metric = load->source;
        program_.code.pop_back();
        method_call(metric, take());
      } else {
        member(take());
      }
    }
  }

  void primary() {
    if (peek().is("(")) {
      nested(take(), &FormulaParser::expression);
      if (!accept(")")) refuse_token("')'");
      return;
    }
    if (peek().kind == Token::Kind::symbol || peek().kind == Token::Kind::end) refuse_token("a value");
    const Token& token = take();
    if (token.kind == Token::Kind::number) return emit(step::Load<Operand>{{token.number}}, token.at);
    if (token.kind == Token::Kind::string) return emit(step::Load<Operand>{{token.text}}, token.at);
    if (peek().is("(")) return function_call(token);

    const BuiltIn* built_in = find_built_in(token.text);
    if (built_in == nullptr) return emit(step::Load<VariableSlot>{slot_of(token.text)}, token.at);
    std::visit([&]<class Source>(const Source& source) { emit(step::Load<Source>{source}, token.at); },
               built_in->meaning);
    const auto* metric = std::get_if<Metric>(&built_in->meaning);
    if (metric != nullptr && present_value_field(*metric) == nullptr) note_history(*metric);
  }

  /// Returns how many there are. A member may go without parentheses.
  std::size_t arguments() {
    const Token& open = peek();
    if (!accept("(") || accept(")")) return 0;
    std::size_t count = 0;
    do {
      nested(open, &FormulaParser::expression);
      ++count;
    } while (accept(","));
    if (!accept(")")) refuse_token("',' or ')'");
    return count;
  }

  void function_call(const Token& name) {
    const auto function = std::ranges::find(functions(), name.text, &Function::name);
    if (function == functions().end() && name.text != "stop") {
      emit_failure(name.at, fmt::format("Undefined symbol: {}", name.text),
                   name.text == "now"  ? "time() gives the present time"
                   : name.text == "if" ? "choose with condition ? a : b"
                                       : suggestion(name.text, names_in(functions())));
      arguments();
      return;
    }
    const Position open = peek().at;
    const std::size_t count = arguments();
    if (function != functions().end()) return emit(step::Call{&*function, count}, open);
    if (count != 0) return emit_failure(open, "Wrong arguments: stop takes none");
    emit(step::Stop{}, open);
  }

  void method_call(Metric metric, const Token& name) {
    const auto method = std::ranges::find(methods(), name.text, &Method::name);
    if (method == methods().end()) {
      emit_failure(name.at, fmt::format("{} has no method {}", to_string(metric), name.text),
                   fmt::format("the methods are {}", fmt::join(names_in(methods()), ", ")));
      arguments();
      return;
    }
    note_history(metric);
    const Position open = peek().is("(") ? peek().at : name.at;
    emit(step::CallMethod{&*method, metric, arguments()}, open);
  }

  void member(const Token& name) {
    const auto known = std::ranges::find(time_member_names, name.text);
    if (known != time_member_names.end()) {
      emit(static_cast<TimeMember>(known - time_member_names.begin()), name.at);
    } else if (std::ranges::count(methods(), name.text, &Method::name) != 0) {
      emit_failure(name.at, fmt::format("Only a read-only service variable has the method {}", name.text));
    } else {
      emit_failure(name.at, fmt::format("Undefined member: {}", name.text),
                   fmt::format("a timestamp has {}", fmt::join(time_member_names, ", ")));
    }
    if (arguments() != 0) emit_failure(name.at, fmt::format("Wrong arguments: {} takes none", name.text));
  }

  FormulaProgram& program_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace
}  // namespace drover::detail::formula

drover::detail::FormulaProgram::FormulaProgram(std::string_view source) {
  source = without_byte_order_mark(source);
  if (source.size() > Formula::most_bytes) {
    formula::refuse_syntax({}, fmt::format("The formula is longer than 8 KB ({} bytes)", Formula::most_bytes),
                           "comments count too", FormulaError::Kind::too_long);
  }
  text = source;
  formula::FormulaParser(*this).formula();
}
