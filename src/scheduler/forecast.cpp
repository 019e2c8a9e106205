#include "scheduler/forecast.hpp"

namespace drover::detail {

Outlook Forecaster::on_node(std::uint32_t node, const Amount& free, const Amount& need, Instant now) {
  const std::optional<std::size_t> lacking = free.shortfall(need);
  // Some task that holds what is lacking has to end first, and will give back at least this.
  std::optional<Amount> surely;
  node_endings_.clear();
  for (const Share* share = attempts_.first_on(node); lacking && share != nullptr; share = share->next) {
    const Attempt& attempt = *share->attempt;
    const Amount each = attempt.amount(*share);
    if (each[*lacking] != 0) surely = surely ? surely->within(each) : each;
    if (attempt.lane->estimate != forever)
      node_endings_.emplace_back(attempt.expected_end(), each * attempt.tasks());
  }
  std::ranges::sort(node_endings_, {}, &std::pair<Instant, Amount>::first);
  Outlook outlook = forecast(free, need, node_endings_, now);
  if (outlook.start == never && surely) outlook.spare = (*surely += free).less(need);
  return outlook;
}

template <class Covers>
const Forecaster::Timeline& Forecaster::timeline(Timelines& all, std::size_t place, Covers covers) {
  if (all.size() <= place) all.resize(place + 1);
  if (all[place]) return *all[place];
  Timeline& made = all[place].emplace(&memory_);
  any_kept_ = true;
  attempts_.for_each([&](const Attempt& attempt) {
    if (attempt.lane->estimate != forever && covers(attempt))
      made[attempt.expected_end()] += attempt.total() * attempt.tasks();
  });
  return made;
}

Outlook Forecaster::in_pool(std::size_t pool, std::uint64_t slots, Instant now) {
  const auto in_it = [&](const Attempt& attempt) { return cluster_.node(attempt.share.node).pool == pool; };
  return forecast(PlainAmount{.slots = cluster_.pool(pool).free_slots}, {.slots = slots},
                  timeline(of_pools_, pool, in_it), now);
}

Outlook Forecaster::in_quota(QuotaId quota, const Amount& need, Instant now) {
  const auto in_it = [&](const Attempt& attempt) { return tree_.contains(quota, attempt.lane->quota); };
  return forecast(tree_.room(quota), need, timeline(of_quotas_, static_cast<std::size_t>(quota), in_it), now);
}

void Forecaster::change(const Attempt& attempt, std::uint32_t tasks, bool starts) {
  const Amount amount = attempt.total() * tasks;
  const auto apply = [&](Timelines& all, std::size_t place) {
    if (place >= all.size() || !all[place]) return;
    const auto ending = all[place]->try_emplace(attempt.expected_end()).first;
    if (starts) {
      ending->second += amount;
    } else if ((ending->second -= amount).slots == 0) {
      all[place]->erase(ending);
    }
  };
  apply(of_pools_, cluster_.node(attempt.share.node).pool);
  for (QuotaId quota = attempt.lane->quota; quota != root_quota; quota = tree_.parent(quota)) {
    apply(of_quotas_, static_cast<std::size_t>(quota));
  }
}

}  // namespace drover::detail
