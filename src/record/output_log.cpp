// Writes and reads the chunks of the output log.
#include "record/output_log.hpp"

#include <fcntl.h>

#include "record/format.hpp"
#include "record/run_folder.hpp"
#include "system/little_endian.hpp"

namespace drover::detail {
namespace {

constexpr std::size_t checksum_bytes = 4;
constexpr std::size_t chunk_header_bytes = 17;
constexpr std::size_t most_chunk_bytes = std::size_t{1} << 20;
constexpr std::size_t most_pending_log_bytes = std::size_t{256} << 10;
// Many small chunks come with one read.
constexpr std::size_t least_log_read_bytes = 4096;

std::uint64_t offset_of(ChunkId chunk) { return static_cast<std::uint64_t>(chunk) - 1; }

}  // namespace

OutputLogWriter::OutputLogWriter(const std::filesystem::path& file, std::uint64_t recorded_bytes)
    : file_(open_run_file(file, O_WRONLY | O_CREAT | O_APPEND)),
      failure_("cannot write task output to " + file.string()),
      size_(recorded_bytes) {
  // Drops a torn tail. If a power cut left the file short instead, new chunks must not take the old ones'
  // ids.
  checked(::ftruncate(file_.get(), static_cast<off_t>(size_)), failure_);
}

ChunkId OutputLogWriter::append(ChunkId previous, Stream stream, std::string_view bytes) {
  do {
    const std::string_view part = bytes.substr(0, most_chunk_bytes);
    bytes.remove_prefix(part.size());
    const std::size_t at = pending_.size();
    pending_.append(chunk_header_bytes, '\0').append(part);
    store_number(&pending_[at + 4], static_cast<std::uint64_t>(previous), 8);
    store_number(&pending_[at + 12], part.size(), 4);
    store_number(&pending_[at + 16], stream == Stream::error ? 2 : 1, 1);
    store_number(&pending_[at], checksum(std::string_view(pending_).substr(at + checksum_bytes)),
                 checksum_bytes);
    previous = ChunkId{size_ + 1};
    size_ += chunk_header_bytes + part.size();
  } while (!bytes.empty());
  if (pending_.size() >= most_pending_log_bytes) flush();
  return previous;
}

void OutputLogWriter::flush() {
  write_all(file_.get(), pending_, failure_);
  pending_.clear();
}

struct OutputLogReader::Header {
  std::uint64_t checksum;
  ChunkId previous;
  std::size_t size;
  Stream stream;
};

std::string_view OutputLogReader::bytes_at(std::uint64_t offset, std::size_t size) {
  if (offset < window_offset_ || offset - window_offset_ + size > window_.size()) {
    if (!file_) file_ = open_run_file(path_, O_RDONLY);
    window_.resize(std::max(size, least_log_read_bytes));
    const ssize_t got = ::pread(file_.get(), window_.data(), window_.size(), static_cast<off_t>(offset));
    window_.resize(static_cast<std::size_t>(checked(got, "cannot read the output log")));
    window_offset_ = offset;
    if (window_.size() < size) throw_damaged(path_, "it ends too soon");
  }
  return std::string_view(window_).substr(offset - window_offset_, size);
}

OutputLogReader::Header OutputLogReader::header(ChunkId chunk) {
  const std::string_view bytes = bytes_at(offset_of(chunk), chunk_header_bytes);
  const Header header{.checksum = load_number(bytes.substr(0, 4)),
                      .previous = ChunkId{load_number(bytes.substr(4, 8))},
                      .size = load_number(bytes.substr(12, 4)),
                      .stream = bytes[16] == 2 ? Stream::error : Stream::output};
  if (header.previous >= chunk || header.size > most_chunk_bytes) {
    throw_damaged(path_, "no output starts at byte " + std::to_string(offset_of(chunk)));
  }
  return header;
}

OutputLogReader::Chunk OutputLogReader::read(ChunkId chunk) {
  const Header head = header(chunk);
  const std::string_view whole = bytes_at(offset_of(chunk), chunk_header_bytes + head.size);
  if (checksum(whole.substr(checksum_bytes)) != head.checksum) {
    throw_damaged(path_, "the output at byte " + std::to_string(offset_of(chunk)) + " fails its checksum");
  }
  return {.previous = head.previous, .stream = head.stream, .bytes = whole.substr(chunk_header_bytes)};
}

ChunkId OutputLogReader::previous(ChunkId chunk) { return header(chunk).previous; }

void OutputLogReader::stack_chain(ChunkId last, std::vector<ChunkId>& stack) {
  for (; last != ChunkId::none; last = previous(last)) stack.push_back(last);
}

}  // namespace drover::detail
