// Seeded random jobs of every form, from several threads, while another thread meddles with them.
// The bodies themselves record every attempt and count how many run at once under each limit.
#include <algorithm>
#include <array>
#include <deque>
#include <random>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}
  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }
  bool one_in(std::uint64_t odds) { return below(odds) == 0; }
  Priority priority() { return static_cast<Priority>(below(3)) - 1; }

 private:
  std::mt19937_64 engine_;
};

struct Limit {
  std::string quota;
  /// The meddler moves the real limit between 1 and this.
  std::uint64_t most = 0;
  Limit* parent = nullptr;
  Gauge gauge{};

  void enter() {
    for (Limit* limit = this; limit != nullptr; limit = limit->parent) limit->gauge.enter();
  }
  void leave() {
    for (Limit* limit = this; limit != nullptr; limit = limit->parent) limit->gauge.leave();
  }
};

struct TaskStory {
  enum class Act : std::uint8_t { none, yield, sleep, wait_for_child };

  Act act = Act::none;
  /// So many attempts throw.
  std::uint32_t failures = 0;
  std::vector<const TaskStory*> after;
  Limit* child_limit = nullptr;

  std::atomic<std::uint32_t> attempts{0};
  // Not atomic: the Dispatcher must order the write before the reads of successors and waiters.
  bool succeeded = false;
};

struct JobStory {
  Form form = Form::array;
  JobSpec spec;
  Limit* limit = nullptr;
  const JobStory* after = nullptr;
  std::vector<TaskStory> tasks;
  Job job;

  Gauge running;
  std::atomic<bool> cancelled{false};
  std::atomic<int> callbacks{0};
};

class Scenario {
 public:
  Scenario(std::uint64_t slots, std::uint64_t seed)
      : seed_(seed),
        limits_{{{"", slots},
                 {"lab", slots * 3 / 4 + 1},
                 {"lab/alice", slots / 4 + 1},
                 {"lab/bob", 3},
                 {"solo", 1}}},
        dispatcher_({.slots = slots,
                     .max_queued = seed % 4 == 3 ? Count(200) : unlimited,
                     .measure_waits = seed % 3 == 2}) {
    limits_[1].parent = limits_[4].parent = &limits_[0];
    limits_[2].parent = limits_[3].parent = &limits_[1];
    for (const Limit& limit : limits_) set_limit(limit, limit.most);
  }

  void run() {
    {
      const std::jthread meddler([&](const std::stop_token& stop) {
        for (Dice dice(seed_); !stop.stop_requested(); std::this_thread::sleep_for(100us)) meddle(dice);
      });
      on_threads(submitters, [&](unsigned thread) { submit_jobs(thread); });
    }
    TaskCount tasks = children_;
    for (const std::deque<JobStory>& stories : stories_) {
      for (const JobStory& story : stories) tasks += check(story);
    }
    EXPECT_EQ(dispatcher_.wait().total(), tasks);
    for (const Limit& limit : limits_) {
      EXPECT_LE(limit.gauge.peak(), limit.most) << "quota '" << limit.quota << "'";
      set_limit(limit, limit.most);
    }
    expect_room_for(dispatcher_, limits_[0].most);
    expect_room_for(dispatcher_, 1, "solo");
  }

 private:
  static constexpr unsigned submitters = 4;
  static constexpr unsigned jobs_per_submitter = 25;

  Limit& any_limit(Dice& dice) { return limits_[dice.below(limits_.size())]; }

  void set_limit(const Limit& limit, std::uint64_t slots) {
    if (limit.quota.empty()) return dispatcher_.set_slots(slots);
    dispatcher_.set_quota(limit.quota, {.slots = slots});
  }

  void submit_jobs(unsigned thread) {
    Dice dice(seed_ * submitters + thread);
    std::deque<JobStory>& stories = stories_[thread];
    while (stories.size() < jobs_per_submitter) {
      const JobStory* const earlier = stories.empty() ? nullptr : &stories[dice.below(stories.size())];
      JobStory& story = stories.emplace_back();
      invent(story, earlier, dice);
      submit(story, dice);
      if (dice.one_in(6)) static_cast<void>(story.job.wait());
    }
    for (const JobStory& story : stories) finish(story.job);
  }

  void invent(JobStory& story, const JobStory* earlier, Dice& dice) {
    story.form = static_cast<Form>(dice.below(3));
    story.limit = &any_limit(dice);
    story.spec = {.tasks = dice.below(dice.one_in(8)   ? 3000
                                      : dice.one_in(2) ? 100
                                                       : 4),
                  .quota = story.limit->quota,
                  .priority = dice.priority(),
                  .parallelism = dice.one_in(2) ? unlimited : Count(1 + dice.below(4)),
                  .retries = dice.below(3),
                  .timeout = dice.one_in(8) ? 1h : forever,
                  .backoff = {.initial = dice.one_in(4) ? 50us : 0us}};
    const bool follows = earlier != nullptr && dice.one_in(3);
    const bool paired = follows && story.form == Form::array && earlier->form == Form::array;
    if (paired) {
      story.spec.tasks = earlier->spec.tasks;
      story.spec.after_each = {earlier->job};
    } else if (follows) {
      story.spec.after = {earlier->job};
      story.after = earlier;
    }

    story.tasks = std::vector<TaskStory>(story.spec.tasks);
    const bool has_failures = dice.one_in(3);
    const std::uint64_t odds = story.tasks.size() / 8 + 2;
    for (std::size_t index = 0; index < story.tasks.size(); ++index) {
      TaskStory& task = story.tasks[index];
      if (dice.one_in(odds)) task.act = static_cast<TaskStory::Act>(dice.below(4));
      if (has_failures && dice.one_in(odds)) task.failures = static_cast<std::uint32_t>(dice.below(4));
      task.child_limit = dice.one_in(2) ? story.limit : &any_limit(dice);
      if (paired) task.after.push_back(&earlier->tasks[index]);
      for (std::uint64_t edges = story.form == Form::graph && index != 0 ? dice.below(3) : 0; edges-- != 0;) {
        task.after.push_back(&story.tasks[dice.below(index)]);
      }
    }
  }

  void submit(JobStory& story, Dice& dice) {
    const auto body = [this, &story](Task task) { attempt(story, story.tasks[task.index()], task); };
    if (story.form == Form::array) {
      story.job = dispatcher_.submit(story.spec, body);
    } else if (story.form == Form::graph) {
      Graph graph;
      std::vector<Graph::Node> nodes;
      for (const TaskStory& task : story.tasks) {
        std::vector<Graph::Node> after;
        for (const TaskStory* other : task.after) {
          after.push_back(nodes[static_cast<std::size_t>(other - story.tasks.data())]);
        }
        nodes.push_back(graph.add(body, after));
      }
      story.job = dispatcher_.submit(story.spec, std::move(graph));
    } else {
      story.job = dispatcher_.open(story.spec);
    }
    story.job.on_done([&story](const JobResult&) { ++story.callbacks; });
    {
      const std::scoped_lock lock(mutex_);
      submitted_.push_back(&story);
    }
    if (story.form == Form::open) fill(story, dice.one_in(3) ? 3 : 1);
  }

  // Leaves the number of tasks that the job took in its spec.
  void fill(JobStory& story, unsigned producers) {
    std::atomic<TaskCount> taken = 0;
    on_threads(producers, [&](unsigned producer) {
      for (std::size_t index = producer; index < story.tasks.size(); index += producers) {
        if (story.job.add([this, &story, index](Task task) { attempt(story, story.tasks[index], task); }))
          ++taken;
      }
    });
    story.job.close();
    story.spec.tasks = taken.load();
  }

  void attempt(JobStory& job, TaskStory& story, Task task) {
    job.running.enter();
    job.limit->enter();
    EXPECT_EQ(story.attempts.fetch_add(1, std::memory_order_relaxed), task.attempt());
    EXPECT_TRUE(may_run(job, story));
    if (story.act == TaskStory::Act::yield) std::this_thread::yield();
    if (story.act == TaskStory::Act::sleep) std::this_thread::sleep_for(20us);
    if (story.act == TaskStory::Act::wait_for_child) wait_for_child(*job.limit, *story.child_limit);
    job.limit->leave();
    job.running.leave();
    if (task.attempt() < story.failures) throw std::runtime_error("as planned");
    story.succeeded = true;
  }

  void wait_for_child(Limit& own, Limit& limit) {
    std::array<int, 3> runs{};
    children_.fetch_add(runs.size(), std::memory_order_relaxed);
    const Job child = dispatcher_.submit({.tasks = runs.size(), .quota = limit.quota}, [&](Task task) {
      limit.enter();
      ++runs[task.index()];
      limit.leave();
    });
    // The slot and the quota are lent out for the wait, and must be this task's again afterwards.
    own.leave();
    EXPECT_TRUE(child.wait().ok());
    own.enter();
    EXPECT_EQ(runs, (std::array{1, 1, 1}));
  }

  static bool may_run(const JobStory& job, const TaskStory& task) {
    if (job.after != nullptr && job.after->job.state() != JobState::succeeded) return false;
    return std::ranges::all_of(task.after, &TaskStory::succeeded);
  }

  void meddle(Dice& dice) {
    JobStory* story = nullptr;
    {
      const std::scoped_lock lock(mutex_);
      std::erase_if(submitted_, [](const JobStory* other) { return other->job.done(); });
      if (submitted_.empty()) return;
      story = submitted_[dice.below(submitted_.size())];
    }
    const Job& job = story->job;
    switch (dice.below(6)) {
      case 0:
        if (!dice.one_in(3)) return;
        story->cancelled = true;
        return job.cancel();
      case 1:
        job.pause();
        std::this_thread::yield();
        return job.resume();
      case 2:
        return job.set_priority(dice.priority());
      case 3:
        return job.set_parallelism(1 + dice.below(story->spec.parallelism));
      case 4: {
        const Limit& limit = any_limit(dice);
        return set_limit(limit, dice.one_in(2) ? limit.most : 1 + dice.below(limit.most));
      }
      default:
        EXPECT_LE(job.why().tasks, story->tasks.size());
        expect_sound(job.progress());
        expect_sound(dispatcher_.snapshot().tasks);
    }
  }

  static void expect_sound(const Progress& tasks) {
    EXPECT_EQ(tasks.waiting + tasks.running + tasks.done(), tasks.total);
    // A count that has wrapped would still add up.
    EXPECT_LE(std::max({tasks.waiting, tasks.running, tasks.succeeded, tasks.failed, tasks.cancelled}),
              tasks.total);
  }

  // Returns how many tasks the job had.
  static TaskCount check(const JobStory& story) {
    SCOPED_TRACE(story.form);
    Ended seen;
    for (const TaskStory& task : story.tasks) {
      const std::uint64_t due =
          may_run(story, task) ? std::min<std::uint64_t>(task.failures, story.spec.retries) + 1 : 0;
      EXPECT_TRUE(task.attempts == due || (story.cancelled && task.attempts < due))
          << task.attempts << " attempts, where " << due << " were due";
      seen.succeeded += task.succeeded ? 1 : 0;
      seen.failed += !task.succeeded && task.attempts > story.spec.retries ? 1 : 0;
    }
    const Ended result = finish(story.job);
    seen.cancelled = story.cancelled ? result.cancelled : 0;
    seen.skipped = story.spec.tasks - seen.succeeded - seen.failed - seen.cancelled;
    EXPECT_EQ(result, seen);
    EXPECT_LE(result.skipped, story.spec.tasks);
    EXPECT_LE(story.running.peak(), story.spec.parallelism);
    EXPECT_EQ(story.callbacks, 1);
    return story.spec.tasks;
  }

  const std::uint64_t seed_;
  std::array<Limit, 5> limits_;
  std::array<std::deque<JobStory>, submitters> stories_;
  std::atomic<TaskCount> children_{0};
  std::mutex mutex_;
  std::vector<JobStory*> submitted_;
  Dispatcher dispatcher_;
};

class Stress : public testing::TestWithParam<std::tuple<std::uint64_t, bool>> {
 protected:
  Stress() {
    if (std::get<bool>(GetParam())) pin_.emplace();
  }
  static std::uint64_t slots() { return std::get<std::uint64_t>(GetParam()); }

 private:
  std::optional<OneCpu> pin_;
};

// Other seeds: --gtest_shuffle --gtest_repeat=N, or --gtest_shuffle --gtest_random_seed=SEED.
TEST_P(Stress, EveryAttemptRunsOnceAndNoLimitIsPassed) {
  constexpr std::uint64_t rounds = 4;
  const auto first = rounds * static_cast<std::uint64_t>(GTEST_FLAG_GET(shuffle)
                                                             ? testing::UnitTest::GetInstance()->random_seed()
                                                             : 0);
  for (std::uint64_t seed = first; seed < first + rounds && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Scenario(slots(), seed).run();
  }
}

TEST_P(Stress, AHundredJobsOfAThousandTasksKeepToTheirQuotas) {
  constexpr std::size_t jobs = 100;
  constexpr std::size_t tasks = 1000;
  std::vector<std::uint8_t> runs(jobs * tasks);
  std::array<Gauge, jobs> per_job;
  Limit all{"", slots()};
  Limit lab{"lab", 5, &all};
  std::array<Limit, 2> teams{{{"lab/alice", 4, &lab}, {"lab/bob", 1, &lab}}};

  Dispatcher dispatcher({.slots = slots()});
  for (const Limit* limit : {&lab, &teams[0], &teams[1]})
    dispatcher.set_quota(limit->quota, {.slots = limit->most});
  for (std::size_t job = 0; job < jobs; ++job) {
    Limit& team = teams[job % 2];
    submit_as(static_cast<Form>(job % 3), dispatcher, {.tasks = tasks, .quota = team.quota, .parallelism = 2},
              [&, job](TaskIndex index, Task) {
                team.enter();
                per_job[job].enter();
                ++runs[job * tasks + index];
                if (index == tasks / 2) std::this_thread::sleep_for(20us);
                per_job[job].leave();
                team.leave();
              });
  }
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = jobs * tasks});
  EXPECT_EQ(std::ranges::count(runs, 1), jobs * tasks);
  for (const Limit* limit : {&all, &lab, &teams[0], &teams[1]}) EXPECT_LE(limit->gauge.peak(), limit->most);
  for (const Gauge& gauge : per_job) EXPECT_LE(gauge.peak(), 2U);
}

// The bodies are as short as bodies get, so batches are long, and the rare slow task has them stolen.
TEST_P(Stress, TasksStolenFromLongBatchesRunOnce) {
  std::vector<std::uint8_t> runs(scaled(1'000'000));
  Dispatcher dispatcher({.slots = slots()});
  for (const Form form : {Form::array, Form::open, Form::graph}) {
    std::ranges::fill(runs, 0);
    const Job job = submit_as(form, dispatcher, {.tasks = runs.size()}, [&](TaskIndex index, Task) {
      ++runs[index];
      if (index % 32768 == 12345) std::this_thread::sleep_for(100us);
    });
    EXPECT_EQ(ended(job.wait()), Ended{.succeeded = runs.size()}) << form;
    EXPECT_EQ(std::ranges::count(runs, 1), runs.size()) << form;
  }
}

TEST_P(Stress, TinyJobsFromManyThreadsRunOnce) {
  constexpr unsigned threads = 20;
  constexpr std::size_t jobs = scaled(2000);
  std::vector<std::uint8_t> runs(threads * jobs);
  Gauge held;
  Dispatcher dispatcher({.slots = slots()});
  dispatcher.set_quota("few", {.slots = 3});
  on_threads(threads, [&](unsigned thread) {
    for (std::size_t index = thread * jobs; index < (thread + 1) * jobs; ++index) {
      const Job job = dispatcher.submit({.quota = "few"}, [&, index] {
        held.enter();
        ++runs[index];
        held.leave();
      });
      if (index % 100 == 0) static_cast<void>(job.wait());
    }
  });
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = runs.size()});
  EXPECT_EQ(std::ranges::count(runs, 1), runs.size());
  EXPECT_LE(held.peak(), std::min<std::uint64_t>(3, slots()));
}

std::uint64_t fork_and_join(Dispatcher& dispatcher, Gauge& running, unsigned depth) {
  running.enter();
  std::uint64_t leaves = 1;
  if (depth != 0) {
    const auto half = [&, depth] { return fork_and_join(dispatcher, running, depth - 1); };
    Future<std::uint64_t> left = dispatcher.async({}, half);
    Future<std::uint64_t> right = dispatcher.async({}, half);
    running.leave();
    leaves = depth % 2 == 0 ? left.get() : right.get();
    leaves += depth % 2 == 0 ? right.get() : left.get();
    running.enter();
  }
  running.leave();
  return leaves;
}

TEST_P(Stress, RecursiveForkAndJoinKeepsToTheSlots) {
  Gauge running;
  Dispatcher dispatcher({.slots = slots()});
  EXPECT_EQ(dispatcher.async({}, [&] { return fork_and_join(dispatcher, running, 11); }).get(), 1U << 11);
  EXPECT_LE(running.peak(), slots());
}

INSTANTIATE_TEST_SUITE_P(, Stress,
                         testing::Combine(testing::Values<std::uint64_t>(1, 2, 8, 64), testing::Bool()),
                         [](const auto& test) {
                           return std::to_string(std::get<std::uint64_t>(test.param)) +
                                  (std::get<bool>(test.param) ? "SlotsOnOneCpu" : "Slots");
                         });

}  // namespace
}  // namespace drover::test
