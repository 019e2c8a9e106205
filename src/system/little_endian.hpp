// Numbers of up to eight bytes, as files and pipes carry them.
#pragma once

#include <endian.h>

#include <cstdint>
#include <cstring>
#include <string_view>

namespace drover::detail {

inline void store_number(char* at, std::uint64_t number, std::size_t size) {
  number = htole64(number);
  std::memcpy(at, &number, size);
}

[[nodiscard]] inline std::uint64_t load_number(std::string_view bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data(), bytes.size());
  return le64toh(number);
}

}  // namespace drover::detail
