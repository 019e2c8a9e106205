// drover load: load-tests the real Dispatcher.
#include "load/load.hpp"

#include <memory>

#include "flags.hpp"
#include "text/wording.hpp"

namespace drover::command {
namespace {

struct LoadFlags {
  detail::LoadOptions options;
  detail::LoadThresholds thresholds;
  bool has_duration = false;
  bool search = false;
  bool json = false;
};

double parse_rate(std::string_view text) {
  if (text == "max") return detail::LoadOptions::all_at_once;
  if (text.ends_with('k')) return 1e3 * detail::parse_number(text.substr(0, text.size() - 1));
  if (text.ends_with('M')) return 1e6 * detail::parse_number(text.substr(0, text.size() - 1));
  return detail::parse_number(text);
}

// NAME[,slots=N][,weight=W]
Workload::Quota parse_quota(std::string_view text) {
  Workload::Quota quota{.name = std::string(text.substr(0, text.find(',')))};
  if (quota.name.find_first_of(":=") != std::string::npos) {
    throw InvalidRequest(detail::in_quotes(quota.name) +
                         " is not a name; write NAME,slots=N or NAME,weight=W");
  }
  for (text.remove_prefix(quota.name.size()); !text.empty();) {
    const std::string_view setting = text.substr(1, text.find(',', 1) - 1);
    text.remove_prefix(1 + setting.size());
    const std::string_view value = setting.substr(setting.find('=') + 1);
    if (setting.starts_with("slots=")) {
      quota.slots = detail::parse_slots(value);
    } else if (setting.starts_with("weight=")) {
      quota.weight = detail::parse_number(value);
    } else {
      throw InvalidRequest(detail::in_quotes(setting) + " is not slots=N or weight=W");
    }
  }
  return quota;
}

void declare_traffic(Flags& flags, LoadFlags& given) {
  detail::LoadOptions& options = given.options;
  const auto count = [](std::string_view text) { return detail::parse_count(text, most_tasks_in_a_job); };
  const auto threads = [](std::string_view text) {
    return static_cast<std::uint32_t>(detail::parse_count(text, 1U << 30));
  };
  flags.option("-j,--slots", "N", options.slots, detail::parse_slots,
               "Default: the CPUs that the producers leave");
  flags.option("--producers", "N", options.producers, threads, "Threads that submit. Default: 1");
  flags.option("--rate", "R", options.rate, parse_rate,
               "Tasks a second, such as 250k; or max, for all --jobs at once. Default: 100k");
  flags.choice(
      "--arrivals", {"poisson", "even"},
      [&options](std::size_t index) { options.arrivals = static_cast<detail::LoadOptions::Arrivals>(index); },
      "How jobs are spaced. Default: poisson");
  flags.option(
      "--duration", "TIME",
      [&given](const std::string& text) {
        given.options.duration = detail::parse_duration(text);
        given.has_duration = true;
      },
      "For how long jobs arrive. Default: 2s");
  flags.option("--jobs", "N", options.jobs, count, "How many jobs arrive, instead of --duration");
  flags.option("--tasks", "N", options.tasks_per_job, count, "Tasks in each job. Default: 1");
  flags.option("--drain", "TIME", options.drain, detail::parse_duration,
               "How long to wait for a backlog at the end. Default: 5s");
  flags.count("--seed", options.seed, "For arrivals and body times. Default: 0");
}

void declare_work(Flags& flags, detail::LoadOptions& options) {
  constexpr std::uint64_t most_quotas = 100'000;
  flags.option("--body", "TIME", options.body.mean, detail::parse_duration,
               "The mean time of a task. Default: 0");
  flags.choice(
      "--distribution", {"constant", "uniform", "exponential", "normal", "lognormal"},
      [&options](std::size_t index) {
        options.body.distribution = static_cast<Workload::RunTime::Distribution>(index);
      },
      "Of the time of a task. Default: constant");
  flags.option("--stddev", "TIME", options.body.spread, detail::parse_duration, "For normal and lognormal");
  flags.flag("--sleep", options.sleep, "Tasks sleep, instead of keeping a CPU busy");
  flags.option(
      "--quota", "NAME[,slots=N][,weight=W]",
      [&options](const std::string& text) { options.quotas.push_back(parse_quota(text)); },
      "Adds a quota. Jobs go to the quotas in turn");
  flags.option(
      "--quotas", "N",
      [&options](const std::string& text) {
        for (std::uint64_t left = detail::parse_count(text, most_quotas); left != 0; --left) {
          options.quotas.push_back({.name = std::string("q") + std::to_string(options.quotas.size())});
        }
      },
      "Adds N quotas of equal weight, without limits");
}

void declare_verdict(Flags& flags, LoadFlags& given) {
  for (const std::string percent : {"50", "90", "99", "99.9", "99.99"}) {
    flags.option(
        "--max-p" + percent, "TIME",
        [&given, percent](const std::string& text) {
          given.thresholds.latencies.emplace_back(detail::parse_number(percent),
                                                  detail::parse_duration(text));
        },
        "Exit with 1 if p" + percent + " of submit to start is above this");
  }
  flags.option("--min-throughput", "R", given.thresholds.least_throughput, parse_rate,
               "Exit with 1 if fewer tasks than this run a second");
  flags.flag("--find-rate", given.search, "Search for the highest rate that keeps the --max-p thresholds");
  flags.flag("--json", given.json, "Print the result as JSON, and nothing else");
}

ExitStatus test_load(LoadFlags given) {
  using enum Workload::RunTime::Distribution;
  Workload::RunTime& body = given.options.body;
  if (given.has_duration && given.options.jobs) throw InvalidRequest("give --jobs or --duration, not both");
  if ((body.distribution == normal || body.distribution == lognormal) != (body.spread != Duration::zero())) {
    throw InvalidRequest("--stddev and a normal or lognormal --distribution go together");
  }
  if (body.distribution == uniform) body.spread = body.mean;

  detail::LoadReport report;
  if (given.search) {
    report = detail::search_rate(given.options, given.thresholds);
  } else {
    report.result = detail::run_load(given.options);
    report.missed = detail::missed_thresholds(report.result, given.thresholds);
  }
  print(given.json ? detail::load_json(report) : detail::load_text(report));
  return report.missed.empty() ? ExitStatus::success : ExitStatus::failure;
}

}  // namespace

Action declare_load(Flags& flags) {
  flags.footer("Example: drover load --rate 250k --body 2us --max-p99 100us");
  const auto given = std::make_shared<LoadFlags>();
  declare_traffic(flags, *given);
  declare_work(flags, given->options);
  declare_verdict(flags, *given);
  return [given] { return test_load(*given); };
}

}  // namespace drover::command
