#include "text/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <drover/placement.hpp>
#include <optional>
#include <span>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

// Long double holds every 64-bit count exactly on the platforms that Drover builds on.
using Exact = long double;

struct Unit {
  std::string_view spellings;  // each between spaces
  Exact size;
};

constexpr std::array time_units{
    Unit{" w week weeks ", 604800e9L},         Unit{" d day days ", 86400e9L},
    Unit{" h hr hrs hour hours ", 3600e9L},    Unit{" m min mins minute minutes ", 60e9L},
    Unit{" s sec secs second seconds ", 1e9L}, Unit{" ms ", 1e6L},
    Unit{" us \xc2\xb5s \xce\xbcs ", 1e3L},    Unit{" ns ", 1},
};

constexpr std::array size_units{
    Unit{"  b ", 1},
    Unit{" k ki kib ", 0x1p10L},
    Unit{" m mi mib ", 0x1p20L},
    Unit{" g gi gib ", 0x1p30L},
    Unit{" t ti tib ", 0x1p40L},
    Unit{" p pi pib ", 0x1p50L},
    Unit{" kb ", 1e3L},
    Unit{" mb ", 1e6L},
    Unit{" gb ", 1e9L},
    Unit{" tb ", 1e12L},
    Unit{" pb ", 1e15L},
};

std::optional<Exact> unit_size(std::span<const Unit> units, std::string_view spelling) {
  const std::string word = fmt::format(" {} ", spelling);
  for (const Unit& unit : units) {
    if (unit.spellings.find(word) != std::string_view::npos) return unit.size;
  }
  return std::nullopt;
}

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

// Reads a value from left to right, blind to case, and words its refusals.
class Scanner {
 public:
  Scanner(std::string_view text, std::string_view expected) : written_(text), expected_(expected) {
    for (std::size_t i = 0; i < text.size(); ++i) {
      const bool groups_digits =
          text[i] == '_' && i > 0 && i + 1 < text.size() && is_digit(text[i - 1]) && is_digit(text[i + 1]);
      if (!groups_digits)
        text_ += text[i] >= 'A' && text[i] <= 'Z' ? static_cast<char>(text[i] - 'A' + 'a') : text[i];
    }
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InvalidRequest(fmt::format("{} {}", in_quotes(written_), cause));
  }
  [[noreturn]] void refuse_form() const {
    const bool has_comma = written_.find(',') != std::string_view::npos;
    refuse(fmt::format("is not {}{}", expected_, has_comma ? "; write numbers without commas" : ""));
  }

  bool done() {
    skip_spaces();
    return at_ == text_.size();
  }
  [[nodiscard]] bool has_passed(char byte) const { return text_.find(byte) < at_; }
  void expect_done() {
    if (!done()) refuse_form();
  }
  bool take(char byte) {
    if (done() || text_[at_] != byte) return false;
    ++at_;
    return true;
  }
  Exact number() {
    if (take('-')) refuse("is negative");
    take('+');
    if (done() || !(is_digit(text_[at_]) || text_[at_] == '.')) refuse_form();
    const char* const begin = text_.data() + at_;
    const char* const limit = text_.data() + text_.size();
    double real = 0;
    const auto [end, error] = std::from_chars(begin, limit, real);
    if (error == std::errc::result_out_of_range) refuse("is out of range");
    if (error != std::errc{}) refuse_form();
    at_ += static_cast<std::size_t>(end - begin);
    std::uint64_t whole = 0;
    const auto as_whole = std::from_chars(begin, limit, whole);
    return as_whole.ptr == end && as_whole.ec == std::errc{} ? static_cast<Exact>(whole) : real;
  }
  std::string_view word() {
    skip_spaces();
    const std::size_t begin = at_;
    at_ = std::min(text_.find_first_of("0123456789., \t", at_), text_.size());
    return std::string_view(text_).substr(begin, at_ - begin);
  }

 private:
  void skip_spaces() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  std::string_view written_;
  std::string_view expected_;
  std::string text_;
  std::size_t at_ = 0;
};

Exact scan_whole_number(Scanner& scanner) {
  const Exact value = scanner.number();
  scanner.expect_done();
  if (value != std::floor(value)) scanner.refuse_form();
  return value;
}

// What follows the P of ISO 8601. Months and years have no fixed length, so they are refused.
Exact scan_iso_duration(Scanner& scanner) {
  Exact total = 0;
  if (scanner.done()) scanner.refuse_form();
  const auto add = [&](std::string_view units) {
    if (scanner.done()) scanner.refuse_form();
    const Exact amount = scanner.number();
    const auto* unit = std::ranges::find_if(units, [&](char letter) { return scanner.take(letter); });
    if (unit == units.end()) scanner.refuse("is not a duration in weeks, days, hours, minutes and seconds");
    total += amount * unit_size(time_units, {unit, 1}).value_or(0);
  };
  bool in_time = false;
  while (!scanner.done()) {
    in_time = in_time || scanner.take('t');
    add(in_time ? "hms" : "wd");
  }
  return total;
}

Exact scan_clock_duration(Scanner& scanner, Exact hours) {
  if (scanner.has_passed('.'))
    scanner.refuse("could have days or a fraction of an hour; write it like 1d12h");
  const Exact minutes = scanner.number();
  if (!scanner.take(':')) scanner.refuse("could be hours or minutes; write it like 1h30m or 01:30:00");
  const Exact seconds = scanner.number();
  scanner.expect_done();
  return ((hours * 60 + minutes) * 60 + seconds) * 1e9L;
}

Exact scan_duration(Scanner& scanner) {
  if (scanner.take('p')) return scan_iso_duration(scanner);
  Exact amount = scanner.number();
  if (scanner.done()) return amount * 1e9L;
  if (scanner.take(':')) return scan_clock_duration(scanner, amount);
  for (Exact total = 0;; amount = scanner.number()) {
    const std::optional<Exact> size = unit_size(time_units, scanner.word());
    if (!size) scanner.refuse_form();
    total += amount * *size;
    if (scanner.done()) return total;
    // Python, and so Azure's command line, writes "2 days, 0:30:00".
    if (scanner.take(',')) {
      const Exact hours = scanner.number();
      if (!scanner.take(':')) scanner.refuse_form();
      return total + scan_clock_duration(scanner, hours);
    }
  }
}

}  // namespace

double parse_number(std::string_view text) {
  Scanner scanner(text, "a finite number");
  const Exact value = scanner.number();
  scanner.expect_done();
  return static_cast<double>(value);
}

std::uint64_t parse_count(std::string_view text, std::uint64_t most) {
  Scanner scanner(text, "a whole number");
  const Exact value = scan_whole_number(scanner);
  if (value > static_cast<Exact>(most)) scanner.refuse("is above the limit of " + readable_count(most));
  return static_cast<std::uint64_t>(value);
}

std::uint32_t parse_slots(std::string_view text) {
  const std::uint64_t count = parse_count(text, most_slots_on_a_node);
  if (count == 0) throw InvalidRequest("at least 1 slot is needed");
  return static_cast<std::uint32_t>(count);
}

int parse_integer(std::string_view text) {
  // Nearly every value is plain, and those parse several times faster.
  const char* const end = text.data() + text.size();
  if (int plain = 0;
      std::from_chars(text.data(), end, plain) == std::from_chars_result{end, {}} && plain >= 0)
    return plain;
  Scanner scanner(text, "a whole number");
  const bool negative = scanner.take('-');
  const Exact value = scan_whole_number(scanner);
  if (value > std::numeric_limits<int>::max()) scanner.refuse("is out of range");
  return static_cast<int>(negative ? -value : value);
}

bool parse_boolean(std::string_view text) {
  constexpr std::array truths{Unit{" true yes on ", 1}, Unit{" false no off ", 0}};
  Scanner scanner(text, "true or false");
  const std::optional<Exact> truth = unit_size(truths, scanner.word());
  scanner.expect_done();
  if (!truth) scanner.refuse_form();
  return *truth != 0;
}

Duration parse_duration(std::string_view text) {
  Scanner scanner(text, "a duration such as 90s, 1h30m or PT15M");
  const Exact nanoseconds = scan_duration(scanner);
  if (nanoseconds > static_cast<Exact>(longest_duration.count())) scanner.refuse("is longer than 100 years");
  return Duration(std::llround(nanoseconds));
}

std::uint64_t parse_bytes(std::string_view text) {
  Scanner scanner(text, "a size such as 512MiB or 32G");
  const Exact amount = scanner.number();
  const std::optional<Exact> size = unit_size(size_units, scanner.word());
  scanner.expect_done();
  if (!size) scanner.refuse_form();
  if (amount * *size >= 0x1p62L) scanner.refuse("is out of range");
  return static_cast<std::uint64_t>(std::llround(amount * *size));
}

}  // namespace drover::detail
