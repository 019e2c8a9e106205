drover_add_benchmark(scenario SOURCES formula.cpp replay.cpp sweep.cpp LIBRARIES drover::batch fmt::fmt)
target_compile_definitions(bench_scenario_objects PRIVATE DROVER_COMMAND="$<TARGET_FILE:drover_command>")
add_dependencies(bench_scenario drover_command)
