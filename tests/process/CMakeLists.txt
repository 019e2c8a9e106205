add_library(test_sandbox STATIC sandbox.cpp)
drover_configure_target(test_sandbox)
target_include_directories(test_sandbox PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_sandbox PUBLIC drover::batch GTest::gmock)
target_compile_definitions(test_sandbox PUBLIC DROVER_COMMAND="$<TARGET_FILE:drover_command>")
add_dependencies(test_sandbox drover_command)

add_library(full_disk MODULE full_disk.cpp)
drover_configure_target(full_disk)
# It is loaded into programs that have no sanitizer.
target_compile_options(full_disk PRIVATE -fno-sanitize=all)
target_link_options(full_disk PRIVATE -fno-sanitize=all)
target_compile_definitions(test_sandbox PUBLIC FULL_DISK_LIBRARY="$<TARGET_FILE:full_disk>")
add_dependencies(test_sandbox full_disk)

drover_add_test(process_tests LIBRARIES test_sandbox test_support SOURCES
  command_template_test.cpp
  fault_test.cpp
  host_test.cpp
  launcher_test.cpp
  library_test.cpp
  output_test.cpp
  persistent_test.cpp
  process_tree_test.cpp
  protocol_test.cpp
  run_test.cpp
  slot_keeper_test.cpp
)
drover_add_test(steps_tests LIBRARIES test_sandbox SOURCES
  steps/google_run_test.cpp
  steps/node_tasks_test.cpp
  steps/steps_test.cpp
)
drover_add_test(process_heavy_tests LIBRARIES test_sandbox SOURCES heavy_test.cpp)
set_tests_properties(process_heavy_tests PROPERTIES LABELS heavy RUN_SERIAL ON)

drover_add_program(slurm_tests LIBRARIES test_sandbox test_support GTest::gtest_main SOURCES slurm_test.cpp)
target_include_directories(slurm_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
add_test(NAME slurm_tests COMMAND ${PROJECT_SOURCE_DIR}/scripts/with-slurm $<TARGET_FILE:slurm_tests>)
set_tests_properties(slurm_tests PROPERTIES LABELS heavy RUN_SERIAL ON TIMEOUT 600 SKIP_RETURN_CODE 77)

foreach(target test_sandbox slurm_tests process_tests steps_tests process_heavy_tests)
  drover_skip_optimization(${target})
endforeach()
