// The flags that `simulate` and `run` share.
#pragma once

#include <drover/scheduler.hpp>

#include "flags.hpp"
#include "output_files.hpp"
#include "text/units.hpp"
#include "workload/policy_names.hpp"

namespace drover::command {

struct WorkloadFlags {
  std::optional<std::uint32_t> slots;
  Policy policy = Policy::fair;
  bool policy_given = false;
  bool json = false;
  /// Empty: write none.
  std::string attempts_file;
  std::string report_file;

  void declare(Flags& flags) {
    flags.option("-j,--slots", "N", slots, detail::parse_slots,
                 "Slots of the default pool, used when no file gives one. Default: one for each CPU");
    flags.choice(
        "--policy", {detail::policy_names.begin(), detail::policy_names.end()},
        [this](std::size_t index) {
          policy = static_cast<Policy>(index);
          policy_given = true;
        },
        "The order in which tasks start. Default: fair");
    flags.flag("--json", json, "Print the summary as JSON, and nothing else");
    flags.text("--attempts", "FILE", attempts_file, "Write one CSV row for each attempt");
    flags.text("--report", "FILE", report_file, "Write a self-contained HTML report");
  }

  [[nodiscard]] OutputFiles outputs() const { return {.report = report_file, .attempts = attempts_file}; }
};

}  // namespace drover::command
