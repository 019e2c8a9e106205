// Arithmetic and comparison, by the types of the two sides.
#include "autoscale/formula_operators.hpp"

#include <fmt/format.h>

#include <cmath>
#include <compare>

namespace drover::detail::formula {
namespace {

constexpr std::string_view reduce_hint = "make one number of a vector with max(), avg() or val()";

[[noreturn]] void refuse_operands(Operator op, const Operand& left, const Operand& right) {
  std::string_view hint;
  if (left.as<Vector>() != nullptr || right.as<Vector>() != nullptr) {
    hint = reduce_hint;
  } else if (op == Operator::subtract && left.as<Timestamp>() != nullptr && right.as<Interval>() != nullptr) {
    hint = "add a negative interval, as in time() + -6 * TimeInterval_Hour";
  } else if ((left.as<Interval>() != nullptr && right.as<double>() != nullptr) ||
             (left.as<double>() != nullptr && right.as<Interval>() != nullptr)) {
    hint = "give the number a unit, as in 5 * TimeInterval_Minute";
  }
  throw Failure{fmt::format("No such operation: {} {} {}", left.type_name(),
                            operator_symbols.at(static_cast<std::size_t>(op)), right.type_name()),
                std::string(hint)};
}

double calculate(Operator op, double left, double right) {
  if (op == Operator::add) return left + right;
  if (op == Operator::subtract) return left - right;
  return op == Operator::multiply ? left * right : left / right;
}

/// Of a double, a timestamp or an interval, in the unit of its drift.
double magnitude(const Operand& operand) {
  if (const auto* time = operand.as<Timestamp>())
    return static_cast<double>(time->time_since_epoch().count());
  if (const auto* interval = operand.as<Interval>()) return static_cast<double>(interval->count());
  return std::get<double>(operand.value);
}

double drift_of(Operator op, const Operand& left, const Operand& right) {
  if (left.drift == 0 && right.drift == 0) return 0;
  if (op == Operator::multiply) return left.drift * magnitude(right) + magnitude(left) * right.drift;
  return op == Operator::divide ? left.drift / magnitude(right) : calculate(op, left.drift, right.drift);
}

/// A long double holds every count of steps exactly.
Interval checked_interval(long double steps) {
  if (!(std::abs(steps) <= static_cast<long double>(longest_interval.count()))) {
    throw Failure{"The timeinterval is out of range"};
  }
  return Interval(std::llround(steps));
}

Timestamp checked_timestamp(Timestamp time) {
  if (time < earliest_timestamp || time >= end_of_timestamps) throw Failure{"The timestamp is out of range"};
  return time;
}

Operand vector_arithmetic(Operator op, const Operand& left, const Operand& right, Evaluation& evaluation) {
  const Vector source = std::get<Vector>(left.value);
  const auto* number = right.as<double>();
  const auto* other = right.as<Vector>();
  if (number == nullptr && other == nullptr) refuse_operands(op, left, right);
  if (other != nullptr && other->size != source.size) {
    throw Failure{fmt::format("The vectors differ in length: {} and {}", source.size, other->size)};
  }
  const Vector result = evaluation.make_vector(source.size);
  for (std::size_t i = 0; i < source.size; ++i) {
    evaluation.elements(result)[i] = calculate(op, evaluation.elements(source)[i],
                                               other != nullptr ? evaluation.elements(*other)[i] : *number);
  }
  return {result};
}

decltype(Operand::value) scalar_arithmetic(Operator op, const Operand& left, const Operand& right) {
  const auto steps = [](Interval interval) { return static_cast<long double>(interval.count()); };
  if (const auto* number = left.as<double>()) {
    if (const auto* other = right.as<double>()) return calculate(op, *number, *other);
    if (const auto* unit = right.as<Interval>(); unit != nullptr && op == Operator::multiply) {
      return checked_interval(*number * steps(*unit));
    }
  } else if (const auto* interval = left.as<Interval>()) {
    if (const auto* factor = right.as<double>()) {
      if (op == Operator::multiply) return checked_interval(steps(*interval) * *factor);
      if (op == Operator::divide) return checked_interval(steps(*interval) / *factor);
    } else if (const auto* other = right.as<Interval>()) {
      if (op == Operator::add) return checked_interval(steps(*interval + *other));
      if (op == Operator::subtract) return checked_interval(steps(*interval - *other));
    } else if (const auto* start = right.as<Timestamp>(); start != nullptr && op == Operator::add) {
      return checked_timestamp(*start + *interval);
    }
  } else if (const auto* time = left.as<Timestamp>()) {
    if (const auto* shift = right.as<Interval>(); shift != nullptr && op == Operator::add) {
      return checked_timestamp(*time + *shift);
    }
    if (const auto* other = right.as<Timestamp>(); other != nullptr && op == Operator::subtract) {
      return *time - *other;
    }
  }
  refuse_operands(op, left, right);
}

std::partial_ordering order_of(Operator op, const Operand& left, const Operand& right) {
  if (left.value.index() != right.value.index() || left.as<Vector>() != nullptr) {
    refuse_operands(op, left, right);
  }
  if (const auto* number = left.as<double>()) return *number <=> *right.as<double>();
  if (const auto* time = left.as<Timestamp>()) return *time <=> *right.as<Timestamp>();
  if (const auto* interval = left.as<Interval>()) return *interval <=> *right.as<Interval>();
  return *left.as<std::string_view>() <=> *right.as<std::string_view>();
}

bool satisfies(std::partial_ordering order, Operator op) {
  if (op == Operator::less) return std::is_lt(order);
  if (op == Operator::less_or_equal) return std::is_lteq(order);
  if (op == Operator::greater) return std::is_gt(order);
  if (op == Operator::greater_or_equal) return std::is_gteq(order);
  return std::is_eq(order) == (op == Operator::equal);
}

void foresee_reversal(const Operand& left, const Operand& right, Evaluation& evaluation) {
  const double steps = (magnitude(right) - magnitude(left)) / (left.drift - right.drift);
  // The only double that drifts is a count of samples, which moves in jumps.
  const Interval lag =
      left.as<double>() != nullptr ? std::chrono::floor<Interval>(sample_period) : Interval();
  if (steps >= 0) evaluation.note_reversal(steps + static_cast<double>(lag.count()));
}

}  // namespace

Operand operate(Operator op, const Operand& left, const Operand& right, Evaluation& evaluation) {
  if (op >= Operator::less) {
    const bool holds = satisfies(order_of(op, left, right), op);
    if (left.drift != right.drift) foresee_reversal(left, right, evaluation);
    return {holds ? 1.0 : 0.0};
  }
  if (left.as<Vector>() != nullptr) return vector_arithmetic(op, left, right, evaluation);
  return {scalar_arithmetic(op, left, right), drift_of(op, left, right)};
}

Operand negated(const Operand& operand) {
  if (const auto* interval = operand.as<Interval>()) return {-*interval, -operand.drift};
  if (const auto* number = operand.as<double>()) return {-*number, -operand.drift};
  throw Failure{fmt::format("No such operation: -{}", operand.type_name())};
}

double required_double(const Operand& operand, std::string_view role) {
  if (const auto* number = operand.as<double>()) return *number;
  throw Failure{fmt::format("{} must be a double, not a {}", role, operand.type_name()),
                std::string(operand.as<Vector>() != nullptr ? reduce_hint : "")};
}

}  // namespace drover::detail::formula
