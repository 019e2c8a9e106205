// Posts files by renaming them into place, and reads them as a network file system needs.
#include "process/agent/verdict_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

#include "system/posix.hpp"

namespace drover::detail {

std::string encode_verdict(const StepVerdict& verdict) {
  std::string bytes;
  protocol::encode(bytes, {}, verdict);
  return bytes;
}

std::optional<StepVerdict> decode_verdict(std::string_view bytes) {
  const protocol::Frame frame = protocol::first_frame(bytes);
  return frame ? std::optional(frame.as<StepVerdict>()) : std::nullopt;
}

void post_file(const std::filesystem::path& file, std::string_view content) {
  const std::string failure = "cannot write " + file.string();
  std::filesystem::create_directories(file.parent_path());
  std::string draft = file.string() + ".XXXXXX";
  write_all(Descriptor(checked(::mkostemp(draft.data(), O_CLOEXEC), failure)).get(), content, failure);
  checked(::rename(draft.c_str(), file.c_str()), failure);
}

std::optional<StepVerdict> read_verdict(const std::filesystem::path& file) {
  // Opening the folder makes an NFS client ask the server again, where it would remember "no such file".
  const Descriptor folder(::open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::ifstream stream(file, std::ios::binary);
  return decode_verdict(std::string(std::istreambuf_iterator<char>(stream), {}));
}

}  // namespace drover::detail
