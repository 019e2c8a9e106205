#include "checker/machine.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>
#include <memory>
#include <sstream>

namespace drover::model {
namespace {

namespace context = boost::context::detail;
using Status = Fiber::Status;
using Body = std::function<void()>;

constexpr std::size_t stack_size = std::size_t{1} << 17;
constexpr std::size_t region_size = std::size_t{1} << 21;
constexpr std::size_t page_size = 4096;
constexpr std::size_t memory_size = Machine::most_threads * region_size + page_size;
constexpr std::size_t most_events = 1'000'000;
constexpr std::size_t events_shown = 300;
constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGABRT};

Machine& machine() { return *Machine::active(); }

void on_fatal_signal(int number) {
  if (Machine::active() != nullptr) fail(number == SIGABRT ? "abort" : "bad memory access");
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void swap_exceptions(Fiber& fiber) {
  auto* const own = reinterpret_cast<std::byte*>(fiber.exceptions.data());
  std::swap_ranges(own, own + sizeof fiber.exceptions,
                   reinterpret_cast<std::byte*>(abi::__cxa_get_globals()));
}

void append(Machine::Image& image, const void* from, std::size_t size) {
  const auto* const bytes = static_cast<const std::byte*>(from);
  image.insert(image.end(), bytes, bytes + size);
}

const std::byte* extract(const std::byte* from, void* to, std::size_t size) {
  std::memcpy(to, from, size);
  return from + size;
}

}  // namespace

Machine::Machine(const Scenario& its_scenario) : scenario(its_scenario), memory_(new std::byte[memory_size]) {
  const std::size_t to_page = -reinterpret_cast<std::uintptr_t>(memory_.get()) % page_size;
  first_fiber_ = memory_.get() + to_page + stack_size;
  // Threads add events, and what they allocate would become part of the state.
  events_.reserve(most_events);
  struct sigaction action {};
  action.sa_handler = on_fatal_signal;
  action.sa_flags = SA_NODEFER;  // the handler never returns
  for (const int number : fatal_signals) sigaction(number, &action, nullptr);
  restart();
}

Machine::~Machine() {
  for (const int number : fatal_signals) std::signal(number, SIG_DFL);
}

void Machine::restart() {
  shared = {};
  shared.clock = Instant(std::chrono::seconds(1));
  shared.lies = scenario.lies;
  shared.early_wakes = scenario.early_wakes;
  shared.exploring = 1;
  events_.clear();
  running_ = add_thread(nullptr);
}

// Threads

Fiber& Machine::fiber(ThreadId thread) const {
  return *reinterpret_cast<Fiber*>(first_fiber_ + thread * region_size);
}

ThreadId Machine::add_thread(void* body) {
  require(shared.threads < most_threads, "the model has room for another thread");
  const ThreadId thread = shared.threads++;
  auto* const place = reinterpret_cast<std::byte*>(&fiber(thread));
  std::memset(place - page_size, 0, page_size + sizeof(Fiber));
  Fiber& fresh = *::new (place) Fiber;
  fresh.context = context::make_fcontext(place, stack_size, enter);
  fresh.heap_end = place + sizeof(Fiber);
  fresh.body = body;
  fresh.state.number = thread + 1;
  return thread;
}

void Machine::enter(context::transfer_t from) {
  Machine& machine = *active_;
  machine.search_ = from.fctx;
  try {
    const std::unique_ptr<const Body> body(static_cast<const Body*>(from.data));
    (body ? *body : machine.scenario.run)();
  } catch (...) {
    fail("uncaught exception");
  }
  fence(Site::here());
  machine.pause(Status::ended, Site::here());
}

unsigned Machine::pause(Status status, Site site) {
  Fiber& own = self();
  own.status = status;
  own.site = site;
  search_ = context::jump_fcontext(search_, nullptr).fctx;
  return answer_;
}

void Machine::make(Move move) {
  running_ = move.thread;
  answer_ = move.answer;
  Fiber& next = self();
  if (next.status == Status::sleeping) {
    if (move.preempts) --shared.early_wakes;
    if (next.deadline != Instant::max()) shared.clock = std::max(shared.clock, next.deadline);
  }
  for (ThreadId thread = 0; thread < shared.threads; ++thread) {
    fiber(thread).yielded_to &= ~(1U << running_);
    if (thread != running_) fiber(thread).spins_given_up = 0;
  }
  next.yielded_to = 0;
  // What earlier calls left on the stack would end up in the gaps of new frames, and tell equal states apart.
  if (compares_states_) std::memset(static_cast<std::byte*>(next.context) - page_size, 0, page_size);

  swap_exceptions(next);
  active_ = this;
  next.context = context::jump_fcontext(next.context, std::exchange(next.body, nullptr)).fctx;
  active_ = nullptr;
  swap_exceptions(next);
  if (next.status == Status::ended) next.context = &next;
}

bool Machine::can_run(const Fiber& other) const {
  if (other.status == Status::locking) return is_free(*other.word);
  if (other.status == Status::joining) return fiber(other.operand).status == Status::ended;
  return other.status == Status::ready;
}

void Machine::list_moves(std::vector<Move>& moves) {
  moves.clear();
  if (failed()) return;
  if (self().status == Status::choosing) {
    for (unsigned answer = 0; answer < self().operand; ++answer) {
      moves.push_back({running_, answer, answer != 0 && shared.choice_preempts != 0});
    }
    return;
  }

  unsigned runnable = 0;
  for (ThreadId thread = 0; thread < shared.threads; ++thread) {
    if (can_run(fiber(thread))) runnable |= 1U << thread;
  }
  if (runnable == 0) return list_moves_at_rest(moves);
  // Without a search, threads take turns, so that none spins for ever.
  const ThreadId first = running_ + (exploring() ? 0 : 1);
  for (ThreadId turn = 0; turn < shared.threads; ++turn) {
    const ThreadId thread = (first + turn) % shared.threads;
    if ((runnable & (1U << thread)) == 0 || (fiber(thread).yielded_to & runnable) != 0) continue;
    moves.push_back({.thread = thread, .preempts = !moves.empty() && moves[0].thread == running_});
    if (!exploring()) return;
  }
  for (ThreadId thread = 0; thread < shared.threads && shared.early_wakes != 0; ++thread) {
    if (fiber(thread).status == Status::sleeping) moves.push_back({.thread = thread, .preempts = true});
  }
}

void Machine::list_moves_at_rest(std::vector<Move>& moves) {
  Instant earliest = Instant::max();
  bool all_ended = true;
  for (ThreadId thread = 0; thread < shared.threads; ++thread) {
    const Fiber& other = fiber(thread);
    all_ended = all_ended && other.status == Status::ended;
    if (scenario.timeouts && other.status == Status::sleeping && other.deadline < earliest) {
      earliest = other.deadline;
      moves = {{.thread = thread}};
    } else if (other.status == Status::awaiting_idle && moves.empty()) {
      moves = {{.thread = thread}};
    }
  }
  if (moves.empty() && !all_ended) set_failure("deadlock");
  if (all_ended && shared.blocks != 0) set_failure("memory leak");
}

// States

void Machine::save(Image& image) {
  compares_states_ = true;
  image.clear();
  append(image, &shared, sizeof shared);
  for (ThreadId thread = 0; thread < shared.threads; ++thread) {
    const std::span<std::byte> used(static_cast<std::byte*>(fiber(thread).context), fiber(thread).heap_end);
    append(image, &used, sizeof used);
    append(image, used.data(), used.size());
  }
}

void Machine::restore(const Image& image, History history) {
  const std::byte* from = extract(image.data(), &shared, sizeof shared);
  for (ThreadId thread = 0; thread < shared.threads; ++thread) {
    std::span<std::byte> used;
    from = extract(from, &used, sizeof used);
    from = extract(from, used.data(), used.size());
  }
  running_ = history.last_thread;
  events_.resize(history.events);
}

// Heap

void* Machine::allocate(std::size_t size, std::size_t alignment) {
  std::byte* const start = self().heap_end;
  std::byte* block = start + sizeof size;
  block += -reinterpret_cast<std::uintptr_t>(block) % alignment;
  require(block + size <= reinterpret_cast<std::byte*>(&self()) + region_size - stack_size,
          "the model has room for another block");
  self().heap_end = block + size;
  std::memset(start, 0xAB, static_cast<std::size_t>(block + size - start));
  std::memcpy(block - sizeof size, &size, sizeof size);
  ++shared.blocks;
  return block;
}

void Machine::release(void* block) {
  std::size_t size = 0;
  std::byte* const header = static_cast<std::byte*>(block) - sizeof size;
  std::memcpy(&size, header, sizeof size);
  require(size < region_size, "a block is freed once");
  std::memset(header, 0xDD, sizeof size + size);
  --shared.blocks;
}

bool Machine::owns(const void* block) const {
  return std::less<>{}(memory_.get(), block) && std::less<>{}(block, memory_.get() + memory_size);
}

// Reports

void Machine::note(const char* action, Site site, const void* object, std::uint64_t value) {
  require(events_.size() < most_events, "livelock");
  events_.push_back({running_, action, site, object, value});
}

void Machine::describe_failure(Report& report) const {
  if (!failed()) return;
  std::ostringstream text;
  std::map<const void*, std::size_t> names;
  for (const Event& event : std::span(events_).last(std::min(events_.size(), events_shown))) {
    text << std::string(4 * std::size_t{event.thread}, ' ') << 'T' << event.thread << ' '
         << event.site.function << ':' << event.site.line << ' ' << event.action;
    if (event.object != nullptr) {
      text << " #" << names.emplace(event.object, names.size()).first->second << " = " << event.value;
    }
    text << '\n';
  }
  for (ThreadId thread = 0; thread < shared.threads; ++thread) {
    const Site site = fiber(thread).site;
    if (fiber(thread).status == Status::ended) continue;
    text << 'T' << thread << " is in " << site.function << ':' << site.line << '\n';
  }
  report.failure = failure_;
  report.schedule = text.str();
}

// The calls of model.hpp

ThreadId spawn(Body body) {
  fence(Site::here());
  return machine().add_thread(new Body(std::move(body)));
}

void join(ThreadId thread, Site site) {
  machine().self().operand = thread;
  machine().pause(Status::joining, site);
  machine().self().operand = 0;
}

void yield(Site site) {
  machine().note("yields", site);
  machine().self().yielded_to = (1U << machine().shared.threads) - 1 - (1U << machine().running());
  machine().pause(Status::ready, site);
}

void give_up_spin(Site site) {
  if (machine().self().spins_given_up == 2) return yield(site);
  ++machine().self().spins_given_up;
}

void wait_until_idle(Site site) { machine().pause(Status::awaiting_idle, site); }

void interleave(Site site) {
  machine().pause(Status::ready, site);
  machine().note("goes on", site);
}

detail::ThreadState& thread_state() { return machine().self().state; }
Instant now() { return machine().shared.clock; }
void pass_time(Duration time) { machine().shared.clock += time; }
unsigned cpus() { return machine().scenario.cpus; }
void set_exploring(bool on) { machine().shared.exploring = on ? 1 : 0; }

unsigned choose(unsigned count) {
  if (count == 1 || !machine().exploring()) return 0;
  machine().self().operand = count;
  const unsigned answer = machine().pause(Status::choosing, Site::here());
  machine().self().operand = 0;
  return answer;
}

bool lie() {
  if (machine().shared.lies == 0 || choose(2) == 0) return false;
  --machine().shared.lies;
  machine().note("is told that the queue is empty", Site::here());
  return true;
}

void fail(const char* what) {
  machine().set_failure(what);
  for (;;) machine().pause(Status::ready, machine().self().site);
}

}  // namespace drover::model
