// The Scheduler's placements as leases on the agents' slots, and the agents' reports as attempts in the
// record. It decides nothing: what runs next, and what follows on a slot, is always the Scheduler's answer.
#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "process/output_router.hpp"
#include "process/run_fleet.hpp"
#include "process/run_jobs.hpp"
#include "process/steps/staging.hpp"

namespace drover::detail {

class Leases {
 public:
  /// `queues_ahead`: short tasks may be sent to a slot before the one that it runs has ended.
  Leases(Plan& plan, RunFleet& fleet, Agents& agents, RunJobs& jobs, RecordWriter& record,
         OutputRouter& output, Staging& staging, bool queues_ahead);

  /// Starts all that the Scheduler will place. Each node that is up must have an agent that listens.
  void start_tasks(Instant now);
  /// Acts on what the Scheduler has to say, and asks agents to stop what must.
  void follow_events();
  /// For frames that are addressed to a lease.
  void take_report(const protocol::Frame& frame, AgentLink& agent, Instant now);
  /// The agent is gone, and its tasks with it.
  void lose_all(AgentId agent, Instant now);

  /// Puts the output that running attempts have held for a while in the log.
  void release_output_if_due(Instant now);
  [[nodiscard]] Instant release_output_at() const { return release_output_at_; }

  [[nodiscard]] bool has_changes() const { return !changed_.empty(); }
  /// Writes the rows of the attempts that run now. Those that start and end between two calls are written
  /// once.
  void record_running(Instant now);

  [[nodiscard]] std::size_t size() const { return open_; }
  [[nodiscard]] bool empty() const { return open_ == 0; }
  /// Tasks that this driver has seen succeed or fail for good, and those of them that failed.
  [[nodiscard]] TaskCount settled() const { return settled_; }
  [[nodiscard]] TaskCount failed() const { return failed_; }

 private:
  struct Ending {
    Outcome outcome;
    Retry retry;
  };
  struct Lease {
    AgentId agent{};
    protocol::Address address{};
    /// What has been sent and has not ended. The first task runs. Empty: the slot is free.
    std::deque<Placement> sent{};
    TaskCount sent_tasks = 0;
    PlacementId placement{};
    /// The task runs on the first.
    std::vector<NodeId> nodes{};
    JobPosition job = 0;
    /// Of the running attempt.
    AttemptRow row{};
    AttemptOutput output{};
    /// Set while the attempt has ended on its first node, but may go on on another that was lost.
    std::optional<Ending> ending{};
    bool takes_more = false;
    bool is_changed = false;
    bool is_hungry = false;
  };
  /// Of one agent.
  struct Slots {
    std::deque<Lease> leases{};
    std::set<std::uint32_t> free{};
  };
  /// What a job's tasks have been like so far.
  struct Pace {
    Duration usual{};
    TaskCount samples = 0;
    std::size_t longest_input = 1;
    /// Tasks below this may have been on a slot that was lost, and share a lease with no other.
    TaskIndex suspects_end = 0;
  };

  /// The lowest free one, unless another has a worker of this job.
  [[nodiscard]] Lease& take_slot(AgentId agent, JobPosition job);
  void open(const Placement& placement, Instant now);
  [[nodiscard]] protocol::Start start_of(JobPosition job) const;
  void send(Lease& lease, const Placement& placement, Channel& agent);
  void queue_ahead(Lease& lease, Instant now);
  void take_back_unstarted(Lease& lease, Instant now);
  void take_ended(Lease& lease, protocol::Ended ended, AgentLink& agent, Instant now);
  void lose(Lease& lease, Instant now);
  /// Ends the attempt now, or if it may be run again, once its lost nodes are vacated.
  void conclude(Lease& lease, Ending ending, Instant now);
  void end_attempt(Lease& lease, Outcome outcome, Retry retry, Instant now);
  void begin_attempt(Lease& lease, Instant start);
  void mark_changed(Lease& lease);

  Plan& plan_;
  Scheduler& scheduler_;
  RunFleet& fleet_;
  Agents& agents_;
  RunJobs& jobs_;
  RecordWriter& record_;
  OutputRouter& output_;
  Staging& staging_;
  bool queues_ahead_;

  std::unordered_map<AgentId, Slots> slots_;
  std::size_t open_ = 0;
  // By the index of a placement. Null once that has ended.
  std::vector<Lease*> by_placement_;
  std::vector<Lease*> changed_;
  // Those that may have room for more tasks.
  std::vector<Lease*> hungry_;
  // Those that have an `ending`.
  std::vector<Lease*> ending_;
  // Agents that are gone, whose slots are kept while one of those is among them.
  std::vector<AgentId> vacated_;
  std::vector<Pace> paces_;
  Instant release_output_at_ = Instant::max();
  std::uint32_t last_lease_ = 0;
  TaskCount settled_ = 0;
  TaskCount failed_ = 0;
};

}  // namespace drover::detail
