drover_add_benchmark(report SOURCES report_bench.cpp LIBRARIES bench_command)
