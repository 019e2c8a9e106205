// The three orders of output.
#include "process/output_router.hpp"

namespace drover::detail {
namespace {

constexpr std::size_t longest_held_line = std::size_t{64} << 10;
constexpr std::size_t most_held_bytes = std::size_t{64} << 10;
constexpr std::size_t tasks_in_an_ordered_batch = 1024;

}  // namespace

void OutputRouter::keep(AttemptOutput& output, Stream stream, std::string_view bytes) {
  if (bytes.empty()) return;
  output.last = record_.log().append(output.last, stream, bytes);
  if (order_ == OutputOrder::live) console_.print_chunk(output.last);
}

void OutputRouter::hold(AttemptOutput& output, Stream stream, std::string_view bytes) {
  if (stream != output.held_stream || output.held.size() + bytes.size() > most_held_bytes) release(output);
  output.held_stream = stream;
  output.held += bytes;
}

void OutputRouter::release(AttemptOutput& output) {
  keep(output, output.held_stream, output.held);
  output.held.clear();
}

void OutputRouter::add(AttemptOutput& output, Stream stream, std::string_view bytes) {
  if (order_ != OutputOrder::live) return hold(output, stream, bytes);
  std::string& line = output.unfinished_lines[static_cast<std::size_t>(stream)];
  line += bytes;
  std::size_t whole = line.find_last_of("\n\r") + 1;
  if (line.size() - whole > longest_held_line) whole = line.size();
  keep(output, stream, std::string_view(line).substr(0, whole));
  line.erase(0, whole);
}

void OutputRouter::add_loose(Stream stream, std::string_view bytes) {
  console_.print_chain(record_.log().append(ChunkId::none, stream, bytes));
}

ChunkId OutputRouter::finish(AttemptOutput& output, bool settles) {
  release(output);
  for (const Stream stream : {Stream::output, Stream::error}) {
    std::string& line = output.unfinished_lines[static_cast<std::size_t>(stream)];
    keep(output, stream, line);
    line.clear();
  }
  if (order_ == OutputOrder::grouped && settles) console_.print_chain(output.last);
  return std::exchange(output.last, ChunkId::none);
}

bool OutputRouter::print_in_order(std::size_t jobs, const std::function<bool(std::size_t)>& job_has_ended) {
  if (order_ != OutputOrder::ordered) return false;
  for (; next_job_ < jobs; ++next_job_, next_task_ = 0) {
    const bool ended = job_has_ended(next_job_);
    // Most looks find that the task in turn still runs.
    for (const std::size_t most : {std::size_t{1}, tasks_in_an_ordered_batch}) {
      const auto settled = record_.settled_tasks(next_job_, next_task_, most);
      for (const auto& [task, output] : settled) {
        if (task != next_task_ && !ended) return false;
        console_.print_chain(output);
        next_task_ = task + 1;
      }
      if (settled.size() == tasks_in_an_ordered_batch) return true;
      if (settled.empty()) break;
    }
    if (!ended) return false;
  }
  return false;
}

}  // namespace drover::detail
