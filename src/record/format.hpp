// The format of the run record: its version, its tables, and the words and encodings in them.
// A released format is never changed. docs/record.md says how to add one.
#pragma once

#include <drover/run_record.hpp>

#include <map>
#include <span>

#include "record/database.hpp"
#include "record/run_folder.hpp"

namespace drover::detail {

inline constexpr int record_format = 1;

/// What an attempt means for its task.
enum class Standing : std::uint8_t {
  /// It succeeded, was stopped, or used up a retry or a node loss.
  counts = 0,
  /// With it the task failed for good.
  last_failure = 1,
  /// It is held against the task no more: the driver died under it, or `resume --failed` came after it.
  forgiven = 2,
};

/// Of a job whose tasks come from a stream.
inline constexpr std::string_view input_open = "open";
inline constexpr std::string_view input_complete = "complete";

using StoredSettings = std::map<std::string, std::string, std::less<>>;

void create_tables(const Database& database);
/// Opens the record for reading, and refuses a file that is no record or has a newer format.
[[nodiscard]] Database open_record(const RunFolder& folder);
/// Reads the whole record, and throws DamagedRecord if it is not sound. No driver may be writing.
void check_for_damage(const RunFolder& folder);

[[nodiscard]] std::uint32_t checksum(std::string_view bytes, std::uint32_t so_far = 0);
/// Each string followed by a NUL.
[[nodiscard]] std::string pack_strings(std::span<const std::string> strings);
[[nodiscard]] std::vector<std::string> unpack_strings(std::string_view packed);

/// The value from the enumeration's first up to `last` that has `name` in a column.
template <class Enum>
[[nodiscard]] Enum stored_value(const Database& database, std::string_view name, Enum last,
                                std::string_view (*name_of_value)(Enum)) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (name_of_value(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  database.damaged("it holds an unknown state");
}

[[nodiscard]] inline std::int64_t unix_ms_now() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
}

}  // namespace drover::detail
