find_package(nlohmann_json REQUIRED)

target_sources(drover_batch PRIVATE
  document.cpp
  draft.cpp
  input_field.cpp
  json_document.cpp
  read_workload.cpp
  step_keys.cpp
  sizing_keys.cpp
  swf.cpp
  units.cpp
  wfformat.cpp
  workload_file.cpp
  yaml_document.cpp
)
target_link_libraries(drover_batch PRIVATE PkgConfig::libyaml ZLIB::ZLIB
                                           $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
