// Prints what POSIX `cksum` would for every file below a folder, in the order of their paths.
// Large and small files run under a quota each, so a few long reads never hold up the many short ones.
#include <drover/drover.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <span>
#include <vector>

namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t large_file_bytes = 1 << 20;

constexpr std::array<std::uint32_t, 256> crc_table = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte << 24;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc >> 31) != 0 ? 0x04C11DB7U : 0);
    table[byte] = crc;
  }
  return table;
}();

struct Checksum {
  std::uint32_t crc = 0;
  std::uintmax_t bytes = 0;
};

struct File {
  fs::path path;
  std::optional<Checksum> checksum{};
};

Checksum checksum_of(const fs::path& path) {
  Checksum sum;
  const auto feed = [&](unsigned char byte) { sum.crc = (sum.crc << 8) ^ crc_table[(sum.crc >> 24) ^ byte]; };
  std::ifstream file(path, std::ios::binary);
  for (std::array<char, 1 << 16> block; file;) {
    const auto size = static_cast<std::size_t>(file.read(block.data(), block.size()).gcount());
    for (const char byte : std::span(block).first(size)) feed(static_cast<unsigned char>(byte));
    sum.bytes += size;
  }
  if (!file.eof()) throw std::runtime_error("can't read " + path.string());
  for (std::uintmax_t length = sum.bytes; length != 0; length >>= 8) feed(static_cast<unsigned char>(length));
  sum.crc = ~sum.crc;
  return sum;
}

bool checksum_tree(const fs::path& root) {
  std::vector<File> files;
  std::vector<std::size_t> small;
  std::vector<std::size_t> large;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    if (!entry.is_regular_file()) continue;
    (entry.file_size() < large_file_bytes ? small : large).push_back(files.size());
    files.push_back({entry.path()});
  }

  // These tasks wait for the disk, so there are more slots than a small machine has CPUs.
  drover::Dispatcher dispatcher({.slots = 8});
  dispatcher.set_quota("small", {.slots = 6});
  dispatcher.set_quota("large", {.slots = 2});
  const auto submit = [&](const char* quota, std::span<const std::size_t> chosen) {
    dispatcher.submit({.name = quota, .tasks = chosen.size(), .quota = quota, .retries = 1},
                      [&files, chosen](drover::Task task) {
                        File& file = files[chosen[task.index()]];
                        file.checksum = checksum_of(file.path);
                      });
  };
  submit("small", small);
  submit("large", large);
  const drover::JobResult result = dispatcher.wait();

  // A task that throws fails alone: the other files still get their lines.
  std::ranges::sort(files, {}, [](const File& file) -> const std::string& { return file.path.native(); });
  for (const auto& [path, checksum] : files) {
    if (checksum) {
      std::cout << checksum->crc << ' ' << checksum->bytes << ' ' << path.string() << '\n';
    } else {
      std::cerr << "checksum_tree: can't read " << path.string() << '\n';
    }
  }
  return result.ok();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: checksum_tree FOLDER\n";
    return 2;
  }
  try {
    return checksum_tree(argv[1]) ? 0 : 1;
  } catch (const fs::filesystem_error& error) {
    std::cerr << "checksum_tree: " << error.what() << '\n';
    return 2;
  }
}
