// The parts of the agent protocol's encoding that are the same for every message.
#include "process/agent/protocol.hpp"

#include <endian.h>

#include <cstring>

#include "system/little_endian.hpp"

namespace drover::detail::protocol {
namespace {

constexpr std::size_t kind_at = 4;
constexpr std::size_t slot_at = 5;
constexpr std::size_t lease_at = 9;

void store_word(char* at, std::uint32_t value) { store_number(at, value, sizeof value); }
std::uint32_t load_word(const char* at) {
  return static_cast<std::uint32_t>(load_number({at, sizeof(std::uint32_t)}));
}

}  // namespace

std::uint64_t decode_number(std::string_view& in) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(in.front());
    in.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
  throw Violation("a number does not end");
}

std::size_t decode_size(std::string_view& in) {
  const std::uint64_t size = decode_number(in);
  if (size > in.size()) throw Violation("a field is longer than its message");
  return size;
}

void write_header(std::string& out, std::size_t at, Kind kind, Address address) {
  const std::size_t payload = out.size() - at - header_size;
  if (payload > most_payload_bytes) {
    out.resize(at);
    throw Violation("a message is larger than 16 MiB");
  }
  store_word(&out[at], static_cast<std::uint32_t>(payload));
  out[at + kind_at] = static_cast<char>(kind);
  store_word(&out[at + slot_at], address.slot);
  store_word(&out[at + lease_at], address.lease);
}

Frame first_frame(std::string_view in) {
  if (in.size() < header_size) return {};
  const std::size_t payload = load_word(in.data());
  if (payload > most_payload_bytes) throw Violation("a frame claims more than 16 MiB");
  if (in.size() < header_size + payload) return {};
  return {.kind = static_cast<Kind>(in[kind_at]),
          .address = {.slot = load_word(&in[slot_at]), .lease = load_word(&in[lease_at])},
          .bytes = in.substr(0, header_size + payload)};
}

void Frame::refuse() const {
  throw Violation("a message of kind " + std::to_string(static_cast<int>(kind)) + " is out of place");
}

}  // namespace drover::detail::protocol
