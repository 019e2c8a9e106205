// All the agents of a run, each from its launch until its process is gone and none of its tasks can be
// running. A turn costs what the agents that have spoken cost; only a heartbeat visits them all.
//
// A remote agent holds a permit that ends one `patience` after the driver last heard from it. So a node that
// can't be reached has ended its tasks by a time that the driver knows, and only then is it `vacated`.
#pragma once

#include <csignal>
#include <functional>
#include <map>

#include "process/agent_link.hpp"

namespace drover::detail {

struct Trouble {
  enum class Kind : std::uint8_t {
    lost,
    /// It answers, but its machine can't run tasks.
    unusable,
    /// It is another version of drover, so trying again is in vain.
    incompatible,
  };
  Kind kind = Kind::lost;
  std::string cause{};
};

/// Every agent ends with `exited` and, in either order, `vacated`.
class AgentListener {
 public:
  AgentListener() = default;
  AgentListener(const AgentListener&) = delete;
  AgentListener& operator=(const AgentListener&) = delete;
  virtual ~AgentListener() = default;

  virtual void agent_ready(AgentLink& agent) = 0;
  /// A frame about a lease, a notice or a fault.
  virtual void agent_reported(AgentLink& agent, const protocol::Frame& frame) = 0;
  /// At most once, and not for one that was sent away. It is on its way out.
  virtual void agent_failed(AgentLink& agent, const Trouble& trouble) = 0;
  /// Whatever it has not reported as ended is lost, and may run elsewhere.
  virtual void agent_vacated(AgentId agent) = 0;
  virtual void agent_exited(AgentId agent) = 0;
};

class Agents {
 public:
  Agents(protocol::Setup setup, AgentListener& listener);
  Agents(const Agents&) = delete;
  Agents& operator=(const Agents&) = delete;
  ~Agents();

  [[nodiscard]] const protocol::Setup& setup() const { return setup_; }
  AgentId launch(const Launch& launch);
  /// Null unless the agent is ready and still listens. What is sent goes out with the next `flush`.
  [[nodiscard]] Channel* channel(AgentId id);
  /// Null once it is gone.
  [[nodiscard]] const AgentLink* find(AgentId id) const;
  /// Lets its tasks and workers end by themselves.
  void finish(AgentId id, Instant now);
  /// Has its tasks ended.
  void dismiss(AgentId id, Instant now);
  void finish_all(Instant now);
  void dismiss_all(Instant now);
  /// Ends them all without telling the listener, and waits for their processes.
  void abandon_all();

  /// Whether it has been given up or sent away, but is not yet vacated.
  [[nodiscard]] bool is_vacating(AgentId id) const;
  /// Whether any process is left.
  [[nodiscard]] bool any_running() const { return running_ != 0; }
  /// How long after it was given a permit the tasks of a remote agent can run at most.
  [[nodiscard]] Duration longest_survival() const;

  void flush();
  /// Adds what to wait for: first what `read` needs, if `listening`.
  void watch(std::vector<pollfd>& watched, bool listening) const;
  /// Takes what has arrived. `clock` gives the time, which must not be before the bytes came.
  void read(const std::function<Instant()>& clock);
  [[nodiscard]] Instant next_check() const { return next_check_; }
  /// Extends permits, and acts on silence. That does not count while the driver is not `listening`.
  void check(Instant now, bool listening);

 private:
  enum class Phase : std::uint8_t { serving, finishing, dismissed };
  struct Entry {
    Entry(AgentId id, const Launch& launch, const protocol::Setup& setup)
        : link(id, launch, setup), answer_by(launch.answer_by) {}

    AgentLink link;
    Instant answer_by;
    Phase phase = Phase::serving;
    Instant last_heard{};
    /// When the permits that it was sent end.
    Instant permit_end{};
    Instant vacate_at = Instant::max();
    /// When its launcher gets `next_signal`, should it still be there.
    Instant signal_at = Instant::max();
    int next_signal = SIGTERM;
    /// Held until the launcher has exited, and so has said all that it has to.
    std::optional<Trouble> failed_launch{};
    bool is_vacated = false;
    bool has_exited = false;
    bool has_unflushed = false;
  };

  void watch_for(int descriptor, AgentId id);
  void stop_watching(int descriptor);
  void mark_unflushed(Entry& entry);
  void receive(Entry& entry, const std::function<Instant()>& clock);
  void take_frame(Entry& entry, const protocol::Frame& frame, Instant now);
  void extend_permit(Entry& entry);
  void fail(Entry& entry, Trouble trouble, Instant now);
  void dismiss(Entry& entry, Instant now);
  void close(Entry& entry, Instant now);
  void vacate(Entry& entry);
  void collect(Entry& entry);
  void await_answer(Entry& entry, Instant now, bool listening);
  void check_one(Entry& entry, Instant now, bool beats);
  void check_by(Instant time) { next_check_ = std::min(next_check_, time); }

  protocol::Setup setup_;
  AgentListener& listener_;
  Descriptor events_;
  std::map<AgentId, Entry> entries_;
  std::vector<AgentId> unflushed_;
  std::uint32_t launched_ = 0;
  std::size_t running_ = 0;
  Instant next_check_ = Instant::max();
  Instant next_beat_{};
};

}  // namespace drover::detail
