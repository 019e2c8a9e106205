// Matches the keys of a message to their camelCase names, and reads its scalars.
#include "formats/proto_message.hpp"

#include <fmt/format.h>

#include <cctype>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

char in_upper_case(char letter) {
  return static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
}

std::string in_camel_case(std::string_view key) {
  std::string camel;
  for (std::size_t at = 0; at < key.size(); ++at) {
    camel += key[at] == '_' && at + 1 < key.size() ? in_upper_case(key[++at]) : key[at];
  }
  return camel;
}

}  // namespace

ProtoMessage::ProtoMessage(const InputField& field, std::initializer_list<std::string_view> keys,
                           Draft& draft)
    : field_(field) {
  for (const InputField& entry : field.entries()) {
    const std::string camel = in_camel_case(entry.key());
    const auto* known = std::ranges::find(keys, camel);
    if (known == keys.end()) {
      const std::string_view near = nearest(camel, {keys.begin(), keys.size()});
      if (resembles(camel, near))
        entry.refuse(fmt::format("unknown key; the nearest known key is '{}'", near));
      draft.note(entry, "left out: Drover knows of no such key here");
    } else if (const auto other = find(*known); other && !entry.is(Value::Kind::null)) {
      entry.refuse(
          fmt::format("duplicate key: line {} has it as {}", other->line(), in_quotes(other->key())));
    } else if (!entry.is(Value::Kind::null) || *known == "barrier") {
      // In YAML a barrier without a name is a key without a value.
      entries_.emplace_back(*known, entry);
    }
  }
}

std::optional<InputField> ProtoMessage::find(std::string_view key) const {
  for (const auto& [name, entry] : entries_) {
    if (name == key) return entry;
  }
  return std::nullopt;
}

InputField ProtoMessage::at(std::string_view key) const {
  const std::optional<InputField> found = find(key);
  if (!found) field_.refuse(fmt::format("the key '{}' is missing", key));
  return *found;
}

std::optional<InputField> ProtoMessage::find_set(std::string_view key) const {
  const std::optional<InputField> found = find(key);
  if (!found) return std::nullopt;
  const bool is_unset = found->is(Value::Kind::scalar) ? found->text().empty() || found->text() == "false"
                        : found->is(Value::Kind::list) ? !found->first_item()
                                                       : found->entries().empty();
  return is_unset ? std::nullopt : found;
}

std::vector<InputField> ProtoMessage::list(std::string_view key) const {
  const std::optional<InputField> found = find(key);
  if (!found) return {};
  return found->is(Value::Kind::map) ? std::vector{*found} : found->items();
}

bool ProtoMessage::flag(std::string_view key) const {
  const std::optional<InputField> found = find(key);
  return found && found->boolean();
}

std::optional<std::uint64_t> ProtoMessage::count(std::string_view key, std::uint64_t most) const {
  const std::optional<InputField> found = find(key);
  const std::uint64_t value = found ? found->count(most) : 0;
  return value == 0 ? std::nullopt : std::optional(value);
}

Duration ProtoMessage::time_limit(std::string_view key) const {
  const std::optional<InputField> found = find(key);
  const Duration limit = found ? found->duration() : Duration::zero();
  return limit == Duration::zero() ? forever : limit;
}

std::string_view ProtoMessage::enumerator(std::string_view key,
                                          std::initializer_list<std::string_view> names) const {
  const std::optional<InputField> found = find(key);
  if (!found) return *names.begin();
  std::string written = found->text();
  std::ranges::transform(written, written.begin(), in_upper_case);
  std::size_t number = 0;
  for (const std::string_view name : names) {
    if (written == name || written == std::to_string(number++)) return name;
  }
  found->refuse(fmt::format("{} is not one of {}", in_quotes(found->text()),
                            fmt::join(std::next(names.begin()), names.end(), ", ")));
}

}  // namespace drover::detail
