#include "report/series.hpp"

#include <initializer_list>

namespace drover::detail {
namespace {

Duration round_step(Duration span) {
  using namespace std::chrono_literals;
  const Duration least = (span - 1ns) / static_cast<Duration::rep>(TimeAxis::most_intervals) + 1ns;
  for (Duration decade = 10ns; decade < 10s; decade *= 10) {
    for (const int digit : {1, 2, 5}) {
      if (digit * decade >= least) return digit * decade;
    }
  }
  for (const Duration step : std::initializer_list<Duration>{10s, 15s, 30s, 1min, 2min, 5min, 10min, 15min,
                                                             30min, 1h, 2h, 3h, 6h, 12h}) {
    if (step >= least) return step;
  }
  return std::chrono::ceil<std::chrono::days>(least);
}

}  // namespace

TimeAxis::TimeAxis(Instant begin, Instant end)
    : begin_(begin),
      end_(end > begin ? end : begin + std::chrono::seconds(1)),
      step_(round_step(end_ - begin_)),
      intervals_(locate(end_).interval + 1) {}

std::vector<double> Series::means() const {
  std::vector<double> means = levels();
  for (std::size_t i = 0; i < means.size(); ++i)
    means[i] -= changes_[i].missed / (i + 1 == means.size() ? last_length_ : 1);
  // What was added and taken away again leaves rounding errors, which are not a level.
  const double noise = 1e-9 * std::max(1.0, std::ranges::max(means));
  std::ranges::replace_if(
      means, [noise](double mean) { return mean < noise; }, 0);
  return means;
}

std::vector<double> Series::levels() const {
  std::vector<double> levels;
  levels.reserve(changes_.size());
  double level = 0;
  for (const Change& change : changes_) levels.push_back(level += change.level);
  return levels;
}

}  // namespace drover::detail
