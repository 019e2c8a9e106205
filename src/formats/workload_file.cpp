// Reads Drover's own workload file. Each table lists the keys of one kind of map, and nothing else may stand
// there.
#include <fmt/format.h>

#include "formats/draft.hpp"
#include "formats/sizing_keys.hpp"
#include "formats/step_keys.hpp"
#include "text/units.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

namespace keys {

using Cancel = Workload::Cancel;
using Group = Workload::Group;
using ExitRule = Workload::ExitRule;
using Job = Workload::Job;
using Pool = Workload::Pool;
using Quota = Workload::Quota;
using Request = Workload::Request;
using RunTime = Workload::RunTime;
using NodeFault = Workload::NodeFault;
using TaskFault = Workload::TaskFault;

Workload::Resources read_resources(const InputField& field) {
  Workload::Resources resources;
  for (const InputField& entry : field.entries()) resources.emplace_back(entry.key(), entry.count32());
  return resources;
}

const std::string& read_name(const InputField& field) {
  if (field.text().empty()) field.refuse("a name can't be empty");
  return field.text();
}

constexpr InputField::Key<Pool> pool[] = {
    {"name", [](const InputField& in, Pool& out) { out.name = read_name(in); }},
    {"nodes", [](const InputField& in, Pool& out) { out.nodes = in.count32(); }},
    {"cores", [](const InputField& in, Pool& out) { out.cores = in.count32(); }},
    {"sockets", [](const InputField& in, Pool& out) { out.sockets = in.count32(); }},
    {"slots", [](const InputField& in, Pool& out) { out.slots = in.count32(); }},
    {"memory", [](const InputField& in, Pool& out) { out.memory_bytes = in.bytes(); }},
    {"resources", [](const InputField& in, Pool& out) { out.resources = read_resources(in); }},
    {"labels", [](const InputField& in, Pool& out) { out.labels = in.texts(); }},
    {"fill",
     [](const InputField& in, Pool& out) {
       out.fill = in.one_of<Fill>({"pack", "spread"});
     }},
    {"boot", [](const InputField& in, Pool& out) { out.boot = in.duration(); }},
    {"price", [](const InputField& in, Pool& out) { out.price = in.number(); }},
    {"unusable",
     [](const InputField& in, Pool& out) {
       out.unusable = in.one_of<Pool::Unusable>({"replace", "keep"});
     }},
    {"start", [](const InputField& in, Pool& out) { out.start = read_node_task(in); }},
    {"spot_nodes", [](const InputField& in, Pool& out) { out.spot_nodes = in.count32(); }},
    {"spot_price", [](const InputField& in, Pool& out) { out.spot_price = in.number(); }},
    {"family", [](const InputField& in, Pool& out) { out.family = read_name(in); }},
    {"autoscale", [](const InputField& /*read by read_pool_sizing*/, Pool&) {}},
    {"size", [](const InputField& /*read by read_pool*/, Pool&) {}},
};

constexpr InputField::Key<Quota> quota[] = {
    {"name", [](const InputField& in, Quota& out) { out.name = read_name(in); }},
    {"slots", [](const InputField& in, Quota& out) { out.slots = in.count(); }},
    {"tasks", [](const InputField& in, Quota& out) { out.tasks = in.count(); }},
    {"memory", [](const InputField& in, Quota& out) { out.memory_bytes = in.bytes(); }},
    {"resources", [](const InputField& in, Quota& out) { out.resources = read_resources(in); }},
    {"weight", [](const InputField& in, Quota& out) { out.weight = in.number(); }},
};

void read_active_jobs(const InputField& in, Workload& out) {
  if (out.active_jobs != unlimited) in.refuse("another file has set this already");
  out.active_jobs = in.count();
  if (out.active_jobs == 0U) in.refuse("with 0, no job could ever start");
}

constexpr InputField::Key<Workload> limits[] = {
    {"active_jobs", read_active_jobs},
    {"cores", [](const InputField& in, Workload& out) { read_core_limit(in, out.core_limits.cores); }},
    {"spot_cores",
     [](const InputField& in, Workload& out) { read_core_limit(in, out.core_limits.spot_cores); }},
    {"families", [](const InputField& in, Workload& out) { read_family_limits(in, out.core_limits); }},
};

constexpr InputField::Key<Request> amount[] = {
    {"min", [](const InputField& in, Request& out) { out.min = in.count32(); }},
    {"max", [](const InputField& in, Request& out) { out.max = in.count32(); }},
};

void refuse_range_with_dash(const InputField& in) {
  constexpr std::string_view digits = "0123456789";
  const std::string_view text = in.text();
  const std::size_t dash = text.find_first_not_of(digits);
  if (dash == 0 || dash == std::string_view::npos || text[dash] != '-') return;
  const std::string_view max = text.substr(dash + 1);
  if (max.empty() || max.find_first_not_of(digits) != std::string_view::npos) return;
  in.refuse(fmt::format("{} is not a whole number; write a range as {{min: {:.20}, max: {:.20}}}",
                        in_quotes(text), text.substr(0, dash), max));
}

template <Request::Unit unit>
void read_amount(const InputField& in, Job& out) {
  Request& request = out.request;
  request.unit = unit;
  if (in.is(Value::Kind::map)) {
    in.read_keys(amount, request);
    if (!in.find("max")) request.max = request.min;
  } else {
    refuse_range_with_dash(in);
    request.min = request.max = in.count32();
  }
}

struct Spread {
  RunTime time;
  std::optional<Duration> min;
  std::optional<Duration> max;
};

constexpr InputField::Key<Spread> run_time[] = {
    {"mean", [](const InputField& in, Spread& out) { out.time.mean = in.duration(); }},
    {"stddev", [](const InputField& in, Spread& out) { out.time.spread = in.duration(); }},
    {"min", [](const InputField& in, Spread& out) { out.min = in.duration(); }},
    {"max", [](const InputField& in, Spread& out) { out.max = in.duration(); }},
    {"distribution",
     [](const InputField& in, Spread& out) {
       out.time.distribution =
           in.one_of<RunTime::Distribution>({"constant", "uniform", "exponential", "normal", "lognormal"});
     }},
};

RunTime read_run_time(const InputField& field) {
  using enum RunTime::Distribution;
  if (!field.is(Value::Kind::map)) return {.mean = field.duration()};
  Spread read;
  field.read_keys(run_time, read);
  RunTime& time = read.time;
  const bool has_mean = field.find("mean").has_value();
  const bool has_stddev = field.find("stddev").has_value();
  const bool has_bound = read.min || read.max;
  if (!field.find("distribution")) time.distribution = has_bound ? uniform : has_stddev ? normal : constant;

  if (time.distribution == uniform) {
    if (has_stddev || (has_bound ? has_mean || !read.min || !read.max : !has_mean)) {
      field.refuse("a uniform distribution takes min and max, or a mean alone");
    }
    const Duration min = read.min.value_or(Duration::zero());
    const Duration max = read.max.value_or(2 * time.mean);
    if (min > max) field.refuse("min is above max");
    if (max > longest_duration) field.refuse("a draw could be longer than 100 years");
    time.spread = (max - min) / 2;
    time.mean = min + time.spread;
  } else if (time.distribution == normal || time.distribution == lognormal) {
    if (!has_mean || !has_stddev || has_bound) field.refuse("this distribution takes mean and stddev");
  } else if (!has_mean || has_stddev || has_bound) {
    field.refuse("this distribution takes a mean alone");
  }
  return time;
}

constexpr InputField::Key<Backoff> backoff[] = {
    {"initial", [](const InputField& in, Backoff& out) { out.initial = in.duration(); }},
    {"factor", [](const InputField& in, Backoff& out) { out.factor = in.number(); }},
    {"max", [](const InputField& in, Backoff& out) { out.most = in.duration(); }},
};

void read_backoff(const InputField& in, Job& out) {
  if (in.is(Value::Kind::map)) in.read_keys(backoff, out.backoff);
  out.backoff.initial = (in.is(Value::Kind::map) ? in.at("initial") : in).duration();
}

constexpr InputField::Key<ExitRule::Codes> exit_codes[] = {
    {"min", [](const InputField& in, ExitRule::Codes& out) { out.min = in.integer(); }},
    {"max", [](const InputField& in, ExitRule::Codes& out) { out.max = in.integer(); }},
};

void read_exit_rule_codes(const InputField& in, ExitRule& out) {
  if (!in.is(Value::Kind::map)) {
    out.codes = {in.integer(), in.integer()};
    return;
  }
  in.read_keys(exit_codes, out.codes.emplace(ExitRule::Codes{}));
  if (!in.find("min") || !in.find("max")) in.refuse("a range needs both 'min' and 'max'");
}

constexpr InputField::Key<ExitRule> exit_rule[] = {
    {"code", read_exit_rule_codes},
    {"dependents",
     [](const InputField& in, ExitRule& out) {
       out.dependents = in.one_of<Dependents>({"by_outcome", "run", "skip"});
     }},
    {"cancel_group", [](const InputField& in, ExitRule& out) { out.cancels_group = in.boolean(); }},
};

void read_on_exit(const InputField& in, Job& out) {
  for (const InputField& item : in.items()) item.read_keys(exit_rule, out.on_exit.emplace_back());
}

constexpr InputField::Key<Job> job[] = {
    {"name", [](const InputField& in, Job& out) { out.name = read_name(in); }},
    {"copies", [](const InputField& /*read by read_job*/, Job&) {}},
    {"tasks", [](const InputField& in, Job& out) { out.tasks = in.count(most_tasks_in_a_job); }},
    {"command", [](const InputField& in, Job& out) { out.command = read_command(in); }},
    {"steps", [](const InputField& in, Job& out) { out.steps = read_steps(in); }},
    {"coordination", [](const InputField& in, Job& out) { out.coordination = read_command(in); }},
    {"env", [](const InputField& in, Job& out) { out.environment = read_environment(in); }},
    {"task_env", [](const InputField& in, Job& out) { out.task_environments = read_task_environments(in); }},
    {"convention", [](const InputField& in, Job& out) { out.convention = read_convention(in); }},
    {"placeholders", [](const InputField& in, Job& out) { out.placeholders = in.boolean(); }},
    {"fit_machine", [](const InputField& in, Job& out) { out.fit_machine = in.boolean(); }},
    {"persistent", [](const InputField& in, Job& out) { out.persistent = in.boolean(); }},
    {"duration", [](const InputField& in, Job& out) { out.duration = read_run_time(in); }},
    {"estimate", [](const InputField& in, Job& out) { out.estimate = in.duration(); }},
    {"preemptible", [](const InputField& in, Job& out) { out.preemptible = in.boolean(); }},
    {"submit", [](const InputField& in, Job& out) { out.submit = in.duration(); }},
    {"group", [](const InputField& in, Job& out) { out.group = in.text(); }},
    {"quota", [](const InputField& in, Job& out) { out.quota = in.text(); }},
    {"priority", [](const InputField& in, Job& out) { out.priority = in.integer(); }},
    {"parallelism", [](const InputField& in, Job& out) { out.parallelism = in.count(); }},
    {"retries", [](const InputField& in, Job& out) { out.retries = read_retries(in); }},
    {"retry_on", [](const InputField& in, Job& out) { out.retry_on = read_exit_codes(in); }},
    {"fail_on", [](const InputField& in, Job& out) { out.fail_on = read_exit_codes(in); }},
    {"free_reruns", [](const InputField& in, Job& out) { out.free_reruns = in.boolean(); }},
    {"backoff", read_backoff},
    {"on_exit", read_on_exit},
    {"timeout", [](const InputField& in, Job& out) { out.timeout = in.duration(); }},
    {"after", [](const InputField& in, Job& out) { out.after = in.texts(); }},
    {"after_each", [](const InputField& in, Job& out) { out.after_each = in.texts(); }},
    {"pool", [](const InputField& in, Job& out) { out.request.pool = in.text(); }},
    {"slots", read_amount<Request::Unit::slots>},
    {"cores", read_amount<Request::Unit::cores>},
    {"sockets", read_amount<Request::Unit::sockets>},
    {"nodes", read_amount<Request::Unit::nodes>},
    {"span", [](const InputField& in, Job& out) { out.request.span = in.boolean(); }},
    {"ranks", [](const InputField& in, Job& out) { out.request.ranks = in.count32(); }},
    {"memory", [](const InputField& in, Job& out) { out.request.memory_bytes = in.bytes(); }},
    {"resources", [](const InputField& in, Job& out) { out.request.resources = read_resources(in); }},
    {"labels", [](const InputField& in, Job& out) { out.request.labels = in.texts(); }},
    {"cpu", [](const InputField& in, Job& out) { out.cpu = in.number(); }},
};

void check_one_unit(const InputField& job_field) {
  std::string_view first;
  for (const std::string_view unit : {"slots", "cores", "sockets", "nodes"}) {
    const std::optional<InputField> given = job_field.find(unit);
    if (given && !first.empty())
      given->refuse(fmt::format("a job asks in one unit, and this one has '{}' too", first));
    if (given) first = unit;
  }
}

void read_job(const InputField& field, Draft& draft) {
  Job read;
  read.place = draft.place(field.line());
  field.read_keys(job, read);
  check_one_unit(field);
  if (!read.task_environments.empty() && !field.find("tasks")) read.tasks = read.task_environments.size();
  if (read.name.empty()) read.name = fmt::format("job{}", draft.workload().jobs.size());
  if (const std::optional<InputField> copies = field.find("copies")) {
    draft.add_copies(read, copies->count(), field.bytes_read());
  } else {
    draft.add_job(field.line()) = std::move(read);
  }
}

void read_pool(const InputField& field, Draft& draft) {
  Pool read{.name = fmt::format("pool{}", draft.workload().pools.size()), .place = draft.place(field.line())};
  const std::optional<InputField> size = field.find("size");
  if (size) apply_size(draft.vm_size(*size), read);
  if (const std::optional<InputField> spot = field.find("spot"))
    spot->refuse("a pool has no such key; give 'spot_nodes: N', or 'autoscale: {max: N, spot: true}'");
  field.read_keys(pool, read);
  if (!field.find("cores") && !size) read.cores = read.slots.value_or(read.sockets);
  read_pool_sizing(field, draft.file(), read);
  draft.workload().pools.push_back(std::move(read));
}

void read_quota(const InputField& field, Draft& draft) {
  Quota read{.place = draft.place(field.line())};
  field.read_keys(quota, read);
  read.name = field.at("name").text();
  draft.workload().quotas.push_back(std::move(read));
}

constexpr InputField::Key<Group> group[] = {
    {"name", [](const InputField& in, Group& out) { out.name = read_name(in); }},
    {"preparation", [](const InputField& in, Group& out) { out.preparation = read_node_task(in); }},
    {"release", [](const InputField& in, Group& out) { out.release = read_node_task(in); }},
    {"timeout", [](const InputField& in, Group& out) { out.timeout = in.duration(); }},
};

void read_group(const InputField& field, Draft& draft) {
  Group read{.place = draft.place(field.line())};
  field.read_keys(group, read);
  read.name = field.at("name").text();
  draft.workload().groups.push_back(std::move(read));
}

constexpr InputField::Key<NodeFault> node_fault[] = {
    {"at", [](const InputField& in, NodeFault& out) { out.at = in.duration(); }},
    {"pool", [](const InputField& in, NodeFault& out) { out.pool = in.text(); }},
    {"nodes", [](const InputField& in, NodeFault& out) { out.nodes = in.count32(); }},
    {"for", [](const InputField& in, NodeFault& out) { out.away = in.duration(); }},
    {"kind",
     [](const InputField& in, NodeFault& out) {
       out.kind = in.one_of<NodeFault::Kind>({"unusable", "preempted", "lost"});
     }},
};

constexpr InputField::Key<TaskFault> task_fault[] = {
    {"job", [](const InputField& in, TaskFault& out) { out.job = read_name(in); }},
    {"rate", [](const InputField& in, TaskFault& out) { out.rate = in.number(); }},
    {"kind",
     [](const InputField& in, TaskFault& out) {
       out.kind = in.one_of<TaskFault::Kind>({"fail", "breaks_node"});
     }},
};

constexpr InputField::Key<Cancel> cancel[] = {
    {"at", [](const InputField& in, Cancel& out) { out.at = in.duration(); }},
    {"job", [](const InputField& in, Cancel& out) { out.job = read_name(in); }},
    {"kind", [](const InputField& /*read by read_fault*/, Cancel&) {}},
};

void read_fault(const InputField& field, Draft& draft) {
  const std::optional<InputField> given_kind = field.find("kind");
  const std::string kind = given_kind ? given_kind->text() : "";
  if (kind == "cancel") {
    Cancel read{.place = draft.place(field.line())};
    field.read_keys(cancel, read);
    if (!field.find("at") || !field.find("job")) field.refuse("a cancel needs both 'at' and 'job'");
    draft.workload().cancels.push_back(std::move(read));
  } else if (field.find("job") || field.find("rate")) {
    if (kind == "unusable" || kind == "preempted" || kind == "lost") {
      field.refuse(
          fmt::format("'kind: {}' strikes nodes at one time, so it needs 'at'; 'job' and 'rate' are for "
                      "the kinds fail and breaks_node",
                      kind));
    }
    TaskFault read{.place = draft.place(field.line())};
    field.read_keys(task_fault, read);
    if (!field.find("job") || !field.find("rate"))
      field.refuse("a fault of tasks needs both 'job' and 'rate'");
    draft.workload().task_faults.push_back(std::move(read));
  } else {
    NodeFault read{.place = draft.place(field.line())};
    field.read_keys(node_fault, read);
    if (!field.find("at")) field.refuse("a fault needs 'at', or 'job' and 'rate'");
    draft.workload().node_faults.push_back(std::move(read));
  }
}

template <void (*read_item)(const InputField&, Draft&)>
void read_list(const InputField& list, Draft& draft) {
  for (const InputField& item : list.items()) {
    if (item.is(Value::Kind::null)) item.refuse("this item is empty");
    read_item(item, draft);
  }
}

template <std::vector<std::string> Workload::*remarks>
void read_remarks(const InputField& list, Draft& draft) {
  for (const InputField& item : list.items()) (draft.workload().*remarks).push_back(item.text());
}

constexpr InputField::Key<Draft> all_jobs[] = {
    {"duration", [](const InputField& in, Draft& out) { out.set_duration(read_run_time(in)); }},
    {"copies", [](const InputField& in, Draft& out) { out.set_copies(in); }},
};

void read_with_settings(const InputField& /*field*/, Draft& /*draft*/) {}

constexpr InputField::Key<Draft> top[] = {
    {"$schema", [](const InputField& /*for editors*/, Draft&) {}},
    {"pools", read_list<read_pool>},
    {"limits", [](const InputField& in, Draft& out) { in.read_keys(limits, out.workload()); }},
    {"start_time", [](const InputField& in, Draft& out) { read_start_time(in, out.workload()); }},
    {"quotas", read_list<read_quota>},
    {"groups", read_list<read_group>},
    {"jobs", read_list<read_job>},
    {"faults", read_list<read_fault>},
    {"all_jobs", read_with_settings},
    {"sizes", read_with_settings},
    {"notes", read_remarks<&Workload::notes>},
    {"unsupported", read_remarks<&Workload::unsupported>},
};

}  // namespace keys
}  // namespace

void read_workload_settings(const InputField& root, Draft& draft) {
  if (const std::optional<InputField> sizes = root.find("sizes")) draft.vm_sizes().read_sizes(*sizes);
  if (const std::optional<InputField> all = root.find("all_jobs")) all->read_keys(keys::all_jobs, draft);
}

void read_workload_file(const InputField& root, Draft& draft) { root.read_keys(keys::top, draft); }

}  // namespace drover::detail

drover::Workload::RunTime drover::parse_run_time(std::string_view text) {
  using namespace detail;
  if (text.find('{') == std::string_view::npos) return {.mean = parse_duration(text)};
  Document document("its value");
  parse_yaml(text, document);
  if (document.roots().size() != 1) throw InvalidRequest(in_quotes(text) + " is not a duration");
  return keys::read_run_time({document.file(), *document.roots().front()});
}
