// Workloads from text, and what is said when one is refused.
#pragma once

#include <array>
#include <drover/workload.hpp>

namespace drover::test {

inline Workload workload_of(std::string text) {
  return parse_workload(std::array{WorkloadText{"w.yaml", std::move(text)}});
}

/// The message of the InvalidRequest that `step` throws.
template <class Step>
std::string refusal_of(Step step) {
  try {
    static_cast<void>(step());
  } catch (const InvalidRequest& refusal) {
    return refusal.what();
  }
  return "nothing was refused";
}

}  // namespace drover::test
