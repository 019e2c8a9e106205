#include "formats/azure_object.hpp"

#include <fmt/format.h>

#include "text/letter_case.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

struct LeftOutKey {
  std::string_view key;
  std::string_view cause;
};

constexpr LeftOutKey unsupported_azure_keys[] = {
    {"containerSettings", "Drover runs no containers"},
    {"resourceFiles", "Drover downloads no files"},
    {"commonResourceFiles", "Drover downloads no files"},
    {"outputFiles", "Drover uploads no files"},
    {"mountConfiguration", "Drover mounts nothing"},
    {"applicationPackageReferences", "Drover installs no packages"},
    {"applicationPackages", "Drover installs no packages"},
    {"certificateReferences", "Drover installs no certificates"},
    {"certificates", "Drover installs no certificates"},
    {"authenticationTokenSettings", "Drover has no token for the Batch service"},
};

constexpr std::string_view no_image = "Drover starts no VM, so the image and its settings are left out";
constexpr LeftOutKey noted_azure_keys[] = {
    {"virtualMachineConfiguration", no_image},
    {"cloudServiceConfiguration", no_image},
    {"deploymentConfiguration", no_image},
    {"networkConfiguration", "Drover sets up no network"},
    {"userAccounts", "Drover creates no users"},
    {"identity", "Drover gives nodes no identity"},
    {"applicationLicenses", "Drover provides no licences"},
    {"upgradePolicy", "Drover upgrades no nodes"},
    {"affinityInfo", "this hint is not followed"},
};

// Labels, housekeeping, and what the service adds to a document that is read back from it.
constexpr std::string_view idle_azure_keys[] = {"displayName",
                                                "metadata",
                                                "tags",
                                                "resourceTags",
                                                "type",
                                                "apiVersion",
                                                "location",
                                                "$schema",
                                                "retentionTime",
                                                "resizeTimeout",
                                                "targetNodeCommunicationMode",
                                                "rerunOnNodeRebootAfterSuccess",
                                                "onAllTasksComplete",
                                                "poolLifetimeOption",
                                                "keepAlive",
                                                "nodeDeallocationOption",
                                                "scope",
                                                "url",
                                                "eTag",
                                                "odata.metadata",
                                                "odata.etag",
                                                "lastModified",
                                                "creationTime",
                                                "state",
                                                "stateTransitionTime",
                                                "previousState",
                                                "previousStateTransitionTime",
                                                "allocationState",
                                                "allocationStateTransitionTime",
                                                "provisioningState",
                                                "provisioningStateTransitionTime",
                                                "currentNodeCommunicationMode",
                                                "autoScaleRun",
                                                "resizeErrors",
                                                "resizeOperationStatus",
                                                "executionInfo",
                                                "nodeInfo",
                                                "stats"};

// What is left of each key after the letters that both start with.
std::pair<std::string_view, std::string_view> after_common_start(std::string_view left,
                                                                 std::string_view right) {
  for (;; left.remove_prefix(1), right.remove_prefix(1)) {
    while (left.starts_with('_')) left.remove_prefix(1);
    while (right.starts_with('_')) right.remove_prefix(1);
    if (left.empty() || right.empty() || lower_letter(left.front()) != lower_letter(right.front()))
      return {left, right};
  }
}

// The Python library writes keys in snake_case, and PowerShell with a capital.
bool same_azure_key(std::string_view left, std::string_view right) {
  const auto [left_rest, right_rest] = after_common_start(left, right);
  return left_rest.empty() && right_rest.empty();
}

// One letter is missing, added or changed, or two are swapped. Short keys are too alike to tell.
bool is_slip_for(std::string_view written, std::string_view key) {
  constexpr std::size_t shortest = 6;
  if (key.size() < shortest) return false;
  const auto rests = after_common_start(written, key);
  const auto same_after = [&](std::size_t in_written, std::size_t in_key) {
    return rests.first.size() >= in_written && rests.second.size() >= in_key &&
           same_azure_key(rests.first.substr(in_written), rests.second.substr(in_key));
  };
  return same_after(0, 1) || same_after(1, 0) || same_after(1, 1) ||
         (same_after(2, 2) && lower_letter(rests.first[0]) == lower_letter(rests.second[1]) &&
          lower_letter(rests.first[1]) == lower_letter(rests.second[0]));
}

const LeftOutKey* find_left_out(std::span<const LeftOutKey> table, std::string_view key) {
  const auto row =
      std::ranges::find_if(table, [&](const LeftOutKey& one) { return same_azure_key(one.key, key); });
  return row == table.end() ? nullptr : &*row;
}

bool says_nothing(const InputField& field) {
  return field.is(Value::Kind::null) || (field.is(Value::Kind::list) && !field.first_item());
}

}  // namespace

std::optional<InputField> AzureObject::take(std::string_view key) {
  if (asked_count_ < asked_.size()) asked_.at(asked_count_++) = key;
  const auto has_key = [&](const InputField& entry) { return same_azure_key(entry.key(), key); };
  auto entry = std::ranges::find_if(entries_, has_key);
  if (entry == entries_.end()) return std::nullopt;
  const InputField taken = *entry;
  entry = entries_.erase(entry);
  if (const auto twin = std::find_if(entry, entries_.end(), has_key); twin != entries_.end()) {
    twin->refuse(fmt::format("duplicate key, first on line {}", taken.line()));
  }
  if (says_nothing(taken)) return std::nullopt;
  return taken;
}

std::optional<InputField> AzureObject::take_renamed(std::string_view key, std::string_view former_key) {
  const std::optional<InputField> former = take(former_key);
  const std::optional<InputField> given = take(key);
  if (given && former && given->count32() != former->count32()) {
    former->refuse(fmt::format("this is the former name of '{}', which has another value on line {}", key,
                               given->line()));
  }
  return given ? given : former;
}

InputField AzureObject::require(std::string_view key) {
  const std::optional<InputField> given = take(key);
  if (!given) field_.refuse(fmt::format("the key '{}' is missing", key));
  return *given;
}

bool AzureObject::take_flag(std::string_view key, bool otherwise) {
  const std::optional<InputField> given = take(key);
  return given ? given->boolean() : otherwise;
}

void AzureObject::finish() {
  for (const InputField& entry : entries_) {
    const auto is_entry = [&](std::string_view key) { return same_azure_key(key, entry.key()); };
    if (says_nothing(entry) || std::ranges::any_of(idle_azure_keys, is_entry)) continue;
    if (const LeftOutKey* const unsupported = find_left_out(unsupported_azure_keys, entry.key())) {
      draft_.unsupported(entry, unsupported->cause);
    } else if (const LeftOutKey* const noted = find_left_out(noted_azure_keys, entry.key())) {
      draft_.note(entry, noted->cause);
    } else {
      refuse_if_misspelt(entry);
      note_unknown(entry);
    }
  }
}

// Without the key that was meant, a task would run out of order, or outside its container.
void AzureObject::refuse_if_misspelt(const InputField& entry) const {
  const auto check = [&](std::string_view key) {
    if (is_slip_for(entry.key(), key))
      entry.refuse(fmt::format("unknown key; the nearest known key is '{}'", key));
  };
  for (const std::string_view key : std::span(asked_).first(asked_count_)) check(key);
  for (const LeftOutKey& unsupported : unsupported_azure_keys) check(unsupported.key);
}

// Real files hold stray keys, so one is no error.
void AzureObject::note_unknown(const InputField& entry) const {
  draft_.note(entry, "this key is unknown here, and is left out", [&] {
    const std::string_view near = nearest(entry.key(), std::span(asked_).first(asked_count_));
    return resembles(entry.key(), near) ? fmt::format("; the nearest known key is '{}'", near) : "";
  });
}

std::optional<InputField> find_azure_key(const InputField& object, std::string_view key) {
  if (!object.is(Value::Kind::map)) return std::nullopt;
  const std::optional<InputField> found = object.find(key, same_azure_key);
  return found && !found->is(Value::Kind::null) ? found : std::nullopt;
}

const std::string& azure_id(const InputField& field) {
  constexpr std::size_t longest = 64;
  const std::string& id = field.text();
  const auto is_allowed = [](char byte) {
    const char lower = lower_letter(byte);
    return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' || byte == '_';
  };
  if (id.empty() || id.size() > longest || !std::ranges::all_of(id, is_allowed)) {
    field.refuse(in_quotes(id) + " is not an Azure id, which has 1 to 64 letters, digits, '-' and '_'");
  }
  return id;
}

std::size_t azure_word(const InputField& field, std::initializer_list<std::string_view> words) {
  const auto* const word =
      std::ranges::find_if(words, [&](std::string_view one) { return same_but_for_case(one, field.text()); });
  if (word == words.end())
    field.refuse(fmt::format("{} is not one of {}", in_quotes(field.text()), fmt::join(words, ", ")));
  return static_cast<std::size_t>(word - words.begin());
}

Duration azure_duration(const InputField& field) {
  // The days of .NET's longest TimeSpan.
  const std::string_view text = field.text();
  if (text.starts_with("P10675199D") || text.starts_with("10675199 days") || text.starts_with("10675199."))
    return forever;
  const Duration limit = field.duration();
  if (limit == Duration::zero()) field.refuse("a time limit must be above zero; for none, leave the key out");
  return limit;
}

Count azure_limit(const InputField& field) {
  if (field.integer() < -1) field.refuse(in_quotes(field.text()) + " is negative; -1 means no limit");
  return field.integer() == -1 ? unlimited : Count(field.integer());
}

}  // namespace drover::detail
