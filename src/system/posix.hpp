// An owned file descriptor, and system calls whose failure becomes an exception that says what was tried.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace drover::detail {

[[noreturn]] inline void throw_errno(std::string_view failure) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), std::string(failure));
}

/// Passes on the result of a system call, or throws "`failure`: the system's reason".
template <class Result>
Result checked(Result result, std::string_view failure) {
  if (result < 0) throw_errno(failure);
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  /// -1 when closed, which `poll` passes over.
  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  void close() {
    if (number_ >= 0) ::close(std::exchange(number_, -1));
  }

 private:
  int number_ = -1;
};

inline void write_all(int descriptor, std::string_view bytes, std::string_view failure) {
  while (!bytes.empty()) {
    const auto written = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
    bytes.remove_prefix(static_cast<std::size_t>(checked(written, failure)));
  }
}

}  // namespace drover::detail
