// The state of one evaluation, and values as text.
#include "autoscale/formula_value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "text/wording.hpp"

namespace drover::detail::formula {
namespace {

// Adding zero turns -0 into 0. The sign of a NaN differs between processors.
std::string double_text(double number) {
  return std::isnan(number) ? "nan" : fmt::format("{:g}", number + 0.0);
}

}  // namespace

std::string_view Operand::type_name() const {
  constexpr std::array<std::string_view, 5> names{"double", "doubleVec", "string", "timestamp",
                                                  "timeinterval"};
  return names.at(value.index());
}

void refuse_arguments(std::string_view name, Arguments given, std::string_view usage) {
  constexpr std::size_t most_listed = 6;
  std::vector<std::string_view> types;
  for (const Operand& argument : given.first(std::min(given.size(), most_listed))) {
    types.push_back(argument.type_name());
  }
  if (given.size() > most_listed) types.emplace_back("...");
  throw Failure{fmt::format("Wrong arguments: {}({})", name, fmt::join(types, ", ")),
                fmt::format("{} takes {}", name, usage)};
}

Evaluation::Evaluation(const FormulaInputs& inputs)
    : inputs_(inputs),
      now_(std::chrono::floor<Interval>(inputs.now)),
      chance_(Chance(inputs.seed).branch(static_cast<std::uint64_t>(now_.time_since_epoch().count()))) {}

Vector Evaluation::make_vector(std::uint64_t size) {
  const std::size_t begin = elements_.size();
  if (size > most_work - begin) {
    throw Failure{
        fmt::format("The formula works on more than {} vector elements", readable_count(most_work))};
  }
  elements_.resize(begin + size);
  return {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(size)};
}

double Evaluation::random_fraction() {
  outlook_.random = true;
  return chance_.fraction();
}

std::string Evaluation::text(const Operand& operand) {
  if (const auto* number = operand.as<double>()) return double_text(*number);
  if (const auto* string = operand.as<std::string_view>()) return printable(*string);
  if (const auto* time = operand.as<Timestamp>()) return timestamp_text(*time);
  if (const auto* interval = operand.as<Interval>()) return interval_text(*interval);
  std::string list = "[";
  for (const double element : elements(std::get<Vector>(operand.value))) {
    if (list.size() > 1) list += ',';
    list += double_text(element);
  }
  return list + ']';
}

void Evaluation::note_look_back(Interval reach) {
  const Duration bounded = std::clamp<Interval>(reach, {}, std::chrono::days(366));
  outlook_.look_back = std::max(outlook_.look_back, bounded);
}

void Evaluation::note_calendar_cycle(Duration cycle) {
  outlook_.calendar_cycle = std::max(outlook_.calendar_cycle, cycle);
}

void Evaluation::note_reversal(double steps) {
  // What lies beyond the reach of UtcTime never comes.
  const Interval left = std::chrono::floor<Interval>(UtcTime::max()) - std::chrono::days(1) - now_;
  if (!(steps < static_cast<double>(left.count()))) return;
  const UtcTime deadline = now_ + Interval(static_cast<std::int64_t>(steps) + 1);
  outlook_.last_deadline = std::max(outlook_.last_deadline.value_or(deadline), deadline);
}

}  // namespace drover::detail::formula
