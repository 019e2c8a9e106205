// The machine sizes that are built in.
#include "formats/vm_sizes.hpp"

namespace drover::detail {

const std::vector<VmSize>& built_in_vm_sizes() {
  static const std::vector<VmSize> sizes{{"Standard_D2_v2", 2, std::uint64_t{7} << 30, "Dv2"}};
  return sizes;
}

}  // namespace drover::detail
