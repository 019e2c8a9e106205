// The tokens of a formula, and advice for the characters that people bring from other languages and editors.
#include "autoscale/formula_lexer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "text/wording.hpp"

namespace drover::detail::formula {
namespace {

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_character(char c) {
  return is_decimal_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

std::string_view advice_on_character(std::string_view rest) {
  constexpr auto advice = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\\", "remove the backslashes that JSON or a shell needed"},
      {"'", "strings take double quotes"},
      {"\u201c", "strings take straight quotes"},
      {"\u201d", "strings take straight quotes"},
      {"#", "a comment starts with //"},
      {"/*", "a comment starts with // and ends with its line"},
      {"&", "write &&"},
      {"|", "write ||"},
      {"%", "there is no remainder; write a - b * floor(a / b)"},
      {"[", "make a vector with vec(), and read an element with val()"},
      {"{", "there are no blocks; choose with condition ? a : b"},
      {"$", "a name must follow it"},
      {"\xff\xfe", "the file is UTF-16; save it as UTF-8"},
      {"\xfe\xff", "the file is UTF-16; save it as UTF-8"},
  });
  for (const auto& [start, text] : advice) {
    if (rest.starts_with(start)) return text;
  }
  return {};
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  Token next() {
    skip_blanks();
    if (rest_.empty()) return {.at = after_token_};
    const char first = rest_.front();
    if (is_decimal_digit(first) || (first == '.' && is_decimal_digit(peek(1)))) return number();
    if (is_name_character(first) || (first == '$' && is_name_character(peek(1)))) {
      return take(Token::Kind::name, length_while(1, is_name_character));
    }
    if (first == '"') return string();
    for (const std::string_view pair : {"<=", ">=", "==", "!=", "&&", "||"}) {
      if (rest_.starts_with(pair)) return take(Token::Kind::symbol, 2);
    }
    if (std::string_view("+-*/<>=!?:;,.()").find(first) != std::string_view::npos &&
        !rest_.starts_with("/*")) {
      return take(Token::Kind::symbol, 1);
    }
    const std::size_t length = rest_.starts_with("/*") ? 2 : length_while(1, continues_character);
    refuse_syntax(at_, "Unexpected " + in_quotes(rest_.substr(0, length)),
                  std::string(advice_on_character(rest_)));
  }

 private:
  [[nodiscard]] char peek(std::size_t offset) const { return offset < rest_.size() ? rest_[offset] : '\0'; }
  [[nodiscard]] std::size_t length_while(std::size_t length, bool (*belongs)(char)) const {
    while (belongs(peek(length))) ++length;
    return length;
  }

  void advance(std::size_t bytes) {
    at_.column += static_cast<std::uint32_t>(
        std::ranges::count_if(rest_.substr(0, bytes), [](char byte) { return !continues_character(byte); }));
    rest_.remove_prefix(bytes);
  }

  void skip_blanks() {
    constexpr std::string_view no_break_space = "\u00a0";  // It comes with text from a web page.
    while (!rest_.empty()) {
      if (peek(0) == '\n' || peek(0) == '\r') {
        rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
        at_ = {at_.line + 1, 1};
      } else if (peek(0) == ' ' || peek(0) == '\t') {
        advance(1);
      } else if (rest_.starts_with(no_break_space)) {
        advance(no_break_space.size());
      } else if (rest_.starts_with("//")) {
        advance(std::min(rest_.find_first_of("\r\n"), rest_.size()));
      } else {
        return;
      }
    }
  }

  Token take(Token::Kind kind, std::size_t bytes) {
    const Token token{.kind = kind, .text = rest_.substr(0, bytes), .at = at_};
    advance(bytes);
    after_token_ = at_;
    return token;
  }

  Token number() {
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) refuse_syntax(at_, "The number is out of range");
    Token token = take(Token::Kind::number, static_cast<std::size_t>(end - rest_.data()));
    token.number = value;
    return token;
  }

  Token string() {
    const std::size_t close = rest_.find_first_of("\"\r\n", 1);
    if (peek(close) != '"') refuse_syntax(at_, "The string has no closing quote");
    Token token = take(Token::Kind::string, close + 1);
    token.text = token.text.substr(1, close - 1);
    return token;
  }

  std::string_view rest_;
  Position at_;
  /// Where the end is reported, since blank lines and comments may follow it.
  Position after_token_;
};

}  // namespace

void refuse_syntax(Position at, std::string cause, std::string hint, FormulaError::Kind kind) {
  throw InvalidFormula({kind, at.line, at.column, std::move(cause), std::move(hint)});
}

std::vector<Token> tokenize(std::string_view text) {
  Lexer lexer(text);
  std::vector<Token> tokens{lexer.next()};
  while (tokens.back().kind != Token::Kind::end) tokens.push_back(lexer.next());
  return tokens;
}

}  // namespace drover::detail::formula
