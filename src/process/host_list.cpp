// Expands the ranges in a list of hosts.
#include "process/host_list.hpp"

#include <drover/values.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

constexpr std::string_view host_separators = ", \t\r\n";

void check_host_count(std::uint64_t count) {
  if (count > most_hosts) throw InvalidRequest("a list may name " + counted(most_hosts, "host"));
}

std::uint32_t host_number(std::string_view digits) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc{} || end != digits.end())
    throw InvalidRequest("in a list of hosts, " + in_quotes(digits) + " is not a number");
  return number;
}

/// "08-10,3" gives 08, 09, 10 and 3.
std::vector<std::string> expand_numbers(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (std::size_t begin = 0; begin <= ranges.size();) {
    const std::string_view range = ranges.substr(begin, ranges.find(',', begin) - begin);
    begin += range.size() + 1;
    const std::string_view low = range.substr(0, range.find('-'));
    const std::uint64_t first = host_number(low);
    const std::uint64_t last = low == range ? first : host_number(range.substr(low.size() + 1));
    if (last < first) throw InvalidRequest("in a list of hosts, " + in_quotes(range) + " runs backwards");
    check_host_count(numbers.size() + last - first + 1);
    for (std::uint64_t number = first; number <= last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, low.size()));
  }
  return numbers;
}

/// Takes one name, with its ranges, off the front of `list`.
std::vector<std::string> take_hosts(std::string_view& list) {
  std::vector<std::string> names(1);
  while (!list.empty() && host_separators.find(list.front()) == std::string_view::npos) {
    if (list.front() != '[') {
      for (std::string& name : names) name += list.front();
      list.remove_prefix(1);
      continue;
    }
    const std::size_t close = list.find(']');
    if (close == std::string_view::npos) throw InvalidRequest("in a list of hosts, a [ is not closed");
    const std::vector<std::string> numbers = expand_numbers(list.substr(1, close - 1));
    list.remove_prefix(close + 1);
    check_host_count(names.size() * numbers.size());
    for (const std::string& stem : std::exchange(names, {})) {
      for (const std::string& number : numbers) names.push_back(stem + number);
    }
  }
  return names;
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view list) {
  std::vector<std::string> hosts;
  while (list.find_first_not_of(host_separators) != std::string_view::npos) {
    list.remove_prefix(list.find_first_not_of(host_separators));
    for (std::string& name : take_hosts(list)) {
      if (!is_plain_host_name(name)) throw InvalidRequest(in_quotes(name) + " is not the name of a host");
      hosts.push_back(std::move(name));
    }
    check_host_count(hosts.size());
  }
  if (hosts.empty()) throw InvalidRequest("the list of hosts is empty");
  return hosts;
}

bool is_plain_host_name(std::string_view name) {
  const auto is_plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') ||
           std::string_view("-._@:/").find(letter) != std::string_view::npos;
  };
  return !name.empty() && name.front() != '-' && std::ranges::all_of(name, is_plain);
}

}  // namespace drover::detail
