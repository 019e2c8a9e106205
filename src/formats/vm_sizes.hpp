// The catalogue of cloud machine sizes: those that are built in, and those that the user's files add.
// Names are matched without regard to case, as the clouds do.
#pragma once

#include <drover/workload.hpp>
#include <unordered_map>

#include "formats/input_field.hpp"

namespace drover::detail {

struct VmSize {
  std::string name{};
  /// Virtual CPUs, which is what both clouds count.
  std::uint32_t cores = 1;
  std::optional<std::uint64_t> memory_bytes{};
  /// What a core limit calls it, such as "Dv2" or "n2".
  std::string family{};
  std::uint32_t gpus = 0;
};

class VmSizes {
 public:
  /// Refuses an unknown size, and says how to add it.
  [[nodiscard]] VmSize find(const InputField& name) const;

  /// Adds the `sizes` of a workload file. They go before the built-in ones.
  void read_sizes(const InputField& list);
  /// Adds what `az batch location list-skus` prints.
  void read_azure_skus(const InputField& root);

 private:
  void add(const InputField& field, VmSize size);

  std::unordered_map<std::string, VmSize> added_;
};

[[nodiscard]] bool is_azure_sku_list(const InputField& root);
[[nodiscard]] const std::vector<VmSize>& built_in_vm_sizes();

/// Sets the pool's cores, memory, family and GPUs.
void apply_size(const VmSize& size, Workload::Pool& pool);

}  // namespace drover::detail
