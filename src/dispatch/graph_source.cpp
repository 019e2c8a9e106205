#include "dispatch/graph_source.hpp"

#include "dispatch/conclude.hpp"

namespace drover::detail {
namespace {

constexpr std::uint32_t skipped_flag = GraphStore::most_nodes_or_edges;

// Below this many, the owner of quick tasks gets to them sooner than their data could move to another core.
constexpr std::int64_t plenty = 16;
constexpr float quick_pace = 1.0F / 500;
constexpr std::int64_t largest_theft = 256;

}  // namespace

GraphSource::GraphSource(JobCore& job, std::unique_ptr<GraphStore> graph)
    : job_(job), graph_(std::move(graph)), arrivals_(graph_->nodes.size(), &job.memory) {
  job.ledger.add_held(graph_->nodes.size());
  for (const IndexRange roots : graph_->roots) job.ledger.release({.range = roots});
}

bool GraphSource::has_more() const {
  // The caller has cleared `listed`. This pairs with the fence in `advertise`.
  full_fence();
  return std::ranges::any_of(lists_, [](const auto& list) { return !list->nodes.empty(); });
}

void GraphSource::collect() {
  for (const auto& list : lists_) {
    for (std::int64_t left = list->nodes.size(); left != 0; --left) {
      if (const std::optional<Node> node = list->nodes.steal()) release(*node);
    }
  }
}

GraphSource::ReadyList& GraphSource::list_of(Frame& frame) {
  if (frame.source_state == nullptr) {
    const auto unused = std::ranges::find_if(lists_, [](const auto& list) { return !list->in_use; });
    ReadyList& list = unused != lists_.end() ? **unused : *lists_.emplace_back(std::make_unique<ReadyList>());
    list.in_use = true;
    frame.source_state = &list;
  }
  return *static_cast<ReadyList*>(frame.source_state);
}

void GraphSource::gather(Frame& frame, bool insist) {
  StealDeque<Node>& own = list_of(frame).nodes;
  for (auto victim = lists_.begin(); victim != lists_.end() && own.empty(); ++victim) {
    if (!worth_robbing(**victim, insist)) continue;
    for (std::int64_t left = std::min(((*victim)->nodes.size() + 1) / 2, largest_theft); left != 0; --left) {
      if (const std::optional<Node> node = (*victim)->nodes.steal()) own.push_back(*node);
    }
    if (!own.empty()) ++job_.steals;
  }
  if (const std::optional<Node> node = own.pop_back()) release(*node);
}

bool GraphSource::worth_robbing(ReadyList& victim, bool insist) const {
  const std::int64_t size = victim.nodes.size();
  if (size == 0) return false;
  if (size >= plenty || job_.pace < quick_pace) return true;
  // The oldest task has been passed over for as long as this thief has waited.
  const std::int64_t front = victim.nodes.front_position();
  return insist && std::exchange(victim.front_when_last_seen, front) == front;
}

void GraphSource::prepare(Frame& frame) { list_of(frame); }

void GraphSource::leave(Frame& frame) {
  auto* const own = static_cast<ReadyList*>(frame.source_state);
  if (own == nullptr) return;
  while (const std::optional<Node> node = own->nodes.steal()) release(*node);
  own->in_use = false;
}

void GraphSource::record_waits(const Frame& frame, Instant start, WaitHistogram& waits) const {
  waits.add(start - job_.extras->submitted, frame.ran());
}

void GraphSource::run(Frame& frame) {
  ReadyList& own = *static_cast<ReadyList*>(frame.source_state);
  std::optional<Node> in_place;
  frame.reached = frame.run(frame.claimed, [&](TaskIndex index) {
    if (in_place) share(own, *std::exchange(in_place, std::nullopt));
    call(frame, Task(index, frame));
    in_place = complete(own, static_cast<Node>(index));
    return true;
  });

  const TaskCount most = frame.reached == frame.claimed.end ? frame.budget - frame.claimed.size() : 0;
  frame.attempt = 0;
  for (TaskCount chained = 0; chained != most && !frame.attention.load(std::memory_order_relaxed);) {
    if (!in_place) in_place = own.nodes.pop_back();
    if (!in_place) return;
    const Node node = *in_place;
    frame.last_chained = node;
    frame.chained.store(++chained, std::memory_order_relaxed);
    call(frame, Task(node, frame));
    in_place = complete(own, node);
  }
  // The job is concluded next, which advertises it.
  if (in_place) own.nodes.push_back(*in_place);
}

void GraphSource::call(Frame&, Task task) { graph_->nodes[task.index()].cell->call(task); }

void GraphSource::succeeded(Frame& frame, TaskIndex index) {
  ReadyList& own = *static_cast<ReadyList*>(frame.source_state);
  if (const std::optional<Node> ready = complete(own, static_cast<Node>(index))) own.nodes.push_back(*ready);
}

// Returns the successor to run in place: of those now ready, the one that was added first.
inline std::optional<GraphSource::Node> GraphSource::complete(ReadyList& own, Node node) {
  const GraphStore::Node* const nodes = graph_->nodes.data();
  const GraphStore::Edge* const edges = graph_->edges.data();
  nodes[node].cell->discard();
  std::optional<Node> ready;
  bool shared = false;
  for (std::uint32_t edge = nodes[node].first_edge; edge != GraphStore::no_edge; edge = edges[edge].next) {
    const Node successor = edges[edge].to;
    const std::uint32_t needed = nodes[successor].predecessors;
    // Release and acquire, so that the last to arrive has seen what all the others did.
    if (needed != 1 && arrivals_[successor].fetch_add(1, std::memory_order_acq_rel) + 1 != needed) continue;
    if (ready) {
      own.nodes.push_back(*ready);
      shared = true;
    }
    ready = successor;
  }
  if (shared) advertise();
  return ready;
}

void GraphSource::share(ReadyList& own, Node node) {
  own.nodes.push_back(node);
  advertise();
}

void GraphSource::advertise() {
  full_fence();
  if (job_.listed.load(std::memory_order_relaxed)) return;
  job_.lock.lock();
  conclude(job_);
}

// A descendant can't become ready meanwhile: one of its predecessors never arrives.
TaskCount GraphSource::abandon(Frame&, TaskIndex index) {
  graph_->nodes[index].cell->discard();
  TaskCount skipped = 0;
  for (std::vector<Node> open{static_cast<Node>(index)}; !open.empty();) {
    std::uint32_t edge = graph_->nodes[open.back()].first_edge;
    open.pop_back();
    for (; edge != GraphStore::no_edge; edge = graph_->edges[edge].next) {
      const Node successor = graph_->edges[edge].to;
      if ((arrivals_[successor].fetch_or(skipped_flag, std::memory_order_relaxed) & skipped_flag) != 0)
        continue;
      ++skipped;
      open.push_back(successor);
    }
  }
  return skipped;
}

void GraphSource::discard_all() {
  graph_.reset();
  decltype(arrivals_)(arrivals_.get_allocator()).swap(arrivals_);
  lists_.clear();
}

}  // namespace drover::detail
