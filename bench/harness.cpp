// The main function of every benchmark program, and the table that it prints.
#include "harness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace drover::bench {
namespace {

constexpr const char* tasks_counter = "tasks";
constexpr std::array<std::pair<const char*, double>, 3> percentiles{
    {{"p50", 0.5}, {"p99", 0.99}, {"p99.9", 0.999}}};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string time_text(double nanoseconds) {
  if (nanoseconds < 999.5) return fmt::format("{:.3g} ns", nanoseconds);
  if (nanoseconds < 999.5e3) return fmt::format("{:.3g} us", nanoseconds / 1e3);
  if (nanoseconds < 999.5e6) return fmt::format("{:.3g} ms", nanoseconds / 1e6);
  return fmt::format("{:.3g} s", nanoseconds / 1e9);
}

std::string ratio_text(double ratio) {
  return fmt::format("{:.{}f}x", ratio, ratio < 10 ? 2 : ratio < 100 ? 1 : 0);
}

// One value for each repetition.
struct Contender {
  std::string name;
  std::vector<double> nanoseconds{};
  std::map<std::string, std::vector<double>> counters{};
  bool per_task = false;
};

void print_contender(const Contender& contender, const Contender& baseline) {
  const bool is_peer = &contender != &baseline;
  const double time = median(contender.nanoseconds);
  const auto [fastest, slowest] = std::ranges::minmax(contender.nanoseconds);
  fmt::print("  {:<28}{:>10} {:<7}{:>8}  {:<23}", contender.name, time_text(time),
             contender.per_task ? "a task" : "",
             is_peer ? ratio_text(time / median(baseline.nanoseconds)) : "",
             fmt::format("[{}, {}]", time_text(fastest), time_text(slowest)));
  for (const auto& [name, values] : contender.counters) {
    const double value = median(values);
    const bool is_time = std::ranges::count(percentiles, name, &std::pair<const char*, double>::first) != 0;
    fmt::print("  {} {}", name, is_time ? time_text(value) : fmt::format("{:.4g}", value));
    if (const auto base = baseline.counters.find(name);
        is_time && is_peer && base != baseline.counters.end()) {
      fmt::print(" ({})", ratio_text(value / median(base->second)));
    }
  }
  fmt::print("\n");
}

class ComparisonReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override {
    fmt::print("{}: {} CPUs. Medians [fastest, slowest]; a ratio above 1 means that Drover is faster.\n",
               Context::executable_name, context.cpu_info.num_cpus);
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.error_occurred) {
        fmt::print("{} FAILED: {}\n", run.benchmark_name(), run.error_message);
        failed_ = true;
      } else if (run.run_type == Run::RT_Iteration) {
        runs_.push_back(run);
      }
    }
  }

  void Finalize() override {
    std::ranges::stable_sort(
        runs_, {}, [](const Run& run) { return std::pair(run.family_index, run.per_family_instance_index); });
    std::ranges::for_each(runs_, [this](const Run& run) { add(run); });
    for (const auto& [group, contenders] : groups_) {
      fmt::print("\n{}\n", group);
      const auto drover = std::ranges::find(contenders, "drover", &Contender::name);
      const Contender& baseline = drover != contenders.end() ? *drover : contenders.front();
      for (const Contender& contender : contenders) print_contender(contender, baseline);
    }
  }

  [[nodiscard]] bool failed() const { return failed_; }

 private:
  using Group = std::pair<std::string, std::vector<Contender>>;

  void add(const Run& run) {
    const std::string& name = run.run_name.function_name;
    const std::size_t slash = name.rfind('/');
    const std::string group_name =
        name.substr(0, slash) + (run.run_name.args.empty() ? "" : " " + run.run_name.args);
    const std::string contender_name = slash == std::string::npos ? "drover" : name.substr(slash + 1);

    auto group = std::ranges::find(groups_, group_name, &Group::first);
    if (group == groups_.end()) group = groups_.insert(group, {group_name, {}});
    std::vector<Contender>& contenders = group->second;
    auto contender = std::ranges::find(contenders, contender_name, &Contender::name);
    if (contender == contenders.end()) contender = contenders.insert(contender, {.name = contender_name});

    double nanoseconds = run.real_accumulated_time * 1e9 / static_cast<double>(run.iterations);
    for (const auto& [counter_name, counter] : run.counters) {
      if (counter_name == tasks_counter) {
        nanoseconds /= counter.value;
        contender->per_task = true;
      } else {
        contender->counters[counter_name].push_back(counter.value);
      }
    }
    contender->nanoseconds.push_back(nanoseconds);
  }

  std::vector<Run> runs_;
  std::vector<Group> groups_;
  bool failed_ = false;
};

}  // namespace

void set_tasks(benchmark::State& state, std::uint64_t tasks) {
  state.counters[tasks_counter] = static_cast<double>(tasks);
}

void Latencies::report(benchmark::State& state) {
  if (samples_.empty()) return;
  for (const auto& [name, share] : percentiles) state.counters[name] = nanoseconds_at(share);
}

double Latencies::nanoseconds_at(double share) {
  const auto rank =
      samples_.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(samples_.size()));
  std::ranges::nth_element(samples_, rank);
  return static_cast<double>(rank->count());
}

}  // namespace drover::bench

int main(int argc, char** argv) {
  // Flags from the command line come later, so they win.
  std::array<std::string, 3> defaults{"--benchmark_repetitions=7", "--benchmark_min_time=0.1",
                                      "--benchmark_enable_random_interleaving=true"};
  std::vector<char*> words{argv[0]};
  for (std::string& flag : defaults) words.push_back(flag.data());
  words.insert(words.end(), argv + 1, argv + argc);

  int count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data());
  if (benchmark::ReportUnrecognizedArguments(count, words.data())) return 2;
  drover::bench::ComparisonReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::Shutdown();
  return reporter.failed() ? 1 : 0;
}
