// The Dispatcher's lock-free parts, each by itself and over all interleavings.
#include <gtest/gtest.h>

#include "dispatch/backlog.hpp"
#include "dispatch/broker.hpp"
#include "dispatch/shard.hpp"
#include "expect.hpp"

namespace drover::model {
namespace {

using namespace detail;
using enum Fault::Kind;

// The deque starts with room for two, so the third item makes it grow.
Scenario owner_and_thieves(std::size_t items, int steals_of_first, int steals_of_second) {
  return {.run = [=] {
    StealDeque<std::size_t> deque;
    Claims claims;
    const auto steal = [&](int times) {
      for (; times != 0; --times) {
        if (const auto item = deque.steal()) claims.claim(*item);
      }
    };
    const auto own = [&] {
      for (std::size_t item = 0; item < items; ++item) deque.push_back(item);
      while (const auto item = deque.pop_back()) claims.claim(*item);
    };
    in_parallel(
        own, [&] { steal(steals_of_first); }, [&] { steal(steals_of_second); });
    require(claims.count() == items, "no item is lost");
  }};
}

TEST(StealDeque, GivesEachItemOnceWhileItGrowsTwice) { expect_holds_always(owner_and_thieves(5, 3, 0)); }
TEST(StealDeque, GivesEachItemOnceAmongTwoThieves) { expect_holds_always(owner_and_thieves(3, 2, 1)); }

TEST(PlantedDoubleClaim, InTheDeque) {
  expect_caught({split_compare_exchange, "steal"}, Claims::twice, owner_and_thieves(3, 2, 1));
  expect_caught({split_compare_exchange, "pop_back"}, Claims::twice, owner_and_thieves(3, 2, 1));
}

void post_and_wake(Mailbox& mailbox) {
  if (mailbox.post()) futex_wake(mailbox.word());
}

Scenario post_revoke_and_close() {
  const auto run = [] {
    Mailbox mailbox;
    int taken = 0;
    const auto broker = [&] {
      for (int grant = 1; grant <= 2; ++grant) {
        post_and_wake(mailbox);
        if (mailbox.revoke()) ++taken;
        wait_until_idle();
        require(taken == grant, "a grant is taken or revoked, not both");
      }
      post_and_wake(mailbox);
      wait_until_idle();
      require(taken == 3, "the owner wakes");
      post_and_wake(mailbox);
      mailbox.close();
    };
    in_parallel(broker, [&] {
      while (mailbox.wait()) ++taken;
    });
  };
  return {.run = run, .early_wakes = 2};
}

TEST(Mailbox, HandsEachGrantToOneSideAndCloses) { expect_holds_always(post_revoke_and_close()); }

TEST(Mailbox, EndsANapThatIsNeededElsewhere) {
  expect_holds_always({.run = [] {
    Mailbox mailbox;
    Atomic<bool> needed;
    const auto owner = [&] {
      mailbox.nap(now() + tuning::nap, [&] { return needed.load(); });
      require(mailbox.wait(), "the grant is still there");
    };
    in_parallel(owner, [&] {
      needed.store(true);
      if (mailbox.end_nap()) futex_wake(mailbox.word());
    });
  }});
}

TEST(Mailbox, WakesANapperWhoseGrantWasRevokedForTheNextOne) {
  const auto run = [] {
    Mailbox mailbox;
    int held = 0;
    const auto owner = [&] {
      mailbox.nap(now() + tuning::nap, [] { return false; });
      if (mailbox.wait()) ++held;
    };
    in_parallel(owner, [&] {
      if (mailbox.revoke()) post_and_wake(mailbox);
    });
    require(held == 1, "the owner has one grant");
  };
  expect_holds_always({.run = run, .early_wakes = 1, .timeouts = true});
}

TEST(PlantedLostWakeUp, InTheMailbox) {
  expect_caught({split_compare_exchange, "take_or_doze"}, "deadlock", post_revoke_and_close());
  expect_caught({drop_wake, "close"}, "deadlock", post_revoke_and_close());
}

TEST(Cursor, StartsNothingThatAThiefHasCutOff) {
  expect_holds_always({.run = [] {
    static constexpr TaskIndex end = 6;
    Atomic<bool> attention;
    Cursor cursor(attention);
    Claims claims;
    TaskIndex reached = 0;
    TaskIndex cut = end;
    const auto owner = [&] {
      reached = cursor.run({0, end}, [&](TaskIndex index) {
        claims.claim(index);
        return true;
      });
    };
    in_parallel(owner, [&] {
      attention.store(true);
      heavy_fence();
      cut = cursor.next.load(std::memory_order_relaxed);
      for (TaskIndex index = cut; index < end; ++index) claims.claim(index);
    });
    // The owner hands back what lies between.
    require(reached <= cut && claims.count() + cut - reached == end, "no task is lost");
  }});
}

// Both slots are held, and one of them searches the lane. It stops just as a ticket arrives.
enum class Arrival : std::uint8_t { in_queue, in_seat };
enum class Searcher : std::uint8_t { finds_other_work, leaves };

Scenario ticket_meets_searcher(Arrival arrival, Searcher searcher) {
  return {.run = [=] {
    set_exploring(false);
    Timers timers;
    Broker broker(2, nullptr, timers);
    Shard shard;
    Inlet& inlet = broker.link(shard, root_quota, 0);
    Lane& lane = inlet.lane;
    Holder busy(Holder::Kind::guest);
    Holder searching(Holder::Kind::guest);
    require(broker.borrow(busy, &lane) && broker.borrow(searching, &lane), "there are two slots");
    broker.stop_searching(lane);
    timers.stop();

    set_exploring(true);
    const auto add_ticket = [&] {
      if (arrival == Arrival::in_queue) {
        inlet.push(nullptr);
      } else {
        busy.seat->tickets.push_back(nullptr);
      }
      broker.announce(lane);
    };
    in_parallel(add_ticket, [&] {
      if (searcher == Searcher::finds_other_work) return broker.stop_searching(lane);
      lane.signal.stop_searching();
      broker.release(searching);
    });
    require(lane.signal.wanted(), "the ticket is noticed");
  }};
}

TEST(Lane, OverlooksNoTicketWhenItsLastSearcherStops) {
  for (const Arrival arrival : {Arrival::in_queue, Arrival::in_seat}) {
    for (const Searcher searcher : {Searcher::finds_other_work, Searcher::leaves}) {
      expect_holds_always(ticket_meets_searcher(arrival, searcher));
    }
  }
}

TEST(PlantedLostWakeUp, InTheLane) {
  expect_caught({drop_fence, "announce"}, "the ticket is noticed",
                ticket_meets_searcher(Arrival::in_seat, Searcher::finds_other_work));
}

// The submitter is asleep by the time that there is room.
void sleep_for_room_once(Backlog& backlog) {
  const auto make_room = [&] {
    wait_until_idle();
    backlog.leave(1);
  };
  in_parallel(make_room, [&] { Backlog::Place(backlog, WhenFull::wait).keep(); });
}

// The counter of rounds wraps with the fifth, so the race is on both sides of that.
Scenario submitters_at_a_full_backlog() {
  const auto run = [] {
    set_exploring(false);
    Backlog backlog(1);
    Backlog::Place(backlog, WhenFull::wait).keep();
    for (int round = 0; round < 4; ++round) sleep_for_room_once(backlog);

    set_exploring(true);
    bool taken = false;
    const auto submit = [&] {
      const Backlog::Place place(backlog, WhenFull::wait);
      require(!std::exchange(taken, true), Claims::twice);
      interleave();
      taken = false;
    };
    in_parallel([&] { backlog.leave(1); }, submit, submit);
  };
  return {.run = run, .early_wakes = 1};
}

TEST(Backlog, LetsEachSubmitterInAloneWhileItsCounterWraps) {
  expect_holds_always(submitters_at_a_full_backlog());
}

TEST(Backlog, WakesASubmitterAThousandTimesAcrossTheWrap) {
  expect_holds_at_random(50, {.run = [] {
                           static constexpr int cycles = 1000;
                           Backlog backlog(1);
                           const auto make_room = [&] {
                             for (int cycle = 0; cycle < cycles; ++cycle) {
                               wait_until_idle();
                               backlog.leave(1);
                             }
                           };
                           in_parallel(make_room, [&] {
                             for (int cycle = 0; cycle <= cycles; ++cycle) {
                               Backlog::Place(backlog, WhenFull::wait).keep();
                             }
                           });
                         }});
}

TEST(PlantedLostWakeUp, InTheBacklog) {
  expect_caught({drop_wake, "wake_sleepers"}, "deadlock", submitters_at_a_full_backlog());
}

}  // namespace
}  // namespace drover::model
