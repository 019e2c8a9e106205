// Reads a trace in the Standard Workload Format of the Parallel Workloads Archive: one job of one task for
// each line, on a machine of one-core nodes. docs/simulation.md states which jobs are left out, and why.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "formats/draft.hpp"
#include "formats/input_limits.hpp"
#include "scheduler/memory.hpp"
#include "text/units.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

// Calls `visit` with each run of bytes other than space, tab and carriage return. It finds their ends in a
// bit mask, since a branch on each byte would be mispredicted twice a word.
template <class Visit>
void for_each_word(std::string_view text, Visit visit) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::size_t block_bytes = 64;
  std::size_t begin = 0;
  bool in_word = false;
  for (std::size_t block = 0; block <= text.size(); block += block_bytes) {
    std::array<char, block_bytes> bytes{};
    bytes.fill(' ');
    text.copy(bytes.data(), block_bytes, block);
    for (char& byte : bytes)
      byte = static_cast<char>(int{byte != ' '} & int{byte != '\t'} & int{byte != '\r'});
    std::uint64_t filled = 0;
    unsigned shift = 0;
    for (const std::uint64_t eight : std::bit_cast<std::array<std::uint64_t, block_bytes / 8>>(bytes)) {
      filled |= (eight * 0x0102040810204080 >> 56) << shift;  // One bit from each byte.
      shift += 8;
    }
    for (std::uint64_t edges = filled ^ (filled << 1 | std::uint64_t{in_word}); edges != 0;
         edges &= edges - 1) {
      const std::size_t at = block + static_cast<std::size_t>(std::countr_zero(edges));
      if (in_word) visit(std::string_view(text.data() + begin, at - begin));
      begin = at;
      in_word = !in_word;
    }
  }
}

std::string_view first_word(std::string_view text) {
  std::string_view first;
  for_each_word(text, [&](std::string_view word) { first = first.empty() ? word : first; });
  return first;
}

class SwfReader {
 public:
  explicit SwfReader(Draft& draft) : draft_(draft) {}

  void read(std::string_view text) {
    // Old Macs end lines with a carriage return alone.
    const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
    // A column takes two bytes at least. Room that stays unused costs nothing.
    reserve_in_huge_pages(records_,
                          std::min<std::size_t>(text.size() / (2 * column_count), most_workload_jobs));
    while (!text.empty()) {
      const std::string_view line = text.substr(0, text.find(line_end));
      text.remove_prefix(std::min(text.size(), line.size() + 1));
      ++line_;
      read_line(line);
    }
    add_jobs();
  }

 private:
  // Columns count from 1, as in the format's definition.
  enum Column : std::uint8_t {
    number = 1,
    submit = 2,
    run = 4,
    allocated = 5,
    requested = 8,
    estimate = 9,
    status = 11
  };
  static constexpr std::size_t column_count = 18;

  struct Record {
    std::string_view number;
    double submit_s;
    double run_s;
    double estimate_s;
    double processors;
    double most_processors;
    std::uint32_t line;
  };

  static Duration from_seconds(double seconds) {
    const auto whole = static_cast<std::int64_t>(seconds);
    const double fraction = seconds - static_cast<double>(whole);
    return std::chrono::seconds(whole) + Duration(fraction > 0 ? std::llround(fraction * 1e9) : 0);
  }

  [[noreturn]] void refuse(std::string_view cause) const { refuse_at(draft_.file(), line_, cause); }

  void read_line(std::string_view line) {
    const std::size_t comment = line.find(';');
    std::size_t found = 0;
    for_each_word(line.substr(0, comment), [&](std::string_view word) {
      if (found < column_count) words_[found] = word;
      ++found;
    });
    if (found == column_count) return read_record();
    if (found != 0) {
      refuse(fmt::format("a line of an SWF trace has {} numbers with spaces between them, but this has {}",
                         column_count, found));
    }
    if (comment != std::string_view::npos) read_header(line.substr(comment + 1));
  }

  void read_header(std::string_view header) {
    const std::size_t colon = header.find(':');
    if (colon == std::string_view::npos) return;
    const std::string_view label = first_word(header.substr(0, colon));
    if (label != "MaxProcs" && label != "MaxNodes") return;
    try {
      const std::string_view size = first_word(header.substr(colon + 1));
      if (size == "-1") return;
      (label == "MaxProcs" ? max_procs_ : max_nodes_) =
          static_cast<std::uint32_t>(parse_count(size, std::numeric_limits<std::int32_t>::max()));
    } catch (const InvalidRequest& refusal) {
      refuse(fmt::format("{}: {}", label, refusal.what()));
    }
  }

  [[nodiscard]] double value(Column column) const {
    const std::string_view word = words_[column - 1];
    const char* const end = word.data() + word.size();
    // Nearly every value is whole, and those parse several times faster.
    if (int whole = 0; std::from_chars(word.data(), end, whole) == std::from_chars_result{end, {}})
      return whole;
    double real = 0;
    const bool parsed = std::from_chars(word.data(), end, real) == std::from_chars_result{end, {}};
    if (!parsed || !(std::abs(real) <= std::numeric_limits<std::int32_t>::max())) {
      refuse(fmt::format("column {}: {} is not a number below 2^31", +column, in_quotes(word)));
    }
    return real;
  }

  void read_record() {
    if (value(number) < 0) refuse("the job number is negative");
    // A job that was checkpointed has a line of totals, then one line for each part, with status 2, 3 or 4.
    const bool repeats = !records_.empty() && records_.back().number == words_[number - 1];
    if (repeats && value(status) >= 2 && value(status) <= 4) return;
    if (records_.size() == most_workload_jobs)
      refuse("a workload holds at most " + counted(most_workload_jobs, "job"));

    const double wanted = value(requested);
    const double given = value(allocated);
    records_.push_back({.number = words_[number - 1],
                        .submit_s = value(submit),
                        .run_s = value(run),
                        .estimate_s = value(estimate),
                        .processors = wanted > 0 ? wanted : given,
                        .most_processors = std::max(wanted, given),
                        .line = line_});
  }

  void add_jobs() {
    Workload& workload = draft_.workload();
    const std::uint32_t machine = max_procs_ != 0 ? max_procs_ : max_nodes_;
    if (machine != 0) draft_.offer_pool({.name = "node", .nodes = machine, .place = draft_.place(0)});
    const bool has_estimates =
        std::ranges::any_of(records_, [](const Record& record) { return record.estimate_s > 0; });

    std::uint64_t left_out = 0;
    reserve_in_huge_pages(workload.jobs, workload.jobs.size() + records_.size());
    for (const Record& record : records_) {
      const double estimate_s = has_estimates ? record.estimate_s : record.run_s;
      if (record.submit_s < 0 || record.run_s <= 0 || record.processors <= 0 || estimate_s <= 0 ||
          (machine != 0 && record.most_processors > machine)) {
        ++left_out;
        continue;
      }
      Workload::Job& job = draft_.add_job(record.line);
      job.name = record.number;
      job.submit = from_seconds(record.submit_s);
      job.estimate = from_seconds(estimate_s);
      job.duration = {.mean = from_seconds(std::min(record.run_s, estimate_s))};
      job.request.min = job.request.max = static_cast<std::uint32_t>(std::ceil(record.processors));
      job.request.span = true;
    }

    if (left_out != 0) {
      workload.notes.push_back(fmt::format(
          "{}: left out {} of {} that lack a submit time, run time, estimate or size, or exceed the machine",
          draft_.file(), readable_count(left_out), counted(records_.size(), "job")));
    }
    if (!has_estimates && !records_.empty()) {
      workload.notes.push_back(draft_.file() +
                               ": the trace has no estimates, so run times stand in for them");
    }
  }

  Draft& draft_;
  std::uint32_t line_ = 0;
  std::array<std::string_view, column_count> words_{};
  std::uint32_t max_procs_ = 0;
  std::uint32_t max_nodes_ = 0;
  std::vector<Record> records_;
};

}  // namespace

void read_swf(std::string_view text, Draft& draft) { SwfReader(draft).read(text); }

}  // namespace drover::detail
