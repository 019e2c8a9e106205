#include "formats/yaml_output.hpp"

#include <yaml.h>

#include <algorithm>
#include <array>
#include <new>

#include "formats/unicode.hpp"
#include "text/letter_case.hpp"

namespace drover::detail {
namespace {

// Other YAML tools would read these as null, a truth value, a number, a date or a merge key.
bool looks_typed(std::string_view text) {
  constexpr std::array<std::string_view, 14> words{"",   "~",   "null", "true", "false", "yes",  "no",
                                                   "on", "off", "<<",   "=",    ".inf",  ".nan", "-.inf"};
  return std::ranges::any_of(words, [&](std::string_view word) { return same_but_for_case(word, text); }) ||
         (text.find_first_of("0123456789") < 3 &&
          text.find_first_not_of("0123456789+-._:eExXoOabcdfABCDFTZ") == std::string_view::npos &&
          text.find_first_of("0123456789+-.") == 0);
}

}  // namespace

YamlValue YamlValue::of_text(std::string_view text) {
  constexpr std::size_t never_on_one_line = 1000;
  YamlValue value(looks_typed(text) ? Kind::quoted : Kind::plain, valid_utf8(text));
  if (text.find('\n') != std::string_view::npos) value.width_ += never_on_one_line;
  return value;
}

YamlValue YamlValue::of_duration(Duration value) {
  using namespace std::chrono_literals;
  constexpr std::array<std::pair<Duration, char>, 3> units{{{24h, 'd'}, {1h, 'h'}, {1min, 'm'}}};
  if (value < 0s) return {Kind::plain, fmt::format("{}ns", value.count())};
  std::string text;
  for (const auto& [size, letter] : units) {
    if (value >= size) text += fmt::format("{}{}", value / size, letter);
    value %= size;
  }
  if (value != 0s || text.empty()) {
    std::string seconds = fmt::format("{}.{:09}", value / 1s, (value % 1s).count());
    seconds.erase(seconds.find_last_not_of('0') + 1);
    if (seconds.back() == '.') seconds.pop_back();
    text += seconds + 's';
  }
  return {Kind::plain, text};
}

YamlValue YamlValue::of_bytes(std::uint64_t bytes) {
  constexpr std::array units{"", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return {Kind::plain, fmt::format("{}{}", bytes, units.at(unit))};
}

struct YamlOutput::Emitter {
  /// Takes what an `initialize` call returned. With valid UTF-8, either call can fail only for lack of
  /// memory.
  void emit(int initialized) {
    if (initialized == 0 || yaml_emitter_emit(&state, &event) == 0) throw std::bad_alloc();
  }
  static int append(void* self, unsigned char* bytes, std::size_t size) noexcept {
    try {
      static_cast<Emitter*>(self)->text.append(reinterpret_cast<const char*>(bytes), size);
      return 1;
    } catch (const std::bad_alloc&) {
      return 0;
    }
  }

  yaml_emitter_t state{};
  yaml_event_t event{};
  std::string text;
};

YamlOutput::YamlOutput() : emitter_(std::make_unique<Emitter>()) {
  yaml_event_t* const event = &emitter_->event;
  if (yaml_emitter_initialize(&emitter_->state) == 0) throw std::bad_alloc();
  yaml_emitter_set_output(&emitter_->state, Emitter::append, emitter_.get());
  yaml_emitter_set_unicode(&emitter_->state, 1);
  yaml_emitter_set_width(&emitter_->state, -1);
  emitter_->emit(yaml_stream_start_event_initialize(event, YAML_UTF8_ENCODING));
  emitter_->emit(yaml_document_start_event_initialize(event, nullptr, nullptr, nullptr, 1));
  emitter_->emit(yaml_mapping_start_event_initialize(event, nullptr, nullptr, 1, YAML_BLOCK_MAPPING_STYLE));
}

YamlOutput::~YamlOutput() { yaml_emitter_delete(&emitter_->state); }

void YamlOutput::keys(const YamlMap& map) {
  for (const YamlValue& child : map.children_) emit(child);
}

std::string YamlOutput::finish() {
  emitter_->emit(yaml_mapping_end_event_initialize(&emitter_->event));
  emitter_->emit(yaml_document_end_event_initialize(&emitter_->event, 1));
  emitter_->emit(yaml_stream_end_event_initialize(&emitter_->event));
  return std::move(emitter_->text);
}

void YamlOutput::begin_list(std::string_view key) {
  emit(YamlValue::of_text(key));
  emitter_->emit(
      yaml_sequence_start_event_initialize(&emitter_->event, nullptr, nullptr, 1, YAML_BLOCK_SEQUENCE_STYLE));
}

void YamlOutput::end_list() { emitter_->emit(yaml_sequence_end_event_initialize(&emitter_->event)); }

// NOLINTNEXTLINE(misc-no-recursion): as deep as the writer nests its maps.
void YamlOutput::emit(const YamlValue& value) {
  using enum YamlValue::Kind;
  constexpr std::size_t line_width = 104;
  yaml_event_t* const event = &emitter_->event;
  const bool one_line = value.width_ <= line_width;
  if (value.kind_ == map) {
    emitter_->emit(yaml_mapping_start_event_initialize(
        event, nullptr, nullptr, 1, one_line ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE));
    for (const YamlValue& child : value.children_) emit(child);
    emitter_->emit(yaml_mapping_end_event_initialize(event));
  } else if (value.kind_ == YamlValue::Kind::list) {
    emitter_->emit(yaml_sequence_start_event_initialize(
        event, nullptr, nullptr, 1, one_line ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE));
    for (const YamlValue& child : value.children_) emit(child);
    end_list();
  } else {
    // The style is a wish: libyaml takes a stronger one where the text needs it.
    const yaml_scalar_style_t style = value.kind_ == quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                      : value.text_.find('\n') != std::string::npos
                                          ? YAML_LITERAL_SCALAR_STYLE
                                          : YAML_PLAIN_SCALAR_STYLE;
    emitter_->emit(yaml_scalar_event_initialize(event, nullptr, nullptr,
                                                reinterpret_cast<const yaml_char_t*>(value.text_.data()),
                                                static_cast<int>(value.text_.size()), 1, 1, style));
  }
}

}  // namespace drover::detail
