// Writes a Workload as a workload file that reads back the same. A key at its default is left out.
// tests/formats/every_key.yaml holds this, the reader and the schema to the same keys.
#include <array>
#include <drover/workload.hpp>

#include "autoscale/formula_time.hpp"
#include "formats/read_texts.hpp"
#include "formats/step_writer.hpp"
#include "formats/yaml_output.hpp"
#include "text/units.hpp"

namespace drover {
namespace detail {
namespace {

YamlValue counts_yaml(const auto& counts) {
  YamlMap map;
  for (const auto& [name, count] : counts) map.number(name, std::uint64_t{count});
  return map;
}

YamlValue run_time_yaml(const std::optional<Workload::RunTime>& time) {
  using enum Workload::RunTime::Distribution;
  if (!time) return YamlMap();
  if (time->distribution == constant) return YamlValue::of_duration(time->mean);
  if (time->distribution == uniform) {
    return YamlMap().duration("min", time->mean - time->spread).duration("max", time->mean + time->spread);
  }
  return YamlMap()
      .duration("mean", time->mean)
      .duration("stddev", time->spread, time->distribution != exponential)
      .text("distribution", word_for(time->distribution, {"", "", "exponential", "", "lognormal"}));
}

YamlMap autoscale_yaml(const std::optional<Workload::Autoscale>& autoscale) {
  YamlMap map;
  if (!autoscale) return map;
  if (autoscale->formula.empty()) {
    map.number("min", autoscale->min)
        .number("max", autoscale->max)
        .flag("spot", autoscale->spot)
        .duration("idle", autoscale->idle);
  } else {
    map.text("formula", autoscale->formula)
        .duration("retention", autoscale->retention, autoscale->retention != Workload::Autoscale().retention);
  }
  return map.duration("interval", autoscale->interval);
}

YamlMap pool_yaml(const Workload::Pool& pool) {
  return YamlMap()
      .text("name", pool.name)
      .number("nodes", pool.nodes)
      .number("spot_nodes", pool.spot_nodes, pool.spot_nodes != 0)
      .text("family", pool.family)
      .number("cores", pool.cores)
      .number("sockets", pool.sockets, pool.sockets != 1)
      .number("slots", pool.slots)
      .bytes("memory", pool.memory_bytes.value_or(0), pool.memory_bytes.value_or(unlimited) != unlimited)
      .value("resources", counts_yaml(pool.resources))
      .texts("labels", pool.labels)
      .text("fill", word_for(pool.fill, {"pack", "spread"}))
      .duration("boot", pool.boot, pool.boot != Duration::zero())
      .number("price", pool.price, pool.price != 0)
      .number("spot_price", pool.spot_price)
      .text("unusable", word_for(pool.unusable, {"replace", "keep"}))
      .value("start", node_task_yaml(pool.start))
      .value("autoscale", autoscale_yaml(pool.autoscale));
}

YamlMap limits_yaml(const Workload& workload) {
  return YamlMap()
      .limit("cores", workload.core_limits.cores)
      .limit("spot_cores", workload.core_limits.spot_cores)
      .value("families", counts_yaml(workload.core_limits.families))
      .limit("active_jobs", workload.active_jobs);
}

YamlMap quota_yaml(const Workload::Quota& quota) {
  return YamlMap()
      .text("name", quota.name)
      .limit("slots", quota.slots)
      .limit("tasks", quota.tasks)
      .bytes("memory", quota.memory_bytes, quota.memory_bytes != unlimited)
      .value("resources", counts_yaml(quota.resources))
      .number("weight", quota.weight, quota.weight != 1);
}

YamlMap group_yaml(const Workload::Group& group) {
  return YamlMap()
      .text("name", group.name)
      .duration("timeout", group.timeout, group.timeout != forever)
      .value("preparation", node_task_yaml(group.preparation))
      .value("release", node_task_yaml(group.release));
}

void add_request(YamlMap& job, const Workload::Request& request) {
  constexpr std::array units{"slots", "cores", "sockets", "nodes"};
  const std::string_view unit = units.at(static_cast<std::size_t>(request.unit));
  if (request.min != request.max) {
    job.value(unit, YamlMap().number("min", request.min).number("max", request.max));
  } else {
    job.number(unit, request.min, request.min != 1 || request.unit != Workload::Request::Unit::slots);
  }
  job.flag("span", request.span)
      .number("ranks", request.ranks)
      .bytes("memory", request.memory_bytes, request.memory_bytes != 0)
      .value("resources", counts_yaml(request.resources))
      .texts("labels", request.labels)
      .text("pool", request.pool);
}

YamlValue backoff_yaml(const Backoff& backoff) {
  constexpr Backoff usual;
  if (backoff.initial == Duration::zero()) return YamlMap();
  if (backoff.factor == usual.factor && backoff.most == usual.most)
    return YamlValue::of_duration(backoff.initial);
  return YamlMap()
      .duration("initial", backoff.initial)
      .number("factor", backoff.factor, backoff.factor != usual.factor)
      .duration("max", std::min(backoff.most, longest_duration), backoff.most != usual.most);
}

YamlValue exit_rule_yaml(const Workload::ExitRule& rule) {
  YamlMap map;
  if (rule.codes && rule.codes->min == rule.codes->max) {
    map.number("code", rule.codes->min);
  } else if (rule.codes) {
    map.value("code", YamlMap().number("min", rule.codes->min).number("max", rule.codes->max));
  }
  return map.text("dependents", word_for(rule.dependents, {"by_outcome", "run", "skip"}))
      .flag("cancel_group", rule.cancels_group);
}

YamlMap job_yaml(const Workload::Job& job) {
  YamlMap map;
  map.text("name", job.name)
      .number("tasks", std::uint64_t{job.tasks}, job.tasks != 1U || !job.task_environments.empty())
      .value("command", command_yaml(job.command))
      .list("steps", job.steps, step_yaml)
      .value("coordination", command_yaml(job.coordination))
      .value("env", environment_yaml(job.environment))
      .list("task_env", job.task_environments, environment_yaml)
      .text("convention", convention_word(job.convention))
      .number("placeholders", false, !job.placeholders)
      .flag("fit_machine", job.fit_machine)
      .flag("persistent", job.persistent)
      .value("duration", run_time_yaml(job.duration))
      .number("cpu", job.cpu)
      .duration("estimate", job.estimate.value_or(forever), job.estimate.value_or(forever) != forever)
      .duration("submit", job.submit, job.submit != Duration::zero());
  add_request(map, job.request);
  map.text("group", job.group)
      .text("quota", job.quota)
      .number("priority", job.priority, job.priority != 0)
      .flag("preemptible", job.preemptible)
      .limit("parallelism", job.parallelism)
      .retries(job.retries)
      .list("retry_on", job.retry_on, exit_code_yaml)
      .list("fail_on", job.fail_on, exit_code_yaml)
      .number("free_reruns", false, !job.free_reruns)
      .value("backoff", backoff_yaml(job.backoff))
      .duration("timeout", job.timeout, job.timeout != forever)
      .list("on_exit", job.on_exit, exit_rule_yaml)
      .texts("after", job.after)
      .texts("after_each", job.after_each);
  return map;
}

std::vector<YamlMap> faults_yaml(const Workload& workload) {
  std::vector<YamlMap> faults;
  for (const Workload::NodeFault& fault : workload.node_faults) {
    faults.emplace_back()
        .duration("at", fault.at)
        .text("pool", fault.pool)
        .number("nodes", fault.nodes)
        .duration("for", fault.away, fault.away != Duration::zero())
        .text("kind", word_for(fault.kind, {"unusable", "preempted", "lost"}));
  }
  for (const Workload::TaskFault& fault : workload.task_faults) {
    faults.emplace_back()
        .text("job", fault.job)
        .number("rate", fault.rate)
        .text("kind", word_for(fault.kind, {"fail", "breaks_node"}));
  }
  for (const Workload::Cancel& cancel : workload.cancels) {
    faults.emplace_back().duration("at", cancel.at).text("job", cancel.job).text("kind", "cancel");
  }
  return faults;
}

}  // namespace
}  // namespace detail

std::string to_text(const Workload& workload) {
  using namespace detail;
  YamlOutput output;
  output.list("unsupported", workload.unsupported, YamlValue::of_text);
  output.list("notes", workload.notes, YamlValue::of_text);
  if (workload.start_time)
    output.keys(YamlMap().text(
        "start_time", formula::timestamp_text(std::chrono::floor<formula::Interval>(*workload.start_time))));
  output.list("pools", workload.pools, pool_yaml);
  output.keys(YamlMap().value("limits", limits_yaml(workload)));
  output.list("quotas", workload.quotas, quota_yaml);
  output.list("groups", workload.groups, group_yaml);
  output.list("jobs", workload.jobs, job_yaml);
  output.list("faults", faults_yaml(workload), std::identity());
  return output.finish();
}

void add_read_options(const ReadOptions& options, std::vector<WorkloadText>& texts) {
  using namespace detail;
  const YamlMap all_jobs =
      YamlMap().value("duration", run_time_yaml(options.duration)).number("copies", options.copies);
  if (all_jobs.empty()) return;
  YamlOutput output;
  output.keys(YamlMap().value("all_jobs", all_jobs));
  texts.push_back({.name = std::string(read_options_name), .text = output.finish()});
}

}  // namespace drover
