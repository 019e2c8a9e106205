find_package(benchmark REQUIRED)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
find_path(DROVER_TASKFLOW_DIR taskflow/taskflow.hpp)

add_library(bench_harness STATIC harness.cpp)
drover_configure_target(bench_harness)
target_include_directories(bench_harness PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(bench_harness PUBLIC benchmark::benchmark PRIVATE fmt::fmt)

# Link this for oneTBB, and for Taskflow where it is found, which defines DROVER_HAVE_TASKFLOW.
add_library(bench_peers INTERFACE)
target_link_libraries(bench_peers INTERFACE TBB::tbb)
target_include_directories(bench_peers SYSTEM INTERFACE ${DROVER_CONCURRENTQUEUE_DIR})
if(DROVER_TASKFLOW_DIR)
  target_include_directories(bench_peers SYSTEM INTERFACE ${DROVER_TASKFLOW_DIR})
  target_compile_definitions(bench_peers INTERFACE DROVER_HAVE_TASKFLOW)
endif()

add_custom_target(benchmarks)

# drover_add_benchmark(NAME [ALSO_SYSTEM_ALLOCATOR] SOURCES file... LIBRARIES target...)
# Builds bin/bench_NAME with mimalloc and, if asked, the same objects as bin/bench_NAME_system_allocator.
# Compile options go on the target bench_NAME_objects.
function(drover_add_benchmark name)
  cmake_parse_arguments(PARSE_ARGV 1 bench "ALSO_SYSTEM_ALLOCATOR" "" "SOURCES;LIBRARIES")
  add_library(bench_${name}_objects OBJECT ${bench_SOURCES})
  drover_configure_target(bench_${name}_objects)
  target_link_libraries(bench_${name}_objects PUBLIC bench_harness ${bench_LIBRARIES})

  set(programs bench_${name})
  if(bench_ALSO_SYSTEM_ALLOCATOR)
    list(APPEND programs bench_${name}_system_allocator)
  endif()
  foreach(program ${programs})
    drover_add_program(${program} LIBRARIES bench_${name}_objects)
    add_dependencies(benchmarks ${program})
  endforeach()
  drover_use_mimalloc(bench_${name})
endfunction()

add_subdirectory(dispatch)
add_subdirectory(scheduler)
if(DROVER_BUILD_BATCH)
  add_subdirectory(simulate)
  add_subdirectory(process)
endif()
add_subdirectory(allocation)
add_subdirectory(sharing)
