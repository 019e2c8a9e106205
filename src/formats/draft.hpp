// A workload while its files are read. It holds what can be settled only once they all are: which jobs the
// name of a copied job stands for, and whether a trace's own machine is needed.
#pragma once

#include <drover/workload.hpp>
#include <functional>
#include <unordered_map>

#include "formats/input_field.hpp"
#include "formats/vm_sizes.hpp"

namespace drover::detail {

class Draft {
 public:
  explicit Draft(std::span<const WorkloadText> texts);

  /// Says which of the texts is being read.
  void enter_file(std::uint32_t file) { file_ = file; }
  [[nodiscard]] const std::string& file() const { return workload_.files[file_]; }
  [[nodiscard]] Workload::Place place(std::uint64_t line) const {
    return {file_, static_cast<std::uint32_t>(line)};
  }

  // These are read from all the files before anything else is.
  [[nodiscard]] VmSizes& vm_sizes() { return vm_sizes_; }
  [[nodiscard]] VmSize vm_size(const InputField& name) const { return vm_sizes_.find(name); }
  void set_duration(const Workload::RunTime& duration) { duration_ = duration; }
  void set_copies(const InputField& copies);
  /// How many times `finish` repeats every job.
  [[nodiscard]] std::uint64_t copies() const { return repeats_; }

  /// Records that `field` asks for what Drover can't do, so that a task would do something else if it ran.
  void unsupported(const InputField& field, std::string_view cause) {
    remark(unsupported_, field, cause, {});
  }
  /// Records that `field` is left out, or taken loosely, in a way that changes nothing that a task does.
  /// `advice` is asked for only the first time that this is said of this key.
  void note(const InputField& field, std::string_view cause,
            const std::function<std::string()>& advice = {}) {
    remark(notes_, field, cause, advice);
  }

  /// For everything but adding jobs.
  [[nodiscard]] Workload& workload() { return workload_; }
  /// The reference lasts until the next job is added.
  Workload::Job& add_job(std::uint64_t line);
  Workload::Job& add_job(std::uint64_t line, const Workload::Job& model);
  /// For what a reader multiplies. Each refuses once the workload's limit is passed.
  void count_copied(std::uint64_t bytes, std::uint64_t line);
  void count_dependencies(std::uint64_t count, std::uint64_t line);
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

  /// What is said of many fields is shown once, at the first.
  struct Remarks {
    struct First {
      std::string text;
      std::uint64_t others = 0;
    };
    std::vector<First> in_order;
    std::unordered_map<std::string, std::size_t> by_cause;

    void add_to(std::vector<std::string>& texts) const;
  };

  static void remark(Remarks& remarks, const InputField& field, std::string_view cause,
                     const std::function<std::string()>& advice);
  void give_durations();
  void repeat();
  void check_room(std::uint64_t jobs, std::uint64_t line) const;
  [[nodiscard]] std::vector<std::string> with_copies_named(const std::vector<std::string>& names,
                                                           Workload::Place place);
  void name_copies();

  Workload workload_;
  std::uint32_t file_ = 0;
  std::uint64_t text_bytes_ = 0;
  VmSizes vm_sizes_;
  std::optional<Workload::RunTime> duration_;
  std::uint64_t repeats_ = 1;
  std::optional<InputField> repeats_field_;
  Remarks unsupported_;
  Remarks notes_;
  std::vector<Workload::Pool> offered_pools_;
  std::unordered_map<std::string, Copies> copies_;
  std::uint64_t copied_bytes_ = 0;
  std::uint64_t references_ = 0;
};

void repeat_jobs(Workload& workload, std::uint64_t copies);

/// Reads the keys of a workload file that other files depend on.
void read_workload_settings(const InputField& root, Draft& draft);
/// Each reads one file, or one document of it, into the draft.
void read_workload_file(const InputField& root, Draft& draft);
void read_wfformat(const InputField& root, Draft& draft);
void read_swf(std::string_view text, Draft& draft);

}  // namespace drover::detail
