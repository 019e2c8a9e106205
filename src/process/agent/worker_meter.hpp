// The CPU time and peak memory of a persistent worker, taken while it lives, to be shared out among its
// tasks.
#pragma once

#include <sys/types.h>

#include <ctime>
#include <fstream>

#include "system/waiting.hpp"

namespace drover::detail {

class WorkerMeter {
 public:
  WorkerMeter() = default;
  explicit WorkerMeter(pid_t worker) : worker_(worker) { ::clock_getcpuclockid(worker, &clock_); }

  /// The time that the worker has used since the last call.
  Duration take_cpu() {
    timespec time{};
    if (::clock_gettime(clock_, &time) != 0) return {};
    return take_cpu(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
  }
  /// The part of `total` that has not been taken yet.
  Duration take_cpu(Duration total) {
    return std::max(total - std::exchange(taken_, total), Duration::zero());
  }

  /// Reading it costs more than a short task, so it may be a tenth of a second old.
  std::uint64_t peak_bytes(SteadyTime now) {
    if (now < next_reading_) return peak_bytes_;
    next_reading_ = now + std::chrono::milliseconds(100);
    std::ifstream status("/proc/" + std::to_string(worker_) + "/status");
    constexpr std::string_view label = "VmHWM:";
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with(label)) peak_bytes_ = std::stoull(line.substr(label.size())) << 10;
    }
    return peak_bytes_;
  }

 private:
  pid_t worker_ = 0;
  clockid_t clock_{};
  Duration taken_{};
  std::uint64_t peak_bytes_ = 0;
  SteadyTime next_reading_{};
};

}  // namespace drover::detail
