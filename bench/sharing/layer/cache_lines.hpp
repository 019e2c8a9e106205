// Follows which thread has each cache line, as a coherence protocol would if every thread had its own core.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace drover::bench {

class CacheLines {
 public:
  /// No other thread may be running.
  static void reset() {
    for (Line& line : lines) line.store(untouched, relaxed);
    transfers = 0;
    shared_writes = 0;
  }

  static void read(const void* address) {
    Line& line = line_of(address);
    const std::uint32_t state = line.load(relaxed);
    if (state == untouched) {
      line.store(me(), relaxed);
    } else if ((state & ~shared) != me() && state != shared) {
      line.store(shared, relaxed);
    }
  }

  static void write(const void* address) {
    Line& line = line_of(address);
    const std::uint32_t state = line.load(relaxed);
    if (state == me()) return;
    if (state == untouched) return line.store(me(), relaxed);
    shared_writes.fetch_add(1, relaxed);
    if (line.exchange(me() | shared, relaxed) != (me() | shared)) transfers.fetch_add(1, relaxed);
  }

  /// Writes to a line that another thread has touched since this one last wrote it: each is a cache miss.
  static inline std::atomic<std::uint64_t> transfers{0};
  /// Writes to a line that another thread has ever touched. On many cores, each might be a transfer.
  static inline std::atomic<std::uint64_t> shared_writes{0};

 private:
  // The one thread that has the line, if any, and a flag once a second has touched it.
  using Line = std::atomic<std::uint32_t>;
  static constexpr std::uint32_t untouched = 0;
  static constexpr std::uint32_t shared = 1U << 31;
  static constexpr std::memory_order relaxed = std::memory_order_relaxed;
  static constexpr unsigned table_bits = 20;

  static std::uint32_t me() {
    static constinit thread_local std::uint32_t number = 0;
    if (number == 0) number = ++threads;
    return number;
  }

  // Two lines that share an entry look more shared than they are.
  static Line& line_of(const void* address) {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    return lines[reinterpret_cast<std::uintptr_t>(address) / 64 * golden_ratio >> (64 - table_bits)];
  }

  static inline std::array<Line, std::size_t{1} << table_bits> lines{};
  static inline std::atomic<std::uint32_t> threads{0};
};

}  // namespace drover::bench
