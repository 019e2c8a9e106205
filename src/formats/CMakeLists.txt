find_package(nlohmann_json REQUIRED)

target_sources(drover_batch PRIVATE
  azure.cpp
  azure_dependencies.cpp
  azure_object.cpp
  azure_pool.cpp
  azure_process.cpp
  azure_tasks.cpp
  document.cpp
  draft.cpp
  google_batch.cpp
  input_field.cpp
  json_document.cpp
  proto_message.cpp
  read_workload.cpp
  repeat.cpp
  sizing_keys.cpp
  step_keys.cpp
  step_writer.cpp
  swf.cpp
  unicode.cpp
  vm_size_table.cpp
  vm_sizes.cpp
  wfformat.cpp
  workload_file.cpp
  workload_writer.cpp
  yaml_document.cpp
  yaml_output.cpp
)
target_link_libraries(drover_batch PRIVATE PkgConfig::libyaml ZLIB::ZLIB
                                           $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
