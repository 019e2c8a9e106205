// What a running body knows about itself.
#pragma once

#include <drover/detail/cursor.hpp>

#include <concepts>
#include <type_traits>

namespace drover {

/// Valid until the body that received it returns.
class Task {
 public:
  Task(TaskIndex index, detail::Cursor& cursor) : index_(index), cursor_(&cursor) {}

  /// From 0: the place in an array, or the order of `Graph::add`. In an open job it has no meaning.
  [[nodiscard]] TaskIndex index() const { return index_; }
  /// 0 for the first try.
  [[nodiscard]] std::uint32_t attempt() const { return cursor_->attempt; }
  /// Whether the job was cancelled or this attempt has timed out. An attempt that has been told so
  /// does not count as a success, however it returns.
  [[nodiscard]] bool stop_requested() const;

 private:
  TaskIndex index_;
  detail::Cursor* cursor_;
};

/// The error of a task whose last attempt outlasted the job's timeout.
class TimedOut : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Something to call with a `Task` or with nothing. It may be move-only.
template <class F>
concept TaskBody = std::constructible_from<std::decay_t<F>, F> &&
    (std::invocable<std::decay_t<F>&, Task> || std::invocable<std::decay_t<F>&>);

}  // namespace drover
