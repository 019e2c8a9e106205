// Sample histories, and the windows that formulas cut from them. A window holds its newer bound and not its
// older one. Finding it takes a binary search, so the length of a history hardly matters.
#include "autoscale/formula_samples.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace drover {

void SampleHistory::add(UtcTime first, double value, std::uint64_t count) {
  if (count == 0) return;
  if (!runs_.empty()) {
    Run& last = runs_.back();
    const std::uint64_t length = last.end - (runs_.size() > 1 ? runs_[runs_.size() - 2].end : 0);
    const UtcTime newest = last.first + static_cast<std::int64_t>(length - 1) * sample_period;
    if (first <= newest) throw Misuse("samples must be added in the order of their times");
    if (value == last.value && first == newest + sample_period) {
      last.end += count;
      return;
    }
  }
  runs_.push_back({first, value, size() + count});
}

}  // namespace drover

namespace drover::detail::formula {
namespace {

using MethodResult = std::optional<Operand>;

constexpr Interval period = std::chrono::floor<Interval>(sample_period);
constexpr double default_required_percent = 70;

Timestamp start_of(const SampleHistory::Run& run) { return std::chrono::floor<Interval>(run.first); }

/// How many samples an evaluation sees that were taken by `time`.
std::uint64_t samples_until(Metric metric, Timestamp time, const Evaluation& evaluation) {
  time = std::min(time, evaluation.now());
  const auto runs = evaluation.inputs().history(metric).runs();
  const auto later = std::ranges::upper_bound(runs, time, {}, start_of);
  if (later == runs.begin()) return 0;
  const auto run = later - 1;
  const std::uint64_t before = run == runs.begin() ? 0 : (run - 1)->end;
  return std::min(run->end, before + 1 + static_cast<std::uint64_t>((time - start_of(*run)) / period));
}

std::uint64_t samples_seen(Metric metric, const Evaluation& evaluation) {
  return samples_until(metric, evaluation.now(), evaluation);
}

Vector copy_samples(Metric metric, IndexRange samples, Evaluation& evaluation) {
  const Vector copy = evaluation.make_vector(samples.size());
  const auto runs = evaluation.inputs().history(metric).runs();
  auto run = std::ranges::upper_bound(runs, samples.begin, {}, &SampleHistory::Run::end);
  for (double& element : evaluation.elements(copy)) {
    if (samples.begin++ == run->end) ++run;
    element = run->value;
  }
  return copy;
}

/// An empty history gives a single 0.
Vector latest_samples(Metric metric, double wanted, Evaluation& evaluation) {
  if (!(wanted >= 0)) throw Failure{fmt::format("A count of samples can't be {:g}", wanted)};
  const auto count = static_cast<std::int64_t>(std::min(wanted, 1e9));
  evaluation.note_look_back(count * period);
  const std::uint64_t seen = samples_seen(metric, evaluation);
  if (seen == 0) return evaluation.make_vector(count == 0 ? 0 : 1);
  return copy_samples(metric, {seen - std::min(seen, static_cast<std::uint64_t>(count)), seen}, evaluation);
}

struct SampleWindow {
  IndexRange samples;
  double percent_present;
};

/// `bounds` are one or two timestamps or intervals, in either order. A lone bound reaches to now.
std::optional<SampleWindow> window_between(Metric metric, Arguments bounds, Evaluation& evaluation) {
  if (bounds.empty() || bounds.size() > 2) return std::nullopt;
  const Timestamp now = evaluation.now();
  std::array times{now, now};
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    const auto* ago = bounds[i].as<Interval>();
    if (ago == nullptr && bounds[i].as<Timestamp>() == nullptr) return std::nullopt;
    times.at(i) = ago != nullptr ? now - *ago : *bounds[i].as<Timestamp>();
    // A window with a fixed start grows for ever, and its news fades.
    const bool fixed = bounds[i].drift == (ago != nullptr ? 1 : 0);
    evaluation.note_look_back(std::min(now - times.at(i), fixed ? std::chrono::weeks(1) : longest_interval));
  }
  evaluation.note_look_back(period);
  const auto [older, newer] = std::ranges::minmax(times);
  const IndexRange samples{samples_until(metric, older, evaluation),
                           samples_until(metric, newer, evaluation)};
  const auto expected = static_cast<double>(std::max<std::int64_t>(1, (newer - older) / period));
  return SampleWindow{samples, std::min(100.0, 100 * static_cast<double>(samples.size()) / expected)};
}

MethodResult get_sample(Metric metric, Arguments arguments, Evaluation& evaluation) {
  const double* last = arguments.empty() ? nullptr : arguments.back().as<double>();
  if (last != nullptr && arguments.size() == 1) return Operand{latest_samples(metric, *last, evaluation)};

  const auto window =
      window_between(metric, arguments.first(arguments.size() - (last != nullptr ? 1 : 0)), evaluation);
  if (!window) return std::nullopt;
  const double required = last != nullptr ? *last : default_required_percent;
  if (window->percent_present < required) {
    throw Failure{fmt::format("Insufficient data from data set: {} wanted {:g}%, received {:g}%",
                              to_string(metric), required, std::floor(window->percent_present)),
                  "a new pool has no samples yet, so test GetSamplePercent first",
                  FormulaError::Kind::insufficient_samples};
  }
  return Operand{copy_samples(metric, window->samples, evaluation)};
}

MethodResult get_sample_percent(Metric metric, Arguments arguments, Evaluation& evaluation) {
  const auto window = window_between(metric, arguments, evaluation);
  return window ? MethodResult(Operand{window->percent_present}) : std::nullopt;
}

MethodResult get_sample_period(Metric /*metric*/, Arguments arguments, Evaluation& /*evaluation*/) {
  return arguments.empty() ? MethodResult(Operand{period}) : std::nullopt;
}

MethodResult count_samples(Metric metric, Arguments arguments, Evaluation& evaluation) {
  if (!arguments.empty()) return std::nullopt;
  evaluation.note_look_back(period);
  return Operand{static_cast<double>(samples_seen(metric, evaluation)),
                 1 / static_cast<double>(period.count())};
}

MethodResult history_begin_time(Metric metric, Arguments arguments, Evaluation& evaluation) {
  if (!arguments.empty()) return std::nullopt;
  evaluation.note_look_back(period);
  if (samples_seen(metric, evaluation) == 0) return Operand{evaluation.now()};
  return Operand{start_of(evaluation.inputs().history(metric).runs().front())};
}

constexpr std::array method_table{
    Method{"GetSample", "a count, or else one or two timestamps or timeintervals and an optional percent",
           get_sample},
    Method{"GetSamplePercent", "one or two timestamps or timeintervals", get_sample_percent},
    Method{"GetSamplePeriod", "no arguments", get_sample_period},
    Method{"Count", "no arguments", count_samples},
    Method{"HistoryBeginTime", "no arguments", history_begin_time},
};

}  // namespace

std::span<const Method> methods() { return method_table; }

std::uint32_t FormulaInputs::*present_value_field(Metric metric) {
  if (metric == Metric::current_dedicated_nodes) return &FormulaInputs::current_dedicated_nodes;
  if (metric == Metric::current_low_priority_nodes) return &FormulaInputs::current_low_priority_nodes;
  return metric == Metric::task_slots_per_node ? &FormulaInputs::task_slots_per_node : nullptr;
}

double present_value(Metric metric, Evaluation& evaluation) {
  if (const auto field = present_value_field(metric)) return evaluation.inputs().*field;
  return evaluation.elements(latest_samples(metric, 1, evaluation)).front();
}

}  // namespace drover::detail::formula
