// Starts scripts in a scratch folder, and watches what they do.
#include "process/sandbox.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "report/attempts_csv.hpp"

namespace drover::test {

namespace fs = std::filesystem;

Background::~Background() {
  if (process_ == 0) return;
  signal_group(SIGKILL);
  ::waitpid(process_, nullptr, 0);
}

void Background::signal(int number) const {
  if (process_ != 0) ::kill(process_, number);
}

void Background::signal_group(int number) const {
  if (process_ != 0) ::kill(-process_, number);
}

Finished Background::wait() {
  int status = 0;
  ::waitpid(std::exchange(process_, 0), &status, 0);
  return {.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          .output = read_file(streams_.string() + ".out"),
          .error = read_file(streams_.string() + ".err")};
}

bool eventually(const std::function<bool()>& condition) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::string read_file(const fs::path& file) {
  std::ostringstream content;
  content << std::ifstream(file, std::ios::binary).rdbuf();
  return content.str();
}

Sandbox::Sandbox() {
  std::string root = fs::canonical(fs::temp_directory_path()) / "drover-test-XXXXXX";
  if (::mkdtemp(root.data()) == nullptr) throw std::runtime_error("cannot make " + root);
  root_ = root;
  folder_ = root_ / "work";
  fs::create_directory(folder_);
  std::ofstream(root_ / "await") << "#!/bin/sh\nwhile [ ! -e \"$1\" ]; do sleep 0.01; done\n";
  fs::permissions(root_ / "await", fs::perms::owner_all);
  fs::create_symlink(DROVER_COMMAND, root_ / "drover");
}

Sandbox::~Sandbox() {
  EXPECT_TRUE(eventually([&] { return processes() == 0; })) << "processes outlived the test";
  fs::remove_all(root_);
}

Background Sandbox::start(const std::string& script) {
  const fs::path streams = root_ / std::to_string(scripts_++);
  std::string whole = "cd '" + folder_.string() + "' || exit; export PATH='" + root_.string() +
                      "':$PATH XDG_STATE_HOME=$PWD/state; exec </dev/null >'" + streams.string() +
                      ".out' 2>'" + streams.string() + ".err'; set -o pipefail\n" + script;
  std::string shell = "bash";
  std::string option = "-c";
  const std::array<char*, 4> argv{shell.data(), option.data(), whole.data(), nullptr};
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const int failure = ::posix_spawnp(&process, argv[0], nullptr, &attributes, argv.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  if (failure != 0) throw std::runtime_error("cannot start bash");
  return {process, streams};
}

void Sandbox::write(const std::string& name, std::string_view content) const {
  std::ofstream(path(name), std::ios::binary) << content;
}

bool Sandbox::appears(const std::string& name) const {
  return eventually([&] { return exists(name); });
}

bool Sandbox::reaches_lines(const std::string& name, std::size_t count) const {
  return eventually([&] { return lines_of(read(name)).size() >= count; });
}

bool Sandbox::record_shows(const std::function<bool(const Progress&)>& condition) const {
  return appears("run/record.db") && eventually([&] { return condition(record().status().tasks); });
}

std::vector<std::string> Sandbox::outcomes() const {
  std::vector<std::string> all;
  record().for_each_attempt([&](std::string_view job, TaskIndex task, const RecordedAttempt& attempt) {
    all.push_back(
        (std::string(job) + ' ' + std::to_string(task) + ' ').append(detail::outcome_name(*attempt.outcome)));
  });
  return all;
}

std::size_t Sandbox::processes() const {
  std::size_t count = 0;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    std::error_code unreadable;
    if (fs::read_symlink(entry.path() / "cwd", unreadable) == folder_) ++count;
  }
  return count;
}

}  // namespace drover::test
