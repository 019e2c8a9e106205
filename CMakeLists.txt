cmake_minimum_required(VERSION 3.25)
project(drover VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Dispatches tasks to real or simulated slots under exact quotas")

# A host that adds this folder to its own build gets drover::drover alone, unless it asks for more.
option(DROVER_BUILD_BATCH "Build drover::batch and the drover command" ${PROJECT_IS_TOP_LEVEL})
option(DROVER_BUILD_TBB "Build drover::tbb" ${PROJECT_IS_TOP_LEVEL})
option(DROVER_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(DROVER_BUILD_TESTS "Build the tests" OFF)
option(DROVER_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(DROVER_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
option(DROVER_WARNINGS_AS_ERRORS "Treat warnings as errors" OFF)
set(DROVER_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_path(DROVER_CONCURRENTQUEUE_DIR concurrentqueue/concurrentqueue.h REQUIRED)

drover_add_library(drover)
target_link_libraries(drover PUBLIC Threads::Threads)
target_include_directories(drover SYSTEM PRIVATE ${DROVER_CONCURRENTQUEUE_DIR})
add_subdirectory(src/scheduler)
add_subdirectory(src/dispatch)

if(DROVER_BUILD_TBB)
  add_subdirectory(src/tbb)
endif()

if(DROVER_BUILD_BATCH)
  include(cmake/BatchDependencies.cmake)
  drover_add_library(drover_batch)
  target_link_libraries(drover_batch PUBLIC drover PRIVATE fmt::fmt)
  add_subdirectory(src/formats)
  add_subdirectory(src/workload)
  add_subdirectory(src/report)
  add_subdirectory(tools/drover)
endif()

if(DROVER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(DROVER_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(DROVER_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
