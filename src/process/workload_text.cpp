// Writes the keys of a workload file, as JSON.
#include "process/workload_text.hpp"

#include <fmt/format.h>

#include "report/wording.hpp"

namespace drover::detail {
namespace {

class JsonMap {
 public:
  JsonMap& raw(std::string_view key, const auto& value, bool wanted = true) {
    if (wanted) members_.push_back(fmt::format("{}: {}", json_string(key), value));
    return *this;
  }
  JsonMap& text(std::string_view key, std::string_view value) {
    return raw(key, json_string(value), !value.empty());
  }
  JsonMap& limit(std::string_view key, std::uint64_t value) { return raw(key, value, value != unlimited); }
  JsonMap& duration(std::string_view key, Duration value, bool wanted = true) {
    return raw(key, fmt::format("\"{}ns\"", value.count()), wanted);
  }
  JsonMap& list(std::string_view key, const auto& items, auto write, std::string_view separator = ", ") {
    std::vector<std::string> written;
    for (const auto& item : items) written.push_back(write(item));
    return raw(key, fmt::format("[{}]", fmt::join(written, separator)), !items.empty());
  }
  JsonMap& resources(const Workload::Resources& amounts) {
    JsonMap map;
    for (const auto& [name, amount] : amounts) map.raw(name, amount);
    return raw("resources", map.json(), !amounts.empty());
  }
  [[nodiscard]] std::string json() const { return fmt::format("{{{}}}", fmt::join(members_, ", ")); }

 private:
  std::vector<std::string> members_;
};

std::string pool_json(const Workload::Pool& pool) {
  return JsonMap()
      .text("name", pool.name)
      .raw("nodes", pool.nodes)
      .raw("cores", pool.cores)
      .raw("sockets", pool.sockets)
      .raw("slots", pool.slots_per_node())
      .limit("memory", pool.memory_bytes.value_or(unlimited))
      .resources(pool.resources)
      .list("labels", pool.labels, json_string)
      .text("fill", pool.fill == Workload::Pool::Fill::spread ? "spread" : "")
      .raw("price", pool.price)
      .json();
}

std::string quota_json(const Workload::Quota& quota) {
  return JsonMap()
      .text("name", quota.name)
      .limit("slots", quota.slots)
      .limit("memory", quota.memory_bytes)
      .resources(quota.resources)
      .raw("weight", quota.weight)
      .json();
}

std::string job_json(const Workload::Job& job) {
  constexpr std::array units{"slots", "cores", "sockets", "nodes"};
  const Workload::Request& request = job.request;
  const std::string backoff = JsonMap()
                                  .duration("initial", job.backoff.initial)
                                  .raw("factor", job.backoff.factor)
                                  .duration("max", job.backoff.most, job.backoff.most != forever)
                                  .json();
  return JsonMap()
      .text("name", job.name)
      .raw("tasks", std::uint64_t{job.tasks})
      .raw("persistent", true, job.persistent)
      .raw("preemptible", true, job.preemptible)
      .text("quota", job.quota)
      .raw("priority", job.priority, job.priority != 0)
      .limit("parallelism", job.parallelism)
      .raw("retries", std::min<std::uint64_t>(job.retries, UINT32_MAX), job.retries != 0U)
      .list("retry_on", job.retry_on, [](int code) { return std::to_string(code); })
      .raw("backoff", backoff, job.backoff.initial != Duration::zero())
      .duration("timeout", job.timeout, job.timeout != forever)
      .duration("estimate", job.estimate.value_or(forever), job.estimate.value_or(forever) != forever)
      .duration("submit", job.submit, job.submit != Duration::zero())
      .list("after", job.after, json_string)
      .list("after_each", job.after_each, json_string)
      .raw(units.at(static_cast<std::size_t>(request.unit)),
           JsonMap().raw("min", request.min).raw("max", request.max).json())
      .raw("span", true, request.span)
      .raw("ranks", request.ranks.value_or(0), request.ranks.has_value())
      .raw("memory", request.memory_bytes, request.memory_bytes != 0)
      .resources(request.resources)
      .list("labels", request.labels, json_string)
      .text("pool", request.pool)
      .json();
}

}  // namespace

WorkloadText workload_as_text(const Workload& workload) {
  return {.name = "workload",
          .text = JsonMap()
                      .list("pools", workload.pools, pool_json, ",\n")
                      .raw("limits", JsonMap().limit("active_jobs", workload.active_jobs).json(),
                           workload.active_jobs != unlimited)
                      .list("quotas", workload.quotas, quota_json, ",\n")
                      .list("jobs", workload.jobs, job_json, ",\n")
                      .json()};
}

}  // namespace drover::detail
