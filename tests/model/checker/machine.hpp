// The simulated machine: threads are fibers, and run one step at a time as a search tells them to.
// A thread's stack, record and heap lie side by side, so the machine's whole state is a few runs of bytes
// that can be hashed, saved and put back.
#pragma once

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <memory>
#include <span>
#include <vector>

#include "checker/model.hpp"
#include "checker/search.hpp"

namespace drover::model {

struct BufferedStore {
  Word* word = nullptr;
  std::uint64_t value = 0;
};

struct Fiber {
  enum class Status : std::uint32_t { ready, choosing, locking, sleeping, joining, awaiting_idle, ended };

  [[nodiscard]] std::span<BufferedStore> pending() { return {buffer.data(), buffered}; }
  [[nodiscard]] bool has_pending(const Word& word);

  boost::context::detail::fcontext_t context = nullptr;
  std::byte* heap_end = nullptr;
  /// What it is to run, until it starts. Null for the scenario itself.
  void* body = nullptr;
  Status status = Status::ready;
  /// When choosing, the number of options; when joining, the thread.
  unsigned operand = 0;
  /// What it locks or sleeps on.
  const Word* word = nullptr;
  Instant deadline{};
  Site site{};
  /// A bit for each thread that must take a step first.
  unsigned yielded_to = 0;
  unsigned buffered = 0;
  /// Since another thread last took a step.
  std::uint64_t spins_given_up = 0;
  std::array<BufferedStore, 16> buffer{};
  detail::ThreadState state{};
  /// The C++ runtime's record of exceptions in flight, which it keeps for each real thread.
  std::array<void*, 2> exceptions{};
};

/// One way to go on: a thread, and the answer if it is choosing.
struct Move {
  ThreadId thread = 0;
  unsigned answer = 0;
  bool preempts = false;
};

class Machine {
 public:
  static constexpr unsigned most_threads = 24;
  using Image = std::vector<std::byte>;

  /// There is one at a time.
  explicit Machine(const Scenario& scenario);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  // For the search

  void restart();
  /// The first preempts nothing. There is none once the run has ended or failed.
  void list_moves(std::vector<Move>& moves);
  void make(Move move);
  void save(Image& image);

  /// What a state's image leaves out, since it does not bear on what can happen next.
  struct History {
    ThreadId last_thread = 0;
    std::size_t events = 0;
  };
  [[nodiscard]] History history() const { return {running_, events_.size()}; }
  void restore(const Image& image, History history);

  [[nodiscard]] bool exploring() const { return shared.exploring != 0; }
  void set_failure(const char* what) { failure_ = what; }
  [[nodiscard]] bool failed() const { return failure_ != nullptr; }
  void describe_failure(Report& report) const;

  // For the threads

  /// Null outside the code under check.
  static Machine* active() { return active_; }
  [[nodiscard]] Fiber& fiber(ThreadId thread) const;
  [[nodiscard]] Fiber& self() const { return fiber(running_); }
  [[nodiscard]] ThreadId running() const { return running_; }
  ThreadId add_thread(void* body);
  /// Returns when the search next picks this thread, with the move's answer.
  unsigned pause(Fiber::Status status, Site site);
  void note(const char* action, Site site, const void* object = nullptr, std::uint64_t value = 0);
  [[nodiscard]] bool planted(Fault::Kind kind, Site site) const {
    return scenario.fault.kind == kind && scenario.fault.function == site.function;
  }
  [[nodiscard]] bool is_free(const Word& lock) const;

  /// No block is used twice in a run, and a freed one is overwritten.
  void* allocate(std::size_t size, std::size_t alignment);
  void release(void* block);
  [[nodiscard]] bool owns(const void* block) const;

  const Scenario& scenario;
  struct {
    Instant clock;
    unsigned threads;
    unsigned blocks;
    unsigned lies;
    unsigned early_wakes;
    unsigned exploring;
    /// A bit for each thread whose oldest store is on its way to memory.
    unsigned committing;
    /// Whether the choice at hand counts against a bound on preemptions.
    std::uint64_t choice_preempts;
  } shared{};

 private:
  struct Event {
    ThreadId thread;
    const char* action;
    Site site;
    const void* object;
    std::uint64_t value;
  };

  static void enter(boost::context::detail::transfer_t from);
  [[nodiscard]] bool can_run(const Fiber& fiber) const;
  void list_moves_at_rest(std::vector<Move>& moves);

  static inline Machine* active_ = nullptr;
  std::unique_ptr<std::byte[]> memory_;
  std::byte* first_fiber_;
  boost::context::detail::fcontext_t search_ = nullptr;
  ThreadId running_ = 0;
  unsigned answer_ = 0;
  bool compares_states_ = false;
  const char* failure_ = nullptr;
  std::vector<Event> events_;
};

}  // namespace drover::model
