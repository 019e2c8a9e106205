// Depth-first search over the machine's states. A state that was seen before is not searched again, which is
// what lets a few thousand states stand for astronomically many schedules, and makes spin loops finite.
#include "checker/search.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <random>
#include <unordered_map>

#include "checker/machine.hpp"

namespace drover::model {
namespace {

class DepthFirst {
 public:
  DepthFirst(const Scenario& scenario, std::optional<unsigned> bound)
      : machine_(scenario), bounded_(bound.has_value()), preemptions_left_(bound.value_or(0)) {}

  Report run() {
    path_.emplace_back();  // collects the total
    depth_ = 1;
    do {
      advance();
    } while (!machine_.failed() && take_next_move());
    Report report{.failure = {}, .schedule = {}, .states = seen_.size(), .interleavings = path_[0].ends};
    machine_.describe_failure(report);
    return report;
  }

 private:
  struct State {
    std::size_t number = 0;
    /// Schedules from here to an end. 0 until all states that can lead back here are done.
    double ends = 0;
  };
  struct Step {
    State* state = nullptr;
    Machine::Image image;
    Machine::History history;
    std::vector<Move> moves;
    unsigned preemptions_left = 0;
    /// Tarjan's low link: the earliest unfinished state that this one leads back to.
    std::size_t leads_back_to = 0;
    bool in_loop = false;
    bool just_reached = false;
    double ends = 0;
  };

  [[nodiscard]] bool affordable(Move move) const {
    return !bounded_ || !move.preempts || preemptions_left_ != 0;
  }

  // Runs on to the end, or to a state that is worth remembering.
  void advance() {
    constexpr unsigned longest_stretch = 32;
    for (unsigned stretch = 0;; ++stretch) {
      machine_.list_moves(moves_);
      if (moves_.empty()) break;
      const bool forks = std::ranges::count_if(moves_, [&](Move move) { return affordable(move); }) > 1;
      const bool switches = moves_[0].thread != machine_.history().last_thread;
      if (machine_.exploring() && (forks || switches || stretch >= longest_stretch)) return visit();
      machine_.make(moves_[0]);
    }
    path_[depth_ - 1].ends += 1;
  }

  void visit() {
    // A loop that counts its turns never comes back to a state.
    constexpr std::size_t deepest = 10'000;
    if (depth_ == deepest) return machine_.set_failure("livelock");
    if (depth_ == path_.size()) path_.emplace_back();
    Step& step = path_[depth_];
    Step& parent = path_[depth_ - 1];
    machine_.save(step.image);
    step.history = machine_.history();
    // Under a bound, what is left of it and who is running decide what may follow.
    const std::uint64_t salt =
        bounded_ ? preemptions_left_ * Machine::most_threads + step.history.last_thread : 0;
    const std::uint64_t key = XXH3_64bits(step.image.data(), step.image.size()) + salt;
    const auto [entry, is_new] = seen_.try_emplace(key, State{.number = seen_.size()});
    State& state = entry->second;
    if (!is_new) {
      parent.ends += state.ends;
      if (state.ends == 0) leads_back(parent, state.number);
      return;
    }
    unfinished_.push_back(&state);
    step.state = &state;
    step.moves.assign(moves_.rbegin(), moves_.rend());
    step.preemptions_left = preemptions_left_;
    step.leads_back_to = state.number;
    step.in_loop = false;
    step.just_reached = true;
    step.ends = 0;
    ++depth_;
  }

  static void leads_back(Step& step, std::size_t number) {
    step.leads_back_to = std::min(step.leads_back_to, number);
    step.in_loop = true;
  }

  bool take_next_move() {
    while (depth_ > 1 && !machine_.failed()) {
      Step& step = path_[depth_ - 1];
      if (step.moves.empty()) {
        retreat();
        continue;
      }
      const Move move = step.moves.back();
      step.moves.pop_back();
      preemptions_left_ = step.preemptions_left;
      // A thread that spins gives way for nothing.
      if (!affordable(move) && !step.in_loop) continue;
      if (move.preempts && preemptions_left_ != 0) --preemptions_left_;
      if (!std::exchange(step.just_reached, false)) machine_.restore(step.image, step.history);
      machine_.make(move);
      return true;
    }
    return false;
  }

  void retreat() {
    const Step& step = path_[--depth_];
    Step& parent = path_[depth_ - 1];
    parent.ends += step.ends;
    if (step.leads_back_to < step.state->number) return leads_back(parent, step.leads_back_to);
    if (step.ends == 0) return machine_.set_failure("livelock");
    for (; unfinished_.back() != step.state; unfinished_.pop_back()) unfinished_.back()->ends = 1;
    step.state->ends = step.ends;
    unfinished_.pop_back();
  }

  Machine machine_;
  const bool bounded_;
  unsigned preemptions_left_;
  std::unordered_map<std::uint64_t, State> seen_;
  std::vector<State*> unfinished_;
  std::deque<Step> path_;  // steps past `depth_` are kept for their buffers
  std::size_t depth_ = 0;
  std::vector<Move> moves_;
};

}  // namespace

Report explore_all(const Scenario& scenario) { return DepthFirst(scenario, std::nullopt).run(); }

Report explore_bounded(const Scenario& scenario, unsigned preemptions) {
  return DepthFirst(scenario, preemptions).run();
}

Report explore_randomly(const Scenario& scenario, unsigned runs, std::uint64_t seed) {
  Machine machine(scenario);
  std::mt19937_64 random(seed);
  std::vector<Move> moves;
  Report report;
  for (unsigned run = 0; run < runs && !machine.failed(); ++run) {
    machine.restart();
    // Some faults need threads in close step, and others need one held up for long.
    const std::uint64_t steps_per_preemption = std::uint64_t{2} << run % 7;
    for (machine.list_moves(moves); !moves.empty(); machine.list_moves(moves)) {
      const bool stays = moves.back().preempts && random() % steps_per_preemption != 0;
      machine.make(moves[stays ? 0 : random() % moves.size()]);
    }
    ++report.interleavings;
  }
  machine.describe_failure(report);
  return report;
}

}  // namespace drover::model
