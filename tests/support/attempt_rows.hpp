// The attempts CSV, read back for tests.
#pragma once

#include <drover/values.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace drover::test {

struct AttemptRow {
  struct Share {
    std::string node;
    std::uint64_t slots = 0;
  };

  std::string job;
  TaskIndex task = 0;
  std::uint64_t attempt = 0;
  std::vector<Share> nodes;
  Duration ready{};
  Duration start{};
  Duration end{};
  std::string outcome;
  std::string exit_code;
};

/// Throws std::runtime_error if the header or a row is malformed.
[[nodiscard]] std::vector<AttemptRow> parse_attempt_rows(std::string_view csv);

}  // namespace drover::test
