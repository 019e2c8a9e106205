// What users call each policy.
#pragma once

#include <array>
#include <string_view>

namespace drover::detail {

/// In the order of Policy. Run records hold these words.
inline constexpr std::array<std::string_view, 3> policy_names{"fair", "fcfs", "easy"};

}  // namespace drover::detail
