// What the tests of runs on many nodes share.
#pragma once

#include <algorithm>
#include <set>

#include "process/sandbox.hpp"
#include "support/attempt_checker.hpp"
#include "support/workload_text.hpp"

namespace drover::test {

/// Goes before a command whose agents are to see a full disk while the file full.NODE exists.
inline constexpr const char* with_full_disks =
    "LD_PRELOAD=" FULL_DISK_LIBRARY " ASAN_OPTIONS=verify_asan_link_order=0 ";

class NodeSandbox : public Sandbox {
 protected:
  /// `hold NAME` notes its agent in agent.NAME, and a line in "started", and runs until the file "go" exists.
  /// If two of one name ever run at once, the file "overlap" appears.
  NodeSandbox() {
    write("hold", R"(
exec 9>"lock.$1"
flock -n 9 || touch overlap
cut -d' ' -f4 /proc/$2/stat >"agent.$1"
echo "$1 $NODE$SLURMD_NODENAME $SLURM_JOB_ID" >>started
await go
)");
  }
  /// A line of shell for task {index}.
  static constexpr const char* hold = "sh hold {index} $PPID";

  [[nodiscard]] pid_t agent_of(int task) const { return std::stoi(read("agent." + std::to_string(task))); }

  /// What the independent checker finds wrong with w.yaml, a.csv and the record.
  [[nodiscard]] std::vector<std::string> faults() const {
    return check_attempts(workload_of(read("w.yaml")), parse_attempt_rows(read("a.csv")),
                          record().summary().tasks);
  }
  [[nodiscard]] std::set<std::string> nodes_used() const {
    std::set<std::string> names;
    for (const AttemptRow& row : parse_attempt_rows(read("a.csv"))) {
      for (const AttemptRow::Share& share : row.nodes) names.insert(share.node);
    }
    return names;
  }
  [[nodiscard]] std::vector<std::string> hosts() const {
    std::vector<std::string> names;
    for (const RecordedNode& node : record().nodes()) names.push_back(node.host);
    return names;
  }
  [[nodiscard]] bool has_nodes(std::ptrdiff_t count) const {
    return appears("run/record.db") && eventually([&] {
             return std::ranges::count_if(record().nodes(), [](const auto& node) { return !node.left; }) ==
                    count;
           });
  }
  [[nodiscard]] std::ptrdiff_t attempts_that(const std::string& outcome) const {
    return std::ranges::count_if(outcomes(),
                                 [&](const std::string& line) { return line.ends_with(outcome); });
  }
};

}  // namespace drover::test
