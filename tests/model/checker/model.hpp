// What code under check can ask of the simulated machine. The files in layer/ are written in these calls.
// Another thread may run just before each call that takes a `Site`, except for a buffered store.
#pragma once

#include <drover/values.hpp>

#include <cstdint>
#include <functional>

#include "dispatch/thread_state.hpp"

namespace drover::model {

/// The caller of an operation, for reports and for planting faults.
struct Site {
  static constexpr Site here(const char* caller = __builtin_FUNCTION(), long at = __builtin_LINE()) {
    return {caller, at};
  }

  const char* function = "";
  long line = 0;
};

// Memory: memory.cpp

/// The storage of one atomic. To use it after its destructor is a failure.
struct Word {
  static constexpr std::uint64_t living = 0xA70A70A70A70A70;

  explicit Word(std::uint64_t initial = 0) : value(initial) {}
  Word(const Word&) = delete;
  Word& operator=(const Word&) = delete;
  ~Word();

  std::uint64_t value;
  std::uint64_t mark = living;
};

std::uint64_t load(const Word& word, Site site);
/// Goes to the thread's store buffer.
void store(Word& word, std::uint64_t value, Site site);
/// Starts a read-modify-write: the caller has the value to itself until its next call.
std::uint64_t& update(Word& word, Site site);
bool compare_exchange(Word& word, std::uint64_t& expected, std::uint64_t desired, Site site);
void fence(Site site);
void fence_all_threads(Site site);

void lock(Word& word, Site site);
bool try_lock(Word& word, Site site);
void unlock(Word& word, Site site);

void sleep_on(const Word& word, std::uint64_t expected, Instant deadline, Site site);
void wake_all(const Word* word, Site site);

// Threads and time: machine.cpp

using ThreadId = unsigned;

ThreadId spawn(std::function<void()> body);
void join(ThreadId thread, Site site = Site::here());
/// Returns once each other thread that can run has taken a step.
void yield(Site site = Site::here());
/// A real spin offers its CPU, so a thread can't give up spins for ever while others get no turn.
/// From the third time in a row, this yields.
void give_up_spin(Site site = Site::here());
/// Returns once no other thread can run.
void wait_until_idle(Site site = Site::here());
/// Lets other threads in.
void interleave(Site site = Site::here());
detail::ThreadState& thread_state();

/// The clock stands still, except for `pass_time` and when a sleep times out.
Instant now();
void pass_time(Duration time);
unsigned cpus();

/// Each number below `count` is tried.
unsigned choose(unsigned count);
/// Both answers are tried while the run has lies left.
bool lie();
/// While this is off, one schedule is followed: for setting a scene and clearing it away.
void set_exploring(bool on);

[[noreturn]] void fail(const char* what);
inline void require(bool holds, const char* claim) {
  if (!holds) fail(claim);
}

}  // namespace drover::model
