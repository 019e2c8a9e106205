// A program that reads and simulates a workload through the installed drover::batch.
#include <array>
#include <drover/simulation.hpp>

int main() {
  const std::array texts{drover::WorkloadText{"inline", "jobs: [{tasks: 4, duration: 1m}]"}};
  return drover::simulate(drover::parse_workload(texts), {.slots = 2}).makespan_s == 120 ? 0 : 1;
}
