// Reads what every kind of Azure task has: a command line, variables, an identity and constraints.
#include <set>

#include "formats/azure.hpp"
#include "text/letter_case.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

// Quotes and backslashes work as in a POSIX shell, and nothing else does. None if a quote is left open.
std::optional<Argv> split_command_line(std::string_view line) {
  Argv words;
  words.reserve(1 + static_cast<std::size_t>(std::min<std::ptrdiff_t>(std::ranges::count(line, ' '), 7)));
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char byte = line[at];
    if (quote == 0 && (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const char next = at + 1 < line.size() ? line[at + 1] : '\0';
    if (byte == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += line[++at];
    } else if (byte == quote) {
      quote = 0;
    } else if (quote == 0 && (byte == '"' || byte == '\'')) {
      quote = byte;
    } else {
      words.back() += byte;
    }
  }
  if (quote != 0) return std::nullopt;
  return words;
}

bool is_windows_program(std::string_view program) {
  constexpr std::string_view extension = ".exe";
  return same_but_for_case(program, "cmd") || same_but_for_case(program, "powershell") ||
         (program.size() > extension.size() &&
          same_but_for_case(program.substr(program.size() - extension.size()), extension) &&
          program.find('/') == std::string_view::npos);
}

void read_azure_identity(AzureObject& task) {
  constexpr std::string_view cause = "Drover runs every task as the user who started it";
  if (const std::optional<InputField> elevated = task.take("runElevated"); elevated && elevated->boolean()) {
    task.draft().unsupported(*elevated, cause);
  }
  task.take_object("userIdentity", [&](AzureObject& identity) {
    bool differs = identity.take("username").has_value();
    identity.take_object("autoUser", [&](AzureObject& user) {
      const std::optional<InputField> level = user.take("elevationLevel");
      differs = differs || (level && azure_word(*level, {"nonadmin", "admin"}) == 1);
    });
    if (differs) task.draft().unsupported(identity.field(), cause);
  });
}

}  // namespace

Command read_azure_command(const InputField& line, Draft& draft) {
  std::optional<Argv> words = split_command_line(line.text());
  if (!words) {
    draft.unsupported(line, "a quote is left open, so the line can't be split into words");
    return Argv{line.text()};
  }
  if (words->empty()) line.refuse("there is no command");
  if (is_windows_program(words->front())) draft.unsupported(line, "this is a command for Windows");
  return std::move(*words);
}

void read_azure_variables(AzureObject& object, std::string_view key, Environment& environment) {
  std::set<std::string_view> names;
  object.take_objects(key, [&](AzureObject& variable) {
    const InputField name = variable.require("name");
    if (name.text().empty() || name.text().find('=') != std::string::npos) {
      name.refuse(in_quotes(name.text()) + " can't name a variable");
    }
    if (!names.insert(name.text()).second) name.refuse("duplicate variable " + in_quotes(name.text()));
    const std::optional<InputField> value = variable.take("value");
    environment.emplace_back(name.text(), value ? value->text() : "");
  });
}

void read_azure_constraints(AzureObject& object, Duration& timeout, Count& retries) {
  object.take_object("constraints", [&](AzureObject& constraints) {
    if (const std::optional<InputField> time = constraints.take("maxWallClockTime"))
      timeout = azure_duration(*time);
    if (const std::optional<InputField> count = constraints.take("maxTaskRetryCount"))
      retries = azure_limit(*count);
  });
}

void read_azure_process(AzureObject& task, Command& command, Environment& environment) {
  command = read_azure_command(task.require("commandLine"), task.draft());
  read_azure_variables(task, "environmentSettings", environment);
  read_azure_identity(task);
}

NodeTask read_azure_node_task(AzureObject& task, const Environment& common) {
  NodeTask read{.environment = common, .convention = Convention::azure};
  if (const std::optional<InputField> id = task.take("id")) static_cast<void>(azure_id(*id));
  read_azure_process(task, read.command, read.environment);
  // A preparation task has these under `constraints`, and the other two kinds beside it.
  read_azure_constraints(task, read.timeout, read.retries);
  if (const std::optional<InputField> time = task.take("maxWallClockTime"))
    read.timeout = azure_duration(*time);
  if (const std::optional<InputField> count = task.take("maxTaskRetryCount"))
    read.retries = azure_limit(*count);
  read.wait = task.take_flag("waitForSuccess", true);
  return read;
}

}  // namespace drover::detail
