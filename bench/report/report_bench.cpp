// What a report adds to a simulation, beside the same simulation alone and with its attempts as CSV, and what
// the report of a large record takes, beside its summary.
#include <fmt/format.h>
#include <unistd.h>

#include <drover/report.hpp>

#include "command.hpp"
#include "harness.hpp"
#include "record/record_writer.hpp"
#include "report/attempts_csv.hpp"

namespace drover::bench {
namespace {

std::array<WorkloadText, 1> workload_text(std::uint64_t jobs, std::uint64_t tasks_each, std::uint64_t nodes) {
  return {{{"w.yaml", fmt::format("pools: [{{name: p, nodes: {}, cores: 8}}]\n"
                                  "quotas: [{{name: lab, slots: {}}}]\n"
                                  "jobs: [{{name: j, copies: {}, tasks: {}, quota: lab, command: 'true',\n"
                                  "        duration: {{mean: 30s, distribution: exponential}}}}]",
                                  nodes, nodes * 8, jobs, tasks_each)}}};
}

/// `step` simulates, and returns the summary.
template <class Step>
void time_simulation(const std::string& contender, std::uint64_t jobs, std::uint64_t tasks_each,
                     std::uint64_t nodes, Step step) {
  compare(fmt::format("simulate {} x {} on {} nodes", jobs, tasks_each, nodes), contender,
          [=](benchmark::State& state) {
            const Workload workload = parse_workload(workload_text(jobs, tasks_each, nodes));
            while (state.KeepRunning()) {
              if (step(workload, state).tasks.succeeded != jobs * tasks_each)
                state.SkipWithError("tasks are missing");
            }
            set_tasks(state, jobs * tasks_each);
          });
}

Summary simulate_alone(const Workload& workload, benchmark::State& /*state*/) { return simulate(workload); }

Summary simulate_with_csv(const Workload& workload, benchmark::State& /*state*/) {
  detail::AttemptsCsv csv("/dev/null");
  return simulate(workload, {.on_attempt = [&](const AttemptRecord& attempt) { csv.write(attempt); }});
}

Summary simulate_with_report(const Workload& workload, benchmark::State& state) {
  Report report(workload);
  SimulationOptions options;
  report.follow(options);
  Summary summary = simulate(workload, options);
  state.counters["page_kB"] = static_cast<double>(report.html(summary).size()) / 1000;
  return summary;
}

/// A record that holds the attempts of a simulation.
class LargeRecord {
 public:
  static constexpr std::uint64_t tasks = 1'000'000;

  LargeRecord() {
    const auto texts = workload_text(100, tasks / 100, 1000);
    const Workload workload = parse_workload(texts);
    detail::create_record(folder_,
                          {.documents = texts, .workload = &workload, .directory = "/", .settings = {}});
    detail::RecordWriter writer(folder_, {}, false);
    const auto write = [&](const AttemptRecord& row) {
      writer.write_attempt({.job = row.job_position,
                            .task = row.task,
                            .attempt = {.nodes = std::string(row.nodes),
                                        .ready = row.ready,
                                        .start = row.start,
                                        .end = row.end,
                                        .outcome = row.outcome}});
    };
    std::ignore = simulate(workload, {.on_attempt = write, .on_node = [&](const NodeEvent& event) {
                                        writer.write_node_event(event);
                                      }});
    writer.commit({}, RunState::finished);
  }
  LargeRecord(const LargeRecord&) = delete;
  LargeRecord& operator=(const LargeRecord&) = delete;
  ~LargeRecord() { folder_.remove(); }

  static RunRecord open() {
    static const LargeRecord record;
    return RunRecord(record.folder_.path());
  }

 private:
  detail::RunFolder folder_ = detail::RunFolder::create(scratch() / "run");
};

void time_record(const std::string& contender, Summary (*read)(const RunRecord&)) {
  compare("a record of a million attempts", contender, [=](benchmark::State& state) {
    const RunRecord record = LargeRecord::open();
    while (state.KeepRunning()) {
      if (read(record).attempts != LargeRecord::tasks) state.SkipWithError("attempts are missing");
    }
    set_tasks(state, LargeRecord::tasks);
  });
}

const bool reports_registered = [] {
  using Shape = std::array<std::uint64_t, 3>;
  for (const auto& [jobs, tasks_each, nodes] :
       {Shape{100, 1000, 1000}, {100, 10'000, 1000}, {1'000'000, 1, 10'000}, {100, 100'000, 1000}}) {
    time_simulation("alone", jobs, tasks_each, nodes, simulate_alone);
    time_simulation("with attempts", jobs, tasks_each, nodes, simulate_with_csv);
    time_simulation("with report", jobs, tasks_each, nodes, simulate_with_report);
  }
  time_record("summary", [](const RunRecord& record) { return record.summary(); });
  time_record("report", [](const RunRecord& record) { return record.report().summary; });
  return true;
}();

}  // namespace
}  // namespace drover::bench
