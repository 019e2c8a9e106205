drover_add_benchmark(simulate SOURCES scaled_pools.cpp whole_process.cpp LIBRARIES bench_command)
target_compile_definitions(bench_simulate_objects PRIVATE DROVER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
