// Text on its way into and out of UTF-8, which is all that the parsers and the writer take.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace drover::detail {

/// The file as UTF-8, if it is UTF-16 or UTF-32, as Windows PowerShell's `>` and Notepad's "Unicode" save it.
/// Throws InvalidRequest if it breaks off or is damaged.
[[nodiscard]] std::optional<std::string> from_wide_text(std::string_view bytes, std::string_view file);

/// Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string valid_utf8(std::string_view text);

}  // namespace drover::detail
