// What all tasks of a run wrote, in one file that only grows. Each chunk points to the one before it of the
// same attempt, so an attempt's whole output is named by one number however large it is.
//
// A chunk is a CRC-32 of the rest (4 bytes), the previous chunk (8), the size (4), the stream (1), and the
// bytes. Numbers are little-endian.
#pragma once

#include <drover/run_record.hpp>

#include <vector>

#include "system/posix.hpp"

namespace drover::detail {

/// One more than a chunk's offset in the file.
enum class ChunkId : std::uint64_t { none };

class OutputLogWriter {
 public:
  /// The record names no byte from `recorded_bytes` on.
  OutputLogWriter(const std::filesystem::path& file, std::uint64_t recorded_bytes);

  [[nodiscard]] ChunkId append(ChunkId previous, Stream stream, std::string_view bytes);
  /// Hands all chunks to the system, where readers see them.
  void flush();
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  Descriptor file_;
  std::string failure_;
  std::string pending_;
  std::uint64_t size_ = 0;
};

class OutputLogReader {
 public:
  explicit OutputLogReader(std::filesystem::path file) : path_(std::move(file)) {}

  struct Chunk {
    ChunkId previous;
    Stream stream;
    /// Valid until the next call.
    std::string_view bytes;
  };
  [[nodiscard]] Chunk read(ChunkId chunk);
  [[nodiscard]] ChunkId previous(ChunkId chunk);
  /// Adds `last` and the chunks before it to `stack`, so that the first is on top.
  void stack_chain(ChunkId last, std::vector<ChunkId>& stack);

 private:
  struct Header;
  [[nodiscard]] Header header(ChunkId chunk);
  [[nodiscard]] std::string_view bytes_at(std::uint64_t offset, std::size_t size);

  std::filesystem::path path_;
  Descriptor file_;
  std::string window_;
  std::uint64_t window_offset_ = 0;
};

}  // namespace drover::detail
