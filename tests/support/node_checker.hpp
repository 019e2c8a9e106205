// Judges what became of a run's nodes, from its workload, attempts and node events alone.
// It shares no code with the sizer.
#pragma once

#include <drover/summary.hpp>
#include <drover/workload.hpp>

#include "support/attempt_rows.hpp"

namespace drover::test {

/// A NodeEvent that owns its text.
struct NodeRow {
  explicit NodeRow(const NodeEvent& event)
      : at(event.at.time_since_epoch()),
        kind(event.kind),
        pool(event.pool),
        name(event.name),
        cause(event.cause),
        price(event.price),
        pending(event.pending) {}

  Duration at;
  NodeEvent::Kind kind;
  std::string pool;
  std::string name;
  std::string cause;
  double price;
  std::uint32_t pending;
};

/// Returns one line for each rule that the run broke: an attempt on a node that was not there or was broken,
/// a node that joined without booting, a pool outside its size or past a core limit, a task stopped by the
/// built-in scaler, or node-hours that do not add up. Spot nodes are known by a price that differs.
[[nodiscard]] std::vector<std::string> check_nodes(const Workload& workload,
                                                   const std::vector<AttemptRow>& attempts,
                                                   const std::vector<NodeRow>& events,
                                                   const Summary& summary);

}  // namespace drover::test
