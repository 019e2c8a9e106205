// Where the next agent may be launched, and when: the hosts that are free, and the back-off after failed
// launches. It has no clock or I/O.
#pragma once

#include <drover/placement.hpp>
#include <drover/workload.hpp>

#include <list>

namespace drover::detail {

class HostBook {
 public:
  /// After this many failures in a row a host is not worth waiting for, though it is still tried now and
  /// then.
  static constexpr std::uint32_t most_failures = 5;

  struct Backoff {
    std::uint32_t failures = 0;
    Instant failed_at{};
    Instant retry_at{};
    std::string cause{};
    /// Nodes in a row that were lost as soon as they had joined, and when the last was. A launch that
    /// succeeds does not clear them.
    std::uint32_t early_losses = 0;
    Instant lost_at{};

    void fail(std::uint32_t in_a_row, Instant now);
  };
  struct Host {
    std::string name{};
    Backoff backoff{};
  };

  /// All pools share the `listed` hosts. With none, each pool has as many as it asks for, named after it.
  /// `fail_together`: a pool's hosts are only names for requests to one service.
  HostBook(std::span<const std::string> listed, std::span<const Workload::Pool> pools, bool fail_together);

  /// The pool wants this many nodes in all.
  void provide(PoolId pool, std::size_t nodes);
  /// None if no host is free and due.
  [[nodiscard]] std::optional<Host> take(PoolId pool, Instant now);
  void give_back(PoolId pool, Host host);
  void note_success(PoolId pool, Host& host);
  /// Of a launch that began at `launched`. Launches that were under way together count as one failure.
  /// `for_good`: trying again soon is in vain. Returns whether the host has just been given up on.
  bool note_failure(PoolId pool, Host& host, std::string cause, bool for_good, Instant launched, Instant now);
  /// The host's node was lost before it had been of any use. That counts as a failure, on top of earlier
  /// such.
  void note_early_loss(PoolId pool, Host& host, std::string cause, Instant launched, Instant now);
  /// The host has carried a node that was of use.
  void note_service(PoolId pool, Host& host);

  /// When `take` will next give one, unless a host is given back.
  [[nodiscard]] Instant next_due(PoolId pool) const;
  /// Whether a free host has not been given up on.
  [[nodiscard]] bool has_hope(PoolId pool) const;
  /// Of the free hosts. Empty if none has failed.
  [[nodiscard]] std::string last_failure(PoolId pool) const;

 private:
  struct Shelf {
    std::string stem{};
    std::size_t named = 0;
    /// The longest free first.
    std::list<Host> free{};
    Backoff shared{};
  };

  [[nodiscard]] std::size_t shelf_of(PoolId pool) const {
    return is_listed_ ? 0 : static_cast<std::size_t>(pool);
  }
  [[nodiscard]] auto& backoff_of(auto& shelf, auto& host) const {
    return fail_together_ ? shelf.shared : host.backoff;
  }

  bool is_listed_;
  bool fail_together_;
  std::vector<Shelf> shelves_;
};

}  // namespace drover::detail
