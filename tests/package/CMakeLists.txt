# A host project. check.sh copies it out of the checkout, and builds it once for each way to get Drover.
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES CXX)

if(WAY STREQUAL "add_subdirectory")
  add_subdirectory(${DROVER_SOURCE} drover)
elseif(WAY STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(drover GIT_REPOSITORY file://${DROVER_SOURCE} GIT_TAG ${DROVER_COMMIT})
  FetchContent_MakeAvailable(drover)
else()
  find_package(drover 0.1 CONFIG REQUIRED ${COMPONENTS})
endif()

add_library(plugin SHARED plugin.cpp)
target_link_libraries(plugin PRIVATE drover::drover)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE plugin)

if(TARGET drover::batch)
  add_executable(batch_host batch_host.cpp)
  target_link_libraries(batch_host PRIVATE drover::batch drover::tbb)
endif()
