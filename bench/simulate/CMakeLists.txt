drover_add_benchmark(simulate SOURCES scaled_pools.cpp whole_process.cpp LIBRARIES drover::batch fmt::fmt)
target_compile_definitions(bench_simulate_objects PRIVATE DROVER_COMMAND="$<TARGET_FILE:drover_command>"
                                                          DROVER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(bench_simulate drover_command)
