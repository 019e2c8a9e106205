// The quota tree, and the order in which lanes get slots: priority first, then weighted share of slot time.
// Each quota keeps a heap of those children that have a wanting lane and are below their own limit, so
// `next` walks straight down and never sees what is blocked. Only adding a quota or a lane allocates.
#pragma once

#include <drover/quota.hpp>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/amount.hpp"
#include "scheduler/intrusive_heap.hpp"

namespace drover::detail {

/// Both are dense, from 0. The ids of removed lanes are used again.
enum class QuotaId : std::uint32_t {};
enum class LaneId : std::uint32_t {};

/// The quota with the empty name: above all others, and without limits.
inline constexpr QuotaId root_quota{0};
inline constexpr std::size_t deepest_quota = 64;

[[nodiscard]] inline bool is_shut(const Quota& quota) { return quota.slots == 0U || quota.tasks == 0U; }

/// Slots that a lane was granted.
struct Hold {
  LaneId lane{};
  std::uint64_t slots = 0;
  Instant since{};
  std::uint64_t tasks = 1;
};

class ShareTree {
 public:
  /// Higher goes first. It is wider than `Priority` so that a policy can rank by submit order.
  using Rank = std::int64_t;

  ShareTree();
  ShareTree(const ShareTree&) = delete;
  ShareTree& operator=(const ShareTree&) = delete;
  ShareTree(ShareTree&&) = delete;
  ShareTree& operator=(ShareTree&&) = delete;
  ~ShareTree() = default;

  /// Creates or changes a quota, and creates missing parents without limits. A lowered limit drains.
  QuotaId set_quota(std::string_view name, const Quota& quota);
  [[nodiscard]] std::optional<QuotaId> find(std::string_view name) const;
  /// The quota that a job names. Refuses the job if there is none, or if it could never hold `need`.
  [[nodiscard]] QuotaId quota_for(std::string_view job, std::string_view name,
                                  const Amount& need = {.slots = 1}) const;
  /// The deepest of `quota` and those above it whose limit is less than `need`.
  [[nodiscard]] std::optional<QuotaId> too_small_for(QuotaId quota, const Amount& need) const;
  /// The deepest of `quota` and those above it that has no room for `need` now.
  [[nodiscard]] std::optional<QuotaId> without_room_for(QuotaId quota, const Amount& need) const;

  [[nodiscard]] LaneId add_lane(QuotaId quota, Rank rank);
  /// The lane must hold nothing.
  void remove_lane(LaneId lane);

  /// Both may be repeated. A lane or quota that comes back from idleness starts level with the busy ones,
  /// as of the latest time that the tree was told.
  void want(LaneId lane);
  void unwant(LaneId lane);
  /// As `want`, for a lane that was set aside though it had work: it keeps what it was owed.
  void want_again(LaneId lane);
  void advance(Instant now) { now_ = std::max(now_, now); }

  /// The best wanting lane whose quotas all have a free slot.
  [[nodiscard]] std::optional<LaneId> next() const {
    const Member* best = root_;
    if (best->heap.empty()) return std::nullopt;
    while (!best->heap.empty()) best = &best->heap.top();
    return LaneId{best->id};
  }
  [[nodiscard]] bool wants(LaneId lane) const { return member(lane).wanting; }
  /// Whether all the lane's quotas have a free slot.
  [[nodiscard]] bool admits(LaneId lane) const;
  /// Whether one of the lane's quotas holds more slots or tasks than its limit, which was lowered.
  [[nodiscard]] bool over_limit(LaneId lane) const;
  /// The part of all slots that is due to a wanting lane, were they shared among those that want now.
  [[nodiscard]] double fraction_due(LaneId lane) const;

  /// The caller has seen that there is room. The lane need not be wanting, and stays as it was.
  [[nodiscard]] Hold acquire(LaneId lane, Instant now, std::uint64_t slots = 1, std::uint64_t tasks = 1);
  /// A hold may be given back in parts, by copies with fewer slots.
  void release(const Hold& hold, Instant now);
  /// Count the memory and resources that go with a hold. They have no part in the order.
  void add_held(QuotaId quota, const Amount& amount);
  void remove_held(QuotaId quota, const Amount& amount);

  [[nodiscard]] std::size_t quota_count() const { return quotas_.size(); }
  [[nodiscard]] const std::string& name(QuotaId quota) const { return entry(quota).name; }
  /// The root is its own parent.
  [[nodiscard]] QuotaId parent(QuotaId quota) const { return entry(quota).parent; }
  /// Whether `inner` is `outer` or below it.
  [[nodiscard]] bool contains(QuotaId outer, QuotaId inner) const;
  [[nodiscard]] const Quota& limit(QuotaId quota) const { return entry(quota).spec; }
  /// Whether it has any limit of its own.
  [[nodiscard]] bool limited(QuotaId quota) const { return entry(quota).limited; }
  [[nodiscard]] std::uint64_t held_slots(QuotaId quota) const { return entry(quota).member.held; }
  [[nodiscard]] Amount held(QuotaId quota) const;
  [[nodiscard]] Amount most(QuotaId quota) const { return entry(quota).most; }
  [[nodiscard]] std::uint64_t running_tasks(QuotaId quota) const { return entry(quota).member.tasks; }
  /// How many more tasks the quota's own limit on them allows.
  [[nodiscard]] std::uint64_t room_for_tasks(QuotaId quota) const {
    const Member& counted = entry(quota).member;
    return counted.most_tasks - std::min(counted.most_tasks, counted.tasks);
  }
  [[nodiscard]] Amount room(QuotaId quota) const {
    return room_for_tasks(quota) == 0 ? Amount{} : entry(quota).most.less(held(quota));
  }
  /// Up to `now`, with the slots that are still held.
  [[nodiscard]] std::chrono::duration<double> slot_time(QuotaId quota, Instant now) const;
  [[nodiscard]] QuotaId quota(LaneId lane) const { return lanes_[static_cast<std::size_t>(lane)].quota; }
  [[nodiscard]] Rank rank(LaneId lane) const { return member(lane).rank; }
  [[nodiscard]] std::uint64_t held_slots(LaneId lane) const { return member(lane).held; }
  [[nodiscard]] ResourceNames& resource_names() { return resource_names_; }
  [[nodiscard]] const ResourceNames& resource_names() const { return resource_names_; }

  /// Aborts unless every heap and count agrees with the lanes.
  void audit() const;

 private:
  // One who competes with its siblings: a lane, a quota, or all the lanes of one quota taken together.
  //
  //   service = offset + slot_ns / weight           what it has had
  //   key     = service + held * lookahead / weight  and what the slots that it holds will soon add
  //
  // The second term splits slots that are handed out at one instant, and keeps shares from swinging.
  // Slot time is summed before it is divided, so no charge is lost however large the weight.
  struct Member {
    Rank rank = 0;
    double key = 0;
    // Breaks ties: who came first.
    std::uint64_t arrival = 0;
    Member* parent = nullptr;
    std::uint32_t position = not_in_heap;
    std::uint32_t id = 0;
    std::uint64_t held = 0;
    std::uint64_t limit = unlimited;
    std::uint64_t tasks = 0;
    std::uint64_t most_tasks = unlimited;
    Instant charged_until{};
    double slot_ns = 0;
    double offset = 0;
    double per_weight = 1;
    double weight = 1;
    bool is_lane = false;
    bool wanting = false;

    IntrusiveHeap<Member> heap;
    std::uint32_t children = 0;
    double queued_weight = 0;
    // The child that was last granted slots, and its service at that moment.
    const Member* last_served = nullptr;
    double clock = 0;

    [[nodiscard]] double slot_ns_at(Instant now) const;
    [[nodiscard]] double service_at(Instant now) const { return offset + slot_ns_at(now) * per_weight; }
    [[nodiscard]] bool before(const Member& other) const;
    [[nodiscard]] bool full() const { return held >= limit || tasks >= most_tasks; }
    [[nodiscard]] bool eligible() const { return (wanting || !heap.empty()) && !full(); }
  };
  struct QuotaEntry {
    Member member;
    // Once it has a quota below it, its own lanes move under this, to compete with that quota as one.
    Member own_lanes;
    std::string name;
    QuotaId parent{};
    Quota spec;
    Amount most = Amount::boundless();
    // Its slots are counted in `member`.
    Amount held;
    bool limited = false;
  };
  struct LaneEntry {
    std::unique_ptr<Member> member;
    QuotaId quota{};
  };
  enum class Return : bool { from_idleness, from_waiting };

  [[nodiscard]] const QuotaEntry& entry(QuotaId quota) const {
    return *quotas_[static_cast<std::size_t>(quota)];
  }
  [[nodiscard]] QuotaEntry& entry(QuotaId quota) { return *quotas_[static_cast<std::size_t>(quota)]; }
  [[nodiscard]] const Member& member(LaneId lane) const {
    return *lanes_[static_cast<std::size_t>(lane)].member;
  }
  [[nodiscard]] Member& member(LaneId lane) { return *lanes_[static_cast<std::size_t>(lane)].member; }

  QuotaId add_quota(std::string_view name, QuotaId parent);
  static void adopt(Member& parent, Member& child);
  void group_lanes(QuotaEntry& quota);
  void reorder(Member& child);
  void set_wanting(LaneId lane, bool wanting, Return how);
  void requeue_upwards(Member& from, Return how);

  void requeue(Member& child, Return how);
  void enqueue(Member& child, Return how);
  static void dequeue(Member& child);
  [[nodiscard]] double level_for(const Member& child, Return how) const;
  void charge(Member& child) const;
  void set_key(Member& child) const;

  std::vector<std::unique_ptr<QuotaEntry>> quotas_;
  std::map<std::string_view, QuotaId> by_name_;
  std::vector<LaneEntry> lanes_;
  std::vector<LaneId> free_lanes_;
  ResourceNames resource_names_;
  Member* root_ = nullptr;
  std::uint64_t arrivals_ = 0;
  Instant now_ = Instant::min();
  // A running mean of how long slots are held.
  double lookahead_ns_ = 1e6;
};

}  // namespace drover::detail
