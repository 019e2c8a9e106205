drover_add_benchmark(process SOURCES process_bench.cpp LIBRARIES bench_command)
drover_add_benchmark(nodes SOURCES nodes_bench.cpp LIBRARIES bench_command)
