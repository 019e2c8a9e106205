// A batch of work as one plain value: pools, quotas, jobs and faults. Every file format is read into it,
// and both the simulator and real runs start from it. Its parts refer to each other by name.
#pragma once

#include <drover/job_spec.hpp>
#include <drover/placement.hpp>
#include <drover/steps.hpp>
#include <drover/values.hpp>

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace drover {

struct Workload {
  /// Amounts of named resources, such as {"gpu", 2}.
  using Resources = std::vector<std::pair<std::string, std::uint64_t>>;

  /// Where something is written, for messages: an index into `files`, and a line from 1 (0 if unknown).
  struct Place {
    std::uint32_t file = 0;
    std::uint32_t line = 0;
  };

  /// How a pool follows its work: by a formula if there is one, and otherwise by the built-in scaler.
  struct Autoscale {
    /// The built-in scaler keeps the pool within these.
    std::uint32_t min = 0;
    std::uint32_t max = 0;
    /// Whether the nodes that it adds above `min` are spot nodes.
    bool spot = false;
    /// How long it keeps a node that is no longer needed. Default: the pool's `boot`, up to 2 minutes.
    std::optional<Duration> idle{};

    /// In the language of Azure Batch.
    std::string formula{};
    /// The file that `formula` was read from, if it had one of its own. It is only for messages.
    std::string formula_file{};
    /// How long a node stays after its last task, under the option `retaineddata`.
    Duration retention = std::chrono::days(7);

    /// Between evaluations. Default: 15 minutes for a formula, and 30 s for the built-in scaler.
    std::optional<Duration> interval{};
  };

  /// Like nodes, named NAME-0, NAME-1 and so on.
  struct Pool {
    /// What becomes of a node that breaks.
    enum class Unusable : std::uint8_t { replace, keep };

    std::string name{};
    /// Dedicated and spot nodes at the start.
    std::uint32_t nodes = 1;
    std::uint32_t spot_nodes = 0;
    /// The family of its VM size, such as "Dv2", for `CoreLimits::families`.
    std::string family{};
    // Cores, sockets, slots, memory and resources are those of one node.
    std::uint32_t cores = 1;
    std::uint32_t sockets = 1;
    /// Default: one for each core.
    std::optional<std::uint32_t> slots{};
    /// Default: not counted.
    std::optional<std::uint64_t> memory_bytes{};
    Resources resources{};
    std::vector<std::string> labels{};
    Fill fill = Fill::pack;
    /// How long a node that is added later takes to join.
    Duration boot{};
    /// For one node and hour.
    double price = 0;
    /// Default: `price`.
    std::optional<double> spot_price{};
    Unusable unusable = Unusable::replace;
    /// Runs on each node before it takes tasks.
    std::optional<NodeTask> start{};
    /// None: the pool keeps its size.
    std::optional<Autoscale> autoscale{};
    Place place{};

    [[nodiscard]] std::uint32_t slots_per_node() const { return slots.value_or(cores); }
  };

  /// The most cores that the nodes of all pools may have at once, as a cloud account's quotas set them.
  struct CoreLimits {
    /// Of dedicated nodes.
    Count cores = unlimited;
    Count spot_cores = unlimited;
    /// Of the dedicated nodes of each VM family. Names are compared without regard to case.
    Resources families{};
  };

  struct Quota {
    /// A path such as "lab/alice".
    std::string name{};
    Count slots = unlimited;
    /// Whatever each holds.
    Count tasks = unlimited;
    Count memory_bytes = unlimited;
    Resources resources{};
    double weight = 1;
    Place place{};
  };

  /// What each task of a job needs.
  struct Request {
    enum class Unit : std::uint8_t { slots, cores, sockets, nodes };

    Unit unit = Unit::slots;
    std::uint32_t min = 1;
    std::uint32_t max = 1;
    /// Whether the task may cross nodes. Whole nodes always do.
    bool span = false;
    /// Processes to share out among the task's nodes. Default: one for each unit.
    std::optional<std::uint32_t> ranks{};
    /// Memory and resources are for each node of the task.
    std::uint64_t memory_bytes = 0;
    Resources resources{};
    std::vector<std::string> labels{};
    /// Empty: any pool.
    std::string pool{};

    friend bool operator==(const Request&, const Request&) = default;
  };

  /// How long a task runs when it is simulated.
  struct RunTime {
    enum class Distribution : std::uint8_t { constant, uniform, exponential, normal, lognormal };

    Duration mean{};
    Distribution distribution = Distribution::constant;
    /// Uniform: the furthest that a value lies from the mean. Normal and lognormal: the standard deviation.
    Duration spread{};
  };

  /// Jobs that share their set-up, as the tasks of one Azure job do.
  struct Group {
    std::string name{};
    /// Runs on a node before the first task of the group does.
    std::optional<NodeTask> preparation{};
    /// Runs once the group's jobs have ended, on each node that was given one of their tasks.
    std::optional<NodeTask> release{};
    /// From the arrival of its first job. What has not finished by then is cancelled.
    Duration timeout = forever;
    Place place{};
  };

  /// What follows when a job's one task has ended for good, with one of some exit codes.
  struct ExitRule {
    struct Codes {
      int min = 0;
      int max = 0;
    };

    /// None: any failure, a timeout included.
    std::optional<Codes> codes{};
    /// What becomes of the jobs that are `after` this one.
    Dependents dependents = Dependents::by_outcome;
    bool cancels_group = false;

    [[nodiscard]] bool has_effect() const { return dependents != Dependents::by_outcome || cancels_group; }
  };

  /// Name, tasks, quota, priority, parallelism, retries, timeout, after, after_each and backoff are those
  /// of every job, with other jobs known by name.
  struct Job : BasicJobSpec<std::string> {
    Request request{};
    /// When the job arrives, from the workload's zero.
    Duration submit{};
    /// The longest that a task is expected to run. Backfill plans with it. Default: the timeout.
    std::optional<Duration> estimate{};
    /// Whether tasks of higher priority may stop this job's attempts.
    bool preemptible = false;

    /// If false, an attempt that is preempted or lost uses up a retry, as a failure does.
    bool free_reruns = true;
    /// Empty: none.
    std::string group{};
    /// The first that matches applies.
    std::vector<ExitRule> on_exit{};

    /// When run. A job has a command or steps.
    Command command{};
    std::vector<Step> steps{};
    /// Runs on each node of a task, to its end, before the task starts. What it leaves running ends with the
    /// task.
    Command coordination{};
    Environment environment{};
    /// Empty, or one for each task, on top of `environment`.
    std::vector<Environment> task_environments{};
    /// The exit codes, or NoExitCodes, that are worth a retry. Empty: every failure is.
    std::vector<int> retry_on{};
    /// Those that are not.
    std::vector<int> fail_on{};
    Convention convention = Convention::drover;
    /// Whether {index} and its relatives are filled in, in commands.
    bool placeholders = true;
    /// On this machine, run no more tasks at once than its own CPUs and memory hold, whatever the pools have.
    bool fit_machine = false;
    /// The command starts once for each slot, and is handed one task per line.
    bool persistent = false;

    /// When simulated.
    std::optional<RunTime> duration{};
    /// The cores that a task keeps busy. Default: one for each slot, or the cores that it is pinned to.
    std::optional<double> cpu{};

    Place place{};
  };

  /// At a set time, some nodes of a pool break or vanish.
  struct NodeFault {
    enum class Kind : std::uint8_t { unusable, preempted, lost };

    Duration at{};
    std::string pool{};
    std::uint32_t nodes = 1;
    Kind kind = Kind::unusable;
    /// How long it is before preempted nodes begin to boot again.
    Duration away{};
    Place place{};
  };

  /// Each attempt of a job's tasks goes wrong with some probability.
  struct TaskFault {
    enum class Kind : std::uint8_t { fail, breaks_node };

    std::string job{};
    double rate = 0;
    Kind kind = Kind::fail;
    Place place{};
  };

  /// At a set time, a job is cancelled.
  struct Cancel {
    Duration at{};
    std::string job{};
    Place place{};
  };

  std::vector<Pool> pools{};
  std::vector<Quota> quotas{};
  /// The most jobs that are active at once. The rest wait their turn.
  Count active_jobs = unlimited;
  std::vector<Group> groups{};
  CoreLimits core_limits{};
  /// The date and time of a simulation's zero, as formulas see it. Default: Monday 2024-01-01, 00:00 UTC.
  std::optional<std::chrono::sys_time<Duration>> start_time{};
  /// In the order of the files, with `copies` written out.
  std::vector<Job> jobs{};
  std::vector<NodeFault> node_faults{};
  std::vector<TaskFault> task_faults{};
  std::vector<Cancel> cancels{};

  /// The files that it was read from.
  std::vector<std::string> files{};
  /// What a reader left out or assumed, for the user to see.
  std::vector<std::string> notes{};
  /// What the files ask for and Drover can't do, so that tasks would not do what their author meant.
  /// `run` refuses a workload that has any, and `simulate` lists them.
  std::vector<std::string> unsupported{};
};

/// A file's name, for messages, and its content.
struct WorkloadText {
  std::string name;
  std::string text;
};

/// What files leave unsaid.
struct ReadOptions {
  /// For the jobs that have none.
  std::optional<Workload::RunTime> duration{};
  /// Repeats all the jobs, as NAME-0, NAME-1 and so on.
  std::optional<std::uint64_t> copies{};
};

/// Reads a `duration` as a workload file spells it: "30s", "{min: 10s, max: 50s}". Throws InvalidRequest.
[[nodiscard]] Workload::RunTime parse_run_time(std::string_view text);

/// Adds the options as one more text, so that whatever keeps the texts, such as a run's record, keeps them
/// too.
void add_read_options(const ReadOptions& options, std::vector<WorkloadText>& texts);

/// Reads a file whole, and unpacks it if it is gzipped. Throws InvalidRequest if it can't, or is too large.
[[nodiscard]] WorkloadText read_workload_text(const std::filesystem::path& file);

/// Makes one workload of workload files, Azure and Google Batch documents, lists of machine sizes, SWF traces
/// and WfFormat workflows, each known by its content. Throws InvalidRequest with the file, the line and the
/// cause. Whether names resolve and requests fit is checked when the workload is simulated or run, before
/// anything starts.
[[nodiscard]] Workload parse_workload(std::span<const WorkloadText> texts);

/// `parse_workload` of `read_workload_text` of each file.
[[nodiscard]] Workload read_workload(std::span<const std::filesystem::path> files,
                                     const ReadOptions& options = {});

/// A workload file, in YAML, that reads back as this workload.
[[nodiscard]] std::string to_text(const Workload& workload);

}  // namespace drover
