// Commands that the driver has a node run outside the Scheduler: they hold no slot and are no attempts.
// Each is a lease of one task, on a keeper whose number no task's slot has.
#pragma once

#include <functional>
#include <map>

#include "process/agent/channel.hpp"
#include "process/agent/verdict_file.hpp"
#include "process/output_router.hpp"

namespace drover::detail {

class Errands {
 public:
  enum class Id : std::uint32_t { none };
  using OnVerdict = std::function<void(const StepVerdict&)>;
  /// Null while the node has no agent that is ready.
  using ChannelOf = std::function<Channel*(NodeId)>;

  Errands(ChannelOf channel_of, OutputRouter& output) : channel_of_(std::move(channel_of)), output_(output) {}

  /// `start` carries the program of a node task, and `task` the index and attempt that it is told.
  /// `on_verdict` is called once, unless the errand is stopped first. If its node is lost, with `preempted`.
  Id add(NodeId node, protocol::Start start, protocol::Queue task, OnVerdict on_verdict);
  /// Ends the errand and what it has left running. It may have ended already.
  void stop(Id id);
  void stop_all();
  /// Sends those that were added. They wait while another is being stopped on their node, since it may hold
  /// what they need, such as a port.
  void send_due();

  [[nodiscard]] static bool is_for_errand(const protocol::Frame& frame) {
    return frame.address.slot >= first_slot;
  }
  void take_report(const protocol::Frame& frame);
  /// The node has left the run. If its agent is still there, what runs for it is ended.
  void lose(NodeId node);
  /// Gives up on those whose node has no agent.
  void lose_unreachable();

  [[nodiscard]] bool awaits_verdict(Id id) const;
  [[nodiscard]] bool empty() const { return errands_.empty(); }

 private:
  static constexpr std::uint32_t first_slot = 1U << 31;

  struct Errand {
    NodeId node;
    protocol::Start start;
    protocol::Queue task;
    /// Empty once it has been called, or the errand stopped.
    OnVerdict on_verdict;
    /// None until it is sent.
    std::optional<std::uint32_t> slot{};
    bool is_stopping = false;
    std::string verdict_bytes{};
  };

  void lose_if(const std::function<bool(NodeId)>& is_lost);
  /// For an errand that is gone. `verdict` counts if it has given none.
  void bury(Id id, const StepVerdict& verdict);

  ChannelOf channel_of_;
  OutputRouter& output_;
  std::map<Id, Errand> errands_;
  std::vector<Id> unsent_;
  std::map<NodeId, std::size_t> stopping_;
  std::vector<std::uint32_t> free_slots_;
  std::uint32_t next_slot_ = first_slot;
  std::uint32_t last_id_ = 0;
};

}  // namespace drover::detail
