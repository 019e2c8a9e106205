// A host's plug-in that is built on Drover, and tells where its own calls of the allocator go.
#include <drover/drover.hpp>

#include <atomic>
#include <cstdlib>

extern "C" {

unsigned long plugin_sum_below(unsigned long bound) {
  std::atomic<unsigned long> sum = 0;
  drover::Dispatcher dispatcher({.slots = 2});
  dispatcher.submit({.tasks = bound}, [&](drover::Task task) { sum += task.index(); });
  dispatcher.wait().rethrow();
  return sum;
}

void* plugin_malloc() { return reinterpret_cast<void*>(&std::malloc); }
void* plugin_operator_new() {
  return reinterpret_cast<void*>(static_cast<void* (*)(std::size_t)>(&operator new));
}
}
