// The job document of Google Cloud Batch, API v1.
#pragma once

#include "formats/draft.hpp"

namespace drover::detail {

[[nodiscard]] bool is_google_job(const InputField& root);
/// Adds one job, and a pool of the machines that Google would make for it.
void read_google_job(const InputField& root, Draft& draft);

}  // namespace drover::detail
