// Copies chunks from the output log to the output and error streams.
#include "process/console.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>

#include <climits>

namespace drover::detail {
namespace {

constexpr std::size_t console_text_bytes = std::size_t{64} << 10;
// After this much the driver gets a turn.
constexpr int most_writes_in_a_turn = 64;
constexpr int most_steps_in_a_gather = 1024;
constexpr std::size_t most_distinct_notices = 100;

mode_t file_type(std::optional<int> descriptor) {
  struct stat status {};
  return descriptor && ::fstat(*descriptor, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool takes_bytes_now(int descriptor) {
  pollfd watch = watch_writing(descriptor, true);
  return ::poll(&watch, 1, 0) > 0;
}

}  // namespace

Console::Console(const std::filesystem::path& output_log, const RunOptions& options)
    : log_(output_log),
      sinks_{describe(options.output), describe(options.error)},
      // The program at the far end of a pipe would write across the bar.
      has_bar_(options.progress_bar && sink(Stream::error).is_terminal &&
               file_type(options.output) != S_IFIFO) {}

Console::Sink Console::describe(std::optional<int> descriptor) {
  if (!descriptor) return {};
  const bool is_terminal = ::isatty(*descriptor) != 0;
  const mode_t type = file_type(descriptor);
  const bool has_reader = is_terminal || type == S_IFIFO || type == S_IFSOCK;
  return {
      .descriptor = *descriptor, .piece_bytes = has_reader ? PIPE_BUF : SIZE_MAX, .is_terminal = is_terminal};
}

void Console::print_chain(ChunkId last) {
  if (last != ChunkId::none) queue_.push_back({Piece::Kind::chain, last});
}

void Console::print_chunk(ChunkId chunk) { queue_.push_back({Piece::Kind::chunk, chunk}); }

void Console::notify(const std::string& text) {
  if (notified_.size() == most_distinct_notices || !notified_.insert(text).second) return;
  notices_.push_back("drover: " + text + '\n');
  queue_.push_back({Piece::Kind::notice, ChunkId::none});
}

void Console::gather() {
  text_.clear();
  written_ = 0;
  const auto append = [&](Stream stream, std::string_view bytes) {
    if (sink(stream).descriptor < 0) return true;
    if (!text_.empty() && stream != text_stream_) return false;
    text_stream_ = stream;
    text_ += bytes;
    return true;
  };
  for (int steps = 0; steps < most_steps_in_a_gather && text_.size() < console_text_bytes &&
                      !(chunks_.empty() && queue_.empty());
       ++steps) {
    if (unstacked_ != ChunkId::none) {
      chunks_.push_back(unstacked_);
      unstacked_ = log_.previous(unstacked_);
      continue;
    }
    if (!chunks_.empty()) {
      const OutputLogReader::Chunk chunk = log_.read(chunks_.back());
      if (!append(chunk.stream, chunk.bytes)) return;
      chunks_.pop_back();
      continue;
    }
    const Piece piece = queue_.front();
    if (piece.kind == Piece::Kind::notice) {
      if (!append(Stream::error, notices_.front())) return;
      notices_.pop_front();
    } else {
      chunks_.push_back(piece.chunk);
      if (piece.kind == Piece::Kind::chain) unstacked_ = log_.previous(piece.chunk);
    }
    queue_.pop_front();
  }
}

void Console::write() {
  for (int writes = 0; writes < most_writes_in_a_turn; ++writes) {
    if (unwritten().empty()) gather();
    if (unwritten().empty() || !write_piece()) return;
  }
  if (unwritten().empty()) gather();
}

bool Console::write_piece() {
  Sink& to = sink(text_stream_);
  if (!takes_bytes_now(to.descriptor)) return false;
  if (to.is_terminal) erase_bar();
  const std::string_view piece = unwritten().substr(0, to.piece_bytes);
  const ssize_t size = ::write(to.descriptor, piece.data(), piece.size());
  if (size > 0) {
    written_ += static_cast<std::size_t>(size);
    if (to.is_terminal) at_line_start_ = text_[written_ - 1] == '\n';
  } else if (errno != EAGAIN && errno != EINTR) {
    const std::string cause = std::generic_category().message(errno);
    error_ = std::string("cannot write to standard ") +
             (text_stream_ == Stream::output ? "output: " : "error: ") + cause;
    to.descriptor = -1;
    written_ = text_.size();
  }
  return true;
}

pollfd Console::writing() const { return watch_writing(sink(text_stream_).descriptor, !unwritten().empty()); }

std::size_t Console::bar_width() const {
  winsize size{};
  ::ioctl(sink(Stream::error).descriptor, TIOCGWINSZ, &size);
  // A full line would wrap, and could not be erased.
  return size.ws_col == 0 ? 79 : size.ws_col - 1U;
}

void Console::draw_bar(std::string_view bar) {
  const int terminal = sink(Stream::error).descriptor;
  if (!idle() || !at_line_start_ || !takes_bytes_now(terminal)) return;
  const std::string text = std::string("\r").append(bar) + "\x1b[K";
  bar_is_drawn_ = ::write(terminal, text.data(), text.size()) > 0;
}

void Console::erase_bar() {
  constexpr std::string_view erase = "\r\x1b[K";
  if (bar_is_drawn_) bar_is_drawn_ = ::write(sink(Stream::error).descriptor, erase.data(), erase.size()) < 0;
}

}  // namespace drover::detail
