// What the benchmarks of whole commands share: a scratch folder, and starting a process.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace drover::bench {

using Words = std::vector<std::string>;

/// It is removed when the program exits.
[[nodiscard]] const std::filesystem::path& scratch();

struct Exit {
  /// -1 if it was killed.
  int status = -1;
  /// Of the largest process.
  double peak_mib = 0;

  [[nodiscard]] bool ok() const { return status == 0; }
};

/// With an `input`, the process reads that file and its output is discarded. Throws std::system_error.
[[nodiscard]] pid_t spawn(Words words, const std::filesystem::path& input = {});
Exit reap(pid_t child);
inline Exit execute(Words words, const std::filesystem::path& input = {}) {
  return reap(spawn(std::move(words), input));
}

}  // namespace drover::bench
