// Builds a Document from the events of nlohmann/json. That library tells no lines, so its input counts them.
#include <iterator>
#include <nlohmann/json.hpp>

#include "formats/document.hpp"
#include "formats/unicode.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

struct LineCount {
  std::uint64_t newlines = 0;
  /// Of the last visible byte. The parser reads one byte past a number, and that may be a newline.
  std::uint64_t line = 1;
};

struct LineCountingIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return *at; }
  LineCountingIterator& operator++() {
    if (*at == '\n') ++lines->newlines;
    if (*at > ' ') lines->line = lines->newlines + 1;
    ++at;
    return *this;
  }
  bool operator==(const LineCountingIterator&) const = default;

  const char* at;
  LineCount* lines;
};

// The names are those of the library's SAX interface.
struct JsonEvents {
  bool null() { return leaf({}, Value::Kind::null); }
  bool boolean(bool value) { return leaf(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return leaf(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) { return leaf(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& written) { return leaf(written); }
  bool string(const std::string& value) { return leaf(value); }
  bool key(const std::string& value) { return leaf(value); }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Value::Kind::map); }
  bool start_array(std::size_t /*size*/) { return open(Value::Kind::list); }
  bool end_object() { return end_array(); }
  bool end_array() {
    document.close();
    return true;
  }
  bool parse_error(std::size_t offset, const std::string& /*token*/, const std::exception& error) {
    // The message starts with the library's own code and position.
    constexpr std::size_t most_shown = 200;
    const std::string_view message = error.what();
    const std::size_t colon = message.find(": ");
    const std::size_t cause = (colon != std::string_view::npos ? colon : message.find("] ")) + 2;
    refuse_at(document.file(), lines.line,
              "bad JSON: " + printable(valid_utf8(message.substr(cause, most_shown))) +
                  likely_cause(offset - 1, message));
  }

  // Slips that can't be seen in an editor, or that the library's words do not point to.
  [[nodiscard]] std::string likely_cause(std::size_t at, std::string_view message) const {
    at = std::min(at, source.size());
    const std::string_view rest = source.substr(at);
    const std::string_view before = source.substr(0, at);
    if (message.find("UTF-8") != std::string_view::npos) return "; save the file as UTF-8";
    if (rest.starts_with("\xe2\x80")) return "; JSON takes straight quotes, not curly ones";
    if (rest.starts_with("\xc2\xa0")) return "; JSON does not take a no-break space for a space";
    if (rest.starts_with('{') && message.ends_with("expected end of input"))
      return "; put several documents in one list, with commas between them";
    const bool after_comma = before.substr(0, before.find_last_not_of(" \t\r\n") + 1).ends_with(',');
    return after_comma && rest.find_first_of("]}") == 0 ? "; JSON has no comma after the last item" : "";
  }

  bool leaf(std::string text, Value::Kind kind = Value::Kind::scalar) {
    document.add_leaf(kind, lines.line, std::move(text));
    return true;
  }
  bool open(Value::Kind kind) {
    document.open(kind, lines.line);
    return true;
  }

  Document& document;
  std::string_view source;
  LineCount lines{};
};

}  // namespace

void parse_json(std::string_view text, Document& document) {
  JsonEvents events{document, text};
  nlohmann::json::sax_parse(LineCountingIterator{text.data(), &events.lines},
                            LineCountingIterator{text.data() + text.size(), &events.lines}, &events,
                            nlohmann::json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
}

}  // namespace drover::detail
