# The checker switches stacks and replaces malloc, which the sanitizers can't follow.
if(DROVER_SANITIZE)
  return()
endif()

find_package(Boost REQUIRED COMPONENTS context)
find_path(DROVER_XXHASH_DIR xxhash.h REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/LayeredDispatcher.cmake)

add_library(model_checker OBJECT checker/heap.cpp checker/machine.cpp checker/memory.cpp checker/search.cpp)
drover_configure_target(model_checker)
target_include_directories(model_checker PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(model_checker SYSTEM PRIVATE ${DROVER_XXHASH_DIR})
target_link_libraries(model_checker PUBLIC Boost::context)
target_compile_options(model_checker PRIVATE -O2)

drover_add_layered_dispatcher(model_dispatcher LAYER ${CMAKE_CURRENT_SOURCE_DIR}/layer
                              WITHOUT "/(platform|cpu_limit)\\.cpp$")
target_sources(model_dispatcher PRIVATE layer/cpu_limit.cpp)
target_include_directories(model_dispatcher PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# Small frames make small states, whatever the build type.
target_compile_options(model_dispatcher PUBLIC -O1)

drover_add_test(model_test SOURCES checker_test.cpp dispatcher_test.cpp expect.cpp mix_test.cpp parts_test.cpp
                LIBRARIES model_checker model_dispatcher)
target_include_directories(model_test BEFORE PRIVATE layer)
# Binding a symbol on first use would leave different bytes on the stack than later calls do.
target_link_options(model_test PRIVATE LINKER:-z,now)
