#include "dispatch/trace.hpp"

#include <array>
#include <cstdio>
#include <ostream>

#include "dispatch/shard.hpp"

namespace drover::detail {
namespace {

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' ') {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", static_cast<unsigned>(byte));
      json += escape.data();
    } else {
      json += byte;
    }
  }
  return json + '"';
}

// Exact, and the same in every locale.
std::string microseconds(Duration time) {
  return std::to_string(time.count() / 1000) + '.' + std::to_string(1000 + time.count() % 1000).substr(1);
}

}  // namespace

void Trace::record(const Frame& frame, Instant start, Instant end, Outcome outcome) {
  if (frame.ran() == 0) return;
  const bool indexed = frame.job.kind != JobCore::Kind::open;
  Event event{.job = frame.job.name,
              .quota = frame.job.lane().quota_name,
              .thread = number_of_this_thread(),
              .attempt = frame.attempt,
              .tasks = frame.ran(),
              .first = indexed ? std::optional(frame.claimed.begin) : std::nullopt,
              .outcome = outcome,
              .start = start - zero_,
              .length = end - start};
  const std::scoped_lock lock(mutex_);
  if (events_.size() == capacity_) events_.pop_front();
  events_.push_back(std::move(event));
}

void Trace::write(std::ostream& out) {
  const std::deque<Event> events = [this] {
    const std::scoped_lock lock(mutex_);
    return events_;
  }();
  out << R"({"displayTimeUnit":"ns","traceEvents":[)" << '\n'
      << R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"drover"}})";
  for (const Event& event : events) {
    out << ",\n"
        << R"({"ph":"X","pid":1,"tid":)" << std::to_string(event.thread) << R"(,"ts":)"
        << microseconds(event.start) << R"(,"dur":)" << microseconds(event.length) << R"(,"name":)"
        << json_string(event.job.empty() ? "job" : event.job) << R"(,"args":{"quota":)"
        << json_string(event.quota) << R"(,"tasks":)" << std::to_string(event.tasks) << R"(,"attempt":)"
        << std::to_string(event.attempt);
    if (event.first) out << R"(,"first_index":)" << std::to_string(*event.first);
    if (event.outcome != Outcome::succeeded) {
      out << R"(,"last_task":)" << (event.outcome == Outcome::cancelled ? R"("cancelled")" : R"("failed")");
    }
    out << "}}";
  }
  out << "\n]}\n";
}

}  // namespace drover::detail
