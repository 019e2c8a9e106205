// A slot as other slots see it: the lane that it serves and the tickets that it has on hand, for stealing.
// A seat goes with the grant, not with the thread. Seats are never freed, so anyone may walk them.
#pragma once

#include "dispatch/lane.hpp"
#include "dispatch/steal_deque.hpp"

namespace drover::detail {

struct Seat {
  /// Null while the seat is free. Written by the broker.
  alignas(cache_line) Atomic<Lane*> lane{nullptr};
  Seat* next = nullptr;
  /// Empty while the seat is free.
  alignas(cache_line) StealDeque<JobCore*> tickets;
};

class Seats {
 public:
  /// These two run under the broker's mutex.
  Seat& take() {
    if (!free_.empty()) {
      Seat& seat = *free_.back();
      free_.pop_back();
      return seat;
    }
    Seat& seat = *all_.emplace_back(std::make_unique<Seat>());
    seat.next = first_.load();
    first_.store(&seat);
    return seat;
  }
  void give_back(Seat& seat) { free_.push_back(&seat); }

  /// The seat may have changed lanes in between, so the ticket can be of any lane.
  JobCore* steal(const Lane& lane, const Seat& thief) const {
    // Each thief starts behind its own seat, so they spread over the victims.
    for (Seat* seat = after(thief); seat != &thief; seat = after(*seat)) {
      if (seat->lane.load() != &lane) continue;
      if (const std::optional<JobCore*> ticket = seat->tickets.steal()) return *ticket;
    }
    return nullptr;
  }

  [[nodiscard]] bool any_ticket(const Lane& lane) const {
    if (lane.queued() > 0) return true;
    for (const Seat* seat = first_.load(); seat != nullptr; seat = seat->next) {
      if (seat->lane.load() == &lane && !seat->tickets.empty()) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] Seat* after(const Seat& seat) const {
    return seat.next != nullptr ? seat.next : first_.load();
  }

  alignas(cache_line) Atomic<Seat*> first_{nullptr};
  alignas(cache_line) std::vector<std::unique_ptr<Seat>> all_;
  std::vector<Seat*> free_;
};

}  // namespace drover::detail
