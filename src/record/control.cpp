// Both ends of the control socket.
#include "record/control.hpp"

#include <drover/values.hpp>

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

namespace drover::detail {
namespace {

constexpr std::size_t most_packet_bytes = std::size_t{64} << 10;
constexpr timeval patience_with_driver{.tv_sec = 10, .tv_usec = 0};

/// A socket's path may be only some 100 bytes long, so the folder is reached through a descriptor.
class SocketAddress {
 public:
  explicit SocketAddress(const RunFolder& folder)
      : folder_(checked(::open(folder.path().c_str(), O_PATH | O_CLOEXEC), "cannot open the run folder")) {
    address_.sun_family = AF_UNIX;
    ("/proc/self/fd/" + std::to_string(folder_.get()) + '/')
        .append(RunFolder::control_socket_name)
        .copy(address_.sun_path, sizeof address_.sun_path - 1);
  }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Descriptor folder_;
  sockaddr_un address_{};
};

Descriptor packet_socket(int flags) {
  return Descriptor(
      checked(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), "cannot make a socket"));
}

void send_packet(const Descriptor& socket, char first, std::string_view rest) {
  const std::string packet = first + std::string(rest.substr(0, most_packet_bytes - 1));
  ::send(socket.get(), packet.data(), packet.size(), MSG_NOSIGNAL);
}

/// None if nothing has come yet, and empty if nothing will.
std::optional<std::string> receive_packet(const Descriptor& socket) {
  std::string packet(most_packet_bytes, '\0');
  const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket.get(), packet.data(), packet.size(), 0));
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  packet.resize(size < 0 ? 0 : static_cast<std::size_t>(size));
  return packet;
}

}  // namespace

ControlServer::ControlServer(const RunFolder& folder)
    : path_(folder.path() / RunFolder::control_socket_name), listener_(packet_socket(SOCK_NONBLOCK)) {
  ::unlink(path_.c_str());
  const std::string failure = "cannot listen on " + path_.string();
  checked(::bind(listener_.get(), SocketAddress(folder).get(), sizeof(sockaddr_un)), failure);
  checked(::listen(listener_.get(), SOMAXCONN), failure);
}

ControlServer::~ControlServer() { ::unlink(path_.c_str()); }

void ControlServer::watch(std::vector<pollfd>& watched) const {
  watched.push_back({.fd = listener_.get(), .events = POLLIN, .revents = 0});
  for (const Descriptor& client : clients_)
    watched.push_back({.fd = client.get(), .events = POLLIN, .revents = 0});
}

void ControlServer::serve(const Handler& handle) {
  if (Descriptor client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
    clients_.push_back(std::move(client));
  } else if (errno == EMFILE && clients_.empty()) {
    throw_errno("cannot take a request from another drover command");
  }
  std::erase_if(clients_, [&](const Descriptor& client) {
    const auto request = receive_packet(client);
    if (!request || request->empty()) return request.has_value();
    try {
      send_packet(client, '+', handle(ControlVerb{request->front()}, std::string_view(*request).substr(1)));
    } catch (const InvalidRequest& refusal) {
      send_packet(client, '-', refusal.what());
    }
    return true;
  });
}

std::optional<std::string> ask_driver(const RunFolder& folder, ControlVerb verb, std::string_view job) {
  const Descriptor socket = packet_socket(0);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience_with_driver, sizeof patience_with_driver);
  const auto give_up_at =
      std::chrono::steady_clock::now() + std::chrono::seconds(patience_with_driver.tv_sec);
  // A driver holds its lock a little before and after it listens.
  while (::connect(socket.get(), SocketAddress(folder).get(), sizeof(sockaddr_un)) != 0) {
    if (!folder.has_driver()) return std::nullopt;
    if (std::chrono::steady_clock::now() > give_up_at) throw_errno("cannot reach the run's driver");
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  send_packet(socket, static_cast<char>(verb), job);
  const auto answer = receive_packet(socket);
  if (!answer) throw std::runtime_error("the run's driver has not answered in 10 s; is it suspended?");
  if (answer->empty()) return std::nullopt;
  if (answer->front() == '-') throw InvalidRequest(answer->substr(1));
  return answer->substr(1);
}

}  // namespace drover::detail
