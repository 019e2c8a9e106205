// The way in for every format: reads a file, tells its format by its content, and hands it to that reader.
#include <fmt/format.h>
#include <zlib.h>

#include <cerrno>
#include <deque>
#include <drover/workload.hpp>
#include <memory>
#include <system_error>

#include "formats/azure.hpp"
#include "formats/draft.hpp"
#include "formats/google_batch.hpp"
#include "formats/input_limits.hpp"
#include "formats/read_texts.hpp"
#include "formats/unicode.hpp"
#include "scheduler/memory.hpp"

namespace drover {
namespace {

enum class Syntax : std::uint8_t { swf, json, yaml };

std::string_view without_leading_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

Syntax syntax_of(std::string_view text) {
  text = without_leading_space(text);
  if (text.substr(0, 1).find_first_of(";0123456789") == 0) return Syntax::swf;
  if (text.starts_with('/')) return Syntax::json;
  // A list of maps, as Azure's tasks come, has the syntax of its first.
  if (text.starts_with('[')) text = without_leading_space(text.substr(1));
  if (!text.starts_with('{')) return Syntax::yaml;
  // A YAML map in braces would not quote its first key. A word processor curls the quote.
  text = without_leading_space(text.substr(1));
  const bool json = text.starts_with('"') || text.starts_with('/') || text.starts_with("\xe2\x80");
  return json ? Syntax::json : Syntax::yaml;
}

/// A file with its syntax read. The views of its fields last as long as it does.
struct ParsedFile {
  explicit ParsedFile(const WorkloadText& file)
      : converted(detail::from_wide_text(file.text, file.name)),
        text(converted ? *converted : file.text),
        document(file.name) {
    text = detail::without_byte_order_mark(text);
    if (without_leading_space(text).empty()) detail::refuse_at(file.name, 0, "the file is empty");
    if (text.starts_with("{\\rtf") || text.starts_with("PK\x03\x04")) {
      detail::refuse_at(file.name, 0,
                        "this is rich text, an office document or a zip archive; give plain text");
    }
    syntax = syntax_of(text);
    if (syntax != Syntax::swf)
      (syntax == Syntax::json ? detail::parse_json : detail::parse_yaml)(text, document);
  }

  std::optional<std::string> converted;
  std::string_view text;
  Syntax syntax{};
  detail::Document document;
};

void read_settings(const detail::InputField& root, detail::Draft& draft) {
  if (detail::is_azure_sku_list(root)) return draft.vm_sizes().read_azure_skus(root);
  detail::read_workload_settings(root, draft);
}

void read_document(const detail::InputField& root, detail::Draft& draft, detail::AzureDocuments& azure) {
  if (detail::is_azure_sku_list(root) || azure.gather(root, draft.place(0).file)) return;
  if (detail::is_google_job(root)) return detail::read_google_job(root, draft);
  // As `gcloud batch jobs list` prints them.
  if (const std::optional<detail::InputField> first = root.first_item();
      first && detail::is_google_job(*first)) {
    for (const detail::InputField& job : root.items()) detail::read_google_job(job, draft);
    return;
  }
  if (root.find("workflow")) return detail::read_wfformat(root, draft);
  if (!root.is(detail::Value::Kind::map) && !root.is(detail::Value::Kind::null)) {
    root.refuse(
        "this is not a workload file (a map with 'jobs'), an Azure or Google Batch document, an SWF trace or "
        "a WfFormat workflow");
  }
  if (root.find("id") && !root.find("jobs") && !root.find("pools")) detail::refuse_as_not_azure(root);
  detail::read_workload_file(root, draft);
}

}  // namespace

WorkloadText read_workload_text(const std::filesystem::path& file) {
  constexpr unsigned chunk_bytes = 256 * 1024;
  WorkloadText read{.name = file.string(), .text = {}};
  const auto refuse_for_errno = [&] {
    detail::refuse_at(read.name, 0, std::generic_category().message(errno));
  };

  // zlib passes a file that is not gzipped through as it is.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> input(gzopen(file.c_str(), "rbe"), gzclose);
  if (!input) refuse_for_errno();
  gzbuffer(input.get(), chunk_bytes / 4);
  // Room that stays unused costs nothing, where growing would copy the text several times.
  std::error_code not_regular;
  const std::uintmax_t stored_bytes = std::filesystem::file_size(file, not_regular);
  if (!not_regular)
    detail::reserve_in_huge_pages(
        read.text, std::min(stored_bytes * (gzdirect(input.get()) != 0 ? 1 : 8), detail::most_file_bytes));
  std::string chunk(chunk_bytes, '\0');
  for (int bytes = 0; (bytes = gzread(input.get(), chunk.data(), chunk_bytes)) > 0;) {
    if (read.text.size() + static_cast<std::size_t>(bytes) > detail::most_file_bytes) {
      detail::refuse_at(read.name, 0,
                        fmt::format("the file holds more than {} MiB", detail::most_file_bytes >> 20));
    }
    read.text.append(chunk, 0, static_cast<std::size_t>(bytes));
  }
  int error = Z_OK;
  gzerror(input.get(), &error);
  if (error == Z_ERRNO) refuse_for_errno();
  if (error != Z_OK) detail::refuse_at(read.name, 0, "the gzip data is damaged or cut short");
  return read;
}

detail::TextsRead detail::read_texts(std::span<const WorkloadText> texts, const EditRoot& edit) {
  detail::Draft draft(texts);
  std::deque<ParsedFile> files;
  for (const WorkloadText& text : texts) {
    for (const detail::Value*& root : files.emplace_back(text).document.roots()) {
      if (edit) root = &edit(*root, static_cast<std::uint32_t>(files.size() - 1));
      read_settings({text.name, *root}, draft);
    }
  }
  detail::AzureDocuments azure;
  for (std::uint32_t index = 0; index < files.size(); ++index) {
    const ParsedFile& file = files[index];
    draft.enter_file(index);
    if (file.syntax == Syntax::swf) detail::read_swf(file.text, draft);
    for (const detail::Value* root : file.document.roots())
      read_document({file.document.file(), *root}, draft, azure);
  }
  azure.read_into(draft);
  return {.sizes = draft.vm_sizes(), .workload = std::move(draft).finish()};
}

void detail::require_jobs(const Workload& workload) {
  if (!workload.jobs.empty()) return;
  std::span<const std::string> files = workload.files;
  if (files.size() > 1 && files.back() == read_options_name) files = files.first(files.size() - 1);
  // A note may say why. Those on a cloud's pool alone are beside the point.
  const bool pools_alone =
      workload.groups.empty() &&
      std::ranges::any_of(workload.pools, [](const Workload::Pool& pool) { return !pool.family.empty(); });
  const std::string advice = pools_alone ? "give the files that hold the jobs or tasks too"
                                         : fmt::to_string(fmt::join(workload.notes, "; "));
  detail::refuse_at(fmt::to_string(fmt::join(files, ", ")), 0,
                    fmt::format("there are no jobs{}{}", advice.empty() ? "" : "; ", advice));
}

Workload parse_workload(std::span<const WorkloadText> texts) {
  Workload workload = detail::read_texts(texts).workload;
  detail::require_jobs(workload);
  return workload;
}

Workload read_workload(std::span<const std::filesystem::path> files, const ReadOptions& options) {
  std::vector<WorkloadText> texts;
  texts.reserve(files.size());
  for (const std::filesystem::path& file : files) texts.push_back(read_workload_text(file));
  add_read_options(options, texts);
  return parse_workload(texts);
}

}  // namespace drover
