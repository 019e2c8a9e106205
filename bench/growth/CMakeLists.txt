drover_add_benchmark(growth SOURCES dispatcher.cpp scheduler.cpp LIBRARIES drover)
