// One JSON object of an Azure Batch document, read as the service's own tools write it: keys and words in any
// case, keys in snake_case too, and null for what is absent. What no reader takes from it is accounted for,
// and never just dropped.
#pragma once

#include <array>

#include "formats/draft.hpp"

namespace drover::detail {

class AzureObject {
 public:
  AzureObject(const InputField& field, Draft& draft)
      : field_(field), entries_(field.entries()), draft_(draft) {}

  [[nodiscard]] const InputField& field() const { return field_; }
  [[nodiscard]] Draft& draft() const { return draft_; }

  /// `key` must outlive the object.
  [[nodiscard]] std::optional<InputField> take(std::string_view key);
  /// A count that may still have its former name.
  [[nodiscard]] std::optional<InputField> take_renamed(std::string_view key, std::string_view former_key);
  [[nodiscard]] InputField require(std::string_view key);
  [[nodiscard]] bool take_flag(std::string_view key, bool otherwise);
  /// Calls `read(AzureObject&)` for the object under `key`, if there is one, and finishes it.
  template <class Read>
  void take_object(std::string_view key, Read read) {
    if (const std::optional<InputField> given = take(key)) read_object(*given, read);
  }
  /// The same, for each object of a list.
  template <class Read>
  void take_objects(std::string_view key, Read read) {
    const std::optional<InputField> given = take(key);
    if (!given) return;
    for (const InputField& item : given->items()) read_object(item, read);
  }

  /// Records each key that was not taken as unsupported, or notes it, unless it has no effect on any task.
  void finish();

 private:
  template <class Read>
  void read_object(const InputField& field, Read& read) {
    AzureObject object(field, draft_);
    read(object);
    object.finish();
  }
  void refuse_if_misspelt(const InputField& entry) const;
  void note_unknown(const InputField& entry) const;

  InputField field_;
  std::vector<InputField> entries_;
  Draft& draft_;
  /// For suggestions.
  std::array<std::string_view, 24> asked_;
  std::size_t asked_count_ = 0;
};

/// Looks a key up as AzureObject does, but only looks.
[[nodiscard]] std::optional<InputField> find_azure_key(const InputField& object, std::string_view key);

[[nodiscard]] const std::string& azure_id(const InputField& field);
/// The index of the field's word among `words`.
[[nodiscard]] std::size_t azure_word(const InputField& field, std::initializer_list<std::string_view> words);
/// `forever` for the value that the service writes for no limit.
[[nodiscard]] Duration azure_duration(const InputField& field);
/// A count, or -1 for no limit.
[[nodiscard]] Count azure_limit(const InputField& field);

}  // namespace drover::detail
