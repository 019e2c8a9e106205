#include "formats/unicode.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <nlohmann/json.hpp>
#include <system_error>

#include "formats/document.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

// By the byte-order mark, or else by the zero bytes round the first two characters, which are ASCII.
const char* wide_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe")) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  if (bytes.size() < 4) return nullptr;
  if (bytes[0] != 0 && bytes[1] == 0 && bytes[2] != 0 && bytes[3] == 0) return "UTF-16LE";
  if (bytes[0] == 0 && bytes[1] != 0 && bytes[2] == 0 && bytes[3] != 0) return "UTF-16BE";
  return nullptr;
}

}  // namespace

std::optional<std::string> from_wide_text(std::string_view bytes, std::string_view file) {
  const char* const encoding = wide_encoding(bytes);
  if (encoding == nullptr) return std::nullopt;
  iconv_t opened = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw std::system_error(errno, std::generic_category(), fmt::format("cannot convert from {}", encoding));
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, ::iconv_close);

  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = const_cast<char*>(bytes.data());  // NOLINT(cppcoreguidelines-pro-type-const-cast): only read.
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  ::iconv(converter.get(), &in, &in_left, &out, &out_left);
  text.resize(text.size() - out_left);
  if (in_left != 0) {
    refuse_at(
        file, 1 + static_cast<std::uint64_t>(std::ranges::count(text, '\n')),
        fmt::format("the file starts as {} text, but is damaged or changes its encoding here", encoding));
  }
  return text;
}

std::string valid_utf8(std::string_view text) {
  const bool ascii =
      std::ranges::all_of(text, [](char byte) { return static_cast<unsigned char>(byte) < 0x80; });
  return ascii ? std::string(text) : nlohmann::json::parse(json_string(text)).get<std::string>();
}

}  // namespace drover::detail
