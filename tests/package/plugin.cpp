// A host's shared library that embeds Drover.
#include <atomic>
#include <drover/drover.hpp>

int sum_of_indexes(int tasks) {
  drover::Dispatcher dispatcher({.slots = 4});
  dispatcher.set_quota("lab", {.slots = 2});
  std::atomic<int> sum = 0;
  const auto add = [&](drover::Task task) { sum += static_cast<int>(task.index()); };
  dispatcher.submit({.name = "sum", .tasks = tasks, .quota = "lab"}, add).wait().rethrow();
  return sum;
}
