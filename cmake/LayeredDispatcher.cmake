# drover_add_layered_dispatcher(NAME LAYER folder [WITHOUT regex]): the Dispatcher's own sources as a static
# library, where a header in the layer's folder takes the place of the shipped one with the same path.
function(drover_add_layered_dispatcher name)
  cmake_parse_arguments(PARSE_ARGV 1 layered "" "LAYER;WITHOUT" "")
  get_target_property(sources drover SOURCES)
  set(shared_policy "amount|each_gate|explain|index_set|share_tree|task_ledger|values|wait_reason")
  list(FILTER sources INCLUDE REGEX "src/(dispatch/.*|scheduler/(${shared_policy}))\\.cpp$")
  if(layered_WITHOUT)
    list(FILTER sources EXCLUDE REGEX "${layered_WITHOUT}")
  endif()

  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${layered_LAYER} ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(${name} SYSTEM PRIVATE ${DROVER_CONCURRENTQUEUE_DIR})
  target_link_libraries(${name} PUBLIC Threads::Threads)
  drover_configure_target(${name})
  # The sources are linted as part of drover itself.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
endfunction()
