// drover formula: evaluates an autoscale formula once, against a pool and samples given as flags.
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <drover/formula.hpp>
#include <memory>
#include <system_error>

#include "autoscale/formula_names.hpp"
#include "autoscale/formula_samples.hpp"
#include "autoscale/formula_typos.hpp"
#include "flags.hpp"
#include "text/units.hpp"
#include "text/wording.hpp"

namespace drover::command {
namespace {

namespace language = detail::formula;

/// How long a metric that `--set` names has had its value.
constexpr std::uint64_t steady_samples = std::chrono::weeks(1) / sample_period;
constexpr std::uint64_t most_repeats = 1'000'000;

/// `count` samples in a row, which are missing if there is no value.
struct SampleRun {
  std::optional<double> value;
  std::uint64_t count = 1;
};

struct FormulaFlags {
  std::string file;
  std::optional<UtcTime> at;
  /// Without the time and the histories.
  FormulaInputs pool;
  std::array<std::optional<double>, metric_count> steady;
  std::array<std::vector<SampleRun>, metric_count> samples;
  bool json = false;
};

/// Splits NAME=VALUE, and looks the name up.
std::pair<const language::BuiltIn&, std::string_view> service_variable_and_value(std::string_view setting) {
  const std::size_t equals = setting.find('=');
  if (equals == std::string_view::npos)
    throw InvalidRequest(detail::in_quotes(setting) + " is not NAME=VALUE");
  if (equals == 0) throw InvalidRequest("the name is missing; write it without $, which the shell expands");
  std::string_view name = setting.substr(0, equals);
  if (name.starts_with('$')) name.remove_prefix(1);
  std::vector<std::string_view> known;
  for (const language::BuiltIn& built_in : language::built_ins()) {
    if (!std::holds_alternative<Metric>(built_in.meaning) &&
        !std::holds_alternative<language::TargetName>(built_in.meaning)) {
      continue;
    }
    if (known.emplace_back(built_in.name.substr(1)) == name) return {built_in, setting.substr(equals + 1)};
  }
  throw InvalidRequest(fmt::format("{} is not a target or a metric; the nearest name is {}",
                                   detail::in_quotes(name), detail::nearest(name, known)));
}

std::uint32_t parse_nodes(std::string_view text) {
  return static_cast<std::uint32_t>(detail::parse_count(text, std::numeric_limits<std::uint32_t>::max()));
}

void read_setting(std::string_view setting, FormulaFlags& given) {
  const auto [variable, value] = service_variable_and_value(setting);
  if (const auto* name = std::get_if<language::TargetName>(&variable.meaning)) {
    (name->target == language::Target::dedicated ? given.pool.target_dedicated_nodes
                                                 : given.pool.target_low_priority_nodes) = parse_nodes(value);
    return;
  }
  const Metric metric = std::get<Metric>(variable.meaning);
  given.steady.at(static_cast<std::size_t>(metric)) =
      language::present_value_field(metric) != nullptr ? parse_nodes(value) : detail::parse_number(value);
}

void read_samples(std::string_view setting, FormulaFlags& given) {
  const auto [variable, list] = service_variable_and_value(setting);
  const auto* metric = std::get_if<Metric>(&variable.meaning);
  if (metric == nullptr) throw InvalidRequest(fmt::format("{} has no samples; use --set", variable.name));
  std::vector<SampleRun>& runs = given.samples.at(static_cast<std::size_t>(*metric));
  if (!runs.empty()) throw InvalidRequest(fmt::format("the samples of {} are given twice", variable.name));
  std::uint64_t total = 0;
  for (std::size_t begin = 0, end = 0; begin <= list.size(); begin = end + 1) {
    end = std::min(list.find(',', begin), list.size());
    const std::string_view item = list.substr(begin, end - begin);
    const std::string_view value = item.substr(0, item.find('*'));
    SampleRun& run = runs.emplace_back();
    if (!value.empty() && value != "-") {
      run.value = language::present_value_field(*metric) != nullptr ? parse_nodes(value)
                                                                    : detail::parse_number(value);
    }
    if (value.size() < item.size())
      run.count = detail::parse_count(item.substr(value.size() + 1), most_repeats);
    if ((total += run.count) > most_repeats) throw InvalidRequest("there are more than a million samples");
  }
}

FormulaInputs inputs_of(const FormulaFlags& given) {
  FormulaInputs inputs = given.pool;
  inputs.now = given.at.value_or(std::chrono::system_clock::now());
  for (std::size_t index = 0; index < metric_count; ++index) {
    const std::optional<double> steady = given.steady.at(index);
    std::vector<SampleRun> runs = given.samples.at(index);
    if (runs.empty() && steady) runs.push_back({steady, steady_samples});

    UtcTime next = inputs.now + sample_period;
    for (const SampleRun& run : runs) next -= static_cast<std::int64_t>(run.count) * sample_period;
    SampleHistory& history = inputs.histories.at(index);
    for (const SampleRun& run : runs) {
      if (run.value) history.add(next, *run.value, run.count);
      next += static_cast<std::int64_t>(run.count) * sample_period;
    }
    const auto field = language::present_value_field(static_cast<Metric>(index));
    if (field != nullptr && (steady || history.size() != 0)) {
      inputs.*field = static_cast<std::uint32_t>(steady ? *steady : history.runs().back().value);
    }
  }
  return inputs;
}

/// Reads just enough to tell that a text is too long.
std::string read_formula_text(const std::string& file) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(
      file == "-" ? nullptr : std::fopen(file.c_str(), "rbe"), std::fclose);
  std::FILE* const input = file == "-" ? stdin : opened.get();
  std::string text(2 * Formula::most_bytes, '\0');
  if (input != nullptr) text.resize(std::fread(text.data(), 1, text.size(), input));
  if (input == nullptr || std::ferror(input) != 0) {
    throw InvalidRequest(
        fmt::format("{}: {}", detail::printable(file), std::generic_category().message(errno)));
  }
  return text;
}

std::string error_line(const std::string& file, const FormulaError& error) {
  return fmt::format("{}: {}: {}{}{}", detail::printable(file), error.code(), error.text(),
                     error.hint.empty() ? "" : "; ", error.hint);
}

/// Azure's record of a run.
std::string result_json(UtcTime now, const FormulaResult& result) {
  std::string error;
  if (result.error) {
    const bool lacks_samples = result.error->kind == FormulaError::Kind::insufficient_samples;
    error = fmt::format(
        R"(, "error": {{"code": "{}", "message": "{}", "values": [{{"name": "Message", "value": {}}}]}})",
        result.error->code(),
        lacks_samples ? "Autoscale evaluation failed due to insufficient sample data"
                      : "The specified auto-scaling formula has evaluation error",
        detail::json_string(result.error->text()));
  }
  return fmt::format(R"({{"timestamp": "{}", "results": {}{}}})",
                     language::timestamp_text(std::chrono::floor<language::Interval>(now)),
                     detail::json_string(result.results), error);
}

/// In a pool each of these counts follows from the other two, so a user who gave some may expect the rest.
void tell_of_missing_task_counts(const Formula& formula, const FormulaInputs& inputs) {
  constexpr std::array counts{Metric::active_tasks, Metric::running_tasks, Metric::pending_tasks};
  const auto is_given = [&](Metric metric) { return inputs.history(metric).size() != 0; };
  if (std::ranges::none_of(counts, is_given)) return;
  for (const Metric metric : counts) {
    if (is_given(metric) || std::ranges::count(formula.metrics(), metric) == 0) continue;
    fmt::print(stderr,
               "drover: {} has no samples, and is not worked out from other counts; give it with --samples "
               "or --set\n",
               to_string(metric));
  }
}

ExitStatus evaluate_formula_file(const FormulaFlags& given) try {
  const std::string text = read_formula_text(given.file);
  const Formula formula(text);
  const FormulaInputs inputs = inputs_of(given);
  const FormulaResult result = formula.evaluate(inputs);
  print((given.json ? result_json(inputs.now, result) : result.results) + '\n');
  for (const std::string& typo : language::likely_typos(text))
    fmt::print(stderr, "drover: {}: {}\n", detail::printable(given.file), typo);
  tell_of_missing_task_counts(formula, inputs);
  if (!result.error) return ExitStatus::success;
  fmt::print(stderr, "drover: {}\n", error_line(given.file, *result.error));
  return ExitStatus::failure;
} catch (const InvalidFormula& refusal) {
  throw InvalidRequest(error_line(given.file, refusal.error()));
}

}  // namespace

Action declare_formula(Flags& flags) {
  const auto given = std::make_shared<FormulaFlags>();
  flags.argument("FILE", given->file, Flags::Presence::required, "The formula, or - for standard input");
  flags.option("--at", "TIME", given->at, parse_utc_time,
               "The time of the evaluation, such as 2024-01-15T10:00:00Z. Default: now");
  flags.option(
      "--set", "NAME=VALUE", [&to = *given](const std::string& setting) { read_setting(setting, to); },
      "A target, a count of nodes or a steady metric, named without $");
  flags.option(
      "--samples", "NAME=V1,V2,...",
      [&to = *given](const std::string& setting) { read_samples(setting, to); },
      "A metric's history: oldest first, 30 s apart, ending at --at. V*N repeats V, and - is a missing "
      "sample");
  flags.count("--seed", given->pool.seed, "For rand(). Default: 0");
  flags.flag("--json", given->json, "Print Azure's record of the run, as JSON");
  flags.footer(
      "Example: drover formula scale.txt --set CurrentDedicatedNodes=2 --samples PendingTasks=0,0,40,38");
  return [given] { return evaluate_formula_file(*given); };
}

}  // namespace drover::command
