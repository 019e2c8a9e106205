// Reading files from disk, gzipped or not.
#include <gmock/gmock.h>
#include <unistd.h>
#include <zlib.h>

#include <fstream>

#include "support/workload_text.hpp"

namespace drover::test {
namespace {

class InputFile : public testing::Test {
 protected:
  ~InputFile() override { std::filesystem::remove(path); }

  void write_gzipped(const std::string& text) const {
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
    gzclose(file);
  }
  [[nodiscard]] std::string refusal() const {
    return refusal_of([&] { return read_workload_text(path); });
  }

  std::filesystem::path path = testing::TempDir() + "drover-input-" + std::to_string(getpid());
};

TEST_F(InputFile, GzipIsKnownByContentNotByName) {
  write_gzipped("jobs: [{name: a}]");
  EXPECT_EQ(read_workload(std::array{path}).jobs.at(0).name, "a");
}

TEST_F(InputFile, GzipThatIsCutShortIsRefused) {
  write_gzipped("jobs: [{name: a}]");
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 3);
  EXPECT_THAT(refusal(), testing::HasSubstr("damaged or cut short"));
}

TEST_F(InputFile, GzipThatExpandsPastTheLimitIsRefused) {
  write_gzipped(std::string(std::size_t{1} << 20, ' '));
  const std::string member(std::istreambuf_iterator<char>(std::ifstream(path).rdbuf()), {});
  std::ofstream file(path, std::ios::app);
  for (int copy = 0; copy < 300; ++copy) file << member;
  file.close();
  EXPECT_THAT(refusal(), testing::HasSubstr("more than 256 MiB"));
}

TEST_F(InputFile, AMissingFileOrAFolderIsRefusedByName) {
  EXPECT_EQ(refusal(), path.string() + ": No such file or directory");
  std::filesystem::create_directory(path);
  EXPECT_EQ(refusal(), path.string() + ": Is a directory");
}

}  // namespace
}  // namespace drover::test
