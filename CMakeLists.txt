cmake_minimum_required(VERSION 3.25)
project(drover VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Dispatches tasks to real or simulated slots under exact quotas")

option(DROVER_BUILD_TESTS "Build the tests" OFF)
option(DROVER_WARNINGS_AS_ERRORS "Treat warnings as errors" OFF)
set(DROVER_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

include(cmake/Targets.cmake)
find_package(Threads REQUIRED)

drover_add_library(drover)
target_link_libraries(drover PUBLIC Threads::Threads)
add_subdirectory(src/scheduler)
add_subdirectory(src/dispatch)

if(DROVER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
