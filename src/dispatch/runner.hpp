// A thread with a slot. It looks for tickets in its lane (runner.cpp) and runs their jobs in batches
// (batch.cpp).
#pragma once

#include <optional>

#include "dispatch/fork.hpp"
#include "dispatch/holder.hpp"
#include "dispatch/job_core.hpp"

namespace drover::detail {

class Runner : public Holder {
 public:
  /// Makes a runner that of the calling thread, for a time.
  class Scope {
   public:
    explicit Scope(Runner& runner) : outer_(std::exchange(this_thread_state().runner, &runner)) {
      runner.outer_ = outer_;
      runner.depth_ = outer_ != nullptr ? outer_->depth_ + 1 : 0;
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { this_thread_state().runner = outer_; }

   private:
    Runner* outer_;
  };

  Runner(Engine& its_engine, Kind its_kind) : Holder(its_kind), engine(its_engine) {}

  enum class Stop : std::uint8_t {
    /// The slot is ready to be given back.
    vacated,
    /// The grant is dormant in the mailbox, or has been taken from there.
    napped,
  };
  /// With a new grant: serves the lane until it is dry or must give way.
  Stop serve_lane();
  /// With a new grant: runs what it can of one job, and vacates.
  void help_with(JobCore& job);
  /// From inside a task: runs what it can of a job of its own lane. Returns whether that has finished.
  [[nodiscard]] bool run_awaited(JobCore& job);

  /// Hands its tickets to the lane and stops searching, so that the slot can be given back.
  void vacate();
  /// Sleeps until it has a slot of `own_lane` again, for the task that is under way.
  void resume_in(Lane& own_lane);
  /// Takes a ticket, for which the job is pinned, into its seat.
  void keep(JobCore& ticket);

  /// Waits nest on a stack only so deep.
  [[nodiscard]] bool has_stack_room() const { return depth_ < deepest_waits; }
  /// The innermost frame on this runner's stack.
  [[nodiscard]] const Frame* top() const { return top_; }
  /// The runner of the task that this one helps from within.
  [[nodiscard]] const Runner* outer() const { return outer_; }

  Engine& engine;
  PendingForks forks;

 private:
  static constexpr std::uint32_t deepest_waits = 256;
  enum class Stay : std::uint8_t { for_a_turn, to_the_end };
  struct Trouble;

  // runner.cpp
  void begin_turn(bool searching);
  void review_turn(Instant now);
  [[nodiscard]] bool must_give_way() const {
    const Recall why = recall.load();
    return turn_over_ || why == Recall::now || (why == Recall::for_resumer && awaiting_ == 0);
  }
  JobCore* next_ticket();
  JobCore* refill();
  void size_refill(std::size_t got);
  JobCore* steal_ticket();
  void hand_tickets_to_lane();
  void start_searching();
  [[nodiscard]] bool keep_distance();
  JobCore* search();
  bool take_ticket_of(JobCore& job);
  void drop_spent_tickets();

  // batch.cpp
  bool serve(JobCore& job, bool with_ticket, Stay stay);
  bool join(Frame& frame, bool insist = false);
  bool join_patiently(Frame& frame);
  bool claim(Frame& frame, bool insist);
  void run_batch(Frame& frame);

  static void run_timed_tasks(Frame& frame, Instant start);
  static void settle(Frame& frame, Trouble& trouble);
  static void settle_trouble(Frame& frame, const TaskSpan& task, Trouble& trouble);

  const Runner* outer_ = nullptr;
  Frame* top_ = nullptr;
  std::uint32_t depth_ = 0;     // waits on this thread's stack
  std::uint32_t awaiting_ = 0;  // those of them that run a job on this runner's slot

  bool searching_ = false;
  bool turn_over_ = false;      // another lane should have the slot
  bool job_turn_over_ = false;  // another job of this lane should
  Instant turn_end_{};

  std::optional<TicketQueue::Consumer> consumer_;
  std::size_t refill_size_ = 1;
  std::size_t refills_in_a_row_ = 0;
  Instant refilled_at_{};
  /// At most so many tickets in the seat are of jobs that it has run by waiting for them.
  std::size_t spent_tickets_ = 0;
  /// Small closures and jobs that it has run since it last caught up with their producers.
  TaskCount gathered_ = 0;
};

/// The calling thread's runner, unless it has none or has lent its slot.
inline Runner* runner_with_slot() {
  Runner* const runner = this_thread_state().runner;
  return runner != nullptr && runner->lane != nullptr ? runner : nullptr;
}

}  // namespace drover::detail
