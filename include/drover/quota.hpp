// A named limit on what is held at once. Quotas form a tree by their names: `lab/alice` is inside `lab`.
#pragma once

#include <drover/values.hpp>

#include <functional>
#include <map>
#include <string>
#include <type_traits>

namespace drover {

/// Counts of named things, such as `{{"gpu", 2}}`. One scheduler knows at most `most_resource_names` names.
using Resources = std::map<std::string, Count, std::less<>>;
inline constexpr std::size_t most_resource_names = 7;

/// A relative share, from 10^-6 to 10^9. It takes any arithmetic type.
class Weight {
 public:
  template <class Number>
  requires std::is_arithmetic_v<Number>
  constexpr Weight(Number value) : value_(static_cast<double>(value)) {}
  constexpr operator double() const { return value_; }

 private:
  double value_;
};

struct Quota {
  Count slots = unlimited;
  /// Busy quotas with the same parent get slot time in proportion to their weights.
  /// The jobs submitted to the parent itself count together as one more of them, of weight 1.
  Weight weight = 1;
  /// In bytes.
  Count memory = unlimited;
  /// A resource that is not named here is not limited.
  Resources resources{};
  /// The most tasks that run at once, whatever each holds.
  Count tasks = unlimited;
};

}  // namespace drover
