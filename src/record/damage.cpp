// Looks for damage before a run is resumed, without writing to the record.
#include <endian.h>
#include <fmt/format.h>

#include <array>
#include <fstream>

#include "record/format.hpp"

namespace drover::detail {
namespace {

/// The running checksum of SQLite's write-ahead log (sqlite.org/fileformat.html, section 4.2).
struct WalSum {
  std::uint32_t first = 0;
  std::uint32_t second = 0;

  void add(std::span<const std::uint32_t> words, bool big_endian) {
    const auto value = [&](std::uint32_t word) { return big_endian ? be32toh(word) : le32toh(word); };
    for (std::size_t at = 0; at < words.size(); at += 2) {
      first += value(words[at]) + second;
      second += value(words[at + 1]) + first;
    }
  }
  static WalSum stored_at(std::span<const std::uint32_t> words) {
    return {be32toh(words[0]), be32toh(words[1])};
  }
  friend bool operator==(const WalSum&, const WalSum&) = default;
};

bool read_words(std::istream& file, std::span<std::uint32_t> words) {
  return file.read(reinterpret_cast<char*>(words.data()), static_cast<std::streamsize>(words.size_bytes()))
      .good();
}

/// SQLite takes the first bad frame of its log for a torn last write, and silently drops all that follows.
/// If a sound commit follows, that would forget recorded successes and run them again.
void check_write_ahead_log(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::array<std::uint32_t, 8> header{};
  if (!read_words(file, header)) return;
  const auto refuse = [&](std::size_t offset) {
    throw_damaged(
        path, fmt::format("it is unreadable at byte {0}, though more follows; to give up what was recorded "
                          "from there on, and run it again, truncate the file to {0} bytes",
                          offset));
  };
  const bool big_endian = (be32toh(header[0]) & 1) != 0;
  const std::uint32_t page_bytes = be32toh(header[2]);
  WalSum sum;
  sum.add(std::span(header).first(6), big_endian);
  if (sum != WalSum::stored_at(std::span(header).last(2)) || !std::has_single_bit(page_bytes) ||
      page_bytes < 512 || page_bytes > 65536) {
    refuse(0);
  }

  constexpr std::size_t frame_header_words = 6;
  std::vector<std::uint32_t> words(frame_header_words + page_bytes / 4);
  const std::span frame(words);
  std::optional<std::size_t> first_bad;
  for (std::size_t offset = sizeof header; read_words(file, frame); offset += frame.size_bytes()) {
    sum.add(frame.first(2), big_endian);
    sum.add(frame.subspan(frame_header_words), big_endian);
    const WalSum stored = WalSum::stored_at(frame.subspan(4));
    const bool sound = std::exchange(sum, stored) == stored && frame[2] == header[4] && frame[3] == header[5];
    const bool commits = frame[1] != 0;
    if (!sound && !first_bad) first_bad = offset;
    if (sound && commits && first_bad) refuse(*first_bad);
  }
}

}  // namespace

void check_for_damage(const RunFolder& folder) {
  check_write_ahead_log(folder.write_ahead_log());
  const Database database = open_record(folder);
  if (database.one_row("PRAGMA quick_check(1)").bytes(0) != "ok")
    database.damaged("some of its pages are malformed");

  Statement inputs = database.prepare("SELECT checksum, lines FROM inputs");
  while (inputs.step()) {
    if (checksum(inputs.bytes(1)) != inputs.number(0)) database.damaged("an input fails its checksum");
  }
  const Statement successes = database.one_row(
      "SELECT (SELECT coalesce(sum(succeeded), 0) FROM jobs), (SELECT count(*) FROM attempts WHERE outcome = "
      "'succeeded')");
  if (successes.number(0) != successes.number(1)) database.damaged("its jobs and its attempts disagree");
}

}  // namespace drover::detail
