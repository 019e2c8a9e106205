#include "text/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <vector>

#include "text/letter_case.hpp"

namespace drover::detail {
namespace {

constexpr std::size_t most_bytes_shown = 80;

// Levenshtein's, blind to case. A changed letter costs two, so that "job" is nearer to "jobs" than "pool" is.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < to.size(); ++i) {
      const bool same = lower_letter(letter) == lower_letter(to[i]);
      const std::size_t kept = diagonal + (same ? 0 : 2);
      diagonal = row[i + 1];
      row[i + 1] = std::min({kept, row[i] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string readable_seconds(double seconds) {
  if (seconds == 0) return "0 s";
  // Each bound is where three digits would round up into the next unit.
  if (seconds < 999.5e-9) return fmt::format("{:.3g} ns", seconds * 1e9);
  if (seconds < 999.5e-6) return fmt::format("{:.3g} us", seconds * 1e6);
  if (seconds < 999.5e-3) return fmt::format("{:.3g} ms", seconds * 1e3);
  if (seconds < 59.95) return fmt::format("{:.3g} s", seconds);

  const auto two_units = [](long long smalls, long long in_large, char large, char small) {
    if (smalls % in_large == 0) return fmt::format("{}{}", smalls / in_large, large);
    return fmt::format("{}{} {}{}", smalls / in_large, large, smalls % in_large, small);
  };
  if (seconds < 3599.5) return two_units(std::llround(seconds), 60, 'm', 's');
  if (seconds < 86370) return two_units(std::llround(seconds / 60), 60, 'h', 'm');
  return two_units(std::llround(seconds / 3600), 24, 'd', 'h');
}

std::string readable_count(std::uint64_t count) { return fmt::to_string(fmt::group_digits(count)); }

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", readable_count(count), noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char byte : text) {
    if (static_cast<unsigned char>(byte) < 0x20 || byte == 0x7f) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += byte;
    }
  }
  return shown;
}

std::string in_quotes(std::string_view text) {
  return "'" + printable(text.substr(0, most_bytes_shown)) + (text.size() > most_bytes_shown ? "...'" : "'");
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  if (candidates.empty()) return {};
  return std::ranges::min(candidates, {}, [&](std::string_view candidate) {
    return edit_distance(word.substr(0, most_bytes_shown), candidate.substr(0, most_bytes_shown));
  });
}

bool resembles(std::string_view word, std::string_view other) {
  word = word.substr(0, most_bytes_shown);
  other = other.substr(0, most_bytes_shown);
  return 3 * edit_distance(word, other) <= word.size() + other.size();
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void refuse_at(std::string_view file, std::uint64_t line, std::string_view cause) {
  throw InvalidRequest(
      fmt::format("{}{}: {}", printable(file), line == 0 ? "" : fmt::format(":{}", line), cause));
}

}  // namespace drover::detail
