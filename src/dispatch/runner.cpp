// How a runner finds tickets, and when it gives its slot up.
#include "dispatch/runner.hpp"

#include <array>

#include "dispatch/conclude.hpp"
#include "dispatch/engine.hpp"
#include "dispatch/waiting.hpp"

namespace drover::detail {

Runner::Stop Runner::serve_lane() {
  begin_turn(true);
  while (!must_give_way()) {
    if (gathered_ > 1 && !keep_distance()) return Stop::napped;
    JobCore* ticket = next_ticket();
    if (ticket == nullptr) ticket = search();
    if (ticket == nullptr) break;
    serve(*ticket, true, Stay::for_a_turn);
  }
  vacate();
  return Stop::vacated;
}

void Runner::begin_turn(bool searching) {
  searching_ = searching;
  turn_over_ = false;
  turn_end_ = hold.since + tuning::turn;
  consumer_.reset();
  refill_size_ = 1;
  refills_in_a_row_ = 0;
}

void Runner::review_turn(Instant now) {
  if (now < turn_end_) return;
  turn_over_ = engine.broker.others_want(*lane);
  if (turn_over_) return;
  turn_end_ = now + tuning::turn;
  job_turn_over_ = lane->queued() > 0 || !seat->tickets.empty();
}

JobCore* Runner::next_ticket() {
  if (std::exchange(job_turn_over_, false) && lane->queued() > 0) {
    // A new token starts at another producer, and what was on hand goes behind those that have waited.
    consumer_.reset();
    refill_size_ = 1;
    JobCore* const ticket = refill();
    hand_tickets_to_lane();
    if (ticket != nullptr) return ticket;
  }
  if (const std::optional<JobCore*> ticket = seat->tickets.steal()) return *ticket;
  JobCore* const ticket = refill();
  return ticket != nullptr ? ticket : steal_ticket();
}

JobCore* Runner::steal_ticket() {
  JobCore* const stolen = engine.broker.seats().steal(*lane, *seat);
  if (stolen != nullptr) {
    const std::scoped_lock lock(stolen->lock);
    ++stolen->steals;
  }
  return stolen;
}

JobCore* Runner::refill() {
  if (!consumer_) consumer_.emplace(lane->queue);
  std::array<JobCore*, tuning::largest_refill> tickets;
  const std::size_t count = lane->pop(*consumer_, std::span(tickets).first(refill_size_));
  size_refill(count);
  if (count == 0) return nullptr;
  for (JobCore* ticket : std::span(tickets).first(count)) ticket->prefetch();
  if (searching_) prefetch_to_write(&lane->signal);
  for (JobCore* ticket : std::span(tickets).subspan(1, count - 1)) seat->tickets.push_back(ticket);
  // A searcher may have looked while they were in neither place.
  if (count > 1 && !searching_) engine.broker.announce(*lane);
  return tickets[0];
}

// Tickets are taken several at a time only while their jobs prove tiny, so others start in order.
void Runner::size_refill(std::size_t got) {
  if (got == 0) {
    refills_in_a_row_ = 0;
    return;
  }
  if (++refills_in_a_row_ == 1) return;
  const Instant now = clock_now();
  const Duration took = now - std::exchange(refilled_at_, now);
  if (refills_in_a_row_ == 2) return;
  if (took >= tuning::brief) {
    refill_size_ = 1;
    gathered_ = 0;
  } else if (took < tuning::shortest_batch * static_cast<int>(got + 1) / 2) {
    gathered_ += got;
    if (got == refill_size_) refill_size_ = std::min(2 * refill_size_, tuning::largest_refill);
  }
}

void Runner::start_searching() {
  if (!std::exchange(searching_, true)) lane->signal.start_searching();
}

// Right behind a busy producer, a slot would fight it for every cache line. So it waits, the longer the more
// it found last time, which comes to nothing below two million tasks a second. Returns false if it has
// napped.
bool Runner::keep_distance() {
  if (seat->tickets.size() > 1 || lane->queued() > 1) return true;
  const Duration pause = std::min(
      tuning::linger_per_task * static_cast<int>(std::min<TaskCount>(std::exchange(gathered_, 0), 1000)),
      tuning::longest_linger);
  Broker& broker = engine.broker;
  const auto needed = [&, &own_lane = *lane] {
    return recall.load() != Recall::none || broker.others_want(own_lane);
  };
  if (kind == Kind::guest || needed()) return true;
  start_searching();
  // With every other CPU taken by a slot, spinning would take the producer's.
  if (pause < tuning::patience || kind == Kind::hosted || broker.awake() < static_cast<int>(engine.cpus)) {
    spin_until(pause, needed);
    refilled_at_ = clock_now();
    return true;
  }
  hand_tickets_to_lane();
  // That may have run a callback, which may have waited.
  start_searching();
  broker.count_dormant(1);
  mailbox.nap(clock_now() + tuning::nap, needed);
  return false;
}

// Null if the slot should be given up.
JobCore* Runner::search() {
  const Broker& broker = engine.broker;
  if (kind == Kind::guest || broker.others_want(*lane)) return nullptr;
  start_searching();
  if (lane->signal.searchers() > engine.cpus) return nullptr;
  if (engine.cpus == 1) yield_cpu();
  JobCore* ticket = nullptr;
  spin_until(
      engine.cpus == 1 ? Duration::zero() : tuning::search,
      [&] {
        if (broker.others_want(*lane) || must_give_way()) return true;
        // The queue is asked whatever the counters say, so that the two are fetched side by side.
        const bool any = broker.seats().any_ticket(*lane);
        ticket = refill();
        if (ticket == nullptr && any) ticket = steal_ticket();
        return ticket != nullptr;
      },
      engine.time_between_yields());
  return ticket;
}

void Runner::keep(JobCore& ticket) {
  seat->tickets.push_back(&ticket);
  if (!searching_) engine.broker.announce(*lane);
}

void Runner::hand_tickets_to_lane() {
  while (const std::optional<JobCore*> ticket = seat->tickets.steal()) {
    // Concluding drops the ticket if it is spent, and finds the right lane if the job has moved.
    JobCore& job = **ticket;
    job.lock.lock();
    job.drop_ticket();
    conclude(job, Route::through_lane);
  }
}

void Runner::vacate() {
  hand_tickets_to_lane();
  spent_tickets_ = 0;
  // The broker looks for tickets when it takes the slot back.
  if (std::exchange(searching_, false)) lane->signal.stop_searching();
}

void Runner::resume_in(Lane& own_lane) {
  engine.broker.reclaim(*this, own_lane);
  begin_turn(false);
}

void Runner::help_with(JobCore& job) {
  begin_turn(true);
  if (JobCore* const ticket = refill()) seat->tickets.push_back(ticket);
  while (!must_give_way() && serve(job, take_ticket_of(job), Stay::to_the_end) && !job.finished()) {
  }
  vacate();
}

bool Runner::run_awaited(JobCore& job) {
  // Another dispatcher's lanes may be gone by now.
  if (&job.engine != &engine || &job.lane() != lane || !has_stack_room()) return false;
  if (top_ != nullptr && &top_->job == &job) return false;
  ++depth_;
  ++awaiting_;
  for (bool progress = true; progress && !job.finished();) {
    if (must_give_way()) [[unlikely]] {
      if (!give_way_within_task(*this)) break;
    }
    progress = serve(job, take_ticket_of(job), Stay::to_the_end);
  }
  --depth_;
  --awaiting_;
  drop_spent_tickets();
  return job.finished() || spin_until(tuning::patience, [&] { return job.finished(); });
}

bool Runner::take_ticket_of(JobCore& job) {
  if (seat->tickets.peek_back() == &job) return seat->tickets.pop_back().has_value();
  ++spent_tickets_;
  return false;
}

// Jobs that are waited for out of order leave their tickets behind. A long task must not pile those up.
void Runner::drop_spent_tickets() {
  for (; spent_tickets_ != 0; --spent_tickets_) {
    // Only a ticket in hand keeps its job alive, so it can't be looked at in the deque.
    const std::optional<JobCore*> ticket = seat->tickets.pop_back();
    if (!ticket) continue;
    JobCore& job = **ticket;
    if (!job.finished()) return keep(job);
    const std::scoped_lock lock(job.lock);
    job.drop_ticket();
  }
}

}  // namespace drover::detail
