// How something ended, posted as a file in the run's folder for processes on any node to wait for.
// A file appears whole or not at all.
#pragma once

#include <filesystem>
#include <optional>

#include "process/agent/protocol.hpp"

namespace drover::detail {

/// Only its outcome, exit code, signal, note and `may_retry` mean anything.
using StepVerdict = protocol::Ended;

[[nodiscard]] std::string encode_verdict(const StepVerdict& verdict);
/// None if `bytes` are not a whole verdict.
[[nodiscard]] std::optional<StepVerdict> decode_verdict(std::string_view bytes);

/// Makes the folders above `file`, and replaces what was there.
void post_file(const std::filesystem::path& file, std::string_view content);
/// None while it has not been posted.
[[nodiscard]] std::optional<StepVerdict> read_verdict(const std::filesystem::path& file);

}  // namespace drover::detail
