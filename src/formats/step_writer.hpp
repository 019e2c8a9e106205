// Writes the keys that step_keys.hpp reads.
#pragma once

#include <drover/steps.hpp>
#include <optional>

#include "formats/yaml_output.hpp"

namespace drover::detail {

[[nodiscard]] YamlValue command_yaml(const Command& command);
[[nodiscard]] YamlValue environment_yaml(const Environment& environment);
[[nodiscard]] YamlValue step_yaml(const Step& step);
[[nodiscard]] YamlValue node_task_yaml(const std::optional<NodeTask>& task);
[[nodiscard]] YamlValue exit_code_yaml(int code);
[[nodiscard]] std::string_view convention_word(Convention convention);

}  // namespace drover::detail
