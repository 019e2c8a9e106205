drover_add_benchmark(scenario SOURCES formula.cpp replay.cpp sweep.cpp LIBRARIES bench_command)
