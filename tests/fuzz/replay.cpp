// Stands in for libFuzzer in ordinary builds: hands each file of a corpus folder to the fuzzer, once.
#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

#include "fuzzer.hpp"

int main(int argc, char** argv) {
  drover::test::require(argc == 2, "the one argument is a folder of inputs");
  std::size_t replayed = 0;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    std::fprintf(stderr, "%s\n", entry.path().c_str());
    std::ifstream file(entry.path(), std::ios::binary);
    drover::test::require(file.is_open(), "each input can be read");
    const std::vector<std::uint8_t> input(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(input.data(), input.size());
    ++replayed;
  }
  drover::test::require(replayed != 0, "the corpus holds inputs");
}
