// Total store order, as on x86: a thread's stores wait in a buffer, and reach memory in order at any time.
// When exactly matters only to a thread that uses the same word, so that is when the search is asked.
#include <algorithm>

#include "checker/machine.hpp"

namespace drover::model {
namespace {

Machine& host() { return *Machine::active(); }

void commit_oldest(ThreadId thread);

void commit_through(ThreadId thread, const Word& word) {
  for (bool last = false; !last; commit_oldest(thread)) last = host().fiber(thread).buffer[0].word == &word;
}

// Decides which stores of other threads reach `word` before `user` does.
void settle(const Word& word, ThreadId user) {
  require(word.mark == Word::living, "an atomic is not used after its destructor");
  for (;;) {
    std::array<ThreadId, Machine::most_threads> writers{};
    unsigned count = 0;
    for (ThreadId thread = 0; thread < host().shared.threads; ++thread) {
      const bool busy = thread == user || (host().shared.committing & (1U << thread)) != 0;
      if (!busy && host().fiber(thread).has_pending(word)) writers[count++] = thread;
    }
    if (count == 0) return;
    host().shared.choice_preempts = 1;
    const unsigned first = choose(count + 1);
    host().shared.choice_preempts = 0;
    if (first == count) return host().note("overtakes a buffered store to", Site::here(), &word, word.value);
    commit_through(writers[first], word);
  }
}

void commit_oldest(ThreadId thread) {
  Fiber& fiber = host().fiber(thread);
  const BufferedStore oldest = fiber.buffer[0];
  host().shared.committing ^= 1U << thread;
  settle(*oldest.word, thread);
  host().shared.committing ^= 1U << thread;
  oldest.word->value = oldest.value;
  std::shift_left(fiber.buffer.begin(), fiber.buffer.begin() + fiber.buffered, 1);
  fiber.buffer[--fiber.buffered] = {};
}

void drain(ThreadId thread) {
  while (host().fiber(thread).buffered != 0) commit_oldest(thread);
}

void drain_own_stores() { drain(host().running()); }

void commit_all_to(const Word& word) {
  for (ThreadId thread = 0; thread < host().shared.threads; ++thread) {
    while (host().fiber(thread).has_pending(word)) commit_oldest(thread);
  }
}

void take(Word& lock, Site site) {
  drain_own_stores();
  commit_all_to(lock);
  require(lock.mark == Word::living, "a lock is not used after its destructor");
  lock.value = 1;
  host().note("locks", site, &lock, 1);
}

}  // namespace

bool Fiber::has_pending(const Word& target) {
  return std::ranges::find(pending(), &target, &BufferedStore::word) != pending().end();
}

Word::~Word() {
  // Whatever takes its place is written after these stores, so nobody can see them.
  for (ThreadId thread = 0; thread < host().shared.threads; ++thread) {
    Fiber& fiber = host().fiber(thread);
    const std::span<BufferedStore> all = fiber.pending();
    const auto is_own = [this](const BufferedStore& store) { return store.word == this; };
    const std::span gone(std::remove_if(all.begin(), all.end(), is_own), all.end());
    std::ranges::fill(gone, BufferedStore{});
    fiber.buffered -= static_cast<unsigned>(gone.size());
  }
  const_cast<volatile std::uint64_t&>(mark) = 0;
}

std::uint64_t load(const Word& word, Site site) {
  host().pause(Fiber::Status::ready, site);
  if (!host().self().has_pending(word)) settle(word, host().running());
  std::uint64_t value = word.value;
  for (const BufferedStore& own : host().self().pending()) {
    if (own.word == &word) value = own.value;
  }
  host().note("loads", site, &word, value);
  return value;
}

void store(Word& word, std::uint64_t value, Site site) {
  require(word.mark == Word::living, "an atomic is not used after its destructor");
  Fiber& own = host().self();
  if (own.buffered == own.buffer.size()) {
    interleave(site);
    if (own.buffered == own.buffer.size()) commit_oldest(host().running());
  }
  own.buffer[own.buffered++] = {&word, value};
  host().note("stores", site, &word, value);
}

std::uint64_t& update(Word& word, Site site) {
  host().pause(Fiber::Status::ready, site);
  drain_own_stores();
  settle(word, host().running());
  host().note("updates", site, &word, word.value);
  return word.value;
}

bool compare_exchange(Word& word, std::uint64_t& expected, std::uint64_t desired, Site site) {
  const std::uint64_t found = update(word, site);
  if (std::exchange(expected, found) != found) return false;
  if (host().planted(Fault::Kind::split_compare_exchange, site)) update(word, site);
  word.value = desired;
  return true;
}

void fence(Site site) {
  if (host().planted(Fault::Kind::drop_fence, site) || host().self().buffered == 0) return;
  host().pause(Fiber::Status::ready, site);
  drain_own_stores();
  host().note("fences", site);
}

void fence_all_threads(Site site) {
  if (host().planted(Fault::Kind::drop_fence, site)) return;
  host().pause(Fiber::Status::ready, site);
  for (ThreadId thread = 0; thread < host().shared.threads; ++thread) drain(thread);
  host().note("fences all threads", site);
}

// Locks. Taking one is a full fence, and giving it up is a plain store.

bool Machine::is_free(const Word& lock) const {
  if (lock.value == 0 || lock.mark != Word::living) return true;
  for (ThreadId thread = 0; thread < shared.threads; ++thread) {
    if (fiber(thread).has_pending(lock)) return true;
  }
  return false;
}

void lock(Word& word, Site site) {
  host().self().word = &word;
  host().pause(Fiber::Status::locking, site);
  host().self().word = nullptr;
  take(word, site);
}

bool try_lock(Word& word, Site site) {
  host().pause(Fiber::Status::ready, site);
  if (!host().is_free(word)) return false;
  take(word, site);
  return true;
}

void unlock(Word& word, Site site) {
  if (host().self().buffered != 0) return store(word, 0, site);
  // Holding this store back could only make others wait.
  require(word.mark == Word::living, "a lock is not used after its destructor");
  word.value = 0;
  host().note("unlocks", site, &word, 0);
}

// Futexes. A system call is a full fence.

void sleep_on(const Word& word, std::uint64_t expected, Instant deadline, Site site) {
  host().pause(Fiber::Status::ready, site);
  drain_own_stores();
  settle(word, host().running());
  host().note(word.value == expected ? "sleeps on" : "does not sleep on", site, &word, word.value);
  if (word.value != expected || deadline <= now()) return;
  Fiber& own = host().self();
  own.word = &word;
  own.deadline = deadline;
  host().pause(Fiber::Status::sleeping, site);
  own.word = nullptr;
  own.deadline = {};
}

void wake_all(const Word* word, Site site) {
  if (host().planted(Fault::Kind::drop_wake, site)) return;
  host().pause(Fiber::Status::ready, site);
  drain_own_stores();
  std::uint64_t woken = 0;
  for (ThreadId thread = 0; thread < host().shared.threads; ++thread) {
    Fiber& fiber = host().fiber(thread);
    if (fiber.status != Fiber::Status::sleeping || fiber.word != word) continue;
    fiber.status = Fiber::Status::ready;
    ++woken;
  }
  host().note("wakes sleepers on", site, word, woken);
}

}  // namespace drover::model
