// The value of a job with one task.
#pragma once

#include <drover/job.hpp>

#include <memory>
#include <optional>
#include <utility>
#include <variant>

namespace drover {

template <class T>
class Future {
 public:
  /// To cancel it, time a wait for it, or put other jobs after it.
  [[nodiscard]] const Job& job() const { return job_; }

  /// Waits, then hands over the value, once. Throws what the task threw, or `Incomplete` if it never ran.
  T get() {
    job_.wait().rethrow();
    if constexpr (!std::is_void_v<T>) {
      if (!value_) throw Misuse("the value of this future has already been taken");
      return std::move(**std::exchange(value_, nullptr));
    }
  }

 private:
  friend class Dispatcher;
  using Box = std::optional<std::conditional_t<std::is_void_v<T>, std::monostate, T>>;

  Future() = default;

  Job job_;
  std::shared_ptr<Box> value_;
};

}  // namespace drover
