// Prints a run's output, notices and progress bar without ever waiting for whoever reads them, so that a slow
// reader can't hold up the record. Output waits in the output log, not in memory.
#pragma once

#include <drover/run.hpp>

#include <deque>
#include <set>

#include "record/output_log.hpp"
#include "system/waiting.hpp"

namespace drover::detail {

class Console {
 public:
  Console(const std::filesystem::path& output_log, const RunOptions& options);

  /// The chunks must be flushed to the log before the next `write`.
  void print_chain(ChunkId last);
  void print_chunk(ChunkId chunk);
  /// A line from Drover on the error stream. The same one is not printed twice.
  void notify(const std::string& text);

  /// Writes as much as the readers will take now, up to a limit.
  void write();
  [[nodiscard]] pollfd writing() const;
  /// Whether `write` stopped at its limit with nothing for `writing` to wait for.
  [[nodiscard]] bool can_go_on() const { return !idle() && unwritten().empty(); }
  /// How many pieces wait.
  [[nodiscard]] std::size_t backlog() const { return queue_.size(); }
  [[nodiscard]] bool idle() const { return queue_.empty() && chunks_.empty() && unwritten().empty(); }
  /// Why a stream can't be written. Nothing more goes to that one.
  [[nodiscard]] const std::string& error() const { return error_; }

  [[nodiscard]] bool has_bar() const { return has_bar_; }
  [[nodiscard]] std::size_t bar_width() const;
  /// Passed over while other text is under way.
  void draw_bar(std::string_view bar);
  void erase_bar();

 private:
  struct Sink {
    int descriptor = -1;
    /// What one write can take without waiting, once `poll` has said that it takes anything.
    std::size_t piece_bytes = 0;
    bool is_terminal = false;
  };
  struct Piece {
    enum class Kind : std::uint8_t { chain, chunk, notice };
    Kind kind;
    ChunkId chunk;
  };

  static Sink describe(std::optional<int> descriptor);
  [[nodiscard]] Sink& sink(Stream stream) { return sinks_[static_cast<std::size_t>(stream)]; }
  [[nodiscard]] const Sink& sink(Stream stream) const { return sinks_[static_cast<std::size_t>(stream)]; }
  [[nodiscard]] std::string_view unwritten() const { return std::string_view(text_).substr(written_); }
  /// Fills `text_` with what comes next on one stream. It may reach its limit before it finds any.
  void gather();
  [[nodiscard]] bool write_piece();

  OutputLogReader log_;
  std::array<Sink, 2> sinks_;
  std::deque<Piece> queue_;
  std::deque<std::string> notices_;
  std::set<std::string> notified_;
  // Of the piece in hand, the next on top.
  std::vector<ChunkId> chunks_;
  // The last of its chunks that is not on that stack yet.
  ChunkId unstacked_ = ChunkId::none;
  std::string text_;
  Stream text_stream_ = Stream::output;
  std::size_t written_ = 0;
  std::string error_;
  bool has_bar_ = false;
  bool bar_is_drawn_ = false;
  bool at_line_start_ = true;
};

}  // namespace drover::detail
