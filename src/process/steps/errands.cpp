// Follows each errand from its Start, past its verdict, to the end of its last process.
#include "process/steps/errands.hpp"

namespace drover::detail {

Errands::Id Errands::add(NodeId node, protocol::Start start, protocol::Queue task, OnVerdict on_verdict) {
  const Id id{++last_id_};
  errands_.emplace(id, Errand{node, std::move(start), std::move(task), std::move(on_verdict)});
  unsent_.push_back(id);
  return id;
}

void Errands::stop(Id id) {
  const auto found = errands_.find(id);
  if (found == errands_.end() || found->second.is_stopping) return;
  Errand& errand = found->second;
  errand.on_verdict = nullptr;
  Channel* const channel = errand.slot ? channel_of_(errand.node) : nullptr;
  if (channel == nullptr) return bury(id, {});
  errand.is_stopping = true;
  ++stopping_[errand.node];
  channel->send({.slot = errand.slot.value(), .lease = static_cast<std::uint32_t>(id)}, protocol::Stop{});
}

void Errands::stop_all() {
  for (auto next = errands_.begin(); next != errands_.end();) stop((next++)->first);
}

void Errands::send_due() {
  std::erase_if(unsent_, [&](Id id) {
    const auto found = errands_.find(id);
    if (found == errands_.end()) return true;
    Errand& errand = found->second;
    Channel* const channel = channel_of_(errand.node);
    if (channel == nullptr || stopping_[errand.node] != 0) return false;
    if (free_slots_.empty()) free_slots_.push_back(next_slot_++);
    const protocol::Address address{.slot = free_slots_.back(), .lease = static_cast<std::uint32_t>(id)};
    free_slots_.pop_back();
    errand.slot = address.slot;
    channel->send(address, std::exchange(errand.start, {}));
    channel->send(address, errand.task);
    return true;
  });
}

void Errands::take_report(const protocol::Frame& frame) {
  const Id id{frame.address.lease};
  const auto found = errands_.find(id);
  if (found == errands_.end()) return;
  Errand& errand = found->second;
  if (frame.kind == protocol::Kind::output) {
    const auto output = frame.as<protocol::Output>();
    if (output.is_error_stream) return output_.add_loose(Stream::error, output.bytes);
    const auto verdict = decode_verdict(errand.verdict_bytes += output.bytes);
    if (verdict && errand.on_verdict) std::exchange(errand.on_verdict, nullptr)(*verdict);
  } else if (frame.kind == protocol::Kind::ended || frame.kind == protocol::Kind::lost) {
    bury(id, {.outcome = Outcome::failed, .exited = false});
  }
}

void Errands::lose(NodeId node) {
  lose_if([node](NodeId other) { return other == node; });
}

void Errands::lose_unreachable() {
  lose_if([this](NodeId node) { return channel_of_(node) == nullptr; });
}

void Errands::lose_if(const std::function<bool(NodeId)>& is_lost) {
  std::vector<Id> lost;
  for (auto& [id, errand] : errands_) {
    if (!is_lost(errand.node)) continue;
    lost.push_back(id);
    // No end is awaited, so the keeper's number is not used again.
    const auto slot = std::exchange(errand.slot, std::nullopt);
    if (Channel* const channel = slot ? channel_of_(errand.node) : nullptr) {
      channel->send({.slot = *slot, .lease = static_cast<std::uint32_t>(id)}, protocol::Stop{});
    }
  }
  for (const Id id : lost) {
    bury(id, {.outcome = Outcome::preempted, .exited = false, .note = "one of its nodes was lost"});
  }
}

bool Errands::awaits_verdict(Id id) const {
  const auto found = errands_.find(id);
  return found != errands_.end() && found->second.on_verdict;
}

void Errands::bury(Id id, const StepVerdict& verdict) {
  const auto entry = errands_.extract(id);
  if (!entry) return;
  const Errand& errand = entry.mapped();
  if (errand.slot) free_slots_.push_back(*errand.slot);
  if (errand.is_stopping) --stopping_[errand.node];
  if (errand.on_verdict) errand.on_verdict(verdict);
}

}  // namespace drover::detail
