// Turns a submission into a job: checks it, builds it, and gives it to the submitting thread's shard.
// Each returns an empty handle if `when_full` says to refuse and `max_queued` is reached.
#pragma once

#include <memory>

#include "dispatch/job_core.hpp"

namespace drover::detail {

class GraphStore;

Job submit_array(Engine& engine, const JobSpec& spec, const ArrayType& type, void* body, WhenFull when_full,
                 Origin origin = Origin::user);
/// Takes `graph` only if the job is accepted.
Job submit_graph(Engine& engine, const JobSpec& spec, std::unique_ptr<GraphStore>& graph, WhenFull when_full);
Job open_job(Engine& engine, const JobSpec& spec);

}  // namespace drover::detail
