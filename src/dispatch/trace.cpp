#include "dispatch/trace.hpp"

#include <array>
#include <bit>
#include <cstdio>
#include <ostream>

#include "dispatch/shard.hpp"

namespace drover::detail {
namespace {

// The length of the UTF-8 character that `text` starts with, or 0 if it is malformed.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<std::uint32_t, 3> least = {0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least[length - 2] && code <= 0x10FFFF && !surrogate ? length : 0;
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (std::size_t length = 0; !text.empty(); text.remove_prefix(std::max<std::size_t>(length, 1))) {
    length = character_length(text);
    const char byte = text[0];
    if (length == 0) {
      json += "\\ufffd";
    } else if (byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' ') {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", static_cast<unsigned>(byte));
      json += escape.data();
    } else {
      json += text.substr(0, length);
    }
  }
  return json + '"';
}

// Exact, and the same in every locale.
std::string microseconds(Duration time) {
  return std::to_string(time.count() / 1000) + '.' + std::to_string(1000 + time.count() % 1000).substr(1);
}

}  // namespace

void Trace::record(const Frame& frame, std::string_view quota, Instant start, Instant end, Outcome outcome) {
  if (frame.ran() == 0) return;
  const bool indexed = frame.job.kind != JobCore::Kind::open;
  Event event{.job = frame.job.name(),
              .quota = quota,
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
