add_library(test_sandbox STATIC sandbox.cpp)
drover_configure_target(test_sandbox)
target_include_directories(test_sandbox PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_sandbox PUBLIC drover::batch GTest::gmock)
target_compile_definitions(test_sandbox PUBLIC DROVER_COMMAND="$<TARGET_FILE:drover_command>")
add_dependencies(test_sandbox drover_command)

drover_add_test(process_tests LIBRARIES test_sandbox test_support SOURCES
  command_template_test.cpp
  fault_test.cpp
  library_test.cpp
  output_test.cpp
  persistent_test.cpp
  process_tree_test.cpp
  protocol_test.cpp
  run_test.cpp
)
drover_add_test(process_heavy_tests LIBRARIES test_sandbox SOURCES heavy_test.cpp)
set_tests_properties(process_heavy_tests PROPERTIES LABELS heavy RUN_SERIAL ON)

foreach(target test_sandbox process_tests process_heavy_tests)
  drover_skip_optimization(${target})
endforeach()
