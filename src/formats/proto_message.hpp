// A map in the JSON form of protocol buffers, which Google's files have in YAML too: a key is in camelCase or
// snake_case, null and 0 mean "not given", an enum is a name or a number, and one item may stand for a list.
#pragma once

#include "formats/draft.hpp"

namespace drover::detail {

class ProtoMessage {
 public:
  /// `keys` are all that the message can have, in camelCase. A key that looks like a slip for one of them is
  /// refused. Any other may be newer than this reader, and is noted as left out.
  ProtoMessage(const InputField& field, std::initializer_list<std::string_view> keys, Draft& draft);

  [[nodiscard]] const InputField& field() const { return field_; }
  [[nodiscard]] std::optional<InputField> find(std::string_view key) const;
  /// Refuses a message that lacks the key.
  [[nodiscard]] InputField at(std::string_view key) const;
  /// None also for false, an empty text, and an empty list or map.
  [[nodiscard]] std::optional<InputField> find_set(std::string_view key) const;

  [[nodiscard]] std::vector<InputField> list(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] std::optional<std::uint64_t> count(std::string_view key, std::uint64_t most) const;
  /// `forever` if it is not given.
  [[nodiscard]] Duration time_limit(std::string_view key) const;
  /// The name of the value. `names` are in the order of their numbers, and the first is the default.
  [[nodiscard]] std::string_view enumerator(std::string_view key,
                                            std::initializer_list<std::string_view> names) const;

 private:
  InputField field_;
  std::vector<std::pair<std::string_view, InputField>> entries_;
};

}  // namespace drover::detail
