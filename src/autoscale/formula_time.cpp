// Reads and writes the timestamps and intervals of formulas.
#include "autoscale/formula_time.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <drover/formula.hpp>

#include "text/wording.hpp"

namespace drover::detail::formula {
namespace {

constexpr std::size_t fraction_digits = 7;

class TimestampReader {
 public:
  explicit TimestampReader(std::string_view text) : text_(text), rest_(text) {}

  Timestamp read() {
    const Timestamp time = digits_ahead() == 4 ? read_w3c() : read_rfc1123();
    if (!rest_.empty()) refuse_form();
    if (time < earliest_timestamp || time >= end_of_timestamps) refuse("the year must be from 1 to 9999");
    return time;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw InvalidRequest(fmt::format("{} is not a time: {}", in_quotes(text_), cause));
  }
  [[noreturn]] void refuse_form() const {
    refuse("write 2024-01-15T10:00:00Z or Mon, 15 Jan 2024 10:00:00 GMT");
  }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  void expect(std::string_view word) {
    if (!take(word)) refuse_form();
  }
  [[nodiscard]] std::size_t digits_ahead() const {
    return std::min(rest_.find_first_not_of("0123456789"), rest_.size());
  }
  int number(std::size_t digits) {
    if (digits == 0 || digits_ahead() < digits) refuse_form();
    int value = 0;
    for (const char digit : rest_.substr(0, digits)) value = value * 10 + (digit - '0');
    rest_.remove_prefix(digits);
    return value;
  }

  [[nodiscard]] Timestamp midnight(int year, int month, int day) const {
    const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
    if (!date.ok()) refuse("there is no such date");
    return std::chrono::sys_days(date);
  }

  Interval time_of_day() {
    const int hour = number(2);
    expect(":");
    const int minute = number(2);
    const bool has_seconds = take(":");
    const int second = has_seconds ? number(2) : 0;
    if (hour > 23 || minute > 59 || second > 59) refuse("there is no such time of day");
    return std::chrono::seconds((hour * 60 + minute) * 60 + second) +
           (has_seconds && take(".") ? fraction() : Interval::zero());
  }

  Interval fraction() {
    std::size_t digits = digits_ahead();
    if (digits > fraction_digits) refuse("a second takes at most 7 decimals");
    Interval steps(number(digits));
    for (; digits < fraction_digits; ++digits) steps *= 10;
    return steps;
  }

  Interval zone_offset() {
    if (rest_.empty() || take("Z") || take("GMT") || take("UTC") || take("UT")) return {};
    const bool behind = take("-");
    if (!behind) expect("+");
    const int hours = number(2);
    take(":");
    const int minutes = number(2);
    if (hours > 23 || minutes > 59) refuse("there is no such time zone");
    return std::chrono::minutes((behind ? -1 : 1) * (hours * 60 + minutes));
  }

  Timestamp read_w3c() {
    const int year = number(4);
    if (!take("-")) return midnight(year, 1, 1);
    const int month = number(2);
    if (!take("-")) return midnight(year, month, 1);
    const Timestamp date = midnight(year, month, number(2));
    if (!take("T") && !take(" ")) return date;
    const Timestamp local = date + time_of_day();
    return local - zone_offset();
  }

  Timestamp read_rfc1123() {
    constexpr std::array<std::string_view, 7> weekdays{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};
    constexpr std::array<std::string_view, 12> months{"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                      "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    const auto taken = [this](std::string_view word) { return take(word); };
    if (std::ranges::any_of(weekdays, taken)) expect(", ");
    const int day = number(std::min<std::size_t>(digits_ahead(), 2));
    expect(" ");
    const auto month = std::ranges::find_if(months, taken);
    if (month == months.end()) refuse_form();
    expect(" ");
    const Timestamp date = midnight(number(4), static_cast<int>(month - months.begin()) + 1, day);
    expect(" ");
    const Timestamp local = date + time_of_day();
    take(" ");
    return local - zone_offset();
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Timestamp parse_timestamp(std::string_view text) { return TimestampReader(text).read(); }

std::string timestamp_text(Timestamp time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(std::chrono::floor<std::chrono::milliseconds>(time - day));
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

std::string interval_text(Interval interval) {
  if (interval == Interval::zero()) return "PT0S";
  std::string text = interval < Interval::zero() ? "-P" : "P";
  const auto days = std::chrono::floor<std::chrono::days>(std::chrono::abs(interval));
  const Interval rest = std::chrono::abs(interval) - days;
  const std::chrono::hh_mm_ss clock(rest);
  const std::chrono::duration<double> seconds = rest % std::chrono::minutes(1);
  if (days.count() != 0) text += fmt::format("{}D", days.count());
  if (rest.count() != 0) text += 'T';
  if (clock.hours().count() != 0) text += fmt::format("{}H", clock.hours().count());
  if (clock.minutes().count() != 0) text += fmt::format("{}M", clock.minutes().count());
  if (seconds.count() != 0) {
    text += fmt::format("{:.7f}", seconds.count());
    text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
    text += 'S';
  }
  return text;
}

}  // namespace drover::detail::formula

drover::UtcTime drover::parse_utc_time(std::string_view text) {
  using std::chrono::sys_days, std::chrono::year;
  const detail::formula::Timestamp time = detail::formula::parse_timestamp(text);
  if (time < sys_days(year(1900) / 1 / 1) || time >= sys_days(year(2101) / 1 / 1)) {
    throw InvalidRequest(detail::in_quotes(text) + " is not in the years from 1900 to 2100");
  }
  return time;
}
