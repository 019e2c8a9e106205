#include "formats/vm_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "text/letter_case.hpp"
#include "text/units.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

// Google spells a custom machine out in its name: [FAMILY-]custom-CORES-MIB[-ext]. With no family it is N1.
std::optional<VmSize> google_custom_size(const std::string& name) {
  constexpr std::string_view marker = "custom-";
  const std::size_t at = name.find(marker);
  if (at == std::string::npos || (at != 0 && name[at - 1] != '-')) return std::nullopt;
  const char* const end = name.data() + name.size() - (name.ends_with("-ext") ? 4 : 0);
  const char* const numbers = std::min(name.data() + at + marker.size(), end);
  std::uint16_t cores = 0;
  std::uint32_t mebibytes = 0;
  const char* const dash = std::from_chars(numbers, end, cores).ptr;
  if (dash == end || *dash != '-' || std::from_chars(dash + 1, end, mebibytes).ptr != end)
    return std::nullopt;
  if (cores == 0 || mebibytes == 0) return std::nullopt;
  return VmSize{.name = name,
                .cores = cores,
                .memory_bytes = std::uint64_t{mebibytes} << 20,
                .family = at == 0 ? "n1" : name.substr(0, at - 1)};
}

// Azure writes "standardDv2Family" and "Standard NCASv3_T4 Family".
std::string azure_family(std::string family) {
  constexpr std::string_view prefix = "standard";
  constexpr std::string_view suffix = "family";
  std::erase(family, ' ');
  if (lower_case(family).ends_with(suffix)) family.resize(family.size() - suffix.size());
  if (lower_case(family).starts_with(prefix)) family.erase(0, prefix.size());
  return family;
}

InputField sku_list(const InputField& root) { return root.find("value").value_or(root); }

constexpr InputField::Key<VmSize> size_keys[] = {
    {"name", [](const InputField& in, VmSize& out) { out.name = in.text(); }},
    {"cores", [](const InputField& in, VmSize& out) { out.cores = in.count32(); }},
    {"memory", [](const InputField& in, VmSize& out) { out.memory_bytes = in.bytes(); }},
    {"family", [](const InputField& in, VmSize& out) { out.family = in.text(); }},
    {"gpus", [](const InputField& in, VmSize& out) { out.gpus = in.count32(); }},
};

}  // namespace

VmSize VmSizes::find(const InputField& name) const {
  const std::string wanted = lower_case(name.text());
  if (const auto added = added_.find(wanted); added != added_.end()) return added->second;
  std::vector<std::string_view> known;
  for (const VmSize& size : built_in_vm_sizes()) {
    if (same_but_for_case(size.name, wanted)) return size;
    known.emplace_back(size.name);
  }
  if (const std::optional<VmSize> custom = google_custom_size(wanted)) return *custom;

  for (const auto& [key, size] : added_) known.emplace_back(size.name);
  // Azure's names have an underscore, and its portal shows them without "Standard_". Google's have none.
  const bool is_googles = wanted.find('_') == std::string::npos && wanted.find('-') != std::string::npos;
  const std::string full_name = is_googles || wanted.starts_with("standard") ? wanted : "standard_" + wanted;
  const bool lacks_prefix =
      std::ranges::any_of(known, [&](std::string_view one) { return same_but_for_case(one, full_name); });
  const std::string_view near = nearest(lacks_prefix ? full_name : wanted, known);
  name.refuse(fmt::format(
      "unknown size {}{}. To add it, give one more file: 'sizes: [{{name: {}, cores: N, memory: NGiB}}]'{}",
      in_quotes(name.text()),
      lacks_prefix || resembles(wanted, near) ? "; the nearest is " + in_quotes(near) : "",
      printable(name.text().substr(0, 64)),
      is_googles ? "" : ", or the output of 'az batch location list-skus --location REGION'"));
}

void VmSizes::read_sizes(const InputField& list) {
  for (const InputField& item : list.items()) {
    VmSize size;
    item.read_keys(size_keys, size);
    if (!item.find("name") || !item.find("cores")) item.refuse("a size needs both 'name' and 'cores'");
    add(item, std::move(size));
  }
}

void VmSizes::read_azure_skus(const InputField& root) {
  constexpr double most_gibibytes = 1e9;
  for (const InputField& sku : sku_list(root).items()) {
    VmSize size{.name = sku.at("name").text(), .cores = 0};
    if (const std::optional<InputField> family = sku.find("familyName");
        family && family->is(Value::Kind::scalar))
      size.family = azure_family(family->text());
    for (const InputField& capability : sku.at("capabilities").items()) {
      const std::string_view name = capability.at("name").text();
      const InputField value = capability.at("value");
      if (name == "vCPUs") size.cores = value.count32();
      if (name == "GPUs") size.gpus = value.count32();
      if (name == "MemoryGB") {
        if (value.number() > most_gibibytes) value.refuse("this is out of range");
        size.memory_bytes = static_cast<std::uint64_t>(std::ldexp(value.number(), 30));
      }
    }
    add(sku, std::move(size));
  }
}

// The lists of two regions overlap, so a size may come twice if it is the same.
void VmSizes::add(const InputField& field, VmSize size) {
  if (size.cores == 0) field.refuse(fmt::format("the size {} has no cores", in_quotes(size.name)));
  const VmSize& kept = added_.try_emplace(lower_case(size.name), size).first->second;
  if (kept.cores != size.cores || kept.memory_bytes != size.memory_bytes || kept.gpus != size.gpus ||
      !same_but_for_case(kept.family, size.family)) {
    field.refuse(fmt::format("the size {} is given twice, with different figures", in_quotes(size.name)));
  }
}

bool is_azure_sku_list(const InputField& root) {
  const std::optional<InputField> first = sku_list(root).first_item();
  return first && first->find("capabilities");
}

void apply_size(const VmSize& size, Workload::Pool& pool) {
  pool.cores = size.cores;
  pool.memory_bytes = size.memory_bytes;
  pool.family = size.family;
  if (size.gpus != 0) pool.resources = {{"gpu", size.gpus}};
}

}  // namespace drover::detail
