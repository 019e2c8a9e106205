// Requests to a live run from other processes, over a Unix socket in the run's private folder.
// A request is one packet, a verb's letter and then a job's name. So is the answer: '+' or '-', and then
// text.
#pragma once

#include <poll.h>

#include <functional>
#include <optional>
#include <vector>

#include "record/run_folder.hpp"

namespace drover::detail {

enum class ControlVerb : char { why = 'w', cancel = 'c' };

class ControlServer {
 public:
  /// The caller holds the driver's lock.
  explicit ControlServer(const RunFolder& folder);
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;
  ~ControlServer();

  /// Adds what to wait for.
  void watch(std::vector<pollfd>& watched) const;
  /// Returns the answer, or throws InvalidRequest to refuse.
  using Handler = std::function<std::string(ControlVerb, std::string_view job)>;
  /// Answers the requests that have arrived. It never waits for a client.
  void serve(const Handler& handle);

 private:
  std::filesystem::path path_;
  Descriptor listener_;
  std::vector<Descriptor> clients_;
};

/// None if no driver is there. Throws InvalidRequest if the driver refuses.
[[nodiscard]] std::optional<std::string> ask_driver(const RunFolder& folder, ControlVerb verb,
                                                    std::string_view job);

}  // namespace drover::detail
