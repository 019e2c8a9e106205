// Writes the progress bar.
#include "process/progress_bar.hpp"

#include <fmt/format.h>

#include <cmath>

#include "text/wording.hpp"

namespace drover::detail {

std::string progress_bar(const BarState& state, std::size_t width) {
  const Progress& tasks = state.tasks;
  std::string text =
      fmt::format("{}/{}{} done, {} running", readable_count(tasks.done()), readable_count(tasks.total),
                  state.open_ended ? "+" : "", readable_count(tasks.running));
  if (tasks.failed != 0) text += fmt::format(", {} failed", readable_count(tasks.failed));
  if (state.open_ended || tasks.total == 0) return text.substr(0, width);

  if (state.ran != 0) {
    // A running task is taken to be half done.
    const double under_way = static_cast<double>(tasks.running) / 2;
    const double seconds_each = to_seconds(state.elapsed) / (static_cast<double>(state.ran) + under_way);
    const double left = static_cast<double>(tasks.waiting) + under_way;
    text += fmt::format(", about {} left", readable_seconds(std::ceil(left * seconds_each)));
  }
  const double share = static_cast<double>(tasks.done()) / static_cast<double>(tasks.total);
  const std::size_t cells = std::min<std::size_t>(width / 5, 30);
  const std::string filled(static_cast<std::size_t>(share * static_cast<double>(cells)), '#');
  return fmt::format("[{:-<{}}] {:3}% {}", filled, cells, static_cast<int>(share * 100), text)
      .substr(0, width);
}

}  // namespace drover::detail
