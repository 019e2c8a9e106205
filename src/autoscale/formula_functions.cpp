// What each function computes. Those that take a list join their arguments into one vector first.
#include "autoscale/formula_functions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace drover::detail::formula {
namespace {

using Numbers = std::span<const double>;
using Returned = std::optional<Operand>;

/// A new vector, which the caller may change.
std::optional<Vector> joined(Arguments list, Evaluation& evaluation) {
  if (list.empty()) return std::nullopt;
  std::uint64_t size = 0;
  for (const Operand& item : list) {
    const auto* vector = item.as<Vector>();
    if (vector == nullptr && item.as<double>() == nullptr) return std::nullopt;
    size += vector != nullptr ? vector->size : 1;
  }
  const Vector all = evaluation.make_vector(size);
  auto next = evaluation.elements(all).begin();
  for (const Operand& item : list) {
    if (const auto* vector = item.as<Vector>()) {
      next = std::ranges::copy(evaluation.elements(*vector), next).out;
    } else {
      *next++ = *item.as<double>();
    }
  }
  return all;
}

template <class Step>
double fold(Numbers numbers, double start, Step step) {
  return std::accumulate(numbers.begin(), numbers.end(), start, step);
}

double length_of(Numbers numbers) { return static_cast<double>(numbers.size()); }
double sum_of(Numbers numbers) { return fold(numbers, 0, std::plus()); }
double mean_of(Numbers numbers) { return sum_of(numbers) / length_of(numbers); }
double least_of(Numbers numbers) {
  return fold(numbers, numbers.front(), [](double a, double b) { return std::fmin(a, b); });
}
double greatest_of(Numbers numbers) {
  return fold(numbers, numbers.front(), [](double a, double b) { return std::fmax(a, b); });
}
double range_of(Numbers numbers) { return greatest_of(numbers) - least_of(numbers); }
double squares_about(Numbers numbers, double centre) {
  return fold(numbers, 0, [centre](double sum, double x) { return sum + (x - centre) * (x - centre); });
}
double norm_of(Numbers numbers) { return std::sqrt(squares_about(numbers, 0)); }
double deviation_of(Numbers numbers) {
  if (numbers.size() == 1) return 0;
  return std::sqrt(squares_about(numbers, mean_of(numbers)) / (length_of(numbers) - 1));
}

/// `reduce` never sees an empty list.
template <double (*reduce)(Numbers)>
Returned reduction(Arguments list, Evaluation& evaluation) {
  const std::optional<Vector> all = joined(list, evaluation);
  if (!all) return std::nullopt;
  return Operand{all->size == 0 ? 0.0 : reduce(evaluation.elements(*all))};
}

template <auto map>
Returned of_one_double(Arguments arguments, Evaluation& /*evaluation*/) {
  if (arguments.size() != 1 || arguments[0].as<double>() == nullptr) return std::nullopt;
  return Operand{map(*arguments[0].as<double>())};
}

template <auto map>
Returned of_each_element(Arguments list, Evaluation& evaluation) {
  if (const Returned scalar = of_one_double<map>(list, evaluation)) return scalar;
  const std::optional<Vector> all = joined(list, evaluation);
  if (!all) return std::nullopt;
  for (double& element : evaluation.elements(*all)) element = map(element);
  return Operand{*all};
}

double binary_log(double x) { return std::log2(x); }
double natural_log(double x) { return std::log(x); }
double decimal_log(double x) { return std::log10(x); }
double rounded_up(double x) { return std::ceil(x); }
double rounded_down(double x) { return std::floor(x); }
double rounded(double x) { return std::round(x); }

Returned call_vec(Arguments list, Evaluation& evaluation) {
  const std::optional<Vector> all = joined(list, evaluation);
  return all ? Returned(Operand{*all}) : std::nullopt;
}

bool is_vector_and_double(Arguments arguments) {
  return arguments.size() == 2 && arguments[0].as<Vector>() != nullptr &&
         arguments[1].as<double>() != nullptr;
}

Returned call_percentile(Arguments arguments, Evaluation& evaluation) {
  if (!is_vector_and_double(arguments)) return std::nullopt;
  const double percent = *arguments[1].as<double>();
  if (!(percent >= 0 && percent <= 100)) {
    throw Failure{fmt::format("A percentile must be from 0 to 100, not {:g}", percent)};
  }
  const std::span<double> numbers = evaluation.elements(*joined(arguments.first(1), evaluation));
  if (numbers.empty()) return Operand{0.0};
  const double rank = std::max(1.0, std::ceil(percent * length_of(numbers) / 100));
  const auto chosen = numbers.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
  // NaN goes last. With a plain `<` there would be no order.
  std::ranges::nth_element(numbers, chosen,
                           [](double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
  return Operand{*chosen};
}

Returned call_val(Arguments arguments, Evaluation& evaluation) {
  if (!is_vector_and_double(arguments)) return std::nullopt;
  const Numbers numbers = evaluation.elements(*arguments[0].as<Vector>());
  const double index = *arguments[1].as<double>();
  if (!(index >= 0 && index < length_of(numbers))) {
    throw Failure{fmt::format("There is no element {:g} in a vector of {}", index, numbers.size()),
                  "elements count from 0"};
  }
  return Operand{numbers[static_cast<std::size_t>(index)]};
}

Returned call_rand(Arguments arguments, Evaluation& evaluation) {
  return arguments.empty() ? Returned(Operand{evaluation.random_fraction()}) : std::nullopt;
}

Returned call_time(Arguments arguments, Evaluation& evaluation) {
  const auto* text = arguments.size() == 1 ? arguments[0].as<std::string_view>() : nullptr;
  if (arguments.empty() || (text != nullptr && text->empty())) return Operand{evaluation.now(), 1};
  if (text == nullptr) return std::nullopt;
  try {
    return Operand{parse_timestamp(*text)};
  } catch (const InvalidRequest& refusal) {
    throw Failure{refusal.what()};
  }
}

constexpr std::string_view list_usage = "one or more doubles and doubleVecs";
constexpr std::array function_table{
    Function{"avg", list_usage, reduction<mean_of>},
    Function{"len", list_usage, reduction<length_of>},
    Function{"min", list_usage, reduction<least_of>},
    Function{"max", list_usage, reduction<greatest_of>},
    Function{"sum", list_usage, reduction<sum_of>},
    Function{"range", list_usage, reduction<range_of>},
    Function{"norm", list_usage, reduction<norm_of>},
    Function{"std", list_usage, reduction<deviation_of>},
    Function{"lg", list_usage, of_each_element<binary_log>},
    Function{"ln", list_usage, of_each_element<natural_log>},
    Function{"log", list_usage, of_each_element<decimal_log>},
    Function{"vec", list_usage, call_vec},
    Function{"ceil", "one double", of_one_double<rounded_up>},
    Function{"floor", "one double", of_one_double<rounded_down>},
    Function{"round", "one double", of_one_double<rounded>},
    Function{"percentile", "a doubleVec and a double", call_percentile},
    Function{"val", "a doubleVec and a double", call_val},
    Function{"rand", "no arguments", call_rand},
    Function{"time", "one string, or no arguments", call_time},
};

}  // namespace

std::span<const Function> functions() { return function_table; }

Operand member_of(const Operand& timestamp, TimeMember member, Evaluation& evaluation) {
  namespace chrono = std::chrono;
  const auto index = static_cast<std::size_t>(member);
  const auto* time = timestamp.as<Timestamp>();
  if (time == nullptr) {
    throw Failure{fmt::format("A {} has no member {}", timestamp.type_name(), time_member_names.at(index))};
  }
  const auto day = chrono::floor<chrono::days>(*time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(*time - day);
  constexpr chrono::days year(366);
  const std::array<std::pair<std::int64_t, Duration>, time_member_names.size()> values_and_cycles{{
      {static_cast<int>(date.year()), year},
      {static_cast<unsigned>(date.month()), year},
      {static_cast<unsigned>(date.day()), year},
      {chrono::weekday(day).c_encoding(), chrono::weeks(1)},
      {clock.hours().count(), chrono::days(1)},
      {clock.minutes().count(), chrono::hours(1)},
      {clock.seconds().count(), chrono::minutes(1)},
  }};
  const auto [value, cycle] = values_and_cycles.at(index);
  if (timestamp.drift != 0) evaluation.note_calendar_cycle(cycle);
  return {static_cast<double>(value)};
}

}  // namespace drover::detail::formula
