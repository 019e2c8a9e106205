drover_add_benchmark(process SOURCES process_bench.cpp LIBRARIES drover::batch)
target_compile_definitions(bench_process_objects PRIVATE DROVER_COMMAND="$<TARGET_FILE:drover_command>")
add_dependencies(bench_process drover_command)

drover_add_benchmark(nodes SOURCES nodes_bench.cpp LIBRARIES drover::batch fmt::fmt)
target_compile_definitions(bench_nodes_objects PRIVATE DROVER_COMMAND="$<TARGET_FILE:drover_command>")
add_dependencies(bench_nodes drover_command)
