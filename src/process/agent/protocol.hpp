// The messages between a run's driver and a node agent, and their encoding. They travel over any byte stream,
// and name no file or memory that both ends would have to share.
//
// The agent opens with the line "drover-agent VERSION". Frames follow in both directions: the payload's size
// (4 bytes, little-endian), the kind (1), the slot (4), the lease (4), and the message's fields in order.
// A number is a LEB128 varint; a string or a list is its size and then its items.
//
// A lease is one use of a slot: a Start, then Queues of tasks that run one after another. The first task that
// has not ended is running, and always gets an Ended unless the lease is Lost. Frames of a past lease are
// dropped.
//
// A remote agent sends Heartbeats, and runs tasks only while its Permit lasts. Its last frame is Vacated.
#pragma once

#include <drover/values.hpp>

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace drover::detail::protocol {

inline constexpr std::uint32_t version = 1;
inline constexpr std::string_view greeting = "drover-agent ";
inline constexpr std::size_t header_size = 13;
inline constexpr std::size_t most_payload_bytes = std::size_t{16} << 20;

class Violation : public std::runtime_error {
 public:
  explicit Violation(const std::string& what) : std::runtime_error("broken agent protocol: " + what) {}
};

class OtherVersion : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Kind : std::uint8_t {
  // To the agent.
  setup = 1,
  start,
  queue,
  stop,
  finish,
  permit,
  // To the driver.
  ready = 64,
  output,
  declined,
  ended,
  lost,
  notice,
  fault,
  heartbeat,
  leaving,
  unusable,
  vacated,
};

struct Address {
  /// From 0. No two leases use a slot at once.
  std::uint32_t slot = 0;
  std::uint32_t lease = 0;
};

struct Setup {
  static constexpr Kind kind = Kind::setup;
  std::uint32_t driver_version = version;
  /// Where tasks run.
  std::string directory{};
  /// From TERM to KILL.
  Duration grace{};
  /// Whether any task will be pinned. Reading the topology takes time that other runs need not spend.
  bool pins = false;
  /// How long each end bears the other's silence. 0: both are on one machine, and see each other die.
  Duration patience{};

  [[nodiscard]] bool is_remote() const { return patience != Duration::zero(); }
  [[nodiscard]] Duration heartbeat() const { return patience / 6; }
  static auto fields(auto& self) {
    return std::tie(self.driver_version, self.directory, self.grace, self.pins, self.patience);
  }
};

struct Start {
  static constexpr Kind kind = Kind::start;
  /// Argv, or with `shell` one script. Placeholders are filled in on the node.
  std::vector<std::string> command{};
  bool shell = false;
  bool persistent = false;
  bool has_input = false;
  Duration timeout = forever;
  /// NAME=VALUE, on top of the agent's own environment.
  std::vector<std::string> environment{};
  /// Positions in the node's list of cores. Empty: not pinned.
  std::vector<std::uint32_t> cores{};
  /// Whether the node has GPUs to hand out, so that a task must see no others than `gpus`.
  bool limits_gpus = false;
  std::vector<std::uint32_t> gpus{};
  /// The text of the host file.
  std::string hosts{};
  /// An encoded StepProgram, which takes the place of `command`.
  std::string steps{};

  friend bool operator==(const Start&, const Start&) = default;
  static auto fields(auto& self) {
    return std::tie(self.command, self.shell, self.persistent, self.has_input, self.timeout, self.environment,
                    self.cores, self.limits_gpus, self.gpus, self.hosts, self.steps);
  }
};

struct Queue {
  static constexpr Kind kind = Kind::queue;
  IndexRange tasks{};
  std::uint32_t attempt = 0;
  /// With `has_input`, one input per task, each ended by a NUL.
  std::string inputs{};
  static auto fields(auto& self) {
    return std::tie(self.tasks.begin, self.tasks.end, self.attempt, self.inputs);
  }
};

struct Permit {
  static constexpr Kind kind = Kind::permit;
  /// On the agent's clock.
  Duration until{};
  static auto fields(auto& self) { return std::tie(self.until); }
};

/// A message that says all it has to by its kind.
template <Kind Which>
struct Signal {
  static constexpr Kind kind = Which;
  static auto fields(auto& /*self*/) { return std::tie(); }
};

/// Cancel the running task, and start no other of this lease.
using Stop = Signal<Kind::stop>;
/// Nothing more will come: let persistent workers exit, and leave. (End of input instead kills everything.)
using Finish = Signal<Kind::finish>;
/// No task of this lease will start after the running one, whatever is queued or on its way.
using Declined = Signal<Kind::declined>;
/// The slot's keeper died. Its processes are gone.
using Lost = Signal<Kind::lost>;
/// No task is left on the node.
using Vacated = Signal<Kind::vacated>;

/// A remote node, or the part of it that Slurm granted.
struct Machine {
  std::string host{};
  std::string slurm_job{};
  std::uint32_t cores = 0;
  std::uint32_t sockets = 0;
  std::uint64_t memory_bytes = 0;
  std::uint32_t gpus = 0;
  Duration time_left = forever;
};

struct Ready {
  static constexpr Kind kind = Kind::ready;
  /// The agent's clock, in which Ended gives its times.
  Duration clock{};
  /// Why the node can't run tasks. Empty if it can.
  std::string problem{};
  /// The rest is for a remote node.
  Machine machine{};
  /// The path there of a program that starts commands on a task's other nodes.
  std::string remote_shell{};
  static auto fields(auto& self) {
    auto& of = self.machine;
    return std::tie(self.clock, self.problem, of.host, of.slurm_job, of.cores, of.sockets, of.memory_bytes,
                    of.gpus, of.time_left, self.remote_shell);
  }
};

struct Heartbeat {
  static constexpr Kind kind = Kind::heartbeat;
  Duration clock{};
  static auto fields(auto& self) { return std::tie(self.clock); }
};

struct Output {
  static constexpr Kind kind = Kind::output;
  bool is_error_stream = false;
  /// False for what a persistent worker writes between tasks.
  bool of_task = true;
  std::string_view bytes{};
  static auto fields(auto& self) { return std::tie(self.is_error_stream, self.of_task, self.bytes); }
};

/// Sent once the task's whole process tree is gone, and after all its output.
struct Ended {
  static constexpr Kind kind = Kind::ended;
  TaskIndex task = 0;
  Outcome outcome = Outcome::succeeded;
  /// False if Drover ended it, or never started it. The next two then mean nothing.
  bool exited = true;
  /// After a signal, 128 and its number, as in a shell.
  std::uint32_t exit_code = 0;
  std::uint32_t signal = 0;
  Duration start{};
  Duration end{};
  Duration cpu{};
  std::uint64_t peak_bytes = 0;
  std::string note{};
  bool may_retry = true;
  static auto fields(auto& self) {
    return std::tie(self.task, self.outcome, self.exited, self.exit_code, self.signal, self.start, self.end,
                    self.cpu, self.peak_bytes, self.note, self.may_retry);
  }
};

template <Kind Which>
struct Text {
  static constexpr Kind kind = Which;
  std::string text{};
  static auto fields(auto& self) { return std::tie(self.text); }
};

/// Something that the user should know.
using Notice = Text<Kind::notice>;
/// Why the run must stop.
using Fault = Text<Kind::fault>;
/// Why the node can't go on running tasks.
using Unusable = Text<Kind::unusable>;
/// Why the agent is ending its tasks unasked.
using Leaving = Text<Kind::leaving>;

template <class Field>
void encode_field(std::string& out, const Field& field) {
  if constexpr (std::same_as<Field, Duration>) {
    encode_field(out, field.count());
  } else if constexpr (std::convertible_to<Field, std::string_view>) {
    encode_field(out, field.size());
    out += field;
  } else if constexpr (std::ranges::range<Field>) {
    encode_field(out, field.size());
    for (const auto& item : field) encode_field(out, item);
  } else {
    auto number = static_cast<std::uint64_t>(field);
    for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
    out += static_cast<char>(number);
  }
}

std::uint64_t decode_number(std::string_view& in);
/// The size of a string or list, which can't exceed the bytes that are left.
std::size_t decode_size(std::string_view& in);

template <class Field>
void decode_field(std::string_view& in, Field& field) {
  if constexpr (std::convertible_to<Field, std::string_view>) {
    const std::size_t size = decode_size(in);
    field = in.substr(0, size);
    in.remove_prefix(size);
  } else if constexpr (std::ranges::range<Field>) {
    for (std::size_t left = decode_size(in); left > 0; --left) decode_field(in, field.emplace_back());
  } else {
    field = static_cast<Field>(decode_number(in));
  }
}

/// Fills in the header of the frame that runs from `out[at]` to the end.
void write_header(std::string& out, std::size_t at, Kind kind, Address address);

template <class Message>
void encode(std::string& out, Address address, const Message& message) {
  const std::size_t at = out.size();
  out.append(header_size, '\0');
  std::apply([&](const auto&... field) { (encode_field(out, field), ...); }, Message::fields(message));
  write_header(out, at, Message::kind, address);
}

/// A view of one whole frame.
struct Frame {
  Kind kind{};
  Address address{};
  /// Header and payload. Empty if the frame has not all arrived.
  std::string_view bytes{};

  explicit operator bool() const { return !bytes.empty(); }

  template <class Message>
  [[nodiscard]] Message as() const {
    Message message;
    std::string_view in = bytes.substr(header_size);
    std::apply([&](auto&... field) { (decode_field(in, field), ...); }, Message::fields(message));
    if (!in.empty()) throw Violation("a message is longer than its fields");
    return message;
  }
  [[noreturn]] void refuse() const;
};

Frame first_frame(std::string_view in);

}  // namespace drover::detail::protocol
