// Builds a Document from libyaml's events.
#include <fmt/format.h>
#include <yaml.h>

#include <algorithm>
#include <new>
#include <unordered_map>

#include "formats/document.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

class YamlEvents {
 public:
  YamlEvents(std::string_view text, std::string_view file) : text_(text), file_(file) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
  YamlEvents(const YamlEvents&) = delete;
  YamlEvents& operator=(const YamlEvents&) = delete;
  ~YamlEvents() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  /// Valid until the next call.
  const yaml_event_t& next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) refuse();
    return event_;
  }

 private:
  [[noreturn]] void refuse() const {
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    if (parser_.error == YAML_READER_ERROR) {
      refuse_at(file_, line_at(parser_.problem_offset),
                fmt::format("this is not UTF-8 text: {}", parser_.problem));
    }
    std::string cause =
        fmt::format("bad YAML in column {}: {}", parser_.problem_mark.column + 1, parser_.problem);
    if (parser_.context != nullptr)
      cause += fmt::format(" {} from line {}", parser_.context, parser_.context_mark.line + 1);
    refuse_at(file_, parser_.problem_mark.line + 1, cause + likely_cause());
  }

  // Slips that can't be seen in an editor, or that libyaml's words do not point to.
  [[nodiscard]] std::string likely_cause() const {
    const int next = parser_.buffer.pointer != parser_.buffer.last ? *parser_.buffer.pointer : 0;
    if (next == '\t') return "; YAML is indented with spaces, not tabs";
    if (next == '`') return "; a value that starts with ` needs quotes, and a Markdown fence must go";
    const std::size_t odd_space = text_.find("\xc2\xa0");
    if (odd_space == std::string_view::npos) return "";
    return fmt::format("; line {} has a no-break space, which YAML does not take for a space",
                       line_at(odd_space));
  }

  [[nodiscard]] std::uint64_t line_at(std::size_t offset) const {
    return 1 + static_cast<std::uint64_t>(std::ranges::count(text_.substr(0, offset), '\n'));
  }

  std::string_view text_;
  std::string_view file_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

std::string anchor_name(const yaml_char_t* anchor) {
  return anchor == nullptr ? "" : reinterpret_cast<const char*>(anchor);
}

}  // namespace

void parse_yaml(std::string_view text, Document& document) {
  YamlEvents events(text, document.file());
  // An anchor counts once its value is complete, so no value can hold itself.
  std::unordered_map<std::string, const Value*> anchors;
  std::vector<std::string> open_anchors;
  const auto remember = [&](const std::string& anchor, const Value& value) {
    if (!anchor.empty()) anchors[anchor] = &value;
  };

  for (;;) {
    const yaml_event_t& event = events.next();
    const std::size_t line = event.start_mark.line + 1;
    switch (event.type) {
      case YAML_SCALAR_EVENT: {
        const auto& scalar = event.data.scalar;
        std::string content(reinterpret_cast<const char*>(scalar.value), scalar.length);
        const bool plain = scalar.style == YAML_PLAIN_SCALAR_STYLE;
        const bool null = plain && (content.empty() || content == "~" || content == "null");
        Value& leaf =
            document.add_leaf(null ? Value::Kind::null : Value::Kind::scalar, line, std::move(content));
        leaf.is_merge_key = plain && leaf.text == "<<";
        remember(anchor_name(scalar.anchor), leaf);
        break;
      }
      case YAML_ALIAS_EVENT: {
        const std::string name = anchor_name(event.data.alias.anchor);
        const auto anchor = anchors.find(name);
        if (anchor == anchors.end())
          refuse_at(document.file(), line, "no anchor above is called " + in_quotes(name));
        document.add_alias(*anchor->second, line);
        break;
      }
      case YAML_SEQUENCE_START_EVENT:
        document.open(Value::Kind::list, line);
        open_anchors.push_back(anchor_name(event.data.sequence_start.anchor));
        break;
      case YAML_MAPPING_START_EVENT:
        document.open(Value::Kind::map, line);
        open_anchors.push_back(anchor_name(event.data.mapping_start.anchor));
        break;
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        remember(open_anchors.back(), document.close());
        open_anchors.pop_back();
        break;
      case YAML_STREAM_END_EVENT:
        return;
      default:
        break;
    }
  }
}

}  // namespace drover::detail
