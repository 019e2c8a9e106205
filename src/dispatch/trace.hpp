// The latest batches that slots have run, written out as Trace Event JSON.
#pragma once

#include <deque>
#include <iosfwd>
#include <optional>
#include <string>

#include "dispatch/frame.hpp"

namespace drover::detail {

class Trace {
 public:
  explicit Trace(std::size_t capacity) : capacity_(capacity) {}

  void record(const Frame& frame, std::string_view quota, Instant start, Instant end, Outcome outcome);
  void write(std::ostream& out);

 private:
  struct Event {
    std::string job;
    std::string_view quota;
    std::uint32_t thread;
    std::uint32_t attempt;
    TaskCount tasks;
    std::optional<TaskIndex> first;
    Outcome outcome;
    Duration start;
    Duration length;
  };

  const std::size_t capacity_;
  const Instant zero_ = clock_now();
  Mutex mutex_;
  std::deque<Event> events_;
};

}  // namespace drover::detail
