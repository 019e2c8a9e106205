// Lists of host names as Slurm and pdsh write them, such as "login,gpu[01-04,9]".
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drover::detail {

inline constexpr std::size_t most_hosts = 100'000;

/// Commas or white space part the names. Throws InvalidRequest for a list that is empty, malformed or too
/// long, and for a name that is not plain.
[[nodiscard]] std::vector<std::string> expand_hosts(std::string_view list);

/// Whether the name can stand in a command as it is, and be taken for neither an option nor shell syntax.
[[nodiscard]] bool is_plain_host_name(std::string_view name);

}  // namespace drover::detail
