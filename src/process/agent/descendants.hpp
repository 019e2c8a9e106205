// Finds and signals everything below this process. That is all it ever started, whatever sessions or groups
// they have moved to, provided that it is a subreaper, to which orphans return.
#pragma once

#include <sys/types.h>

#include <span>

namespace drover::detail {

struct Spared {
  /// These children, with all below them.
  std::span<const pid_t> children{};
  /// The members of this process group, which have had the signal already. 0: none.
  pid_t group = 0;
};

void become_subreaper();

/// Returns how many descendants were found; signal 0 only counts them. A stopped process is also
/// continued, so that it can act on the signal. A process id that has been reused is never signalled.
std::size_t signal_descendants(int signal, Spared spared = {});

}  // namespace drover::detail
