find_package(nlohmann_json REQUIRED)

drover_add_test(dispatch_test
  SOURCES control_test.cpp cpu_limit_test.cpp dependency_test.cpp inspect_test.cpp job_test.cpp join_test.cpp
          memory_resource_test.cpp quota_test.cpp refusal_test.cpp shutdown_test.cpp trace_test.cpp waiting_test.cpp
  LIBRARIES drover nlohmann_json::nlohmann_json)
# Halves the time to compile. The stress test has the bodies optimized in full.
target_compile_options(dispatch_test PRIVATE -O1)

drover_add_test(dispatch_stress_test SOURCES stress_test.cpp LIBRARIES drover)

# A sanitizer brings an allocator of its own.
if(NOT DROVER_SANITIZE)
  drover_add_test(dispatch_footprint_test SOURCES footprint_test.cpp LIBRARIES drover)
  add_subdirectory(plugin)
endif()

if(DROVER_BUILD_EXAMPLES)
  add_test(NAME hundred_jobs_example COMMAND hundred_jobs)
  add_test(NAME checksum_tree_example
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/checksum_tree_test.sh $<TARGET_FILE:checksum_tree>)
endif()
