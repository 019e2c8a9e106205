// Hands out hosts in turn, and doubles the pause after each failure.
#include "process/host_book.hpp"

#include <algorithm>

namespace drover::detail {
namespace {

Duration pause_after(std::uint32_t failures) {
  constexpr Duration first = std::chrono::milliseconds(500);
  constexpr std::uint32_t most_doublings = 7;
  return first * (1U << std::min(failures - 1, most_doublings));
}

}  // namespace

void HostBook::Backoff::fail(std::uint32_t in_a_row, Instant now) {
  failures = in_a_row;
  failed_at = now;
  retry_at = now + pause_after(failures);
}

HostBook::HostBook(std::span<const std::string> listed, std::span<const Workload::Pool> pools,
                   bool fail_together)
    : is_listed_(!listed.empty()), fail_together_(fail_together && !is_listed_) {
  for (const Workload::Pool& pool : pools) shelves_.push_back({.stem = pool.name + '-'});
  for (const std::string& name : listed) shelves_.front().free.push_back({.name = name});
}

void HostBook::provide(PoolId pool, std::size_t nodes) {
  Shelf& shelf = shelves_[shelf_of(pool)];
  while (!is_listed_ && shelf.named < nodes)
    shelf.free.push_back({.name = shelf.stem + std::to_string(shelf.named++)});
}

std::optional<HostBook::Host> HostBook::take(PoolId pool, Instant now) {
  Shelf& shelf = shelves_[shelf_of(pool)];
  const auto due =
      std::ranges::find_if(shelf.free, [&](Host& host) { return backoff_of(shelf, host).retry_at <= now; });
  if (due == shelf.free.end()) return std::nullopt;
  // A service that has failed is sent one request in each pause, not all of them.
  if (shelf.shared.failures != 0) shelf.shared.retry_at = now + pause_after(shelf.shared.failures);
  Host host = std::move(*due);
  shelf.free.erase(due);
  return host;
}

void HostBook::give_back(PoolId pool, Host host) { shelves_[shelf_of(pool)].free.push_back(std::move(host)); }

void HostBook::note_success(PoolId pool, Host& host) {
  Backoff& backoff = backoff_of(shelves_[shelf_of(pool)], host);
  backoff = {.early_losses = backoff.early_losses, .lost_at = backoff.lost_at};
}

void HostBook::note_service(PoolId pool, Host& host) {
  backoff_of(shelves_[shelf_of(pool)], host).early_losses = 0;
}

void HostBook::note_early_loss(PoolId pool, Host& host, std::string cause, Instant launched, Instant now) {
  Backoff& backoff = backoff_of(shelves_[shelf_of(pool)], host);
  if (backoff.early_losses == 0 || launched >= backoff.lost_at) {
    ++backoff.early_losses;
    backoff.lost_at = now;
  }
  backoff.cause = std::move(cause);
  backoff.fail(std::max(backoff.failures, backoff.early_losses), now);
}

bool HostBook::note_failure(PoolId pool, Host& host, std::string cause, bool for_good, Instant launched,
                            Instant now) {
  Backoff& backoff = backoff_of(shelves_[shelf_of(pool)], host);
  backoff.cause = std::move(cause);
  if (backoff.failures != 0 && launched < backoff.failed_at && !for_good) return false;
  const bool had_hope = backoff.failures < most_failures;
  backoff.fail(std::max(backoff.failures + 1, for_good ? most_failures : 0), now);
  return had_hope && backoff.failures >= most_failures;
}

Instant HostBook::next_due(PoolId pool) const {
  const Shelf& shelf = shelves_[shelf_of(pool)];
  Instant due = Instant::max();
  for (const Host& host : shelf.free) due = std::min(due, backoff_of(shelf, host).retry_at);
  return due;
}

bool HostBook::has_hope(PoolId pool) const {
  const Shelf& shelf = shelves_[shelf_of(pool)];
  return std::ranges::any_of(
      shelf.free, [&](const Host& host) { return backoff_of(shelf, host).failures < most_failures; });
}

std::string HostBook::last_failure(PoolId pool) const {
  const Shelf& shelf = shelves_[shelf_of(pool)];
  const Backoff* last = &shelf.shared;
  for (const Host& host : shelf.free) {
    if (host.backoff.failed_at > last->failed_at) last = &host.backoff;
  }
  return last->cause;
}

}  // namespace drover::detail
