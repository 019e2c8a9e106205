drover_add_benchmark(growth SOURCES dispatcher.cpp scheduler.cpp LIBRARIES drover)

if(DROVER_BUILD_BATCH)
  target_sources(bench_growth_objects PRIVATE command.cpp)
  target_link_libraries(bench_growth_objects PUBLIC bench_command)
endif()
