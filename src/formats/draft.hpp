// A workload while its files are read. It holds what can be settled only once they all are: which jobs the
// name of a copied job stands for, and whether a trace's own machine is needed.
#pragma once

#include <drover/workload.hpp>
#include <unordered_map>

#include "formats/input_field.hpp"

namespace drover::detail {

class Draft {
 public:
  void begin_file(const std::string& name) { workload_.files.push_back(name); }
  [[nodiscard]] const std::string& file() const { return workload_.files.back(); }
  [[nodiscard]] Workload::Place place(std::uint64_t line) const {
    return {static_cast<std::uint32_t>(workload_.files.size() - 1), static_cast<std::uint32_t>(line)};
  }

  /// For everything but adding jobs.
  [[nodiscard]] Workload& workload() { return workload_; }
  /// The reference lasts until the next job is added.
  Workload::Job& add_job(std::uint64_t line);
  /// Adds NAME-0, NAME-1 and so on. `job_bytes` is about what one copy takes.
  void add_copies(const Workload::Job& job, std::uint64_t copies, std::uint64_t job_bytes);
  /// The pool to use if no file gives one.
  void offer_pool(Workload::Pool pool) { offered_pools_.push_back(std::move(pool)); }

  [[nodiscard]] Workload finish() &&;

 private:
  struct Copies {
    std::size_t first;
    std::size_t count;
  };

  void check_room(std::uint64_t jobs, std::uint64_t line) const;
  [[nodiscard]] std::vector<std::string> with_copies_named(const std::vector<std::string>& names,
                                                           Workload::Place place);
  void name_copies();

  Workload workload_;
  std::vector<Workload::Pool> offered_pools_;
  std::unordered_map<std::string, Copies> copies_;
  std::uint64_t copied_bytes_ = 0;
  std::uint64_t references_ = 0;
};

/// Each reads one file, or one document of it, into the draft.
void read_workload_file(const InputField& root, Draft& draft);
void read_wfformat(const InputField& root, Draft& draft);
void read_swf(std::string_view text, Draft& draft);

}  // namespace drover::detail
