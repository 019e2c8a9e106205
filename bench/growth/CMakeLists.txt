drover_add_benchmark(growth SOURCES dispatcher.cpp scheduler.cpp LIBRARIES drover)

if(DROVER_BUILD_BATCH)
  target_sources(bench_growth_objects PRIVATE command.cpp)
  target_link_libraries(bench_growth_objects PRIVATE fmt::fmt)
  target_compile_definitions(bench_growth_objects PRIVATE DROVER_COMMAND="$<TARGET_FILE:drover_command>")
  add_dependencies(bench_growth drover_command)
endif()
