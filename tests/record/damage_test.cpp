// A torn last write is dropped. Damage inside the record is reported, and the files are left as they are.
#include <csignal>

#include "process/sandbox.hpp"
#include "record/format.hpp"

namespace drover::test {
namespace {

class Damage : public Sandbox {
 protected:
  static constexpr std::size_t page_bytes = 4096;

  /// Leaves commits in SQLite's log, as a crash does.
  void kill_a_run_midway() {
    Background run = start("exec drover run --dir run -j1 --tasks 5 --shell -- 'await {index}'");
    for (TaskCount done = 1; done <= 3; ++done) {
      write(std::to_string(done - 1), "");
      ASSERT_TRUE(record_shows([&](const Progress& tasks) { return tasks.succeeded == done; }));
    }
    run.signal(SIGKILL);
    run.wait();
    sh("touch 3 4");
  }
  [[nodiscard]] std::string fingerprint() {
    return sh("cat run/record.db run/record.db-wal run/output.log | cksum").output;
  }
  void expect_reported_and_untouched() {
    const std::string before = fingerprint();
    const Finished again = sh("drover resume run --failed");
    EXPECT_NE(again.status, 0);
    EXPECT_THAT(again.error, HasSubstr("the run record is damaged"));
    EXPECT_EQ(fingerprint(), before);
  }
};

TEST_F(Damage, ALogCutAnywhereGivesAnEarlierState) {
  kill_a_run_midway();
  const std::string log = read("run/record.db-wal");
  TaskCount succeeded = 0;
  // The step is prime, so the cuts fall in headers and pages alike.
  for (std::size_t size = 0; size < log.size() + 509; size += size < 64 ? 1 : 509) {
    std::filesystem::remove(path("run/record.db-shm"));
    write("run/record.db-wal", log.substr(0, size));
    ASSERT_NO_THROW(detail::check_for_damage(detail::RunFolder::open(path("run")))) << size;
    const TaskCount now = record().status().tasks.succeeded;
    ASSERT_GE(now, std::exchange(succeeded, now)) << size;
  }
  EXPECT_EQ(succeeded, 3U);
  std::filesystem::remove(path("run/record.db-shm"));
  write("run/record.db-wal", log.substr(0, log.size() - 100));
  EXPECT_EQ(sh("drover resume run").status, 0);
}

TEST_F(Damage, ZerosInsideTheLogAreNotTakenForItsEnd) {
  kill_a_run_midway();
  write("run/record.db-wal", read("run/record.db-wal").replace(2 * page_bytes, page_bytes, page_bytes, '\0'));
  expect_reported_and_untouched();
}

TEST_F(Damage, EveryZeroedPageAndEveryCutIsFound) {
  sh("seq -f '%0100g' 300 | drover run --dir run --persistent -- cat");
  const std::string sound = read("run/record.db");
  const auto check = [&] {
    detail::check_for_damage(detail::RunFolder::open(path("run")));
    static_cast<void>(record().workload());
  };
  ASSERT_NO_THROW(check());
  for (std::size_t at = 0; at < sound.size(); at += page_bytes) {
    write("run/record.db", std::string(sound).replace(at, page_bytes, page_bytes, '\0'));
    EXPECT_THROW(check(), DamagedRecord) << "zeros at " << at;
    write("run/record.db", sound.substr(0, at));
    EXPECT_THROW(check(), DamagedRecord) << "cut at " << at;
  }
  expect_reported_and_untouched();
}

TEST_F(Damage, AFileThatIsNoRecordIsNamedByEveryCommand) {
  sh("drover run --dir run --tasks 1 -- true; seq 9999 >run/record.db");
  for (const std::string command : {"resume", "jobs", "tasks", "why", "logs"}) {
    const Finished look = sh("drover " + command + " run");
    EXPECT_NE(look.status, 0);
    EXPECT_THAT(look.error, HasSubstr("damaged"));
  }
}

TEST_F(Damage, NoChangedByteOfOutputPassesForTheRealOne) {
  sh("drover run --dir run --tasks 2 -- echo hello");
  const std::string sound = read("run/output.log");
  ASSERT_FALSE(sound.empty());
  for (std::size_t at = 0; at < sound.size(); ++at) {
    std::string changed = sound;
    changed[at] = static_cast<char>(~changed[at]);
    write("run/output.log", changed);
    EXPECT_THROW(record().read_logs({}, [](Stream, std::string_view) {}), DamagedRecord) << at;
  }
}

}  // namespace
}  // namespace drover::test
