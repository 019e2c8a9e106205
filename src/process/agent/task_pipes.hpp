// The standard streams of one process tree. The keeper holds both ends of each pipe, so that it is woken by
// data alone, and learns of a tree's end from the kernel and never from a pipe that someone left open.
#pragma once

#include <sys/ioctl.h>

#include "system/waiting.hpp"

namespace drover::detail {

class Pipe {
 public:
  Pipe() = default;
  static Pipe open() {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe for a task");
    Pipe pipe;
    pipe.read_end_ = Descriptor(ends[0]);
    pipe.write_end_ = Descriptor(ends[1]);
    return pipe;
  }

  [[nodiscard]] int read_end() const { return read_end_.get(); }
  [[nodiscard]] int write_end() const { return write_end_.get(); }
  void close_write_end() { write_end_.close(); }

  [[nodiscard]] std::size_t unread_bytes() const {
    int count = 0;
    checked(::ioctl(read_end(), FIONREAD, &count), "cannot inspect a task's pipe");
    return static_cast<std::size_t>(count);
  }
  /// Needs data to be waiting.
  [[nodiscard]] std::string_view read(std::span<char> buffer) const {
    const ssize_t size =
        checked(::read(read_end(), buffer.data(), buffer.size()), "cannot read a task's output");
    return {buffer.data(), static_cast<std::size_t>(size)};
  }

 private:
  Descriptor read_end_;
  Descriptor write_end_;
};

struct TaskPipes {
  /// Only a persistent worker has one.
  Pipe input;
  Pipe output;
  Pipe error;
};

}  // namespace drover::detail
