// Reads lines as people's tools write them.
#include "process/input_lines.hpp"

#include <fmt/format.h>

#include "system/waiting.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

constexpr std::size_t input_block_bytes = std::size_t{64} << 10;
constexpr std::size_t most_input_bytes = std::size_t{1} << 20;

}  // namespace

InputLines::Block InputLines::read() {
  lines_.clear();
  count_ = 0;
  const std::size_t kept = unfinished_.size();
  unfinished_.resize(kept + input_block_bytes);
  const ssize_t size = ::read(input_.descriptor, &unfinished_[kept], input_block_bytes);
  if (size < 0 && errno != EINTR && errno != EAGAIN) refuse_line(std::generic_category().message(errno));
  unfinished_.resize(kept + static_cast<std::size_t>(std::max<ssize_t>(size, 0)));

  std::string_view rest = unfinished_;
  for (std::size_t end = 0; !ended_ && (end = rest.find(input_.separator)) != std::string_view::npos;) {
    add_line(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  if (!ended_ && !rest.empty() && (size == 0 || rest.size() > most_input_bytes)) add_line(rest);
  if (size == 0) ended_ = true;
  unfinished_.erase(0, unfinished_.size() - rest.size());
  return {.lines = lines_, .count = count_};
}

void InputLines::add_line(std::string_view line) {
  const bool is_text = input_.separator != '\0';
  if (is_text && line.find('\0') != std::string_view::npos) {
    return refuse_line(
        "it holds a NUL byte; use -0 if NULs separate the inputs, or save UTF-16 text as UTF-8");
  }
  if (line.size() > most_input_bytes) return refuse_line("it is longer than 1 MiB");
  if (is_text && line_number_ == 1) line = without_byte_order_mark(line);
  if (is_text && line.ends_with('\r')) line.remove_suffix(1);
  ++line_number_;
  if (is_text && line.empty()) return;
  lines_.append(line) += '\0';
  ++count_;
}

void InputLines::refuse_line(std::string_view cause) {
  error_ = fmt::format("standard input, line {}: {}", line_number_, cause);
  ended_ = true;
}

}  // namespace drover::detail
