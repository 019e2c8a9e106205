#include "dispatch/wait_graph.hpp"

#include <unordered_set>

#include "dispatch/runner.hpp"

namespace drover::detail {

WaitGraph::Edge::Edge(WaitGraph& graph, JobCore& awaited, bool endless) : graph_(graph), awaited_(awaited) {
  const ThreadState& thread = this_thread_state();
  if (thread.runner != nullptr) lane_ = thread.runner->lane;
  if (endless) {
    const Frame* frame = thread.runner != nullptr ? thread.runner->top() : nullptr;
    for (; frame != nullptr; frame = frame->outer) held_up_.push_back(&frame->job);
    for (const Ending* ending = thread.ending; ending != nullptr; ending = ending->outer) {
      held_up_.push_back(ending->job);
    }
  }
  const std::scoped_lock lock(graph.mutex_);
  if (graph.by_awaited_.size() >= most_waiting_tasks) {
    throw Misuse("can't wait for " + awaited.label() + ": " + std::to_string(most_waiting_tasks) +
                 " tasks are waiting already, and each needs a thread; order the jobs with `after` instead");
  }
  if (graph.closes_cycle(*this)) {
    throw Misuse("can't wait for " + awaited.label() + ": it can't finish until the caller returns");
  }
  graph.by_awaited_.emplace(&awaited, this);
}

WaitGraph::Edge::~Edge() {
  const std::scoped_lock lock(graph_.mutex_);
  auto entry = graph_.by_awaited_.equal_range(&awaited_).first;
  while (entry->second != this) ++entry;
  graph_.by_awaited_.erase(entry);
}

bool WaitGraph::holds_up(const JobCore& job) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(by_awaited_, [&](const auto& waiter) {
    return std::ranges::count(waiter.second->held_up_, &job) != 0;
  });
}

bool WaitGraph::closes_cycle(const Edge& edge) const {
  {
    const std::scoped_lock lock(edge.awaited_.lock);
    if (edge.awaited_.runners == 0 && !edge.awaited_.ending && edge.awaited_.edges() == nullptr) return false;
  }
  // All that is held up, directly or not: by sleeping tasks, `after` and `after_each`.
  std::vector<JobRef> held_up;
  std::unordered_set<const JobCore*> seen;
  const auto add = [&](JobCore& job) {
    if (seen.insert(&job).second) held_up.emplace_back(job);
  };
  for (JobCore* job : edge.held_up_) add(*job);
  for (std::size_t next = 0; next < held_up.size(); ++next) {
    JobCore& job = *held_up[next];
    // One that was cancelled no longer waits for its prerequisites.
    if (job.finished()) continue;
    if (&job == &edge.awaited_) return true;
    for (auto [waiter, end] = by_awaited_.equal_range(&job); waiter != end; ++waiter) {
      for (JobCore* other : waiter->second->held_up_) add(*other);
    }
    const std::scoped_lock lock(job.lock);
    if (job.origin == Origin::fork && !job.ending) {
      const Frame* frame = static_cast<const ForkBody*>(job.body())->fork->parent;
      for (; frame != nullptr; frame = frame->outer) add(frame->job);
    }
    if (const JobEdges* const edges = job.edges()) {
      for (const JobRef& dependent : edges->dependents) add(*dependent);
      for (const JobEdges::Follower& follower : edges->followers) add(*follower.job);
    }
  }
  return false;
}

bool WaitGraph::any_about_to_resume() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(by_awaited_, [](const auto& waiter) {
    const Lane* const lane = waiter.second->lane_;
    return waiter.first->finished() && (lane == nullptr || !lane->shut.load());
  });
}

}  // namespace drover::detail
