// Waits on all agents through one epoll descriptor, and leads each through its life.
#include "process/agents.hpp"

#include <sys/epoll.h>
#include <sys/resource.h>

#include <thread>

#include "scheduler/deadline_after.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

// For a keeper to wake, and for KILL to take effect.
constexpr Duration time_for_tasks_to_die = std::chrono::seconds(1);
constexpr Duration time_for_launcher_to_exit = std::chrono::seconds(5);
constexpr std::size_t most_agents_in_a_turn = 64;

/// A remote agent takes two descriptors, and the usual soft limit is 1024.
void allow_descriptors_for(std::size_t agents) {
  constexpr std::size_t others = 64;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || 2 * agents + others <= limit.rlim_cur) return;
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, 4 * agents + others);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Agents::Agents(protocol::Setup setup, AgentListener& listener)
    : setup_(std::move(setup)),
      listener_(listener),
      events_(checked(::epoll_create1(EPOLL_CLOEXEC), "cannot wait for agents")) {}

Agents::~Agents() { abandon_all(); }

void Agents::abandon_all() {
  for (auto& [id, entry] : entries_) {
    entry.link.close();
    if (entry.link.is_remote() && !entry.link.ready()) entry.link.signal(SIGTERM);
  }
  // A local agent always leaves. A launcher may hang.
  const auto is_gone = [](auto& item) {
    return !item.second.link.is_remote() || item.second.link.has_exited();
  };
  for (const int signal : {SIGTERM, SIGKILL}) {
    const SteadyTime limit = deadline_after(steady_now() + time_for_launcher_to_exit, setup_.grace);
    while (!std::ranges::all_of(entries_, is_gone) && steady_now() < limit)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    for (auto& item : entries_) {
      if (!is_gone(item)) item.second.link.signal(signal);
    }
  }
  entries_.clear();
  unflushed_.clear();
  running_ = 0;
}

AgentId Agents::launch(const Launch& launch) {
  if (setup_.is_remote()) allow_descriptors_for(entries_.size() + 1);
  const AgentId id{++launched_};
  Entry& entry = entries_.try_emplace(id, id, launch, setup_).first->second;
  ++running_;
  watch_for(entry.link.channel().reading().fd, id);
  mark_unflushed(entry);
  check_by(entry.answer_by);
  return id;
}

void Agents::watch_for(int descriptor, AgentId id) {
  epoll_event event{.events = EPOLLIN, .data = {.u32 = static_cast<std::uint32_t>(id)}};
  checked(::epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &event), "cannot wait for an agent");
}

// Closing is not enough while a process that the host has forked holds a copy.
void Agents::stop_watching(int descriptor) { ::epoll_ctl(events_.get(), EPOLL_CTL_DEL, descriptor, nullptr); }

void Agents::mark_unflushed(Entry& entry) {
  if (!std::exchange(entry.has_unflushed, true)) unflushed_.push_back(entry.link.id());
}

Channel* Agents::channel(AgentId id) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.phase == Phase::dismissed || !found->second.link.ready())
    return nullptr;
  mark_unflushed(found->second);
  return &found->second.link.channel();
}

const AgentLink* Agents::find(AgentId id) const {
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : &found->second.link;
}

bool Agents::is_vacating(AgentId id) const {
  const auto found = entries_.find(id);
  return found != entries_.end() && found->second.phase == Phase::dismissed && !found->second.is_vacated;
}

void Agents::finish(AgentId id, Instant now) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.phase != Phase::serving) return;
  Entry& entry = found->second;
  if (!entry.link.ready()) return dismiss(entry, now);
  channel(id)->send({}, protocol::Finish{});
  entry.phase = Phase::finishing;
}

void Agents::dismiss(AgentId id, Instant now) {
  if (const auto found = entries_.find(id); found != entries_.end()) dismiss(found->second, now);
}

void Agents::finish_all(Instant now) {
  for (const auto& [id, entry] : entries_) finish(id, now);
}

void Agents::dismiss_all(Instant now) {
  for (auto& [id, entry] : entries_) dismiss(entry, now);
}

void Agents::dismiss(Entry& entry, Instant now) {
  if (std::exchange(entry.phase, Phase::dismissed) == Phase::dismissed) return;
  entry.link.end_input();
  if (!entry.link.is_remote()) return;
  // One that never had a permit has no tasks, and its request may still be in a queue.
  const bool had_permit = entry.permit_end != Instant{};
  entry.vacate_at = had_permit ? deadline_after(entry.permit_end + time_for_tasks_to_die, setup_.grace) : now;
  entry.signal_at = had_permit            ? entry.vacate_at
                    : entry.failed_launch ? now + time_for_launcher_to_exit
                                          : now;
  check_by(entry.vacate_at);
}

Duration Agents::longest_survival() const {
  return deadline_after(Instant(setup_.patience + time_for_tasks_to_die), setup_.grace).time_since_epoch();
}

void Agents::flush() {
  std::erase_if(unflushed_, [&](AgentId id) {
    const auto found = entries_.find(id);
    if (found == entries_.end() || found->second.phase == Phase::dismissed) return true;
    Entry& entry = found->second;
    entry.link.channel().flush();
    entry.has_unflushed = entry.link.channel().has_unsent();
    return !entry.has_unflushed;
  });
}

void Agents::watch(std::vector<pollfd>& watched, bool listening) const {
  watched.push_back(watch_reading(events_.get(), listening));
  for (const AgentId id : unflushed_) {
    const AgentLink* link = find(id);
    if (link != nullptr && link->is_open()) watched.push_back(link->writing());
  }
}

void Agents::read(const std::function<Instant()>& clock) {
  std::array<epoll_event, most_agents_in_a_turn> events;  // NOLINT(*-member-init): epoll_wait() fills it
  const int count = std::max(0, ::epoll_wait(events_.get(), events.data(), events.size(), 0));
  for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
    const auto found = entries_.find(AgentId{event.data.u32});  // NOLINT(*-union-access)
    Entry& entry = found->second;
    if (entry.link.is_open()) {
      receive(entry, clock);
    } else if (entry.link.has_exited()) {
      stop_watching(entry.link.exit_event());
      collect(entry);
    }
    if (entry.has_exited && entry.is_vacated) entries_.erase(found);
  }
}

void Agents::receive(Entry& entry, const std::function<Instant()>& clock) {
  const bool open = entry.link.channel().receive();
  const Instant now = entry.last_heard = clock();
  try {
    while (const protocol::Frame frame = entry.link.next_frame(now)) take_frame(entry, frame, now);
  } catch (const protocol::OtherVersion& error) {
    fail(entry, {.kind = Trouble::Kind::incompatible, .cause = error.what()}, now);
    return close(entry, now);
  } catch (const protocol::Violation& error) {
    if (!entry.link.is_remote()) throw;
    fail(entry, {.cause = error.what()}, now);
    return close(entry, now);
  }
  if (open) return;
  if (entry.phase == Phase::serving) fail(entry, {}, now);
  close(entry, now);
}

void Agents::take_frame(Entry& entry, const protocol::Frame& frame, Instant now) {
  switch (frame.kind) {
    case protocol::Kind::ready:
      if (entry.phase != Phase::serving) return;
      if (const std::string& problem = entry.link.ready()->problem; !problem.empty())
        return fail(entry, {.kind = Trouble::Kind::unusable, .cause = printable(problem)}, now);
      if (entry.link.is_remote()) {
        extend_permit(entry);
        check_by(next_beat_);
      }
      return listener_.agent_ready(entry.link);
    case protocol::Kind::heartbeat:
      return;
    case protocol::Kind::leaving:
      return fail(entry, {.cause = printable(frame.as<protocol::Leaving>().text)}, now);
    case protocol::Kind::unusable:
      return fail(entry,
                  {.kind = Trouble::Kind::unusable, .cause = printable(frame.as<protocol::Unusable>().text)},
                  now);
    case protocol::Kind::vacated:
      if (entry.phase == Phase::serving) fail(entry, {}, now);
      dismiss(entry, now);
      entry.signal_at = std::min(entry.signal_at, now + time_for_launcher_to_exit);
      check_by(entry.signal_at);
      return vacate(entry);
    default:
      if (!entry.is_vacated) listener_.agent_reported(entry.link, frame);
  }
}

void Agents::extend_permit(Entry& entry) {
  entry.permit_end = entry.last_heard + setup_.patience;
  channel(entry.link.id())->send({}, protocol::Permit{.until = entry.link.agent_time(entry.permit_end)});
}

void Agents::fail(Entry& entry, Trouble trouble, Instant now) {
  if (entry.phase == Phase::dismissed) return;
  const bool has_served = entry.link.ready() && entry.link.ready()->problem.empty();
  if (!has_served) entry.failed_launch = trouble;
  dismiss(entry, now);
  if (has_served) listener_.agent_failed(entry.link, trouble);
}

void Agents::close(Entry& entry, Instant now) {
  dismiss(entry, now);
  stop_watching(entry.link.channel().reading().fd);
  entry.link.close();
  // The keepers of a local agent hold its output open. A launcher's can end while tasks run on.
  if (!entry.link.is_remote()) vacate(entry);
  if (entry.link.has_exited()) return collect(entry);
  watch_for(entry.link.exit_event(), entry.link.id());
  entry.signal_at = std::min(entry.signal_at, now + time_for_launcher_to_exit);
  check_by(entry.signal_at);
}

void Agents::vacate(Entry& entry) {
  entry.vacate_at = Instant::max();
  if (!std::exchange(entry.is_vacated, true)) listener_.agent_vacated(entry.link.id());
}

void Agents::collect(Entry& entry) {
  entry.has_exited = true;
  entry.signal_at = Instant::max();
  --running_;
  if (entry.failed_launch) {
    std::string& cause = entry.failed_launch->cause;
    if (cause.empty()) {
      const std::string words = entry.link.last_words();
      const std::string ending = "the command " + entry.link.ending() + " before the agent had answered";
      // After a failure the last words are its message; otherwise they are likely just a banner.
      cause = words.empty() || entry.link.has_succeeded() ? ending : words;
    }
    listener_.agent_failed(entry.link, *entry.failed_launch);
  }
  listener_.agent_exited(entry.link.id());
}

void Agents::check(Instant now, bool listening) {
  const bool beats = now >= next_beat_;
  if (beats) next_beat_ = now + setup_.heartbeat();
  next_check_ = Instant::max();
  for (auto item = entries_.begin(); item != entries_.end();) {
    Entry& entry = item->second;
    if (!listening) entry.last_heard = now;
    if (entry.phase == Phase::serving && !entry.link.ready()) await_answer(entry, now, listening);
    check_one(entry, now, beats);
    item = entry.has_exited && entry.is_vacated ? entries_.erase(item) : std::next(item);
  }
}

void Agents::await_answer(Entry& entry, Instant now, bool listening) {
  if (!listening) entry.answer_by = std::max(entry.answer_by, now + setup_.patience);
  if (now < entry.answer_by) return check_by(entry.answer_by);
  std::string cause =
      "no answer came in " + readable_seconds(to_seconds(setup_.patience)) + " (--lost-after)";
  if (const std::string words = entry.link.last_words(); !words.empty()) cause += ": " + words;
  fail(entry, {.cause = std::move(cause)}, now);
  entry.signal_at = now;
}

void Agents::check_one(Entry& entry, Instant now, bool beats) {
  if (entry.link.is_remote() && entry.link.ready() && entry.phase != Phase::dismissed) {
    if (now >= entry.last_heard + setup_.patience) {
      fail(entry, {.cause = "nothing was heard from it for " + readable_seconds(to_seconds(setup_.patience))},
           now);
    } else {
      if (beats) extend_permit(entry);
      check_by(next_beat_);
    }
  }
  if (now >= entry.vacate_at) vacate(entry);
  if (now >= entry.signal_at) {
    const int signal = std::exchange(entry.next_signal, SIGKILL);
    entry.link.signal(signal);
    entry.signal_at = now + time_for_launcher_to_exit;
    // Something that has left the launcher's group may hold its output open.
    if (signal == SIGKILL && entry.link.is_open()) close(entry, now);
  }
  check_by(std::min(entry.vacate_at, entry.signal_at));
}

}  // namespace drover::detail
