#include "formats/sizing_keys.hpp"

#include <fmt/format.h>

#include <drover/formula.hpp>
#include <fstream>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

using Autoscale = Workload::Autoscale;

constexpr InputField::Key<Autoscale> autoscale_keys[] = {
    {"min", [](const InputField& in, Autoscale& out) { out.min = in.count32(); }},
    {"max", [](const InputField& in, Autoscale& out) { out.max = in.count32(); }},
    {"spot", [](const InputField& in, Autoscale& out) { out.spot = in.boolean(); }},
    {"idle", [](const InputField& in, Autoscale& out) { out.idle = in.duration(); }},
    {"formula", [](const InputField& in, Autoscale& out) { out.formula = in.text(); }},
    {"formula_file", [](const InputField& in, Autoscale& out) { out.formula_file = in.text(); }},
    {"retention", [](const InputField& in, Autoscale& out) { out.retention = in.duration(); }},
    {"interval", [](const InputField& in, Autoscale& out) { out.interval = in.duration(); }},
};

// It stops soon after the most that a formula may hold, which is enough to have a longer one refused.
std::string read_formula_file(const InputField& field, const std::filesystem::path& file) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error)) {
    field.refuse(
        fmt::format("{}: {}", printable(file.string()), error ? error.message() : "it is not a file"));
  }
  std::ifstream input(file, std::ios::binary);
  if (!input) field.refuse(printable(file.string()) + ": it can't be read");
  std::string text(2 * Formula::most_bytes, '\0');
  input.read(text.data(), std::ssize(text));
  text.resize(static_cast<std::size_t>(input.gcount()));
  return text;
}

void refuse_any_of(const InputField& field, std::initializer_list<std::string_view> keys,
                   std::string_view cause) {
  for (const std::string_view key : keys) {
    if (const std::optional<InputField> given = field.find(key)) given->refuse(cause);
  }
}

bool looks_like_a_path(std::string_view formula) {
  return formula.find_first_of("=($ \n") == std::string_view::npos &&
         formula.find_first_of("./") != std::string_view::npos;
}

Autoscale read_autoscale(const InputField& field, const std::filesystem::path& file) {
  constexpr std::string_view forms = "give {min: 0, max: N}, {formula: TEXT} or {formula_file: PATH}";
  if (!field.is(Value::Kind::map)) field.refuse(forms);
  Autoscale read;
  field.read_keys(autoscale_keys, read);
  if (const std::optional<InputField> path = field.find("formula_file")) {
    refuse_any_of(field, {"formula"}, "there is a 'formula_file' too");
    read.formula_file = (file.parent_path() / read.formula_file).string();
    read.formula = read_formula_file(*path, read.formula_file);
  } else if (!field.find("formula")) {
    if (!field.find("max"))
      field.refuse(fmt::format("'max' is required unless there is a formula; {}", forms));
    refuse_any_of(field, {"retention"}, "this is for a formula, not for the built-in scaler");
    return read;
  }
  if (read.formula.empty()) field.refuse("the formula is empty");
  if (read.formula_file.empty() && looks_like_a_path(read.formula))
    field.at("formula").refuse(in_quotes(read.formula) +
                               " is no formula; to read a file, use 'formula_file'");
  refuse_any_of(field, {"min", "max", "spot", "idle"},
                "this is for the built-in scaler; a formula sets its own targets");
  return read;
}

}  // namespace

void read_pool_sizing(const InputField& field, const std::filesystem::path& file, Workload::Pool& pool) {
  if (const std::optional<InputField> autoscale = field.find("autoscale"))
    pool.autoscale = read_autoscale(*autoscale, file);
  if (field.find("nodes")) return;
  if (pool.autoscale) {
    pool.nodes = pool.autoscale->min;
  } else if (field.find("spot_nodes")) {
    pool.nodes = 0;
  }
}

void read_core_limit(const InputField& field, Count& limit) {
  if (limit != unlimited) field.refuse("another file has set this already");
  limit = field.count();
}

void read_family_limits(const InputField& field, Workload::CoreLimits& limits) {
  for (const InputField& entry : field.entries()) limits.families.emplace_back(entry.key(), entry.count());
}

void read_start_time(const InputField& field, Workload& workload) {
  if (workload.start_time) field.refuse("another file has set this already");
  workload.start_time = field.time();
}

}  // namespace drover::detail
