// The page's data on quotas: what was held against each limit, for the limits that were used most fully.
#include <numeric>

#include "report/page_data.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

constexpr std::size_t most_gauges = 24;

/// One limit of one quota. A quota that has none gets a gauge of its slots.
struct Gauge {
  std::string_view quota;
  std::string_view resource;
  std::uint64_t limit;
  /// What was held, times the seconds for which it was.
  double area = 0;
};

/// What one attempt of a job adds to a gauge: `per_slot` for each of its slots, and so on.
struct Charge {
  std::size_t gauge;
  double per_slot;
  double per_node;
};

class Gauges {
 public:
  explicit Gauges(const Workload& workload) {
    for (const Workload::Quota& quota : workload.quotas) {
      const std::size_t first = all.size();
      if (quota.slots != unlimited) all.push_back({quota.name, "slots", quota.slots});
      if (quota.memory_bytes != unlimited) all.push_back({quota.name, "memory", quota.memory_bytes});
      for (const auto& [resource, limit] : quota.resources) all.push_back({quota.name, resource, limit});
      if (all.size() == first) all.push_back({quota.name, "slots", unlimited});
      by_quota_.emplace(quota.name, std::pair(first, all.size()));
    }
  }

  /// In the job's quota and in those above it.
  template <class Take>
  void for_each_charge(const Workload::Job& job, Take take) const {
    for (std::string_view name = job.quota; !name.empty(); name = parent_of(name)) {
      const auto found = by_quota_.find(name);
      if (found == by_quota_.end()) continue;
      for (std::size_t gauge = found->second.first; gauge != found->second.second; ++gauge) {
        const std::string_view resource = all[gauge].resource;
        take(Charge{gauge, resource == "slots" ? 1.0 : 0.0,
                    static_cast<double>(need_of(job.request, resource))});
      }
    }
  }

  std::vector<Gauge> all;

 private:
  static std::string_view parent_of(std::string_view name) {
    const std::size_t slash = name.rfind('/');
    return name.substr(0, slash == std::string_view::npos ? 0 : slash);
  }
  static std::uint64_t need_of(const Workload::Request& request, std::string_view resource) {
    if (resource == "memory") return request.memory_bytes;
    const auto found =
        std::ranges::find(request.resources, resource, &Workload::Resources::value_type::first);
    return found == request.resources.end() ? 0 : found->second;
  }

  std::unordered_map<std::string_view, std::pair<std::size_t, std::size_t>> by_quota_;
};

/// In the order of the workload.
std::vector<std::size_t> fullest(const std::vector<Gauge>& gauges) {
  std::vector<std::size_t> order(gauges.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t gauge) {
    return gauges[gauge].area / std::max(1.0, static_cast<double>(gauges[gauge].limit));
  });
  order.resize(std::min(order.size(), most_gauges));
  std::ranges::sort(order);
  return order;
}

}  // namespace

std::string quota_data(const PageSource& source) {
  const std::vector<Workload::Job>& jobs = source.history.workload().jobs;
  const TimeAxis& axis = source.axis;
  Gauges gauges(source.history.workload());
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    gauges.for_each_charge(jobs[job], [&](const Charge& charge) {
      gauges.all[charge.gauge].area +=
          charge.per_slot * source.jobs[job].slot_s + charge.per_node * source.jobs[job].node_s;
    });
  }
  const std::vector<std::size_t> shown = fullest(gauges.all);

  // The charges of each job to the gauges that are shown, by their places in `shown`.
  std::vector<Charge> charges;
  std::vector<std::size_t> first_charge{0};
  for (const Workload::Job& job : jobs) {
    gauges.for_each_charge(job, [&](Charge charge) {
      charge.gauge = static_cast<std::size_t>(std::ranges::find(shown, charge.gauge) - shown.begin());
      if (charge.gauge != shown.size()) charges.push_back(charge);
    });
    first_charge.push_back(charges.size());
  }
  std::vector<Series> held(shown.size(), Series(axis));
  if (!charges.empty()) {
    for (const History::Attempts& attempts : source.history.attempts()) {
      for (std::size_t at = first_charge[attempts.job]; at != first_charge[attempts.job + 1]; ++at) {
        const double each = charges[at].per_slot * attempts.slots + charges[at].per_node * attempts.nodes;
        held[charges[at].gauge].add(axis.locate(attempts.start), axis.locate(attempts.end),
                                    each * attempts.count);
      }
    }
  }

  JsonList list;
  for (std::size_t place = 0; place < shown.size(); ++place) {
    const Gauge& gauge = gauges.all[shown[place]];
    JsonObject object;
    if (gauge.limit != unlimited) object.add("limit", gauge.limit);
    list.add(object.add_name("quota", gauge.quota)
                 .add_name("resource", gauge.resource)
                 .add("mean", gauge.area / to_seconds(axis.end() - axis.begin()))
                 .add("held", held[place].means())
                 .json());
  }
  return JsonObject().add("total", gauges.all.size()).add("shown", list.json()).json();
}

}  // namespace drover::detail
