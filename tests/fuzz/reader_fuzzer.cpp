// Fuzzes the readers of files. They share one way in, so each has a corpus, and not a program, of its own.
// Any input is either refused with a place, or gives a workload that `drover convert` can write and read
// back.
#include <drover/workload.hpp>

#include "fuzzer.hpp"

namespace {

// The byte 0x1e parts the files of one input.
std::vector<drover::WorkloadText> files_of(std::string_view input) {
  std::vector<drover::WorkloadText> files;
  for (std::size_t begin = 0; begin <= input.size();) {
    const std::string_view text = input.substr(begin, input.find('\x1e', begin) - begin);
    files.push_back({"input", std::string(text)});
    begin += text.size() + 1;
  }
  return files;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using drover::test::require;
  const std::string input(data, data + size);
  // That key would read a file of this machine.
  if (input.find("formula_file") != std::string::npos) return 0;

  drover::WorkloadText written{.name = "written", .text = {}};
  try {
    written.text = to_text(drover::parse_workload(files_of(input)));
  } catch (const drover::InvalidRequest& refusal) {
    require(std::string_view(refusal.what()).starts_with("input"), "a refusal starts with the file's name");
    return 0;
  }
  try {
    require(to_text(drover::parse_workload({&written, 1})) == written.text,
            "what is written reads back the same");
  } catch (const drover::InvalidRequest& refusal) {
    // With its copies written out, a workload may be too large for one file.
    require(std::string_view(refusal.what()).find("the file holds more than") != std::string_view::npos,
            refusal.what());
  }
  return 0;
}
