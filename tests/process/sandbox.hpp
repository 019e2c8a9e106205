// A scratch folder in which tests run the real drover command, as a user at a shell would.
// Tests wait for things to happen and never for time to pass, so a loaded machine only makes them slower.
#pragma once

#include <drover/run_record.hpp>

#include <gmock/gmock.h>
#include <sys/types.h>

#include <filesystem>
#include <functional>

namespace drover::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

struct Finished {
  /// After a signal, 128 and its number.
  int status = 0;
  std::string output;
  std::string error;
};

/// A script that runs in a process group of its own. It is killed if it outlives the test.
class Background {
 public:
  Background(pid_t process, std::filesystem::path streams)
      : process_(process), streams_(std::move(streams)) {}
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  void signal(int number) const;
  void signal_group(int number) const;
  Finished wait();

 private:
  pid_t process_;
  std::filesystem::path streams_;
};

/// False if it has not come true in 30 s.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);
[[nodiscard]] std::vector<std::string> lines_of(const std::string& text);
[[nodiscard]] std::string read_file(const std::filesystem::path& file);

class Sandbox : public ::testing::Test {
 protected:
  Sandbox();
  /// Fails the test if any process is still at work in the folder.
  ~Sandbox() override;

  /// Has bash run `script` in the folder, with drover on its PATH and a state folder of its own. Scripts and
  /// their tasks can call `await FILE`, which returns once that exists.
  [[nodiscard]] Background start(const std::string& script);
  Finished sh(const std::string& script) { return start(script).wait(); }

  [[nodiscard]] std::filesystem::path path(const std::string& name) const { return folder_ / name; }
  void write(const std::string& name, std::string_view content) const;
  [[nodiscard]] std::string read(const std::string& name) const { return read_file(path(name)); }
  [[nodiscard]] bool exists(const std::string& name) const { return std::filesystem::exists(path(name)); }
  [[nodiscard]] bool appears(const std::string& name) const;
  [[nodiscard]] bool reaches_lines(const std::string& name, std::size_t count) const;

  /// The run in the folder "run".
  [[nodiscard]] RunRecord record() const { return RunRecord(path("run")); }
  [[nodiscard]] bool record_shows(const std::function<bool(const Progress&)>& condition) const;
  /// Of each attempt: "JOB TASK OUTCOME".
  [[nodiscard]] std::vector<std::string> outcomes() const;
  /// How many processes have the folder as their working directory.
  [[nodiscard]] std::size_t processes() const;

 private:
  std::filesystem::path root_;
  std::filesystem::path folder_;
  int scripts_ = 0;
};

}  // namespace drover::test
