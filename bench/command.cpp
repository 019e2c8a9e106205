#include "command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace drover::bench {

const std::filesystem::path& scratch() {
  struct Folder {
    Folder() {
      std::string name = std::filesystem::temp_directory_path() / "drover-bench-XXXXXX";
      if (::mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
      path = name;
    }
    ~Folder() { std::filesystem::remove_all(path); }
    std::filesystem::path path;
  };
  static const Folder folder;
  return folder.path;
}

pid_t spawn(Words words, const std::filesystem::path& input) {
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (!input.empty()) {
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input.c_str(), O_RDONLY, 0);
    ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  }
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, argv.front(), &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words.front());
  return child;
}

Exit reap(pid_t child) {
  int status = 0;
  rusage usage{};
  const bool exited = ::wait4(child, &status, 0, &usage) == child && WIFEXITED(status);
  return {.status = exited ? WEXITSTATUS(status) : -1,
          .peak_mib = static_cast<double>(usage.ru_maxrss) / 1024};
}

}  // namespace drover::bench
