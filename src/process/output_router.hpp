// Keeps what tasks write, and decides when it is printed.
#pragma once

#include "process/console.hpp"
#include "record/record_writer.hpp"

namespace drover::detail {

/// What one attempt has written so far.
struct AttemptOutput {
  ChunkId last = ChunkId::none;
  /// For live output: the start of a line, by stream.
  std::array<std::string, 2> unfinished_lines{};
  /// For the other orders: what is not in the log yet, so that many small writes make one chunk.
  std::string held{};
  Stream held_stream = Stream::output;
};

class OutputRouter {
 public:
  OutputRouter(OutputOrder order, RecordWriter& record, Console& console)
      : order_(order), record_(record), console_(console) {}

  void add(AttemptOutput& output, Stream stream, std::string_view bytes);
  /// Moves what is held to the log.
  void release(AttemptOutput& output);
  /// What a persistent worker writes between tasks.
  void add_loose(Stream stream, std::string_view bytes);
  /// Returns the attempt's last chunk, and empties `output`. Only an attempt that `settles` its task is
  /// printed, so that a task which runs again does not appear twice.
  [[nodiscard]] ChunkId finish(AttemptOutput& output, bool settles);

  /// For ordered output: prints the next settled tasks, read back from the record so that waiting costs no
  /// memory. Returns whether there may be more at once.
  bool print_in_order(std::size_t jobs, const std::function<bool(std::size_t)>& job_has_ended);

 private:
  void hold(AttemptOutput& output, Stream stream, std::string_view bytes);
  void keep(AttemptOutput& output, Stream stream, std::string_view bytes);

  OutputOrder order_;
  RecordWriter& record_;
  Console& console_;
  std::size_t next_job_ = 0;
  TaskIndex next_task_ = 0;
};

}  // namespace drover::detail
